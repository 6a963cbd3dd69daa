//! Reads values files.

use std::vec::Drain;

use davit_template::{List, Map, Str, Value};
use davit_yaml::{Builder, Scalar, Span};

use super::tree::overlay;
use crate::error::line_at;
use crate::findings::Findings;
use crate::{Chart, Error, encrypted, split};

/// The chart's own `values.yaml`.
pub(crate) fn defaults(chart: &Chart) -> Result<Map, Error> {
    chart.values.as_ref().map_or_else(|| Ok(Map::new()), |file| read(&chart.path_of(&file.name), file.data(), None))
}

/// Reads a values file, merging its documents. Only a user can act on warnings, so only their files get `findings`.
pub(super) fn read(file: &str, bytes: &[u8], mut findings: Option<&mut Findings>) -> Result<Map, Error> {
    encrypted::refuse_file(file, bytes, encrypted::PASS_VALUES)?;
    let decoded = davit_yaml::decode(bytes).map_err(|error| Error::yaml(file, "", &error))?;
    let text = split::terminated(&decoded);
    let mut merged = Map::new();
    for range in split::stream(file, &text)? {
        let (before, document) = (&text[..range.start], &text[range]);
        let line = |offset| line_at(text.as_bytes(), before.len() + offset);
        let mut builder = ValueBuilder::default();
        match davit_yaml::build(document, &mut builder).map_err(|error| Error::yaml(file, before, &error))? {
            None | Some(Value::Nil) => {}
            Some(Value::Map(map)) if merged.is_empty() => merged = map,
            Some(Value::Map(map)) => overlay(&merged, &map),
            Some(_) => {
                return Err(Error::at_line(file, line(0), "values must be a map of keys, not a list or a scalar"));
            }
        }
        let Some(findings) = &mut findings else { continue };
        for (span, truth) in builder.boolean_keys {
            let written = &document[span.clone()];
            if ["y", "n", "yes", "no", "on", "off"].iter().any(|word| written.eq_ignore_ascii_case(word)) {
                let line = line(span.start);
                findings.warn(format!(
                    "{file}:{line}: the key {written} is read as {truth}; quote it to keep it as written"
                ));
            }
        }
    }
    Ok(merged)
}

#[derive(Default)]
struct ValueBuilder {
    boolean_keys: Vec<(Span, bool)>,
}

impl Builder for ValueBuilder {
    type Key = Str;
    type Value = Value;

    fn scalar(&mut self, value: Scalar<'_>, _: Span) -> Value {
        match value {
            Scalar::Null => Value::Nil,
            Scalar::Bool(truth) => truth.into(),
            Scalar::Int(number) => (number as f64).into(),
            Scalar::Uint(number) => (number as f64).into(),
            Scalar::Float(number) => number.into(),
            Scalar::Str("") => Str::default().into(),
            Scalar::Str(text) => text.into(),
        }
    }

    fn key(&mut self, key: &str, span: Span) -> Str {
        if let Ok(truth) = key.parse() {
            self.boolean_keys.push((span, truth));
        }
        key.into()
    }

    fn sequence(&mut self, items: Drain<'_, Value>) -> Value {
        items.collect::<List>().into()
    }

    fn mapping(&mut self, entries: impl ExactSizeIterator<Item = (Str, Value)>) -> Value {
        entries.collect::<Map>().into()
    }
}
