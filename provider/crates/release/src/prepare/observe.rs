//! Reads into a snapshot the objects that a plan has to know of.

use std::collections::{HashMap, HashSet};

use davit_cluster::Cluster;
use davit_plan::model::action::Action;
use davit_plan::model::claims;
use davit_plan::model::draft::Draft;
use davit_plan::model::error::Result;
use davit_plan::model::foreign::as_edited;
use davit_plan::model::history::{ReleaseHistory, Stored};
use davit_plan::model::key::{Key, ReleaseId, is_terminating, items, text, uid};
use davit_plan::model::object::Object;
use davit_plan::model::record::{Entry, Status};
use davit_plan::model::replicas;
use davit_plan::model::revision::Revision;
use davit_plan::model::snapshot::{Dependents, Live, Snapshot};
use davit_plan::model::spec::Spec;
use davit_plan::plan::deletion::Consent;
use davit_plan::plan::growth::needs_claims;
use davit_plan::plan::pruned_fields::may_prune;
use davit_plan::plan::removals::leftovers;
use davit_plan::plan::scaling::has_count;
use davit_plan::plan::stale_pods::{holds_pods_back, may_have_stale_pods};

use serde_json::Value;

use crate::live::dependents::{list_claims, read_dependents, read_instances};
use crate::live::pods::{read_mount, read_orphans, read_pods, read_pods_of_account};
use crate::live::read::{Seen, is_rescaled, read_keys, read_scalers};
use crate::storage::helm;

/// Reads the draft's objects and hooks, and what the release has besides. Those in `seen` have just been read.
pub async fn observe_objects(
    cluster: &Cluster,
    spec: &Spec,
    snapshot: &mut Snapshot,
    draft: &Draft,
    seen: Seen,
) -> Result<()> {
    if snapshot.history.has_helm_moved() {
        for release in helm::releases(&snapshot.history.helm)? {
            let objects = helm::objects_in(Some(cluster), snapshot.record(), &snapshot.release, &release).await?;
            snapshot.helms.clear();
            for (object, is_hook) in objects {
                snapshot.inherited.entry(object.key.clone()).or_insert_with(|| Entry::new(&object, is_hook));
                snapshot.helms.extend((!is_hook).then_some((object.key, object.manifest.value)));
            }
        }
    }
    let Draft { revision, action, .. } = draft;
    let hooks = revision.hooks.iter().map(|hook| &hook.object).chain(revision.transformed_hooks.values());
    let hooks = hooks.filter(|_| *action != Action::Keep);
    let left = leftovers(snapshot, revision, *action).into_iter().map(|(key, entry)| (key, entry.api_version.as_str()));
    let deletable: HashMap<_, _> = left.chain(hooks.map(|hook| (&hook.key, hook.api_version()))).collect();
    let mut keys = deletable.clone();
    keys.extend(tracked_claims(snapshot.inventory()));
    keys.extend(revision.sent_objects().map(|object| (&object.key, object.api_version())));
    // A new revision of a Deployment or a StatefulSet is sure to need its namespace's autoscalers.
    let home = snapshot.release.namespace.clone();
    let is_scalable = |key: &Key| key.namespace == home && (key.is("apps", "Deployment") || key.is_stateful_set());
    let needs_scalers = *action != Action::Keep && snapshot.inventory().any(|(key, _)| is_scalable(key));
    let scalers = async { if needs_scalers { read_scalers(cluster, &home, false).await } else { None } };
    let (live, scalers) = tokio::join!(seen.into_live(cluster, keys.into_iter().collect()), scalers);
    let live = live?;

    let deletable = deletable.into_keys().filter_map(|key| Some((key, live.get(key)?))).collect();
    let dependents = read_dependents(cluster, deletable, &Consent::of_inputs(spec)).await?;

    let helms = std::mem::take(&mut snapshot.helms).into_iter();
    snapshot.helms =
        helms.filter_map(|(key, manifest)| Some((key.clone(), as_edited(manifest, live.get(&key)?)))).collect();

    (snapshot.live, snapshot.dependents) =
        (live.into_iter().map(|(key, live)| (key, live.into())).collect(), dependents);
    observe_data(cluster, snapshot, draft).await?;
    observe_scalers(cluster, snapshot, draft, scalers).await;
    observe_pods(cluster, snapshot, draft).await
}

