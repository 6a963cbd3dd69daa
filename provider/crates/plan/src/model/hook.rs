//! Where in a run a hook has its turn, and how the record names that turn.

use std::fmt;

use davit_chart::Event;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::model::key::Key;

/// A hook's place in a run, whether that is an install or an upgrade.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Slot {
    #[serde(rename = "pre-hook")]
    Pre,
    #[serde(rename = "post-hook")]
    Post,
    #[serde(rename = "test-hook")]
    Test,
}

impl Slot {
    pub const ALL: [Self; 3] = [Self::Pre, Self::Post, Self::Test];

    /// The slot's events on an install and on an upgrade.
    pub fn events(self) -> [Event; 2] {
        match self {
            Self::Pre => [Event::PreInstall, Event::PreUpgrade],
            Self::Post => [Event::PostInstall, Event::PostUpgrade],
            Self::Test => [Event::Test; 2],
        }
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One hook at one [`Slot`] or [`Event`]. It is stored as the two names with a space between them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
#[serde(bound(serialize = "T: Clone + fmt::Display", deserialize = "T: DeserializeOwned"))]
pub struct HookKey<T> {
    pub at: T,
    pub key: Key,
}

impl<T> HookKey<T> {
    pub fn new(at: T, key: &Key) -> Self {
        Self { at, key: key.clone() }
    }
}

impl<T: fmt::Display> From<HookKey<T>> for String {
    fn from(hook: HookKey<T>) -> Self {
        format!("{} {}", hook.at, hook.key)
    }
}

impl<T: DeserializeOwned> TryFrom<String> for HookKey<T> {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (at, key) = text.split_once(' ').ok_or("a hook's entry has no space")?;
        let at = serde_json::from_value(at.into()).map_err(|error| error.to_string())?;
        Ok(Self { at, key: key.to_owned().try_into()? })
    }
}
