//! What a refresh has read. A plan that follows at once takes it over, and so reads and parses each object only once.

use std::collections::HashMap;

use davit_plan::model::history::Stored;
use davit_plan::model::key::Key;
use serde_json::Value;

#[derive(Default)]
pub struct Refreshed {
    pub stored: Option<Stored>,
    /// The objects that were found. Any other is read again, since the plan may need one that the refresh did not.
    pub live: HashMap<Key, Value>,
}
