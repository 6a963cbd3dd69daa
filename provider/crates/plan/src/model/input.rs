//! The inputs that plans ask about and that messages name.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Input {
    Adopt,
    ApiVersions,
    Auth,
    Chart,
    DeleteCrds,
    DeleteData,
    IgnoreFields,
    Keyring,
    KubeVersion,
    Name,
    Namespace,
    Order,
    PostHooks,
    PostRenderer,
    Regenerate,
    RegenerateFields,
    RenderSubchartNotes,
    Repository,
    RunTests,
    SensitiveValues,
    /// Terraform's write-only form.
    SensitiveValuesWo,
    SkipCrds,
    SkipHooks,
    Trigger,
    Values,
    ValuesFiles,
    Verify,
    Version,
    /// An input on which no decision depends.
    #[serde(other)]
    Other,
}

impl Input {
    /// The inputs that hold values, in the order in which they are merged.
    pub const VALUES: [Self; 3] = [Self::Values, Self::SensitiveValues, Self::SensitiveValuesWo];

    pub fn named(name: &str) -> Self {
        serde_json::from_value(name.into()).unwrap_or(Self::Other)
    }
}

/// The camelCase name. Messages put it in backticks, by which an adapter finds it and gives it the engine's spelling.
impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
