//! Reads the server's answer to a write as one of the causes that a caller treats differently.
//!
//! The API server gives most of these causes only in its message, so this is the one place that reads such text.

use crate::{ApiError, Error, group_of};

/// Why a write was refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// These fields cannot change, and nothing else is wrong, so a new object would be accepted.
    Immutable(Vec<String>),
    /// The admission webhook of this name does not answer.
    WebhookDown(String),
    /// Something that the write needs is not in place yet, such as its kind or its namespace.
    Premature,
    /// The object has changed since it was read.
    Conflict,
    /// Another object has the name.
    NameTaken,
    /// The object does not exist.
    NotFound,
    /// RBAC does not allow the write.
    NoRight,
    /// A role or a binding would grant rights that the account does not have itself.
    Escalation,
    /// An admission webhook or policy has said no.
    Denied,
    /// A ResourceQuota has no room for the object.
    OverQuota(Vec<Overdraft>),
    /// Another Service has the node port or the address.
    Allocated,
    /// The class of a claim does not let it grow.
    NotExpandable,
    /// A list repeats a key, which server-side apply cannot merge.
    RepeatedKey,
    /// A field manager is on record under this version, which the object's CRD no longer has.
    DroppedVersion(String),
    /// The object has a field that a schema of its kind lacks.
    UndeclaredField,
    /// The object does not pass validation.
    Invalid,
    /// The server refuses it for another reason, or Kubernetes has removed this version of the kind.
    Other,
}

/// One resource of which a quota has too little. The amounts are quantities, such as `2Gi`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Overdraft {
    /// Such as `services.nodeports`.
    pub resource: String,
    /// What the object asks for.
    pub requested: String,
    /// What other objects use.
    pub used: String,
    /// What the quota allows.
    pub limit: String,
}

impl Error {
    /// Why the server refused the request. `None` if it gave no answer.
    pub fn refusal(&self) -> Option<Refusal> {
        match self {
            // No CRD can add a kind or a version to a group without a dot, such as `apps` or `policy`.
            Error::UnknownKind { api_version, .. } if !group_of(api_version).contains('.') => Some(Refusal::Other),
            Error::UnknownKind { .. } | Error::Unavailable(_) => Some(Refusal::Premature),
            Error::Api(answer) => Some(answer.refusal()),
            _ => None,
        }
    }

    /// Whether the same write may succeed once something else is in place. Never true of a denial.
    pub fn is_premature(&self) -> bool {
        matches!(self.refusal(), Some(Refusal::Premature | Refusal::WebhookDown(_)))
    }
}

impl ApiError {
    fn refusal(&self) -> Refusal {
        let word_after = |start: &str| self.message.split_once(start)?.1.split(['"', ' ', '\n']).next();
        match (self.code, self.reason.as_str()) {
            _ if self.is_denial() => Refusal::Denied,
            _ if self.is_webhook_failure() => {
                word_after("failed calling webhook \"").map_or(Refusal::Premature, |it| Refusal::WebhookDown(it.into()))
            }
            _ if self.is_premature() => Refusal::Premature,
            _ if let Some(version) = word_after("convert CR to an invalid group/version: ") => {
                Refusal::DroppedVersion(version.into())
            }
            _ if self.says(&["field not declared in schema"]) => Refusal::UndeclaredField,
            _ if self.says(&["duplicate entries for key"]) => Refusal::RepeatedKey,
            (404, "NotFound") => Refusal::NotFound,
            (409, "Conflict") => Refusal::Conflict,
            (409, "AlreadyExists") => Refusal::NameTaken,
            (403, _) if self.says(&["exceeded quota"]) => Refusal::OverQuota(self.overdrafts()),
            (403, _) if self.says(&["must support resize"]) => Refusal::NotExpandable,
            (403, _) if self.says(&["attempting to grant RBAC"]) => Refusal::Escalation,
            (403, _) if self.says(&["cannot patch", "cannot create", "RBAC"]) => Refusal::NoRight,
            (422, _) if self.says(&["already allocated"]) => Refusal::Allocated,
            (422, _) if !self.causes.is_empty() && self.causes.iter().all(|cause| cause.is_immutable()) => {
                let mut fields: Vec<_> = self.causes.iter().map(|cause| cause.field.clone()).collect();
                fields.dedup();
                Refusal::Immutable(fields)
            }
            (422, _) => Refusal::Invalid,
            _ => Refusal::Other,
        }
    }

    fn is_premature(&self) -> bool {
        let missing = |what: &str| self.message.contains(what) && self.message.contains("not found");
        match self.code {
            404 => self.reason.is_empty() || self.message.starts_with("namespaces \""),
            403 | 405 => {
                missing("service account")
                    || missing("RuntimeClass")
                    // A binding whose role does not exist yet is refused as an escalation.
                    || missing("roles.rbac.authorization.k8s.io \"")
                    || self.says(&[
                        "because it is being terminated",
                        "custom resource definition is terminating",
                        "no PriorityClass with name",
                        "status unknown for quota",
                        "not yet ready to handle request",
                    ])
            }
            409 => self.says(&["object is being deleted", "Operation cannot be fulfilled on resourcequotas"]),
            _ => false,
        }
    }

    /// Reads `exceeded quota: NAME, requested: a=1,b=2, used: a=3,b=4, limited: a=3,b=5`.
    fn overdrafts(&self) -> Vec<Overdraft> {
        let list = |heading: &str| {
            let amounts = self.message.rsplit_once(heading).and_then(|(_, rest)| rest.split(' ').next());
            amounts.unwrap_or_default().split(',').filter_map(|amount| amount.split_once('=')).collect::<Vec<_>>()
        };
        let (used, limits) = (list("used: "), list("limited: "));
        let amount = |list: &[(&str, &str)], resource: &str| {
            list.iter().find(|(name, _)| *name == resource).map_or("0", |(_, amount)| amount).to_owned()
        };
        let overdraft = |(resource, requested): (&str, &str)| Overdraft {
            resource: resource.into(),
            requested: requested.into(),
            used: amount(&used, resource),
            limit: amount(&limits, resource),
        };
        list("requested: ").into_iter().map(overdraft).collect()
    }
}
