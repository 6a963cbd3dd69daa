//! Decides which generated values a new revision starts from: those that are live, unless the user asks for new ones.

use std::borrow::Cow;
use std::collections::HashSet;

use davit_chart::generated::{Generated, Place};
use davit_cluster::Cluster;
use davit_marks::Marks;
use davit_plan::model::error::{ErrorKind, Result};
use davit_plan::model::history::ReleaseHistory;
use davit_plan::model::input::Input;
use davit_plan::model::object::Object;
use davit_plan::model::pin::Pin;
use davit_plan::model::revision::Revision;
use davit_plan::model::selector::{FieldPath, Selector, path_text};
use davit_plan::model::spec::Spec;

use crate::live::read::read_all;
use crate::render::generated::Handover;
use crate::render::generated::fields::{Field, fields, locate_by_text, only_restarts};

pub struct Donor<'a> {
    /// The revision whose values live on. `None` if all are new.
    pub revision: Option<Cow<'a, Revision>>,
    /// The new revision's `regenerate`, and those before it.
    pub regenerate: Option<String>,
    pub spent: Vec<String>,
    /// The fields whose values `regenerateFields` has taken out of `revision`.
    pub renewed: HashSet<Place>,
}

/// The stored revisions, first the one whose generated values are live. An attempt that did not apply its own is not.
pub async fn by_force<'a>(cluster: Option<&Cluster>, history: &'a ReleaseHistory) -> Result<Vec<Cow<'a, Revision>>> {
    let revisions = history.revisions();
    if let ([attempt, deployed], Some(cluster)) = (&revisions[..], cluster) {
        let attempted = |old: &Field| {
            let object = attempt.objects_and_hooks().find(|object| object.key == old.object.key)?;
            object.manifest.value.pointer(old.pointer).filter(|new| *new != old.value && !only_restarts(&old.place))
        };
        let all = generated_fields(deployed);
        let changed: Vec<_> = all.iter().filter_map(|old| Some((old, attempted(old)?))).collect();
        let live = read_all(cluster, changed.iter().map(|(old, _)| old.object).collect()).await?;
        let is_live =
            |(old, new): &(&Field, _)| live.get(&old.object.key).and_then(|it| it.pointer(old.pointer)) == Some(*new);
        if !changed.is_empty() && !changed.iter().any(is_live) {
            // The attempt may have written data with values that only it has.
            let generated = Handover::new(attempt, deployed, &Generated::default()).with_idle(deployed);
            let mut entries = deployed.generated.entries().clone();
            for (key, entry) in generated.entries() {
                entries.entry(key.clone()).or_insert_with(|| entry.clone());
            }
            return Ok(vec![
                Cow::Owned(Revision { generated: entries.into(), ..(*deployed).clone() }),
                Cow::Borrowed(attempt),
            ]);
        }
    }
    Ok(revisions.into_iter().map(Cow::Borrowed).collect())
}

fn generated_fields(revision: &Revision) -> Vec<Field<'_>> {
    fields(revision.objects_and_hooks(), Marks::GENERATED, &revision.generated)
}

impl<'a> Donor<'a> {
    pub async fn choose(cluster: Option<&Cluster>, history: &'a ReleaseHistory, spec: &Spec) -> Result<Self> {
        fn token(given: &Option<String>) -> Option<&str> {
            given.as_deref().map(str::trim).filter(|token| !token.is_empty())
        }
        let mut donor = Self {
            revision: None,
            regenerate: spec.inputs.regenerate.clone(),
            spent: Vec::new(),
            renewed: HashSet::new(),
        };
        let (given, mut revisions) = (token(&spec.inputs.regenerate), by_force(cluster, history).await?);
        if revisions.is_empty() {
            return Ok(Self { revision: history.predecessor.as_deref().map(Cow::Borrowed), ..donor });
        }
        // Going back to the deployed string undoes a renewal that has failed.
        let same = revisions.iter().position(|revision| given.is_some() && token(&revision.regenerate) == given);
        let is_spent = |given: &str| revisions.iter().flat_map(|it| &it.spent).any(|spent| spent.trim() == given);
        let unchanged =
            same.or(given.is_none_or(is_spent).then_some(0)).filter(|_| !spec.is_unknown(Input::Regenerate));
        let mut revision = revisions.swap_remove(unchanged.unwrap_or(0));
        donor.spent.clone_from(&revision.spent);
        if unchanged.is_some() {
            return Ok(Self { regenerate: revision.regenerate.clone(), revision: Some(revision), ..donor });
        }
        donor.spent.extend(revision.regenerate.clone());
        if !spec.regenerated.is_empty() {
            donor.renewed = drop_values(revision.to_mut(), &spec.regenerated)?;
            donor.revision = Some(revision);
        }
        Ok(donor)
    }

