//! Turns rendered manifests into a release's objects and hooks: normalized, placed in namespaces, each one once.

use std::collections::{BTreeMap, HashMap};

use davit_chart::{Event, Manifest};
use davit_marks::Marked;

use crate::live::scopes::Scopes;
use davit_plan::model::digest;
use davit_plan::model::error::{ErrorKind, Result};
use davit_plan::model::key::{Key, text};
use davit_plan::model::normalize::normalize;
use davit_plan::model::object::Object;
use davit_plan::model::revision::HookObject;
use davit_plan::model::spec::Spec;
use davit_plan::plan::order::assign_waves;

/// The record lists every object in one Secret, which holds 1 MiB.
const MOST_OBJECTS: usize = 10_000;

#[derive(Default)]
pub struct Gathered {
    pub objects: Vec<Object>,
    pub hooks: Vec<HookObject>,
    pub waves_before_test: BTreeMap<Key, u32>,
    pub warnings: Vec<String>,
    /// Kinds that neither the cluster nor the chart defines, so that their scope is a guess.
    pub undefined_kinds: Vec<String>,
}

pub async fn gather(
    manifests: Vec<Manifest>,
    mut scopes: Scopes<'_>,
    spec: &Spec,
    namespace: &str,
) -> Result<Gathered> {
    let (mut gathered, mut subcharts, mut places) = (Gathered::default(), Vec::new(), HashMap::new());
    let mut tests = Vec::new();
    let count = manifests.iter().filter(|manifest| manifest.hook.is_none()).count();
    if count > MOST_OBJECTS {
        return Err(ErrorKind::Input.error(format_args!(
            "the chart has {count} objects, and a release may have {MOST_OBJECTS} at most. Split it into several"
        )));
    }
    let skips_crds = spec.inputs.skip_crds == Some(true);
    for manifest in manifests.into_iter().filter(|manifest| !(skips_crds && manifest.from_crds)) {
        let Manifest { source, subchart, object: mut content, key_stand_ins, hook, .. } = manifest;
        name_from_prefix(&mut content, &source, |name| gathered.holds_name(name));
        let warnings = normalize(&mut content);
        if !scopes.place(&mut content, namespace).await? {
            gathered.undefined_kinds.push(text(&content.value, "/kind").into());
        }
        let object = Object { key_stand_ins, ..Object::new(content, &source)? };
        gathered.warnings.extend(warnings.iter().map(|warning| format!("{}: {warning}", object.key.title())));
        match (hook, places.get(&object.key)) {
            (Some(hook), _) => {
                tests.extend(hook.events.contains(&Event::Test).then(|| (object.clone(), subchart.join("/"))));
                gathered.add_hook(HookObject { object, hook })?;
            }
            (None, Some(&place)) => gathered.merge(place, object)?,
            (None, None) => {
                places.insert(object.key.clone(), gathered.objects.len());
                subcharts.push(subchart.join("/"));
                gathered.objects.push(object);
            }
        }
    }
    let order = spec.inputs.order.as_deref().unwrap_or_default();
    let waves = assign_waves(&mut gathered.objects, &subcharts, &tests, order)?;
    gathered.warnings.extend(waves.warnings);
    gathered.waves_before_test = waves.before_test;
    Ok(gathered)
}

/// Gives an object that has only `generateName` a fixed name. The server cannot pick it, because davit needs the same
/// name from the preview to the destroy.
fn name_from_prefix(manifest: &mut Marked, source: &str, is_taken: impl Fn(&str) -> bool) {
    let prefix = text(&manifest.value, "/metadata/generateName");
    if prefix.is_empty() || !text(&manifest.value, "/metadata/name").is_empty() {
        return;
    }
    let names = (0..).map(|serial: usize| format!("{prefix}{}", &digest::plain(&(source, serial))[..5]));
    let name = names.into_iter().find(|name| !is_taken(name));
    manifest.value["metadata"]["name"] = name.into();
    manifest.mark("/metadata/name", manifest.at("/metadata/generateName"));
}

impl Gathered {
    fn holds_name(&self, name: &str) -> bool {
        self.objects.iter().chain(self.hooks.iter().map(|hook| &hook.object)).any(|object| object.key.name == name)
    }

    fn add_hook(&mut self, mut new: HookObject) -> Result<()> {
        for old in self.hooks.iter().filter(|old| old.object.key == new.object.key) {
            if old.object.manifest.value != new.object.manifest.value
                && old.hook.events.iter().any(|event| new.runs_at(*event))
            {
                return Err(clash(&old.object, &new.object));
            }
            new.hook.events.retain(|event| !old.runs_at(*event));
        }
        self.hooks.extend(Some(new).filter(|new| !new.hook.events.is_empty()));
        Ok(())
    }

    fn merge(&mut self, place: usize, new: Object) -> Result<()> {
        let old = &mut self.objects[place];
        if old.manifest.value == new.manifest.value {
            return Ok(());
        }
        if !new.key.is_crd() {
            return Err(clash(old, &new));
        }
        // Subcharts often bundle one CRD each. Helm keeps the first from crds/, and a template writes over that.
        let (key, is_template) = (new.key.title(), new.source.contains("/templates/"));
        let unused = if is_template { std::mem::replace(old, new) } else { new };
        self.warnings.push(format!("{key} differs between {} and {}; the first is used", old.source, unused.source));
        Ok(())
    }
}

fn clash(first: &Object, second: &Object) -> davit_plan::model::error::Error {
    let (object, first, second) = (first.key.title(), &first.source, &second.source);
    ErrorKind::Input.error(format_args!("{object} is rendered twice, differently: by {first} and by {second}"))
}
