//! What can go wrong, and what a caller may do about it.

use std::fmt;

use serde_json::Value;

use crate::{items, text};

/// A failed call. The message does not repeat which object the caller asked for.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The server refused the request.
    #[error("{0}")]
    Api(ApiError),
    /// The cluster does not serve this kind.
    #[error("the cluster does not serve kind {kind} in {api_version}{}", alternatives(.served))]
    UnknownKind {
        /// The version that was asked for.
        api_version: String,
        /// The kind that was asked for.
        kind: String,
        /// The versions of the same group that do serve it.
        served: Vec<String>,
    },
    /// The server behind an APIService is down, so nothing is known of its objects.
    #[error("the API {0} is registered, but its server is unavailable")]
    Unavailable(String),
    /// The server at this address rejects credentials that nothing can renew.
    #[error(
        "{0} rejected the credentials (401 Unauthorized), and they cannot be renewed. If they have expired, as a token \
         from a data source does within minutes, use the provider's `exec` or a kubeconfig with a credential plugin"
    )]
    Rejected(String),
    /// The connection's settings are unusable.
    #[error("cannot configure the cluster connection: {0}")]
    Config(String),
    /// No credentials could be had, or the server rejected them.
    #[error("cannot authenticate to the cluster: {0}")]
    Auth(String),
    /// The request got no complete answer.
    #[error("cannot reach the cluster at {server}: {problem}")]
    Transport {
        /// The server's address.
        server: String,
        /// What the network said.
        problem: String,
    },
    /// The answer is not one that an API server gives.
    #[error("unexpected answer from the cluster: {0}")]
    Protocol(String),
    /// The object cannot be sent at all.
    #[error("{0}")]
    BadObject(String),
    /// The write was not sent, since the handle's [`crate::WriteGuard`] gave this reason against it.
    #[error("{0}")]
    Withheld(String),
    /// A deleted object outlasted the wait.
    #[error("timed out waiting for {object} to be deleted{}", held_by(.finalizers))]
    NotGone {
        /// The object's kind and name.
        object: String,
        /// The finalizers that hold it.
        finalizers: Vec<String>,
    },
}

fn alternatives(served: &[String]) -> String {
    if served.is_empty() { String::new() } else { format!(", only in {}", served.join(", ")) }
}

fn held_by(finalizers: &[String]) -> String {
    if finalizers.is_empty() { String::new() } else { format!("; finalizers that hold it: {}", finalizers.join(", ")) }
}

/// An HTTP error from the server, with its `Status` if it sent one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ApiError {
    /// The HTTP status code.
    pub code: u16,
    /// Such as `NotFound`. Empty if the answer was not a `Status`. A 404 for an unknown path, as opposed to a
    /// missing object, has no reason either.
    pub reason: String,
    /// The server's explanation.
    pub message: String,
    /// The fields at fault.
    pub causes: Vec<Cause>,
}

/// One fault in an object.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cause {
    /// Such as `FieldValueInvalid`.
    pub reason: String,
    /// Such as `spec.selector`.
    pub field: String,
    /// The server's explanation, which may quote the value.
    pub message: String,
}

/// How much of an answer that is not a `Status` is quoted.
const QUOTE_LIMIT: usize = 200;

/// How the API server and common CRDs say that a field cannot change, in lower case.
const IMMUTABLE: [&str; 13] = [
    "is immutable",
    "are immutable",
    "self == oldself",
    "oldself == self",
    "cannot change roleref",
    "may not change once set",
    "may not be changed",
    "cannot be changed",
    "can not be changed",
    "updates to statefulset spec for fields other than",
    "pod updates may not",
    "may not be updated",
    "existing toleration can not be modified",
];

impl ApiError {
    pub(crate) fn from_answer(code: u16, body: &[u8]) -> ApiError {
        match serde_json::from_slice::<Value>(body) {
            Ok(status) if status["kind"] == "Status" => ApiError::from_status(code, &status),
            _ => {
                let quote: String = String::from_utf8_lossy(body).trim().chars().take(QUOTE_LIMIT).collect();
                let message = format!("HTTP {code} {}", quote.replace(['\r', '\n'], " ")).trim().to_owned();
                ApiError { code, message, ..Default::default() }
            }
        }
    }

    pub(crate) fn from_status(code: u16, status: &Value) -> ApiError {
        let cause = |cause: &Value| Cause {
            reason: text(&cause["reason"]).into(),
            field: text(&cause["field"]).into(),
            message: text(&cause["message"]).into(),
        };
        let is_unknown_path = code == 404 && text(&status["details"]["name"]).is_empty();
        ApiError {
            code,
            reason: if is_unknown_path { String::new() } else { text(&status["reason"]).into() },
            message: text(&status["message"]).into(),
            causes: items(&status["details"]["causes"]).iter().map(cause).collect(),
        }
    }

    pub(crate) fn says(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.message.contains(phrase))
    }

    pub(crate) fn is_denial(&self) -> bool {
        self.says(&["denied the request", "denied request"])
    }

    pub(crate) fn is_webhook_failure(&self) -> bool {
        !self.is_denial()
            && self.says(&["failed calling webhook", "failed calling admission", "conversion webhook for"])
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.message.as_str() {
            "" => write!(formatter, "HTTP {} {}", self.code, self.reason),
            message => formatter.write_str(message),
        }
    }
}

impl Cause {
    /// The message without the offending value, which is the user's text and could say anything.
    fn complaint(&self) -> &str {
        let Some(rest) = self.message.strip_prefix("Invalid value: ") else { return &self.message };
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<serde::de::IgnoredAny>();
        match values.next() {
            Some(Ok(_)) => &rest[values.byte_offset()..],
            // Older servers print values in Go's syntax.
            _ => rest.rsplit_once("}: ").or_else(|| rest.rsplit_once("\": ")).map_or(rest, |(_, complaint)| complaint),
        }
    }

    /// Whether the only fault is that the field cannot change.
    pub fn is_immutable(&self) -> bool {
        let complaint = self.complaint().lines().next().unwrap_or_default().to_lowercase();
        matches!(self.reason.as_str(), "FieldValueInvalid" | "FieldValueForbidden")
            && (IMMUTABLE.iter().any(|phrase| complaint.contains(phrase))
                || (complaint.contains("updates to ") && complaint.contains(" are forbidden")))
    }
}

impl Error {
    /// The server's answer, if this is a refusal.
    pub fn api(&self) -> Option<&ApiError> {
        match self {
            Error::Api(refusal) => Some(refusal),
            _ => None,
        }
    }

    fn is(&self, code: u16, reason: &str) -> bool {
        self.api().is_some_and(|refusal| refusal.code == code && refusal.reason == reason)
    }

    /// Whether the API server itself says that the object, or its namespace, does not exist.
    pub fn is_not_found(&self) -> bool {
        self.is(404, "NotFound")
    }

    /// Whether the object changed since it was read, or a precondition failed.
    pub fn is_conflict(&self) -> bool {
        self.is(409, "Conflict")
    }

    /// Whether a create found the name taken.
    pub fn is_already_exists(&self) -> bool {
        self.is(409, "AlreadyExists")
    }

    /// Whether the answer was 403, for lack of rights or from admission.
    pub fn is_forbidden(&self) -> bool {
        self.api().is_some_and(|refusal| refusal.code == 403)
    }

    /// Whether the cluster does not serve the kind.
    pub fn is_unknown_kind(&self) -> bool {
        matches!(self, Error::UnknownKind { .. })
    }

    pub(crate) fn is_unknown_path(&self) -> bool {
        self.is(404, "")
    }
}