    /// Whether the pin would hold a value that is to be renewed.
    pub fn renews(&self, pin: &Pin, revision: &Revision) -> bool {
        let is_its =
            |it: &Field| it.object.key == pin.key && it.pointer == pin.pointer && self.renewed.contains(&it.place);
        !self.renewed.is_empty() && generated_fields(revision).iter().any(is_its)
    }

    /// Refuses a revision that changes a field whose inherited password shows nowhere else, and so cannot be carried over.
    pub fn check_inherited(&self, revision: &Revision, spec: &Spec, digest_key: &str) -> Result<()> {
        let Some(earlier) = self.revision.as_deref().filter(|it| !it.pins.is_empty()) else { return Ok(()) };
        let pin_of = |it: &Field| earlier.pins.iter().find(|pin| pin.key == it.object.key && pin.pointer == it.pointer);
        let is_unpinned = |field: &Field| {
            let is_password = |pin: &&Pin| !pin.is_cosmetic && !pin.is_restart_trigger() && !pin.is_pem();
            pin_of(field).filter(is_password).is_some_and(|pin| pin.value != *field.value)
                && !field.marks.has(Marks::UNKNOWN)
                && !spec.ignored_fields(&field.object.key).iter().any(|path| path.covers(field.pointer))
        };
        let unpinned: Vec<_> = generated_fields(revision).into_iter().filter(is_unpinned).collect();
        let field_at = |place: &Place| unpinned.iter().find(|field| field.place == *place);
        let random = revision.generated.entries().values().filter(|it| !it.is_idle && it.class().is_random());
        let lost = random
            .filter(|entry| entry.landings.iter().all(|it| field_at(&it.place).is_some() || only_restarts(&it.place)));
        let Some(Field { object, pointer, .. }) =
            lost.flat_map(|entry| &entry.landings).find_map(|it| field_at(&it.place))
        else {
            return Ok(());
        };
        Err(ErrorKind::Input.error(format_args!(
            "{} of {} changes, and holds a password from before davit that cannot be read back. Give the chart that \
             password as a value, list the field in `{}`, or renew it with `{}` and `{}`",
            path_text(&object.manifest.value, pointer),
            object.public_key(digest_key).title(),
            Input::IgnoreFields,
            Input::Regenerate,
            Input::RegenerateFields
        )))
    }
}

/// Takes out of `revision` the values in the fields that `rules` name. Returns all the fields that those values were in.
fn drop_values(revision: &mut Revision, rules: &[(Selector, FieldPath)]) -> Result<HashSet<Place>> {
    let mut entries = locate_by_text(&revision.generated, revision.objects_and_hooks()).entries().clone();
    let (all, mut named) = (generated_fields(revision), HashSet::new());
    for (selector, path) in rules {
        let names = |it: &&Field| selector.matches(&it.object.key) && covers(path, it.object, it.pointer);
        let places: Vec<_> = all.iter().filter(names).map(|it| it.place.clone()).collect();
        if places.is_empty() {
            return Err(ErrorKind::Input.error(format_args!(
                "{}: no {} of the release has a generated value at {}",
                Input::RegenerateFields,
                selector.name.as_ref().map_or(selector.kind.clone(), |name| format!("{} {name}", selector.kind)),
                path.0.join(".")
            )));
        }
        named.extend(places);
    }
    let dropped = entries.extract_if(.., |_, entry| entry.landings.iter().any(|it| named.contains(&it.place)));
    let places: HashSet<_> = dropped.flat_map(|(_, entry)| entry.landings).map(|it| it.place).collect();
    let places = &places | &named;
    let renewed =
        all.iter().filter(|it| places.contains(&it.place)).map(|it| (it.object.key.clone(), it.pointer.to_owned()));
    let renewed: HashSet<_> = renewed.collect();
    revision.pins.retain(|pin| !renewed.contains(&(pin.key.clone(), pin.pointer.clone())));
    revision.generated = entries.into();
    Ok(places)
}

/// A template may write a Secret's field under `stringData`, which is sent as `data`.
fn covers(path: &FieldPath, object: &Object, pointer: &str) -> bool {
    path.covers(pointer) || (object.key.is("", "Secret") && path.covers(&pointer.replacen("/data/", "/stringData/", 1)))
}
