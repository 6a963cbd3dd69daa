//! Will each namespace, Secret, ConfigMap, key, account, claim and class exist at the step that needs it?

use std::collections::{BTreeMap, HashMap, HashSet};

use davit_marks::Marks;
use serde_json::Value;

use super::needs::{Need, entry_of, needs, template};
use super::{Facts, Risk};
use crate::model::claims::TEMPLATES;
use crate::model::hook::Slot;
use crate::model::key::{Key, items, text};
use crate::model::kinds::{Group, is_built_in};
use crate::model::object::Object;
use crate::model::snapshot::Snapshot;
use crate::plan::steps::Plan;

const CHECK: &str = "missing-reference";
/// The cluster puts these into each new namespace.
const ALWAYS_THERE: [&str; 3] = ["kube-root-ca.crt", "openshift-service-ca.crt", "istio-ca-root-cert"];

/// When the run applies something: among the pre hooks, in a wave, or afterwards.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    PreHook(usize),
    Wave(u32),
    Later,
}

struct Run<'a> {
    plan: &'a Plan,
    snapshot: &'a Snapshot,
    facts: &'a Facts,
    /// Each object and due hook, at its first turn.
    own: HashMap<&'a Key, (Turn, &'a Object)>,
}

pub fn check(plan: &Plan, snapshot: &Snapshot, facts: &Facts) -> Vec<Risk> {
    let hooks = plan.hooks.iter().enumerate().filter(|(_, turn)| turn.is_due).map(|(index, turn)| {
        (
            if turn.slot == Slot::Pre { Turn::PreHook(index) } else { Turn::Later },
            plan.hook_object(turn),
            turn.is_pending,
        )
    });
    let objects = plan.revision.sent_objects().zip(&plan.objects);
    let mut all: Vec<_> =
        objects.map(|(it, planned)| (Turn::Wave(it.wave), it, planned.change.writes())).chain(hooks).collect();
    all.sort_by_key(|(turn, ..)| *turn);
    let own = all.iter().rev().map(|(turn, object, _)| (&object.key, (*turn, *object))).collect();
    let (run, mut risks, mut namespaces) = (Run { plan, snapshot, facts, own }, Vec::new(), BTreeMap::new());
    let written: HashSet<_> = all.iter().filter(|(.., is_written)| *is_written).map(|(_, it, _)| &it.key).collect();
    // A workload that stays as it is may lose a key that it needs, and then starts no further pod.
    for (turn, object, is_written) in all.into_iter().filter(|(_, it, is_written)| *is_written || !it.key.runs()) {
        if is_written && snapshot.live(&object.key).is_none() && !object.key.namespace.is_empty() {
            namespaces.entry(&object.key.namespace).or_insert(object);
        }
        let needed = template(object)
            .map(|template| needs(&object.manifest.value, template, &object.key.namespace))
            .unwrap_or_default();
        let lacks = needed.iter().filter(|need| !need.is_optional && (is_written || written.contains(&need.key)));
        let lacks = lacks.filter_map(|need| run.lack(object, turn, need));
        let classes = if is_written { run.lacking_classes(object) } else { Vec::new() };
        risks.extend(lacks.chain(classes).map(|text| Risk::new(CHECK, plan, object, text)));
    }
    let lacking = namespaces
        .into_iter()
        .filter_map(|(name, object)| Some(Risk::new(CHECK, plan, object, run.lacking_namespace(name)?)));
    lacking.chain(risks).collect()
}

