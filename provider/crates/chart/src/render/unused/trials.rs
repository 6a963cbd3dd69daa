//! Tells by rendering which keys the templates read, however they come by them.

use davit_template::{Engine, List, Map, Value};

use super::UnusedValue;
use crate::findings::Findings;
use crate::render::capabilities::KubeVersion;
use crate::render::context::{self, Scope};
use crate::render::{execute, set_capabilities};
use crate::values::coalesce::{Nulls, coalesce};
use crate::values::node::Node;
use crate::values::tree::deep_copy;
use crate::{Generated, Request};

/// The keys that are still in doubt after so many renders count as used.
const MAX_RENDERS: usize = 40;

pub(super) struct Trials<'a> {
    engine: Engine,
    root: &'a Node<'a>,
    given: &'a Map,
    request: &'a Request<'a>,
    kube_version: KubeVersion,
    generated: Generated,
    /// What each template puts out for the values as they are given.
    expected: Vec<Vec<u8>>,
    renders: usize,
}

impl<'a> Trials<'a> {
    pub fn begin(
        engine: Engine,
        root: &'a Node<'a>,
        given: &'a Map,
        request: &'a Request<'a>,
        kube_version: KubeVersion,
    ) -> Option<Self> {
        let generated = request.generated.clone();
        let mut trials =
            Self { engine, root, given, request, kube_version, generated, expected: Vec::new(), renders: 0 };
        trials.expected = trials.render(given)?;
        trials.generated = trials.engine.generated().finish();
        (!trials.engine.unknown_decided_structure()).then_some(trials)
    }

    /// Tries all keys at once, since they are mostly all unused, and halves a group that has an effect.
    pub fn without_effect(&mut self, suspects: &[UnusedValue]) -> Vec<UnusedValue> {
        if self.renders >= MAX_RENDERS {
            return Vec::new();
        }
        // Removal alone would miss a key whose value is what the template falls back to, such as `false`.
        if self.is_same(suspects, |value| Some(altered(value))) && self.is_same(suspects, |_| None) {
            return suspects.to_vec();
        }
        match suspects.split_at(suspects.len() / 2) {
            ([], _) => Vec::new(),
            (first, second) => [self.without_effect(first), self.without_effect(second)].concat(),
        }
    }

    /// Whether the output stays the same when `change` replaces or removes the value of each suspect.
    fn is_same(&mut self, suspects: &[UnusedValue], change: fn(&Value) -> Option<Value>) -> bool {
        let values = deep_copy(self.given);
        for (key, parents) in suspects.iter().filter_map(|suspect| suspect.path.split_last()) {
            let map = parents.iter().try_fold(values.clone(), |map, key| map.get(key)?.as_map().cloned());
            let Some((old, map)) = map.and_then(|map| Some((map.remove(key)?, map))) else { return false };
            if let Some(new) = change(&old) {
                map.insert(key.as_str(), new);
            }
        }
        self.render(&values).is_some_and(|outputs| outputs == self.expected)
    }

    fn render(&mut self, given: &Map) -> Option<Vec<Vec<u8>>> {
        self.renders += 1;
        let (request, mut findings) = (Request { generated: &self.generated, ..*self.request }, Findings::default());
        let values = coalesce(self.root, given, Nulls::Delete, &mut findings).ok()?;
        let scopes = context::scopes(self.root, values, request.release);
        let crds: Vec<_> = scopes.iter().flat_map(Scope::crd_files).collect();
        set_capabilities(&scopes, &crds, &request, self.kube_version.clone()).ok()?;
        let outputs = execute(&mut self.engine, &scopes, &request, &mut findings).ok()?;
        (!findings.unknown_decided_structure).then(|| outputs.into_iter().map(|output| output.text).collect())
    }
}

/// A value that differs in every part. What was empty is no longer so.
fn altered(value: &Value) -> Value {
    match value {
        Value::Bool(truth, _) => (!truth).into(),
        Value::Int(number, kind, marks) => Value::Int(number.wrapping_add(1), *kind, *marks),
        Value::Float(number, _) => (number + 1.0).into(),
        Value::Str(text) => [text.as_bytes(), b"x"].concat().into(),
        Value::List(items) if items.is_empty() => List::from_iter([Value::from("x")]).into(),
        Value::List(items) => items.iter().map(altered).collect::<List>().into(),
        Value::Map(map) if map.is_empty() => Map::from_iter([("x", "x")]).into(),
        Value::Map(map) => map.borrow().iter().map(|(key, item)| (key.clone(), altered(item))).collect::<Map>().into(),
        _ => "x".into(),
    }
}
