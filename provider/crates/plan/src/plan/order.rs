//! Sorts a release's objects into waves.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::model::error::{ErrorKind, Result};
use crate::model::key::{Key, text};
use crate::model::kinds::Group;
use crate::model::object::Object;

const WAVE: &str = "davit.dev/wave";
const DEPENDS_ON: &str = "config.kubernetes.io/depends-on";

/// The subchart's place in `order`, the wave annotation, and the length of the chain of dependencies within those.
type Level = (usize, i64, usize);

/// What [`assign_waves`] finds besides each object's wave.
pub struct Waves {
    /// For each test hook that names a wave, how many waves must be ready before it runs.
    pub before_test: BTreeMap<Key, u32>,
    pub warnings: Vec<String>,
}

/// Sets each object's wave. `subcharts` gives the path of each object's subchart, and each test hook comes with its own.
pub fn assign_waves(
    objects: &mut [Object],
    subcharts: &[String],
    tests: &[(Object, String)],
    order: &[String],
) -> Result<Waves> {
    let mut warnings = Vec::new();
    for name in order.iter().filter(|name| *name != "*" && !subcharts.iter().any(|path| is_inside(path, name))) {
        warnings.push(format!("order: no object comes from a subchart named {name:?}"));
    }
    let places: HashMap<&Key, usize> = objects.iter().enumerate().map(|(index, object)| (&object.key, index)).collect();
    let mut needs = Vec::new();
    for object in objects.iter() {
        let mut indices = Vec::new();
        for key in dependencies(object)? {
            match places.get(&key) {
                Some(index) => indices.push(*index),
                None => warnings.push(format!(
                    "{} depends on {}, which is not in this release; use `waitFor` to wait for it",
                    object.key.title(),
                    key.title()
                )),
            }
        }
        needs.push(indices);
    }
    let bases = objects.iter().zip(subcharts).map(|(object, subchart)| base_level(object, subchart, order));
    let levels = resolve(objects, bases.collect::<Result<_>>()?, &needs)?;
    // CRDs and namespaces come before all that could need them.
    let is_staged = |object: &Object| object.group > Group::Namespaces;
    let used: BTreeSet<_> =
        objects.iter().zip(&levels).filter(|(object, _)| is_staged(object)).map(|(_, level)| *level).collect();
    let waves: BTreeMap<Level, u32> = used.into_iter().zip(0..).collect();
    let mut before_test = BTreeMap::new();
    for (test, subchart) in tests.iter().filter(|(test, _)| test.annotation(WAVE).is_some()) {
        // A test follows every chain of dependencies within its wave.
        let (place, wave, _) = base_level(test, subchart, order)?;
        // A hook that has the name of an ordinary object is laid over that object, and so cannot go before it.
        let namesake = places.get(&test.key).filter(|index| is_staged(&objects[**index])).map(|index| levels[*index]);
        let level = namesake.unwrap_or((place, wave, 0)).max((place, wave, usize::MAX));
        before_test.insert(test.key.clone(), waves.range(..=level).next_back().map_or(0, |(_, wave)| wave + 1));
    }
    for (object, level) in objects.iter_mut().zip(levels) {
        object.wave = if is_staged(object) { waves[&level] } else { 0 };
    }
    Ok(Waves { before_test, warnings })
}