impl Run<'_> {
    fn lacking_namespace(&self, name: &str) -> Option<String> {
        let (key, is_home) = (Key::new("v1", "Namespace", "", name), name == self.plan.release.namespace);
        let is_declared = self.own.keys().any(|own| Group::of(own) == Group::Namespaces && own.name == name);
        let is_sure =
            is_declared || (is_home && (self.plan.opening.namespace.is_some() || self.snapshot.record().is_some()));
        let remedy = if is_home { "Create it first, or set `createNamespace`" } else { "Create it first" };
        (!is_sure && self.facts.object(&key)?.is_null())
            .then(|| format!("its namespace {name} does not exist. {remedy}"))
    }

    fn lack(&self, user: &Object, turn: Turn, Need { key, entry, .. }: &Need) -> Option<String> {
        let (title, own) = (format!("{} {}", key.kind, key.name), self.own.get(key));
        // A post hook starts early if the objects stall without it.
        let in_time =
            own.filter(|(made, _)| *made <= turn || (*made == Turn::Later && !matches!(turn, Turn::PreHook(_))));
        let live = match own {
            Some(_) => self.snapshot.live(key).unwrap_or(&Value::Null),
            None if ALWAYS_THERE.contains(&key.name.as_str()) => return None,
            None => self.facts.object(key)?,
        };
        let may_arrive = || self.may_be_made(key, user, turn);
        if in_time.is_none() && live.is_null() {
            return match own {
                Some(_) if matches!(turn, Turn::PreHook(_)) => Some(format!(
                    "this hook needs {title}, which the chart applies only later. Make that a hook of a lower weight"
                )),
                Some(_) => Some(format!("it needs {title}, which is in a later wave. Move that to an earlier one")),
                None => (!may_arrive())
                    .then(|| format!("it needs {title}, which does not exist. Create it first, or correct the name")),
            };
        }
        let (entry, manifest) = ((*entry)?, in_time.map(|(_, object)| &object.manifest));
        // The apply removes the entries that have left the chart, and leaves those of others.
        let is_dropped = manifest.is_some() && self.deployed(key).is_some_and(|old| entry_of(old, entry).is_some());
        let is_there = manifest.is_some_and(|it| entry_of(&it.value, entry).is_some())
            || (entry_of(live, entry).is_some() && !is_dropped);
        // An object without data is a placeholder that something else fills.
        let is_open = manifest.is_some_and(|it| {
            it.within("/data").has(Marks::UNKNOWN) || it.value["data"].as_object().is_none_or(|data| data.is_empty())
        });
        (!is_there && !is_open && !may_arrive()).then(|| {
            format!("it needs the key {entry} of {title}, which has none of that name. Add it, or correct the name")
        })
    }

    fn deployed(&self, key: &Key) -> Option<&Value> {
        self.snapshot.history.deployed()?.sent_objects().find(|it| it.key == *key).map(|it| &it.manifest.value)
    }

    /// Whether an operator or a Job of the chart may make or fill the object, by the time that `user` needs it.
    fn may_be_made(&self, key: &Key, user: &Object, turn: Turn) -> bool {
        let plural = format!("{}s", key.kind.to_ascii_lowercase());
        let grants_writing = |rule: &Value| {
            let lists = |field: &str, words: &[&str]| items(rule, field).iter().any(|it| words.contains(&text(it, "")));
            lists("/resources", &["*", &plural]) && lists("/verbs", &["*", "create", "update", "patch"])
        };
        let others = self.own.values().filter(|(made, it)| {
            it.key != user.key && it.key != *key && (*made <= turn || !matches!(turn, Turn::PreHook(_)))
        });
        let others: Vec<_> = others.map(|(_, object)| (&object.key, &object.manifest.value)).collect();
        let has_other_pods = others.iter().any(|(key, _)| super::needs::template_pointer(key).is_some());
        let names_it = |part: &Value| part.to_string().contains(&key.name);
        others.iter().any(|(other, manifest)| match other.kind.as_str() {
            "Role" | "ClusterRole" => has_other_pods && items(manifest, "/rules").iter().any(grants_writing),
            "Ingress" => names_it(&manifest["spec"]["tls"]),
            // Operators often derive the name from that of their resource.
            _ if !is_built_in(&other.group) => names_it(manifest) || key.name.contains(&other.name),
            _ if other.runs() => super::needs::containers(&manifest["spec"]["template"])
                .any(|it| names_it(&it["command"]) || names_it(&it["args"])),
            "StatefulSet" => key.is_claim() && crate::model::claims::place_in(manifest, key).is_some(),
            _ => names_it(&manifest["metadata"]["annotations"]),
        })
    }

    fn lacking_classes(&self, object: &Object) -> Vec<String> {
        let manifest = &object.manifest.value;
        let claims = if object.key.is_claim() { std::slice::from_ref(manifest) } else { items(manifest, TEMPLATES) };
        let is_new = self.snapshot.live(&object.key).is_none() && manifest["spec"]["replicas"] != 0;
        let lack = |claim: &Value| {
            let class = Some(text(claim, "/spec/storageClassName"))
                .filter(|it| !it.is_empty() && claim["spec"]["volumeName"].is_null())?;
            let key = Key::new("storage.k8s.io/v1", "StorageClass", "", class);
            // A volume that was made by hand needs only the name of a class.
            let is_of_class =
                |volume: &Value| volume["kind"] == "PersistentVolume" && volume["spec"]["storageClassName"] == class;
            let is_lacking = !self.own.contains_key(&key)
                && self.facts.object(&key)?.is_null()
                && !self.own.values().any(|(_, own)| is_of_class(&own.manifest.value))
                && !self
                    .facts
                    .list("v1", "PersistentVolume", "", "")?
                    .iter()
                    .any(|it| it["spec"]["storageClassName"] == class);
            is_lacking.then(|| {
                format!("it needs StorageClass {class}, which does not exist. Create it first, or correct the name")
            })
        };
        claims
            .iter()
            .filter(|_| is_new && !object.manifest.within("/spec").has(Marks::UNKNOWN))
            .filter_map(lack)
            .collect()
    }
}