/// The claims that sets have left, and those sets, which another release may have made anew.
fn tracked_claims<'a>(
    inventory: impl Iterator<Item = (&'a Key, &'a Entry)>,
) -> impl Iterator<Item = (&'a Key, &'a str)> {
    inventory.filter_map(|(key, entry)| Some([(key, "v1"), (entry.made_by.as_ref()?, "apps/v1")])).flatten()
}

/// Reads the claims of the sets, and the objects of the CRDs, whose change may affect them.
async fn observe_data(
    cluster: &Cluster,
    snapshot: &mut Snapshot,
    Draft { revision, action, .. }: &Draft,
) -> Result<()> {
    let Snapshot { history, live, dependents, .. } = snapshot;
    let stored: Vec<_> = history.revisions().into_iter().flat_map(Revision::sent_objects).collect();
    for Object { key, manifest, .. } in revision.sent_objects() {
        let (manifest, live) = (&manifest.value, live.get(key).map(|live| &**live));
        if key.is_stateful_set() && (live.is_some() || history.stored.is_some()) {
            let earlier: Vec<_> = stored.iter().filter(|it| it.key == *key).map(|it| &it.manifest.value).collect();
            if needs_claims(manifest, live, &earlier) {
                list_claims(cluster, &key.namespace, dependents).await?;
            }
        } else if let Some(live) = live.filter(|live| key.is_crd() && may_prune(live, manifest)) {
            dependents.instances.extend(read_instances(cluster, live).await.map(|found| (key.clone(), found)));
        }
    }
    if *action != Action::Keep {
        // A set that someone has deleted by hand still leaves its claims.
        let is_wanted = |key: &Key| revision.sent_objects().any(|object| object.key == *key);
        for set in stored.iter().filter(|it| !claims::templates(&it.manifest.value).is_empty() && !is_wanted(&it.key)) {
            list_claims(cluster, &set.key.namespace, dependents).await?;
        }
        snapshot.track_claims(revision, &[]);
    }
    Ok(())
}

/// `at_home` are the HorizontalPodAutoscalers of the release's namespace, if they have been read.
async fn observe_scalers(
    cluster: &Cluster,
    snapshot: &mut Snapshot,
    Draft { revision, action, .. }: &Draft,
    mut at_home: Option<Vec<Live>>,
) {
    // By namespace, whether any workload is at zero.
    let mut namespaces: HashMap<&str, bool> = HashMap::new();
    for object in revision.sent_objects().filter(|object| has_count(snapshot, &object.key)) {
        let live = snapshot.live(&object.key);
        if *action != Action::Keep || live.is_none_or(|live| is_rescaled(object, live)) {
            *namespaces.entry(&object.key.namespace).or_default() |= replicas::is_stopped(live);
        }
    }
    for (namespace, at_zero) in namespaces {
        let scalers = match at_home.take_if(|_| namespace == snapshot.release.namespace && !at_zero) {
            None => read_scalers(cluster, namespace, at_zero).await,
            read => read,
        };
        snapshot.scalers.extend(scalers.map(|all| (namespace.into(), all)));
    }
}

/// Reads the pods that may be stale, that may need an object which leaves the chart, or that run as a hook's account.
async fn observe_pods(
    cluster: &Cluster,
    snapshot: &mut Snapshot,
    Draft { revision, action, .. }: &Draft,
) -> Result<()> {
    let left: Vec<_> = leftovers(snapshot, revision, *action).into_iter().map(|(key, _)| key.clone()).collect();
    // A run that was stopped may have replaced a StatefulSet and left its pods.
    let is_resumed = *action != Action::Keep && snapshot.history.attempt().is_some();
    for object in revision.sent_objects() {
        let (manifest, live) = (&object.manifest.value, snapshot.live(&object.key));
        let may_be_stale = is_resumed
            || live.is_some_and(|live| object.key.kind == "StatefulSet" && may_have_stale_pods(manifest, live));
        let may_need_old_objects =
            !left.is_empty() && live.is_some() && object.key.group == "apps" && holds_pods_back(manifest);
        if (object.key.is("apps", "StatefulSet") && may_be_stale) || may_need_old_objects {
            snapshot.pods.insert(object.key.clone(), read_pods(cluster, manifest, live).await?);
        }
    }
    let hooks = revision.hooks.iter().map(|hook| &hook.object).chain(revision.transformed_hooks.values());
    for account in hooks.map(|hook| &hook.key).filter(|key| *action != Action::Keep && key.is("", "ServiceAccount")) {
        if snapshot.live.contains_key(account) {
            snapshot.pods.insert(account.clone(), read_pods_of_account(cluster, account).await?);
        }
    }
    observe_orphans(cluster, snapshot, &left).await
}

