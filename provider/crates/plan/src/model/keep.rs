//! Why an object stays although a run would otherwise delete it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::input::Input;
use crate::model::key::Key;

/// What an engine's options say about deleting one object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Guard {
    #[default]
    None,
    Retain,
    Protect,
}

/// Stored in the record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum KeepReason {
    /// It belongs to what these words name.
    Foreign(String),
    ResourcePolicy,
    Protected,
    Retained,
    InUse(Key),
    HoldsData,
    /// This claim would be collected with it.
    OwnsClaim(Key),
    /// It is of a kind that often owns claims, and the claims cannot be listed.
    MayOwnClaims,
    Crd,
    CustomResource,
    /// It is a custom resource with this finalizer.
    Finalizer(String),
    /// It is a Secret that the record could not make again, and a destroy keeps data.
    HoldsPasswords,
    /// A StatefulSet would stop using the claims of this template.
    ClaimTemplate(String),
    MadeByHook,
    /// The namespace holds the release's record.
    HoldsRecord,
    /// davit did not make the namespace.
    NamespaceExisted,
    /// The namespace holds what these words name.
    Occupied(String),
    /// What these words name mounts the claim, which could therefore not go.
    Mounted(String),
    /// What these words name is of the CRD's kind, and is not the release's.
    DefinesOthers(String),
}

impl KeepReason {
    /// Whether the release goes on listing the object. Otherwise it lets go of it.
    pub fn is_listed(&self) -> bool {
        !matches!(self, Self::Foreign(_) | Self::Retained)
    }

    /// The input that overrules the reason, if one does.
    pub fn consent(&self) -> Option<Input> {
        match self {
            Self::Crd => Some(Input::DeleteCrds),
            Self::HoldsData
            | Self::OwnsClaim(_)
            | Self::MayOwnClaims
            | Self::CustomResource
            | Self::Finalizer(_)
            | Self::HoldsPasswords
            | Self::ClaimTemplate(_)
            | Self::MadeByHook
            | Self::NamespaceExisted => Some(Input::DeleteData),
            _ => None,
        }
    }
}

/// Completes "It is kept, as ...".
impl fmt::Display for KeepReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Foreign(holder) => write!(f, "it belongs to {holder}"),
            Self::ResourcePolicy => f.write_str("its helm.sh/resource-policy asks for that"),
            Self::Protected => f.write_str("the program protects it"),
            Self::Retained => f.write_str("the program retains it"),
            Self::InUse(user) => write!(f, "{} still uses it", user.title()),
            Self::HoldsData => f.write_str("it holds data"),
            Self::OwnsClaim(claim) => write!(f, "{} would be deleted with it", claim.title()),
            Self::MayOwnClaims => f.write_str("it may own claims, and davit may not list them"),
            Self::Crd => f.write_str("every object of its kind would be deleted with it"),
            Self::CustomResource => f.write_str("a custom resource may stand for data"),
            Self::Finalizer(name) => write!(f, "its finalizer {name} may delete data with it"),
            Self::HoldsPasswords => f.write_str("it holds passwords of data that stays"),
            Self::ClaimTemplate(name) => write!(f, "its pods would leave the volumes of the claim template {name}"),
            Self::MadeByHook => f.write_str("a hook made it"),
            Self::HoldsRecord => f.write_str("it holds the release's record"),
            Self::NamespaceExisted => f.write_str("nothing shows that davit made it"),
            Self::Mounted(pod) => write!(f, "{pod} mounts it"),
            Self::DefinesOthers(object) => write!(f, "{object} would be deleted with it"),
            Self::Occupied(occupant) => write!(f, "it holds {occupant}"),
        }
    }
}
