//! Names of objects, and their places in URLs.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Error, group_of};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Names one object.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectRef {
    /// Such as `v1` or `apps/v1`.
    pub api_version: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// Ignored for a kind without namespaces. For other kinds, `None` means the default namespace.
    pub namespace: Option<String>,
    /// The object's name.
    pub name: String,
}

impl ObjectRef {
    /// The reference to an object, if it has an `apiVersion`, a `kind` and a name.
    pub fn of(object: &Value) -> Option<ObjectRef> {
        let field = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        Some(ObjectRef {
            api_version: field(&object["apiVersion"])?,
            kind: field(&object["kind"])?,
            namespace: field(&object["metadata"]["namespace"]),
            name: field(&object["metadata"]["name"])?,
        })
    }

    /// The API group, which is empty for the core kinds.
    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(formatter, "{} {namespace}/{}", self.kind, self.name),
            None => write!(formatter, "{} {}", self.kind, self.name),
        }
    }
}

/// Escapes the value of a query parameter.
pub(crate) fn escape(value: &str) -> String {
    utf8_percent_encode(value, RESERVED).to_string()
}

/// Escapes a name for a URL's path. The server decodes a path before it routes it, so escaping alone would still
/// let some names reach another object or a whole collection.
pub(crate) fn segment(name: &str) -> Result<String, Error> {
    if matches!(name, "" | "." | "..") || name.contains(['/', '%']) {
        return Err(Error::BadObject(format!("{name:?} is not a valid name for an object or a namespace")));
    }
    Ok(escape(name))
}
