//! Answers a chart's `lookup` calls: live, or as the stored revision was answered.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use crate::live::during::During;
use davit_cluster::Cluster;
use davit_marks::{Marked, Marks};
use davit_plan::model::error;
use davit_plan::model::history::ReleaseHistory;
use davit_plan::model::object::Object;
use davit_plan::model::revision::Revision;
use serde_json::{Value, json};

use crate::live::address::Versioned;
use davit_plan::model::digest;
use davit_plan::model::key::{Key, items, text};
use davit_plan::model::record::Record;
use davit_plan::model::sync::lock;

/// The arguments of one call. An empty name lists.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Query {
    pub api_version: String,
    pub key: Key,
}

impl Query {
    fn id(&self) -> String {
        format!("{} {}", self.api_version, self.key)
    }

    pub fn from_id(id: &str) -> Option<Self> {
        let (api_version, key) = id.split_once(' ')?;
        Some(Self { api_version: api_version.into(), key: Key::try_from(key.to_owned()).ok()? })
    }

    /// What is live, or an empty map as Helm gives for nothing.
    pub async fn ask(&self, cluster: &Cluster) -> Result<Value, davit_cluster::Error> {
        let Self { api_version, key } = self;
        let Some(is_namespaced) = cluster.is_namespaced(api_version, &key.kind).await? else {
            // This fails if the kind is unknown only because its server is down.
            return cluster.get(&Key { name: "any".into(), ..key.clone() }.at(api_version)).await.map(|_| json!({}));
        };
        if key.name.is_empty() {
            let namespace = Some(key.namespace.as_str()).filter(|namespace| is_namespaced && !namespace.is_empty());
            let items = cluster.list(api_version, &key.kind, namespace, None).await?;
            return Ok(
                json!({"apiVersion": api_version, "kind": format!("{}List", key.kind), "metadata": {}, "items": items}),
            );
        }
        if is_namespaced && key.namespace.is_empty() {
            return Ok(json!({}));
        }
        Ok(cluster.get(&key.at(api_version)).await?.unwrap_or_else(|| json!({})))
    }
}

/// A digest of an answer that ignores bookkeeping, the release's own objects and its records.
pub fn fingerprint(answer: &Value, record: &Record) -> String {
    let essence = |object: &Value| {
        let mut object = object.clone();
        for noise in ["/metadata/resourceVersion", "/metadata/managedFields", "/status/conditions"] {
            davit_marks::remove(&mut object, noise);
        }
        object
    };
    let is_foreign = |object: &&Value| {
        let is_record =
            ["davit.dev/release", "helm.sh/release"].iter().any(|kind| text(object, "/type").starts_with(kind));
        !is_record && !record.inventory.contains_key(&Key::of(object))
    };
    match answer.get("items") {
        Some(_) => digest::keyed(
            &record.digest_key,
            &items(answer, "/items").iter().filter(is_foreign).map(essence).collect::<Vec<_>>(),
        ),
        None => digest::keyed(&record.digest_key, &essence(answer)),
    }
}

/// The `lookup` answers of `revision`, without those for its own Secrets and ConfigMaps whose data someone has changed
/// since. A chart that looks up such an object means to keep its live data, so those are looked up again.
pub async fn still_standing(
    cluster: Option<&Cluster>,
    revision: &Revision,
    history: &ReleaseHistory,
) -> error::Result<BTreeMap<String, Marked>> {
    let mut answers = revision.lookups.clone();
    let Some(cluster) = cluster else { return Ok(answers) };
    for query in revision.lookups.keys().filter_map(|id| Query::from_id(id)) {
        let is_it = |object: &&Object| object.key == query.key;
        let sent = |it: &'_ Revision| {
            it.objects.iter().find(is_it).map(|object| it.as_sent(object).manifest.value["data"].clone())
        };
        let written: Vec<_> = [revision].into_iter().chain(history.deployed()).filter_map(sent).collect();
        if written.is_empty() || !(query.key.is("", "Secret") || query.key.is("", "ConfigMap")) {
            continue;
        }
        let live = query.ask(cluster).await.during(|| format!("look up {}", query.key.kind))?;
        if is_rewritten(&live["data"], &written) {
            answers.remove(&query.id());
        }
    }
    Ok(answers)
}

/// Whether a key has a value that no revision wrote. A key that the chart leaves blank or omits is ignored, because a
/// controller may fill it.
fn is_rewritten(live: &Value, written: &[Value]) -> bool {
    live.as_object().into_iter().flatten().any(|(name, value)| {
        let ours: Vec<_> = written.iter().filter_map(|data| data.get(name)).filter(|ours| *ours != "").collect();
        !ours.is_empty() && !ours.contains(&value)
    })
}

