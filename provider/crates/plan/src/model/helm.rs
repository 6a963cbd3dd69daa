//! Helm's own records of a release.

use serde::Deserialize;
use serde_json::Value;

use crate::model::key::{annotation, text};
use crate::model::ownership::OWNER;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HelmStatus {
    Deployed,
    Failed,
    Uninstalled,
    /// An operation is under way, or was cut short.
    #[serde(other)]
    Pending,
}

#[derive(Clone)]
pub struct HelmRevision {
    pub number: u32,
    pub status: HelmStatus,
    /// The Secret in which it is stored.
    pub secret: Value,
}

/// The revisions in Helm's records that no later one has superseded, oldest first.
#[derive(Clone, Default)]
pub struct HelmHistory(pub Vec<HelmRevision>);

impl HelmHistory {
    pub fn of(secrets: Vec<Value>) -> Self {
        let revision = |secret: Value| HelmRevision {
            number: text(&secret, "/metadata/labels/version").parse().unwrap_or_default(),
            status: HelmStatus::deserialize(&secret["metadata"]["labels"]["status"]).unwrap_or(HelmStatus::Pending),
            secret,
        };
        let mut revisions: Vec<_> = secrets.into_iter().map(revision).collect();
        revisions.sort_by_key(|revision| revision.number);
        Self(revisions)
    }

    /// The last revision's number, or 0.
    pub fn last_number(&self) -> u32 {
        self.0.last().map_or(0, |last| last.number)
    }

    /// Whether Helm counts the release as existing.
    pub fn exists(&self) -> bool {
        self.0.last().is_some_and(|last| last.status != HelmStatus::Uninstalled)
    }

    pub fn has_deployed(&self) -> bool {
        self.exists() && (self.last_number() > 1 || self.0.iter().any(|it| it.status == HelmStatus::Deployed))
    }

    pub fn is_last_by_davit(&self) -> bool {
        self.0.last().is_some_and(|last| annotation(&last.secret, OWNER).is_some())
    }
}
