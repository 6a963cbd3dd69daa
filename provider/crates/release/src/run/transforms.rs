//! What an engine's transforms and options make of the revision's objects.
//!
//! A plan expects each object to be transformed as it was last time. What the engine passes on has the last word.

use std::sync::Arc;

use davit_marks::Marked;
use davit_schema::ChartOutputs;

use super::Run;
use davit_plan::model::error::Result;
use davit_plan::model::normalize::normalize;
use davit_plan::model::object::Object;
use davit_plan::model::revision::Revision;
use davit_plan::model::selector::FieldPath;

impl Run {
    /// Takes the object at `index` as the engine has it, with the fields that the engine's options say to ignore.
    pub fn receive(&self, index: usize, manifest: Marked, ignored: Vec<FieldPath>) -> Result<()> {
        let transformed = transformed(&self.plan.revision.objects[index], manifest)?;
        let mut state = self.state();
        let object = state.objects.entry(index).or_default();
        let manifest = |object: &Object| object.manifest.value.clone();
        if object.ignored != ignored
            || object.transformed.as_deref().map(manifest) != transformed.as_ref().map(manifest)
        {
            object.change = None;
        }
        (object.transformed, object.ignored) = (transformed.map(Arc::new), ignored);
        Ok(())
    }

    /// Takes the hook at `index` as the engine has it.
    pub fn receive_hook(&self, index: usize, manifest: Marked) -> Result<()> {
        let transformed = transformed(&self.plan.revision.hooks[index].object, manifest)?;
        self.state().hooks.extend(transformed.map(|object| (index, object)));
        Ok(())
    }

    /// The outputs that a preview can expect, if the transforms have made the plan's own outdated.
    pub fn retransformed_outputs(&self) -> Option<ChartOutputs> {
        self.retransformed().map(|revision| self.plan.outputs_of(&revision))
    }

    /// The revision with this run's transforms, unless the plan expected just those.
    pub(super) fn retransformed(&self) -> Option<Revision> {
        let (revision, state) = (&self.plan.revision, self.state());
        let actual = |(index, object): (usize, &Object)| {
            Some((object.key.clone(), state.objects.get(&index)?.transformed.as_deref()?.clone()))
        };
        let transformed = revision.objects.iter().enumerate().filter_map(actual).collect();
        (transformed != revision.transformed).then(|| Revision { transformed, ..revision.clone() })
    }

    /// The revision with the hooks as they run, if any is transformed. The record keeps the chart's own.
    pub(super) fn with_transformed_hooks(&self) -> Option<Revision> {
        let hooks = Some(self.state().hooks.clone()).filter(|hooks| !hooks.is_empty())?;
        let mut revision = self.plan.revision.clone();
        hooks.into_iter().for_each(|(index, object)| revision.hooks[index].object = object);
        Some(revision)
    }
}

fn transformed(planned: &Object, mut manifest: Marked) -> Result<Option<Object>> {
    normalize(&mut manifest);
    if manifest.value == planned.manifest.value {
        return Ok(None);
    }
    let object = Object::new(manifest, &planned.source)?;
    let first_hidden = planned.first_hidden.filter(|_| object.key == planned.key);
    Ok(Some(Object { wave: planned.wave, first_hidden, ..object }))
}