pub struct Lookups {
    pub cluster: Option<Cluster>,
    pub runtime: tokio::runtime::Handle,
    pub record: Option<Record>,
    /// The answers of the revision that is replayed.
    pub replayed: BTreeMap<String, Marked>,
    /// Objects that do not exist yet but may by the time of the apply. They read as unknown.
    pub pending: BTreeSet<Query>,
    /// The objects of the Helm release that is taken over, which no record lists yet.
    pub inherited: BTreeSet<Key>,
    pub answers: Mutex<BTreeMap<String, Marked>>,
}

impl Lookups {
    pub fn answers(&self) -> BTreeMap<String, Marked> {
        lock(&self.answers).clone()
    }

    /// The named objects that were not found.
    pub fn absent(&self) -> BTreeSet<Query> {
        let answers = self.answers().into_iter().filter(|(_, answer)| answer.value == json!({}));
        answers.filter_map(|(id, _)| Query::from_id(&id)).collect()
    }

    fn is_own(&self, key: &Key) -> bool {
        // Charts often pass their namespace for a cluster-scoped kind.
        let unscoped = Key { namespace: String::new(), ..key.clone() };
        let is_recorded = |key: &Key| self.record.as_ref().is_some_and(|record| record.inventory.contains_key(key));
        [key, &unscoped].into_iter().any(|key| is_recorded(key) || self.inherited.contains(key))
    }

    fn answer(&self, query: &Query) -> Result<Marked, String> {
        let (id, is_own) = (query.id(), self.is_own(&query.key));
        if self.pending.contains(query) {
            let mut unknown = Marked::from(json!("unknown"));
            unknown.mark("", Marks::UNKNOWN);
            return Ok(unknown);
        }
        let replayed = self.replayed.get(&id);
        if let Some(answer) = replayed.filter(|_| is_own) {
            return Ok(answer.clone());
        }
        let live = match &self.cluster {
            Some(cluster) => self.runtime.block_on(query.ask(cluster)).map_err(|error| error.to_string())?,
            None => json!({}),
        };
        // A change that the revision itself caused, such as a Secret that its hook made, must not start another
        // revision. So the stored answer is replayed.
        let is_settled = |record: &Record| record.settled_lookups.get(&id) == Some(&fingerprint(&live, record));
        if let Some(answer) = replayed.filter(|_| self.record.as_ref().is_some_and(is_settled)) {
            return Ok(answer.clone());
        }
        Ok(marked(live, is_own))
    }
}

fn marked(live: Value, is_own: bool) -> Marked {
    let places = match live.get("items") {
        Some(_) => (0..items(&live, "/items").len()).map(|index| format!("/items/{index}")).collect(),
        None => vec![String::new()],
    };
    let mut answer = Marked::from(live);
    for place in places {
        davit_marks::remove(&mut answer.value, &format!("{place}/metadata/managedFields"));
        if text(&answer.value, &format!("{place}/kind")) == "Secret" {
            answer.mark(format!("{place}/data"), Marks::SECRET);
            answer.mark(
                format!("{place}/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration"),
                Marks::SECRET,
            );
        }
    }
    if !is_own && answer.value != json!({}) {
        answer.mark("", Marks::VOLATILE);
    }
    answer
}

impl davit_chart::Lookup for Lookups {
    fn lookup(&self, api_version: &str, kind: &str, namespace: &str, name: &str) -> Result<Marked, String> {
        let query = Query { api_version: api_version.into(), key: Key::new(api_version, kind, namespace, name) };
        let mut answers = lock(&self.answers);
        if let Some(answer) = answers.get(&query.id()) {
            return Ok(answer.clone());
        }
        let answer = self.answer(&query)?;
        answers.insert(query.id(), answer.clone());
        Ok(answer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_value_that_no_revision_wrote_is_a_rewrite() {
        let written = [json!({"pw": "old", "blank": ""}), json!({"pw": "new", "user": "app"})];
        let cases = [
            (json!({"pw": "old"}), false),
            (json!({"pw": "new", "user": "app"}), false),
            (json!({"pw": "rotated"}), true),
            (json!({"pw": "new", "user": "root"}), true),
            (json!({"pw": "new", "blank": "filled", "token": "added"}), false),
            (json!(null), false),
        ];
        for (live, expected) in cases {
            assert_eq!(is_rewritten(&live, &written), expected, "{live}");
        }
    }
}
