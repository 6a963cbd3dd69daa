//! What the cluster holds of a release: davit's record, Helm's, and the Lease.

use std::sync::Arc;

use crate::model::action::Action;
use crate::model::helm::HelmHistory;
use crate::model::key::{Key, ReleaseId};
use crate::model::record::{Entry, Record, Status};
use crate::model::revision::Revision;

/// The head of a record, as it was read.
#[derive(Clone)]
pub struct Head {
    pub record: Record,
    pub resource_version: String,
}

impl Head {
    /// The head of a record that the cluster does not hold yet.
    pub fn unsaved(record: Record) -> Self {
        Self { record, resource_version: String::new() }
    }
}

/// A whole record.
#[derive(Clone)]
pub struct Stored {
    pub head: Head,
    pub deployed: Option<Arc<Revision>>,
    pub attempt: Option<Arc<Revision>>,
}

impl Stored {
    pub fn record(&self) -> &Record {
        &self.head.record
    }

    /// The revision that is live, or that a run is making so. After a rollback none of the stored attempt is live.
    pub fn current_revision(&self) -> Option<&Revision> {
        let revisions = self.revisions();
        if self.record().status == Status::Deployed { revisions.last() } else { revisions.first() }.copied()
    }

    /// Makes a copy of the record of `original`, as from a backup, speak only of the copies in `namespace`.
    ///
    /// Hooks and objects outside the original's namespace are dropped, since they would act on the original.
    pub fn move_from(&mut self, original: &ReleaseId, namespace: &str) {
        let moved = |key: &Key| {
            (key.namespace == original.namespace).then(|| Key { namespace: namespace.into(), ..key.clone() })
        };
        let inventory = std::mem::take(&mut self.head.record.inventory).into_iter();
        self.head.record.inventory = inventory
            .filter_map(|(key, entry)| {
                Some((moved(&key)?, Entry { uid: None, made_by: entry.made_by.as_ref().and_then(moved), ..entry }))
            })
            .collect();
        for revision in [&mut self.attempt, &mut self.deployed].into_iter().flatten().map(Arc::make_mut) {
            (revision.hooks, revision.kept, revision.transformed) = Default::default();
            revision.objects.retain_mut(|object| {
                object.manifest.value["metadata"]["namespace"] = namespace.into();
                moved(&object.key).map(|key| object.key = key).is_some()
            });
        }
    }

    /// The stored revisions, the later one first.
    pub fn revisions(&self) -> Vec<&Revision> {
        [&self.attempt, &self.deployed].into_iter().flatten().map(Arc::as_ref).collect()
    }
}

/// What the cluster holds of a release.
#[derive(Clone, Default)]
pub struct ReleaseHistory {
    pub stored: Option<Stored>,
    pub helm: HelmHistory,
    /// Whether Helm keeps a record of the release in ConfigMaps. Only looked for where there is no other.
    pub is_in_config_maps: bool,
    /// Whether everything but davit's record is gone, as after `helm uninstall`.
    pub is_uninstalled: bool,
    /// Whether the release's Lease exists: a run is going, or the last one never let go.
    pub is_locked: bool,
    /// The revision that Helm has gone back to, if its latest one is a rollback.
    pub helm_restored: Option<u32>,
    /// The passwords of an uninstalled release of another name, whose data this one adopts.
    pub predecessor: Option<Arc<Revision>>,
}

impl ReleaseHistory {
    pub fn record(&self) -> Option<&Record> {
        self.stored.as_ref().map(Stored::record)
    }

    pub fn deployed(&self) -> Option<&Revision> {
        self.stored.as_ref()?.deployed.as_deref()
    }

    pub fn attempt(&self) -> Option<&Revision> {
        self.stored.as_ref()?.attempt.as_deref()
    }

    /// Whether the run that brought the owner token has not let go of the release, so that no state holds the token.
    pub fn is_owner_lost(&self) -> bool {
        self.is_locked && self.stored.as_ref().is_some_and(|stored| stored.record().is_owner_new)
    }

    /// Whether Helm's latest revision is one that the record does not account for.
    pub fn has_helm_moved(&self) -> bool {
        let Some(stored) = &self.stored else { return self.helm.exists() };
        let deployed =
            stored.deployed.as_ref().map_or(0, |revision| revision.number).max(stored.record().runs.last_number());
        self.helm.exists() && !self.helm.is_last_by_davit() && self.helm.last_number() > deployed
    }

    pub fn revisions(&self) -> Vec<&Revision> {
        self.stored.as_ref().map(Stored::revisions).unwrap_or_default()
    }

    /// The revision that an unchanged run would replay, and what such a run does.
    pub fn current(&self) -> Option<(&Revision, Action)> {
        let stored = self.stored.as_ref()?;
        match (stored.record().status, &stored.attempt, &stored.deployed) {
            (Status::Deployed, _, Some(deployed)) if !self.has_helm_moved() && !self.is_uninstalled => {
                Some((deployed, Action::Keep))
            }
            (Status::Pending | Status::Failed, Some(attempt), _)
                if !self.has_helm_moved()
                    || attempt.number + u32::from(attempt.is_takeover) > self.helm.last_number() =>
            {
                Some((attempt, Action::of(attempt)))
            }
            _ => None,
        }
    }

    /// The number of the next revision, and whether it is an install. A failed attempt uses up no number.
    pub fn next(&self) -> (u32, bool) {
        let deployed =
            self.stored.as_ref().and_then(|stored| stored.deployed.as_ref()).filter(|_| !self.is_uninstalled);
        let in_helm = if self.has_helm_moved() || !self.helm.exists() { self.helm.last_number() } else { 0 };
        // A rollback has a number of its own, above that of the revision which it has brought back.
        let in_helm = in_helm.max(self.record().filter(|_| !self.is_uninstalled).map_or(0, |it| it.runs.last_number()));
        let attempt = self.stored.as_ref().and_then(|stored| stored.attempt.as_ref()).filter(|_| !self.is_uninstalled);
        let was_adopting = attempt.is_some_and(|attempt| attempt.is_takeover || !attempt.is_install);
        let is_live = deployed.is_some() || was_adopting || (self.has_helm_moved() && self.helm.has_deployed());
        (deployed.map_or(u32::from(was_adopting), |revision| revision.number).max(in_helm) + 1, !is_live)
    }

    /// The revision that a person has gone back to, with Helm or with davit, if no upgrade has succeeded since.
    pub fn restored(&self) -> Option<u32> {
        match self.has_helm_moved() {
            true => self.helm_restored.filter(|_| self.stored.is_some()),
            false => self.record()?.runs.standing_rollback()?.restores,
        }
    }

    /// Whether the record is only what a destroy has left with the data that it kept.
    pub fn is_leftover(&self) -> bool {
        self.record().is_some_and(|record| record.status == Status::Uninstalled)
    }
}
