//! May this account do every write and deletion? One that may do none of them is only reviewing.

use std::collections::BTreeMap;

use super::{Facts, Question, Risk};
use crate::model::key::Key;
use crate::model::snapshot::Snapshot;
use crate::plan::steps::Plan;

pub fn check(plan: &Plan, snapshot: &Snapshot, facts: &Facts) -> Vec<Risk> {
    let may = |verb, api_version: &str, key: Key| {
        facts.ask(Question::Right { verb, api_version: api_version.into(), key })?.as_bool()
    };
    if may("*", "*", Key::new("*/*", "*", "", "")) != Some(false) {
        return Vec::new();
    }
    // Each is a verb, an API version, the key and the public key.
    let mut deeds: Vec<(&'static str, &str, &Key, Key)> = Vec::new();
    let objects = plan.revision.sent_objects().zip(&plan.objects).filter(|(_, planned)| planned.change.writes());
    let objects = objects.map(|(object, planned)| (object, planned.change.replacement().is_some(), false));
    let hooks = plan.due_hooks().filter(|turn| turn.is_pending).map(|turn| {
        let is_deleted = turn.cleans_on_success.is_some() || (turn.renews.is_some() && turn.before.is_some());
        (plan.hook_object(turn), is_deleted, true)
    });
    for (object, is_deleted, is_hook) in objects.chain(hooks) {
        let is_new = is_deleted || snapshot.live(&object.key).is_none();
        let verbs = [("create", is_new), ("patch", !(is_hook && object.key.runs())), ("delete", is_deleted)];
        let deed = |(verb, _)| (verb, object.api_version(), &object.key, object.public_key(&plan.rules.digest_key));
        deeds.extend(verbs.into_iter().filter(|(_, is_done)| *is_done).map(deed));
    }
    let removed = plan.removals.iter().filter(|it| it.before.is_some()).filter_map(|it| Some((it, it.permit()?)));
    deeds.extend(
        removed.map(|(removal, permit)| ("delete", permit.api_version(), &removal.key, removal.public_key.clone())),
    );

    let record = Key::new("v1", "Secret", &plan.release.namespace, "");
    let (mut is_any_allowed, mut denied) = (may("create", "v1", record) != Some(false), BTreeMap::new());
    for (verb, api_version, key, public_key) in deeds {
        // A role may name single objects.
        let for_any = may(verb, api_version, Key { name: String::new(), ..key.clone() });
        match if for_any == Some(false) { may(verb, api_version, key.clone()) } else { for_any } {
            Some(false) => {
                denied.entry((&key.group, &key.kind, &key.namespace)).or_insert((public_key, Vec::new())).1.push(verb)
            }
            allowed => is_any_allowed |= allowed == Some(true),
        }
    }
    let risk = |(object, mut verbs): (Key, Vec<&str>)| {
        verbs.sort_unstable();
        verbs.dedup();
        let place =
            if object.namespace.is_empty() { String::new() } else { format!(" in namespace {}", object.namespace) };
        let text =
            format!("this account may not {} objects of this kind{place}. Add that to its role", verbs.join(" or "));
        Risk { check: "missing-right", object, text }
    };
    denied.into_values().filter(|_| is_any_allowed).map(risk).collect()
}
