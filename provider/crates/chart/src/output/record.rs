//! How a chart is identified and stored in release records.

use aws_lc_rs::digest::{Context, SHA256};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value as Json, json};

use crate::Chart;
use crate::load::files::File;
use crate::values;

impl Chart {
    /// A SHA-256, in hex, of the content of the chart and its subcharts. A folder and its package have the same.
    pub fn digest(&self) -> String {
        let mut context = Context::new(&SHA256);
        let mut add = |part: &[u8]| {
            context.update(&(part.len() as u64).to_be_bytes());
            context.update(part);
        };
        // Packaging writes Chart.yaml and the lock anew, so their meaning counts and not their text.
        add(without_empty_fields(json!(self.metadata)).to_string().as_bytes());
        add(without_empty_fields(json!(self.locked_dependencies())).to_string().as_bytes());
        let mut files: Vec<_> =
            self.values.iter().chain(&self.schema).chain(&self.templates).chain(&self.files).collect();
        files.sort_by_key(|file| &file.name);
        for file in files {
            add(file.name.as_bytes());
            add(file.data());
        }
        let mut subcharts: Vec<_> = self.subcharts.iter().map(Self::digest).collect();
        subcharts.sort_unstable();
        add(subcharts.concat().as_bytes());
        context.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
    }

    /// The `chart` field of Helm's release record. Like Helm's own, it has no subcharts.
    pub fn helm_record(&self) -> Json {
        let listed = |files: &[File]| -> Json {
            files.iter().map(|file| json!({"name": file.name, "data": STANDARD.encode(file.data())})).collect()
        };
        // A chart whose values do not parse does not render, so it never gets into a record.
        let defaults =
            values::file::defaults(self).ok().and_then(|map| davit_template::Value::Map(map).to_marked().ok());
        json!({
            "metadata": without_empty_fields(json!(self.metadata)),
            "lock": without_empty_fields(json!(self.lock)),
            "templates": listed(&self.templates),
            "values": defaults.map(|defaults| defaults.value),
            "schema": self.schema.as_ref().map(|schema| STANDARD.encode(schema.data())),
            "files": listed(&self.files),
        })
    }
}

/// Go's `omitempty`, for a struct and the structs in its lists.
fn without_empty_fields(value: Json) -> Json {
    let is_empty = |field: &Json| match field {
        Json::Null | Json::Bool(false) => true,
        Json::String(text) => text.is_empty(),
        Json::Array(items) => items.is_empty(),
        Json::Object(entries) => entries.is_empty(),
        Json::Bool(true) | Json::Number(_) => false,
    };
    match value {
        Json::Array(items) => items.into_iter().map(without_empty_fields).collect(),
        Json::Object(fields) => fields
            .into_iter()
            .filter(|(_, field)| !is_empty(field))
            .map(|(name, field)| (name, if field.is_array() { without_empty_fields(field) } else { field }))
            .collect(),
        other => other,
    }
}
