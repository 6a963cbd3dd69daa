//! What the `helm.sh/hook` annotations say.

use std::fmt;

use serde::{Deserialize, Serialize};

/// When a hook runs and when it is deleted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hook {
    pub events: Vec<Event>,
    pub weight: i64,
    /// As named, without the default.
    pub delete_policies: Vec<DeletePolicy>,
    /// The policy annotation is present, even if misspelt, which takes the default away.
    pub names_a_policy: bool,
}

/// A moment in the life of a release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Event {
    PreInstall,
    PostInstall,
    PreUpgrade,
    PostUpgrade,
    PreDelete,
    PostDelete,
    PreRollback,
    PostRollback,
    #[serde(alias = "test-success")]
    Test,
}

/// A moment at which a hook's object is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DeletePolicy {
    BeforeHookCreation,
    HookSucceeded,
    HookFailed,
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for DeletePolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The hook annotations of one document, as written.
#[derive(Default)]
pub(crate) struct Annotations {
    pub events: Option<String>,
    pub weight: Option<String>,
    pub delete_policy: Option<String>,
}

/// What a document is to Helm.
#[derive(Debug, PartialEq)]
pub(crate) enum Role {
    Object,
    Hook(Hook),
    /// Helm 2's way to install a CRD first. Helm 4 drops the document.
    CrdInstall,
    /// Names this event, which Helm does not know, so it drops the document.
    UnknownEvent(String),
}

impl Annotations {
    /// The field that keeps the annotation `key`, if it is about hooks.
    pub fn slot(&mut self, key: &str) -> Option<&mut Option<String>> {
        match key {
            "helm.sh/hook" => Some(&mut self.events),
            "helm.sh/hook-weight" => Some(&mut self.weight),
            "helm.sh/hook-delete-policy" => Some(&mut self.delete_policy),
            _ => None,
        }
    }

    pub fn role(&self) -> Role {
        let Some(list) = &self.events else { return Role::Object };
        if items(list).any(|item| item == "crd-install") {
            return Role::CrdInstall;
        }
        match items(list).map(|item| named(&item).ok_or(item)).collect() {
            Err(unknown) => Role::UnknownEvent(unknown),
            Ok(events) => Role::Hook(Hook {
                events,
                weight: self.weight.as_ref().and_then(|weight| weight.parse().ok()).unwrap_or(0),
                delete_policies: self
                    .delete_policy
                    .iter()
                    .flat_map(|list| items(list))
                    .filter_map(|item| named(&item))
                    .collect(),
                names_a_policy: self.delete_policy.is_some(),
            }),
        }
    }
}

fn items(list: &str) -> impl Iterator<Item = String> {
    list.split(',').map(|item| item.trim().to_lowercase())
}

fn named<T: serde::de::DeserializeOwned>(name: &str) -> Option<T> {
    T::deserialize(serde::de::value::StrDeserializer::<serde::de::value::Error>::new(name)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn role(events: &str, weight: &str, policy: Option<&str>) -> Role {
        Annotations { events: Some(events.into()), weight: Some(weight.into()), delete_policy: policy.map(Into::into) }
            .role()
    }

    #[test]
    fn lists_are_trimmed_and_folded() {
        let expected = Hook {
            events: vec![Event::PreInstall, Event::Test],
            weight: -5,
            delete_policies: vec![DeletePolicy::HookFailed],
            names_a_policy: true,
        };
        assert_eq!(role("Pre-Install, test-success", "-5", Some("typo, hook-failed")), Role::Hook(expected));
    }

    #[test]
    fn a_loose_weight_is_zero() {
        for weight in [" 5", "1.5", ""] {
            assert!(matches!(role("test", weight, None), Role::Hook(Hook { weight: 0, names_a_policy: false, .. })));
        }
    }

    #[test]
    fn one_unknown_event_decides() {
        assert_eq!(role("pre-install,", "", None), Role::UnknownEvent(String::new()));
        assert_eq!(role("crd-install", "", None), Role::CrdInstall);
    }

    #[test]
    fn names_print_as_in_annotations() {
        assert_eq!(format!("{} {}", Event::PostUpgrade, DeletePolicy::HookFailed), "post-upgrade hook-failed");
    }
}
