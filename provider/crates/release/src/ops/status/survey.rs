//! The live objects of all the releases in a status, read by kind and not one by one.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::Hash;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use davit_cluster::Cluster;
use davit_plan::model::error::Result;
use davit_plan::model::key::Key;
use davit_plan::model::object::Object;
use davit_plan::model::replicas::{self, Scaling};
use davit_plan::model::snapshot::Live;
use davit_plan::model::sync::lock;
use davit_plan::plan::scaling::scaling_among;
use futures::{StreamExt, stream};
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::live::address::Versioned;
use crate::live::concurrent::CONCURRENCY;
use crate::live::during::During;
use crate::live::read::{is_rescaled, read_keys, read_scalers};
use crate::storage::listing::Scope;

/// Every object of a release bears this label, and neither davit's records nor Helm's do.
const MANAGED: &str = "app.kubernetes.io/managed-by=Helm";
/// With fewer objects of a kind, reading each costs less than a list that also holds other releases' objects.
const FEWEST_LISTED: usize = 3;

pub struct Survey<'a> {
    pub cluster: &'a Cluster,
    /// The objects that exist, and those that could not be read.
    objects: HashMap<Key, Result<Value>>,
    /// By namespace, and by whether the workload that they are wanted for is stopped.
    scalers: Answers<(String, bool), Option<Vec<Live>>>,
    jobs: Answers<String, Vec<Value>>,
}

/// Has each question asked only once, however many objects need its answer.
struct Answers<Q, A>(Mutex<HashMap<Q, Arc<OnceCell<Arc<A>>>>>);

impl<Q: Eq + Hash, A> Answers<Q, A> {
    async fn get(&self, question: Q, ask: impl Future<Output = A>) -> Arc<A> {
        let answer = lock(&self.0).entry(question).or_default().clone();
        answer.get_or_init(|| async { Arc::new(ask.await) }).await.clone()
    }
}

/// Keys with their API versions.
type Wanted<'a> = Vec<(&'a Key, &'a str)>;

impl<'a> Survey<'a> {
    pub async fn read(cluster: &'a Cluster, scope: &Scope, wanted: Wanted<'_>) -> Self {
        let mut objects = HashMap::new();
        if !matches!(scope, Scope::Release(_)) {
            let is_everywhere = matches!(scope, Scope::Cluster);
            let lists = by_kind(&wanted, is_everywhere).into_iter().map(|keys| list(cluster, keys));
            objects.extend(stream::iter(lists).buffer_unordered(CONCURRENCY).concat().await);
        }
        // What no list has shown may only have lost its label, or the user may lack the right to list it.
        let rest: Wanted = wanted.into_iter().filter(|(key, _)| !objects.contains_key(*key)).collect();
        let reads = by_kind(&rest, false).into_iter().map(|keys| read(cluster, keys));
        objects.extend(stream::iter(reads).buffer_unordered(CONCURRENCY).concat().await);
        Self { cluster, objects, scalers: Answers(Mutex::default()), jobs: Answers(Mutex::default()) }
    }

    pub fn live(&self, key: &Key) -> Result<Option<&Value>> {
        self.objects.get(key).map(|live| live.as_ref().map_err(Clone::clone)).transpose()
    }

    /// Who decides the workload's count of replicas, if that is not the manifest's.
    pub async fn scaling(&self, object: &Object, live: &Value) -> Scaling {
        if !is_rescaled(object, live) {
            return Scaling::Unknown;
        }
        let (namespace, at_zero) = (&object.key.namespace, replicas::is_stopped(Some(live)));
        let scalers =
            self.scalers.get((namespace.clone(), at_zero), read_scalers(self.cluster, namespace, at_zero)).await;
        Option::as_ref(&scalers).map_or(Scaling::Unknown, |scalers| scaling_among(scalers, &object.key))
    }

    /// The Jobs of a namespace, or none if they cannot be listed.
    pub async fn jobs(&self, namespace: &str) -> Arc<Vec<Value>> {
        let list = async { self.cluster.list("batch/v1", "Job", Some(namespace), None).await.unwrap_or_default() };
        self.jobs.get(namespace.into(), list).await
    }
}

/// Splits the keys by kind and version, and unless `joins_namespaces` also by namespace.
fn by_kind<'a>(wanted: &Wanted<'a>, joins_namespaces: bool) -> Vec<Wanted<'a>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for &(key, api_version) in wanted {
        let namespace = (!joins_namespaces).then_some(&key.namespace);
        groups.entry((api_version, &key.kind, namespace)).or_default().push((key, api_version));
    }
    groups.into_values().collect()
}

/// Those of the objects that exist or cannot be read. They are of one kind and namespace.
async fn read(cluster: &Cluster, wanted: Wanted<'_>) -> Vec<(Key, Result<Value>)> {
    if let Ok(found) = read_keys(cluster, wanted.clone()).await {
        return found.into_iter().map(|(key, live)| (key, Ok(live))).collect();
    }
    // Each object gets an error of its own, since only its own release knows whether its name has to be hidden.
    let impatient = cluster.with_patience(Duration::ZERO);
    let reads = wanted.into_iter().map(async |(key, api_version)| {
        let live = impatient.get(&key.at(api_version)).await.during(|| format!("read {}", key.title()));
        live.transpose().map(|live| (key.clone(), live))
    });
    stream::iter(reads).buffer_unordered(CONCURRENCY).collect::<Vec<_>>().await.into_iter().flatten().collect()
}

/// Those of the objects, all of one kind, that one list shows.
async fn list(cluster: &Cluster, wanted: Wanted<'_>) -> Vec<(Key, Result<Value>)> {
    let Some((first, api_version)) = wanted.first().filter(|_| wanted.len() >= FEWEST_LISTED) else {
        return Vec::new();
    };
    let namespace = Some(first.namespace.as_str()).filter(|it| wanted.iter().all(|(key, _)| key.namespace == *it));
    let listed = cluster.list(api_version, &first.kind, namespace, Some(MANAGED)).await.unwrap_or_default();
    let keys: HashSet<_> = wanted.iter().map(|(key, _)| *key).collect();
    listed.into_iter().map(|live| (Key::of(&live), Ok(live))).filter(|(key, _)| keys.contains(key)).collect()
}