/// Reads what is left of those StatefulSets among `keys` that an interrupted run has deleted and not made anew.
async fn observe_orphans(cluster: &Cluster, snapshot: &mut Snapshot, keys: &[Key]) -> Result<()> {
    for key in keys.iter().filter(|key| key.is("apps", "StatefulSet")) {
        let is_interrupted = snapshot.entry(key).is_some_and(|entry| entry.replicas.is_some());
        let revisions = snapshot.history.revisions().into_iter().rev();
        let set = revisions.flat_map(Revision::sent_objects).find(|object| object.key == *key);
        if let Some(set) = set.filter(|_| is_interrupted && snapshot.live(key).is_none_or(is_terminating)) {
            let orphans = read_orphans(cluster, &set.manifest.value).await?;
            snapshot.orphans.insert(key.clone(), orphans);
        }
    }
    Ok(())
}

/// A snapshot for a destroy, with the record's objects and the hooks of its revision.
pub async fn observe_stored(
    cluster: &Cluster,
    release: &ReleaseId,
    (stored, seen): (Stored, Seen),
    consent: &Consent,
) -> Result<Snapshot> {
    let record = stored.record();
    let mut keys: HashMap<_, _> =
        record.inventory.iter().map(|(key, entry)| (key, entry.api_version.as_str())).collect();
    let hooks = stored.revisions().pop().into_iter().flat_map(|revision| &revision.hooks).map(|hook| &hook.object);
    keys.extend(hooks.map(|hook| (&hook.key, hook.api_version())).chain(tracked_claims(record.inventory.iter())));
    let mut live = seen.into_live(cluster, keys.into_iter().collect()).await?;
    let home = Key::new("v1", "Namespace", "", &release.namespace);
    if consent.covers(&home) && !live.contains_key(&home) {
        // A user who may not read the namespace did not make it.
        live.extend(read_keys(cluster, vec![(&home, "v1")]).await.unwrap_or_default());
    }
    let mut dependents = read_dependents(cluster, live.iter().collect(), consent).await?;
    for set in record.inventory.keys().filter(|key| key.is_stateful_set()) {
        list_claims(cluster, &set.namespace, &mut dependents).await?;
    }
    // Nothing of the release runs any longer, so a pod that mounts a kept claim is another's.
    for claim in live.keys().filter(|key| record.status == Status::Uninstalled && key.is_claim() && consent.covers(key))
    {
        dependents.mounts.extend(read_mount(cluster, claim).await?.map(|pod| (claim.clone(), pod)));
    }
    let operated = read_operated_sets(cluster, &live, &dependents).await;
    let (digest_key, listed) = (record.digest_key.clone(), record.inventory.keys().cloned().collect::<Vec<_>>());
    let history = ReleaseHistory { stored: Some(stored), ..ReleaseHistory::default() };
    let live = live.into_iter().map(|(key, live)| (key, live.into())).collect();
    let mut snapshot = Snapshot { live, dependents, ..Snapshot::new(release.clone(), digest_key, history) };
    snapshot.track_claims(&Revision::default(), &operated);
    observe_orphans(cluster, &mut snapshot, &listed).await?;
    Ok(snapshot)
}

/// The StatefulSets that operators have made for the custom resources among `live`, as far as they may be listed.
async fn read_operated_sets(cluster: &Cluster, live: &HashMap<Key, Value>, dependents: &Dependents) -> Vec<Value> {
    let has_claims = |key: &Key| dependents.listed.get(&key.namespace).is_some_and(|claims| !claims.is_empty());
    let owners = || live.iter().filter(|(key, _)| key.may_stand_for_data() && has_claims(key));
    let (uids, mut sets): (HashSet<_>, _) = (owners().map(|(_, live)| uid(live)).collect(), Vec::new());
    for namespace in owners().map(|(key, _)| key.namespace.as_str()).collect::<HashSet<_>>() {
        sets.extend(cluster.list("apps/v1", "StatefulSet", Some(namespace), None).await.unwrap_or_default());
    }
    sets.retain(|set| items(set, "/metadata/ownerReferences").iter().any(|owner| uids.contains(text(owner, "/uid"))));
    sets
}