fn is_inside(subchart: &str, name: &str) -> bool {
    subchart.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn base_level(object: &Object, subchart: &str, order: &[String]) -> Result<Level> {
    let named =
        order.iter().enumerate().filter(|(_, name)| is_inside(subchart, name)).max_by_key(|(_, name)| name.len());
    let place = named.map(|(place, _)| place).or_else(|| order.iter().position(|name| name == "*"));
    let wave = object.annotation(WAVE).map_or(Ok(0), |wave| wave.trim().parse());
    let wave = wave.map_err(|_| invalid(object, WAVE, "a whole number"))?;
    Ok((place.unwrap_or(order.len()), wave, 0))
}

fn dependencies(object: &Object) -> Result<Vec<Key>> {
    let references = object.annotation(DEPENDS_ON).into_iter().flat_map(|list| list.split(',')).map(str::trim);
    let parse = |reference: &str| {
        let (group, namespace, kind, name) = match reference.split('/').collect::<Vec<_>>()[..] {
            [group, "namespaces", namespace, kind, name] => (group, namespace, kind, name),
            [group, kind, name] => (group, "", kind, name),
            _ => return Err(invalid(object, DEPENDS_ON, "GROUP/namespaces/NAMESPACE/KIND/NAME or GROUP/KIND/NAME")),
        };
        Ok(Key { kind: kind.into(), group: group.into(), namespace: namespace.into(), name: name.into() })
    };
    references.filter(|reference| !reference.is_empty()).map(parse).collect()
}

fn invalid(object: &Object, annotation: &str, form: &str) -> crate::model::error::Error {
    ErrorKind::Input.error(format_args!(
        "{}: {}: annotation {annotation} must be {form}",
        object.source,
        object.key.title()
    ))
}

/// Moves each object behind its dependencies, taking those first that need nothing more.
fn resolve(objects: &[Object], mut levels: Vec<Level>, needs: &[Vec<usize>]) -> Result<Vec<Level>> {
    let mut missing: Vec<usize> = needs.iter().map(Vec::len).collect();
    let mut users = vec![Vec::new(); needs.len()];
    for (user, needed) in needs.iter().enumerate() {
        needed.iter().for_each(|needed| users[*needed].push(user));
    }
    let mut free: Vec<usize> = (0..needs.len()).filter(|index| missing[*index] == 0).collect();
    while let Some(index) = free.pop() {
        let (place, wave, depth) = levels[index];
        for &user in &users[index] {
            if objects[index].group > Group::Namespaces {
                levels[user] = levels[user].max((place, wave, depth + 1));
            }
            missing[user] -= 1;
            free.extend((missing[user] == 0).then_some(user));
        }
    }
    let Some(start) = missing.iter().position(|count| *count > 0) else { return Ok(levels) };
    let (mut path, mut at) = (Vec::new(), start);
    while !path.contains(&at) {
        path.push(at);
        at = needs[at].iter().copied().find(|needed| missing[*needed] > 0).unwrap_or(at);
    }
    let cycle: Vec<_> =
        path.iter().skip_while(|index| **index != at).chain([&at]).map(|index| objects[*index].key.title()).collect();
    Err(ErrorKind::Input.error(format_args!("{DEPENDS_ON} forms a cycle: {}", cycle.join(" -> "))))
}

/// What must exist before `object` is sent, although it belongs to the same group.
pub fn prerequisite(object: &Object) -> Option<Key> {
    const RBAC: &str = "rbac.authorization.k8s.io/v1";
    let (key, field) = (&object.key, |pointer| text(&object.manifest.value, pointer));
    match key.kind.as_str() {
        // Only an administrator may bind a role that does not exist.
        "RoleBinding" | "ClusterRoleBinding" => {
            let namespace = if field("/roleRef/kind") == "Role" { key.namespace.as_str() } else { "" };
            Some(Key::new(RBAC, field("/roleRef/kind"), namespace, field("/roleRef/name")))
        }
        // The token controller deletes a token whose account is missing.
        "Secret" => Some(Key::new(
            "v1",
            "ServiceAccount",
            &key.namespace,
            object.annotation("kubernetes.io/service-account.name")?,
        )),
        "PersistentVolumeClaim" => {
            Some(Key::new("storage.k8s.io/v1", "StorageClass", "", field("/spec/storageClassName")))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn waves(objects: &[(&str, &str, Value)], order: &[&str]) -> Result<Vec<u32>> {
        let object = |(name, _, annotations): &(&str, &str, Value)| {
            let metadata = json!({"name": name, "namespace": "n", "annotations": annotations});
            Object::new(json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata}).into(), "t.yaml").unwrap()
        };
        let mut all: Vec<_> = objects.iter().map(object).collect();
        let subcharts: Vec<_> = objects.iter().map(|(_, subchart, _)| subchart.to_string()).collect();
        assign_waves(&mut all, &subcharts, &[], &order.iter().map(|name| name.to_string()).collect::<Vec<_>>())?;
        Ok(all.iter().map(|object| object.wave).collect())
    }

    fn needs(name: &str) -> Value {
        json!({DEPENDS_ON: format!("/namespaces/n/Service/{name}")})
    }

    #[test]
    fn subcharts_go_in_the_given_order_and_the_rest_takes_the_star() {
        let objects =
            [("a", "", json!({})), ("b", "db/inner", json!({})), ("c", "dbx", json!({})), ("d", "ui", json!({}))];
        assert_eq!(waves(&objects, &[]).unwrap(), [0, 0, 0, 0]);
        assert_eq!(waves(&objects, &["db"]).unwrap(), [1, 0, 1, 1]);
        assert_eq!(waves(&objects, &["db", "*", "ui"]).unwrap(), [1, 0, 1, 2]);
    }

    #[test]
    fn a_dependency_outranks_a_wave() {
        let objects = [("a", "", needs("b")), ("b", "", json!({WAVE: "5"})), ("c", "", json!({WAVE: "-1"}))];
        assert_eq!(waves(&objects, &[]).unwrap(), [2, 1, 0]);
    }

    #[test]
    fn a_test_follows_the_waves_up_to_its_own() {
        let object = |name: &str, annotations: Value| {
            let metadata = json!({"name": name, "namespace": "n", "annotations": annotations});
            Object::new(json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata}).into(), "t.yaml").unwrap()
        };
        let follower = json!({WAVE: "-1", DEPENDS_ON: "/namespaces/n/Service/canary"});
        let mut objects = [("db", json!({})), ("canary", json!({WAVE: "-1"})), ("route", follower), ("app", json!({}))]
            .map(|(name, annotations)| object(name, annotations));
        let subcharts = ["db", "", "", ""].map(String::from);
        for (name, subchart, annotations, expected) in [
            ("test", "", json!({}), Ok(None)),
            ("test", "db", json!({WAVE: "-1"}), Ok(Some(0))),
            ("test", "db", json!({WAVE: "0"}), Ok(Some(1))),
            ("test", "", json!({WAVE: "-2"}), Ok(Some(1))),
            ("test", "", json!({WAVE: "-1"}), Ok(Some(3))),
            ("test", "", json!({WAVE: "7"}), Ok(Some(4))),
            ("app", "", json!({WAVE: "-1"}), Ok(Some(4))),
            ("test", "", json!({WAVE: "soon"}), Err(ErrorKind::Input)),
        ] {
            let tests = [(object(name, annotations.clone()), subchart.to_owned())];
            let waves = assign_waves(&mut objects, &subcharts, &tests, &["db".into()]).map_err(|error| error.kind);
            assert_eq!(
                waves.map(|it| it.before_test.into_values().next()),
                expected,
                "{name} {subchart} {annotations}"
            );
        }
    }

    #[test]
    fn a_project_goes_before_what_lives_in_it_whatever_their_waves() {
        let object = |api_version: &str, kind: &str, wave: &str| {
            let metadata = json!({"name": "a", "annotations": {WAVE: wave}});
            Object::new(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}).into(), "t.yaml")
                .unwrap()
        };
        let mut objects = [object("v1", "ConfigMap", "-5"), object("project.openshift.io/v1", "Project", "5")];
        assign_waves(&mut objects, &[String::new(), String::new()], &[], &[]).unwrap();
        let [settings, project] = objects.map(|object| (object.wave, object.group));
        assert!(project < settings, "{project:?} is not before {settings:?}");
    }

    #[test]
    fn a_cycle_is_named_without_what_only_leads_to_it() {
        let error = waves(&[("a", "", needs("b")), ("b", "", needs("c")), ("c", "", needs("b"))], &[]).unwrap_err();
        assert!(error.message.ends_with("cycle: Service n/b -> Service n/c -> Service n/b"), "{error}");
    }
}
