//! Fields that keep a live value which davit cannot generate again.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::digest;
use crate::model::key::Key;
use crate::model::object::Object;

/// A field that keeps the value with which the release was taken over, or which the chart once computed another way.
#[derive(Clone, Serialize, Deserialize)]
pub struct Pin {
    pub key: Key,
    pub pointer: String,
    /// The digest of what the chart rendered there at the time.
    pub rendered: String,
    pub value: Value,
    /// Whether it differs from what was rendered only in white space.
    #[serde(default)]
    pub is_cosmetic: bool,
    /// Whether the value also replaces the rendered one inside other fields, such as a URL. `None` until the next new
    /// revision for a pin that was stored without it, so that the deployed one renders as it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spreads: Option<bool>,
}

impl Pin {
    pub fn new(object: &Object, pointer: &str, ours: &Value, theirs: &Value, digest_key: &str) -> Self {
        let (key, rendered) = (object.key.clone(), digest::keyed(digest_key, ours));
        Self { key, pointer: pointer.into(), rendered, value: theirs.clone(), is_cosmetic: false, spreads: Some(true) }
    }

    pub fn title(&self) -> String {
        format!("{} of {}", self.pointer, self.key.title())
    }

    /// What `objects` hold in this pin's place.
    pub fn field_in<'a>(&self, objects: &'a [Object]) -> Option<&'a Value> {
        objects.iter().find(|object| object.key == self.key)?.manifest.value.pointer(&self.pointer)
    }

    /// Whether this is a checksum or the like, which is there only to restart pods when it changes.
    pub fn is_restart_trigger(&self) -> bool {
        self.pointer.contains("/template/metadata/annotations/")
    }

    pub fn is_pem(&self) -> bool {
        let text = self.value.as_str().unwrap_or_default();
        !self.is_cosmetic && decoded(text).as_deref().unwrap_or(text).contains("-----BEGIN ")
    }
}

/// The text that `text` stands for in base64.
pub fn decoded(text: &str) -> Option<String> {
    String::from_utf8(STANDARD.decode(text).ok()?).ok()
}
