//! A chart's inputs, checked.

use std::collections::BTreeSet;
use std::time::Duration;

use davit_marks::{Marked, Marks, child};
use davit_schema::ChartInputs;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::model::error::{ErrorKind, Result};
use crate::model::key::{Key, ReleaseId};
use crate::model::report::Scrubber;
use crate::model::rules::Rules;
use crate::model::selector::{FieldPath, Selector, fields_for};
use crate::model::sensitive::mark_by_name;

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
/// Helm's limit, which leaves room for suffixes in a label value.
const LONGEST_NAME: usize = 53;
/// What a render sees in place of a name that the engine does not know yet.
const STAND_IN: &str = "unknown";

/// The last is Terraform's write-only form.
pub const VALUES_INPUTS: [&str; 3] = ["values", "sensitiveValues", "sensitiveValuesWo"];

#[derive(Clone)]
pub struct Spec {
    /// Without those that hold values, and without inputs that are unknown.
    pub inputs: ChartInputs,
    /// The inputs that hold values, in the order in which they are merged.
    pub values: Vec<Marked>,
    /// The inputs that the engine does not know yet, apart from single values.
    pub unknown: BTreeSet<String>,
    pub rules: Rules,
    pub ignored: Vec<(Selector, FieldPath)>,
    pub scrubber: Scrubber,
    pub hides_by_name: bool,
    /// Whether the engine lets the program change each object on its way.
    pub may_be_transformed: bool,
}

impl Spec {
    /// Reads camelCase inputs.
    pub fn parse(mut given: Marked) -> Result<Self> {
        for input in &VALUES_INPUTS[1..] {
            given.mark(child("", input), Marks::SECRET);
        }
        for credential in ["/auth/password", "/auth/token", "/auth/clientKey"] {
            given.mark(credential, Marks::SECRET);
        }
        let scrubber = Scrubber::new([], [&given]);
        Self::read(given, scrubber.clone()).map_err(|problem| scrubber.error(ErrorKind::Input.error(problem)))
    }

    /// [`Self::parse`] for an engine that does not say which values are secret: their keys have to.
    pub fn parse_hiding_by_name(mut given: Marked) -> Result<Self> {
        if let Some(mut values) = given.remove("values") {
            mark_by_name(&mut values);
            given.insert("values", values);
        }
        Ok(Self { hides_by_name: true, ..Self::parse(given)? })
    }

    fn read(mut given: Marked, scrubber: Scrubber) -> Result<Self, String> {
        let mut unknown = BTreeSet::new();
        let values = VALUES_INPUTS.iter().map(|input| take_values(&mut given, input, &mut unknown));
        let values = values.collect::<Result<_, _>>()?;
        let names: Vec<String> = given.value.as_object().into_iter().flat_map(|all| all.keys().cloned()).collect();
        for name in names {
            if given.within(&child("", &name)).has(Marks::UNKNOWN) {
                given.remove(&name);
                unknown.insert(name);
            }
        }
        if unknown.contains("chart") {
            given.insert("chart", Value::from(STAND_IN).into());
        }
        let inputs: ChartInputs = decode(given.value)?;
        if inputs.chart.is_empty() {
            return Err("chart: it must not be empty".into());
        }
        if inputs.timeout == Some(0) {
            return Err("timeout: it must be at least 1 second".into());
        }
        check_name("name", inputs.name.as_deref(), LONGEST_NAME, &['-', '.'])?;
        check_name("namespace", inputs.namespace.as_deref(), 63, &['-'])?;
        let mut ignored = Vec::new();
        for (selector, paths) in inputs.ignore_fields.iter().flatten() {
            for path in paths {
                let rule = Selector::parse(selector).and_then(|selector| Ok((selector, FieldPath::parse(path)?)));
                ignored.push(rule.map_err(|problem| format!("ignoreFields: {problem}"))?);
            }
        }
        Ok(Self {
            rules: Rules::parse(&inputs)?,
            inputs,
            values,
            unknown,
            ignored,
            scrubber,
            hides_by_name: false,
            may_be_transformed: false,
        })
    }

    /// The release that the inputs name. An unknown part has a stand-in.
    pub fn release(&self, default_namespace: &str) -> ReleaseId {
        let default_namespace = if self.unknown.contains("namespace") { STAND_IN } else { default_namespace };
        ReleaseId {
            name: self.inputs.name.as_deref().unwrap_or(STAND_IN).into(),
            namespace: self.inputs.namespace.as_deref().unwrap_or(default_namespace).into(),
        }
    }

