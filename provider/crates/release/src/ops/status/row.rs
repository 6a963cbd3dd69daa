//! One object or hook in a status, and the words for it.

use davit_plan::model::key::Key;
use serde::Serialize;

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectStatus {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    /// The event at which a hook runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event: Option<String>,
    pub state: State,
    /// What it waits for, why it has failed, or why it is kept.
    pub reason: String,
    /// The fields that were changed in the cluster.
    pub drift: Vec<String>,
    /// Who changed those fields, as far as the cluster tells.
    pub changes: Vec<FieldChange>,
    /// Whether the cluster still has the version from before the attempted revision.
    pub outdated: bool,
    /// The lines that explain a failure: the pods at fault, their logs and their events.
    pub details: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct FieldChange {
    pub field: String,
    pub manager: String,
    /// When the manager last changed the object. Kubernetes keeps no time for each field.
    pub time: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// The run has not come to it.
    Pending,
    Waiting,
    Ready,
    /// It exists, and is not awaited.
    Present,
    /// A hook that has run.
    Succeeded,
    /// A Job that has finished, and that the cluster has removed.
    Collected,
    Failed,
    Missing,
    Kept,
    /// The run will delete it, or has begun to.
    Deleting,
    Deleted,
}

impl ObjectStatus {
    pub(super) fn new(public_key: Key, state: State, reason: String) -> Self {
        let Key { kind, namespace, name, .. } = public_key;
        let (event, drift, changes, outdated, details) = Default::default();
        Self { kind, namespace, name, event, state, reason, drift, changes, outdated, details }
    }

    pub(super) fn is_ready(&self) -> bool {
        matches!(self.state, State::Ready | State::Present | State::Collected | State::Kept | State::Succeeded)
    }

    /// Whether there is nothing about it that needs a person's attention.
    pub fn is_fine(&self) -> bool {
        self.is_ready() && self.drift.is_empty() && !self.outdated
    }

    pub fn title(&self) -> String {
        let title = Key::new("", &self.kind, &self.namespace, &self.name).title();
        self.event.as_ref().map_or_else(|| title.clone(), |event| format!("{event} hook {title}"))
    }

    pub fn condition(&self) -> String {
        let reason = &self.reason;
        let state = match self.state {
            State::Pending if self.outdated => return self.with_drift("not updated yet".into()),
            State::Pending => "not started".into(),
            State::Waiting if self.event.is_some() => format!("running: {reason}"),
            State::Waiting => format!("not ready: {reason}"),
            State::Ready => "ready".into(),
            State::Present => "present".into(),
            State::Succeeded => "succeeded".into(),
            State::Collected => "finished and collected".into(),
            State::Failed => format!("failed: {reason}"),
            State::Missing => "missing".into(),
            State::Kept => format!("kept, as {reason}"),
            State::Deleting if reason.is_empty() => "not deleted yet".into(),
            State::Deleting => format!("being deleted: {reason}"),
            State::Deleted => "deleted".into(),
        };
        self.with_drift(if self.outdated { format!("{state}; not updated yet") } else { state })
    }

    fn with_drift(&self, state: String) -> String {
        if self.drift.is_empty() {
            return state;
        }
        let authors = |field: &String| {
            let author = |FieldChange { manager, time, .. }: &FieldChange| match time {
                Some(time) => format!("{manager} at {time}"),
                None => manager.clone(),
            };
            self.changes.iter().filter(|it| it.field == *field).map(author).collect::<Vec<_>>().join(" and ")
        };
        let mut groups: Vec<(String, Vec<&str>)> = Vec::new();
        for field in &self.drift {
            let authors = authors(field);
            match groups.iter_mut().find(|(known, _)| *known == authors) {
                Some((_, fields)) => fields.push(field),
                None => groups.push((authors, vec![field])),
            }
        }
        let groups = groups.iter().map(|(authors, fields)| match authors.as_str() {
            "" => fields.join(", "),
            _ => format!("{} (by {authors})", fields.join(", ")),
        });
        format!("{state}; changed in the cluster: {}", groups.collect::<Vec<_>>().join("; "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drift_is_told_by_its_author() {
        let mut row = ObjectStatus::new(Key::new("v1", "ConfigMap", "shop", "a"), State::Ready, String::new());
        row.drift = ["a", "b", "c", "d"].map(String::from).into();
        row.changes = [("a", "night", Some("3:00")), ("c", "night", Some("3:00")), ("d", "kubectl", None)]
            .map(|(field, manager, time)| FieldChange {
                field: field.into(),
                manager: manager.into(),
                time: time.map(String::from),
            })
            .into();
        assert_eq!(row.condition(), "ready; changed in the cluster: a, c (by night at 3:00); b; d (by kubectl)");
    }
}