    /// Plans for `release` although the inputs do not name it yet. Whatever they turn out to be counts as a change.
    pub fn assume_release(&mut self, release: ReleaseId) {
        (self.inputs.name, self.inputs.namespace) = (Some(release.name), Some(release.namespace));
        self.unknown.retain(|input| input != "name" && input != "namespace");
        self.unknown.insert("trigger".into());
    }

    /// Whether it is known which chart to fetch, and how.
    pub fn is_chart_known(&self) -> bool {
        !["chart", "version", "repository", "auth", "verify", "keyring"]
            .iter()
            .any(|input| self.unknown.contains(*input))
    }

    pub fn is_release_known(&self) -> bool {
        !self.unknown.contains("name") && !self.unknown.contains("namespace")
    }

    /// Whether any input or value is not yet known.
    pub fn has_unknowns(&self) -> bool {
        !self.unknown.is_empty() || self.values.iter().any(|values| values.within("").has(Marks::UNKNOWN))
    }

    pub fn timeout(&self) -> Duration {
        self.inputs.timeout.map_or(DEFAULT_TIMEOUT, |seconds| Duration::from_secs(seconds.into()))
    }

    pub fn adopts(&self) -> bool {
        self.inputs.adopt == Some(true)
    }

    /// Ignores these fields of every object, as `ignoreFields` would.
    pub fn ignore(&mut self, paths: Vec<FieldPath>) {
        let every = Selector { kind: "*".into(), namespace: None, name: None };
        self.ignored.extend(paths.into_iter().map(|path| (every.clone(), path)));
    }

    pub fn ignored_fields(&self, key: &Key) -> Vec<FieldPath> {
        fields_for(&self.ignored, key)
    }
}

/// Reads an object into `T`, with an error that names the field at fault. A null counts as absent.
pub fn decode<T: DeserializeOwned>(mut value: Value) -> Result<T, String> {
    if value.is_null() {
        value = json!({});
    }
    if let Some(fields) = value.as_object_mut() {
        fields.retain(|_, field| !field.is_null());
    }
    serde_path_to_error::deserialize(value).map_err(|error| match error.path().iter().next() {
        Some(_) => format!("{}: {}", error.path(), error.inner()),
        None => error.inner().to_string(),
    })
}

fn take_values(given: &mut Marked, name: &str, unknown: &mut BTreeSet<String>) -> Result<Marked, String> {
    let none = || Marked::from(json!({}));
    match given.remove(name) {
        Some(values) if values.at("").has(Marks::UNKNOWN) => {
            unknown.insert(name.into());
            Ok(none())
        }
        Some(values) if values.value.is_object() => Ok(values),
        Some(values) if !values.value.is_null() => {
            Err(format!("{name}: it must be a nested object, not a list or YAML text"))
        }
        _ => Ok(none()),
    }
}

fn check_name(input: &str, name: Option<&str>, longest: usize, inner: &[char]) -> Result<(), String> {
    let Some(name) = name else { return Ok(()) };
    let plain = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
    let is_valid = name.len() <= longest
        && name.chars().all(|letter| plain(letter) || inner.contains(&letter))
        && name.split('.').all(|label| label.starts_with(plain) && label.ends_with(plain));
    if is_valid {
        return Ok(());
    }
    Err(format!(
        "{input}: {name:?} must be at most {longest} lower-case letters, digits and dashes, \
         and start and end with a letter or digit"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn problem(inputs: Value) -> String {
        Spec::parse(inputs.into()).err().expect("the inputs are invalid").message
    }

    #[test]
    fn bad_inputs_are_named() {
        assert!(problem(json!({"chart": "c", "timeout": "soon"})).starts_with("timeout: invalid type"));
        assert!(problem(json!({"chart": "c", "skipAwaits": []})).contains("unknown field `skipAwaits`"));
        assert!(problem(json!({"chart": "c", "values": "a: 1"})).starts_with("values: it must be a nested object"));
        assert!(problem(json!({"chart": "c", "name": "My_Chart"})).starts_with("name: \"My_Chart\""));
        assert!(problem(json!({})).contains("missing field `chart`"));
    }

    #[test]
    fn an_unknown_input_is_set_aside_and_an_unknown_value_is_kept() {
        let mut inputs = Marked::from(json!({"chart": "c", "timeout": "?", "values": {"a": "?"}}));
        inputs.mark("/timeout", Marks::UNKNOWN);
        inputs.mark("/values/a", Marks::UNKNOWN);
        let spec = Spec::parse(inputs).unwrap();
        assert_eq!(spec.unknown, BTreeSet::from(["timeout".to_owned()]));
        assert_eq!(spec.values[0].at("/a"), Marks::UNKNOWN);
    }
}
