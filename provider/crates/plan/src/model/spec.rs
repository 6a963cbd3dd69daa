//! A chart's inputs, checked.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use crate::model::input::Input;
use crate::model::keep::Guard;
use davit_marks::{Marked, Marks, Secrets, child};
use davit_schema::{ChartInputs, RegistryConfig};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::model::assignments::{self, Assignment};
use crate::model::error::{ErrorKind, Result};
use crate::model::key::{Key, ReleaseId, items, text};
use crate::model::placeholder::find_placeholder_in_values;
use crate::model::report::Scrubber;
use crate::model::rules::{AwaitInputs, Rules};
use crate::model::selector::{FieldPath, Selector, fields_for, path_text};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
/// Helm's limit, which leaves room for suffixes in a label value.
const LONGEST_NAME: usize = 53;
/// What a render sees in place of a name that the engine does not know yet.
const STAND_IN: &str = "unknown";

/// The program that drives a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    /// It says which values are secret, and lets the program change each object on its way.
    Pulumi,
    /// It does not say which values are secret, so each shows only in a public field.
    Terraform,
}

/// The options with which an engine holds one object as a resource.
#[derive(Clone, Debug, Default)]
pub struct ChildOptions {
    pub guard: Guard,
    pub ignored: Vec<FieldPath>,
    /// Whether the engine may ask for a replacement although the object could change in place.
    pub may_ask_for_replacement: bool,
}

/// The chart that a release has, if that has moved in from Helm.
#[derive(Clone)]
pub struct InstalledChart {
    pub name: String,
    pub version: String,
    /// Whether this run is the move.
    pub is_moving_in: bool,
}

#[derive(Clone)]
pub struct Spec {
    /// Without those that hold values, and without inputs that are unknown.
    pub inputs: ChartInputs,
    /// The inputs that hold values, in the order in which they are merged.
    pub values: Vec<Marked>,
    /// Terraform's `values` where that is a list of YAML texts.
    pub texts: Vec<String>,
    pub assignments: Vec<Assignment>,
    /// The paths of Terraform's `public_values`.
    pub public_values: Vec<FieldPath>,
    /// The inputs that the engine does not know yet, apart from single values.
    pub unknown: BTreeSet<Input>,
    pub rules: Rules,
    pub ignored: Vec<(Selector, FieldPath)>,
    /// The only fields that a new `regenerate` renews, if there are any.
    pub regenerated: Vec<(Selector, FieldPath)>,
    pub scrubber: Scrubber,
    /// The objects whose data may be deleted.
    pub delete_data: Vec<Selector>,
    pub engine: Engine,
    /// What the engine's options on the chart itself say about deleting its objects.
    pub guard: Guard,
    /// The options of the engine's resource for each object and hook, by where that is in the cluster.
    pub children: HashMap<Key, ChildOptions>,
    /// The provider's logins.
    pub registries: Vec<RegistryConfig>,
    /// What stands in for a `version` that is not set, once the release has been read.
    pub installed: Option<InstalledChart>,
    /// Whether the newest version may be a prerelease.
    pub takes_prereleases: bool,
    /// Whether the post-renderer gets the hooks too.
    pub post_renders_hooks: bool,
    /// Whether a failed upgrade deletes the objects that it has added.
    pub cleans_up: bool,
}

impl Spec {
    /// Reads camelCase inputs.
    pub fn parse(mut given: Marked, engine: Engine) -> Result<Self> {
        if engine == Engine::Terraform {
            refuse_placeholders(&given.value)?;
        }
        for input in &Input::VALUES[1..] {
            given.mark(format!("/{input}"), Marks::SECRET);
        }
        for credential in ["/auth/password", "/auth/token", "/auth/clientKey"] {
            given.mark(credential, Marks::SECRET);
        }
        // The engine hides all of such an input, but only its values are secrets, and not their names.
        for sensitive in assignments::SECRET.map(|input| child("", input)) {
            given.marks.entry(sensitive.clone()).and_modify(|marks| *marks = marks.without(Marks::SECRET));
            for index in 0..items(&given.value, &sensitive).len() {
                given.mark(format!("{sensitive}/{index}/value"), Marks::SECRET);
            }
        }
        let names = ["/name", "/namespace", "/chart"].into_iter().filter(|name| !given.at(name).has(Marks::HIDDEN));
        let scrubber = Scrubber::from(Secrets::new([], [&given]).except_in(names.map(|name| text(&given.value, name))));
        Self::read(given, engine, scrubber.clone()).map_err(|problem| scrubber.error(ErrorKind::Input.error(problem)))
    }

    fn read(mut given: Marked, engine: Engine, scrubber: Scrubber) -> Result<Self, String> {
        let mut unknown = BTreeSet::new();
        let (mut texts, mut assignments, mut public_values) = (Vec::new(), Vec::new(), Vec::new());
        if engine == Engine::Terraform {
            let paths = given.remove("publicValues").unwrap_or_default();
            if paths.within("").has(Marks::UNKNOWN) {
                unknown.insert(Input::Values);
            } else {
                let parsed = items(&paths.value, "").iter().map(|path| FieldPath::parse(text(path, "")));
                public_values =
                    parsed.collect::<Result<_, _>>().map_err(|problem| format!("publicValues: {problem}"))?;
            }
            match take_texts(&mut given)?.zip(assignments::take(&mut given)?) {
                Some(known) => (texts, assignments) = known,
                None => drop(unknown.insert(Input::Values)),
            }
        }
        let values = Input::VALUES.into_iter().map(|input| take_values(&mut given, input, &mut unknown));
        let values = values.collect::<Result<_, _>>()?;
        let names: Vec<String> = given.value.as_object().into_iter().flat_map(|all| all.keys().cloned()).collect();
        for name in names {
            if given.within(&child("", &name)).has(Marks::UNKNOWN) {
                given.remove(&name);
                unknown.insert(Input::named(&name));
            }
        }
        if unknown.contains(&Input::Chart) {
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
        let ignored = field_rules(Input::IgnoreFields, inputs.ignore_fields.as_ref())?;
        let regenerated = field_rules(Input::RegenerateFields, inputs.regenerate_fields.as_ref())?;
        let delete_data = inputs.delete_data.iter().flatten().map(|text| Selector::parse(text));
        let delete_data = delete_data.collect::<Result<_, _>>().map_err(|problem| format!("deleteData: {problem}"))?;
        Ok(Self {
            rules: Rules::parse(&AwaitInputs::of(&inputs))?,
            inputs,
            values,
            texts,
            assignments,
            public_values,
            unknown,
            ignored,
            regenerated,
            scrubber,
            delete_data,
            engine,
            guard: Guard::None,
            children: HashMap::new(),
            registries: Vec::new(),
            installed: None,
            takes_prereleases: false,
            post_renders_hooks: true,
            cleans_up: false,
        })
    }

    /// The release that the inputs name. An unknown part has a stand-in.
    pub fn release(&self, default_namespace: &str) -> ReleaseId {
        let default_namespace = if self.is_unknown(Input::Namespace) { STAND_IN } else { default_namespace };
        ReleaseId {
            name: self.inputs.name.as_deref().unwrap_or(STAND_IN).into(),
            namespace: self.inputs.namespace.as_deref().unwrap_or(default_namespace).into(),
        }
    }

    /// Plans for `release` although the inputs do not name it yet. Whatever they turn out to be counts as a change.
    pub fn assume_release(&mut self, release: ReleaseId) {
        (self.inputs.name, self.inputs.namespace) = (Some(release.name), Some(release.namespace));
        self.unknown.retain(|input| !matches!(input, Input::Name | Input::Namespace));
        self.unknown.insert(Input::Trigger);
    }

    /// The version or range that the inputs ask for. An empty text asks for none.
    pub fn version(&self) -> Option<&str> {
        self.inputs.version.as_deref().filter(|version| !version.is_empty())
    }

    /// Whether it is known which chart to fetch, and how.
    pub fn is_chart_known(&self) -> bool {
        let source = [Input::Chart, Input::Version, Input::Repository, Input::Auth, Input::Verify, Input::Keyring];
        !source.into_iter().any(|input| self.is_unknown(input))
    }

    pub fn is_release_known(&self) -> bool {
        !self.is_unknown(Input::Name) && !self.is_unknown(Input::Namespace)
    }

    pub fn is_unknown(&self, input: Input) -> bool {
        self.unknown.contains(&input)
    }

    /// Whether any input or value is not yet known.
    pub fn has_unknowns(&self) -> bool {
        !self.unknown_names().is_empty()
    }

    /// The inputs and the values that are not known yet, for a message.
    pub fn unknown_names(&self) -> Vec<String> {
        let inputs = self
            .unknown
            .iter()
            .map(|input| if *input == Input::Other { "an input".into() } else { format!("`{input}`") });
        let values = Input::VALUES.iter().zip(&self.values).flat_map(|(input, values)| {
            values.outermost(Marks::UNKNOWN).map(move |place| format!("`{input}.{}`", path_text(&values.value, place)))
        });
        let assigned =
            self.assignments.iter().filter(|it| it.is_unknown()).map(|it| format!("the value of {}", it.name));
        inputs.chain(values).chain(assigned).collect()
    }

    /// Every input that may hold secrets.
    pub fn marked_values(&self) -> Vec<Marked> {
        self.values.iter().chain(self.assignments.iter().map(|assignment| &assignment.values)).cloned().collect()
    }

    pub fn has_sensitive_values(&self) -> bool {
        self.values.iter().skip(1).any(|values| values.value != json!({}))
            || self.assignments.iter().any(|it| it.is_sensitive)
    }

    pub fn timeout(&self) -> Duration {
        self.inputs.timeout.map_or(DEFAULT_TIMEOUT, |seconds| Duration::from_secs(seconds.into()))
    }

    pub fn adopts(&self) -> bool {
        self.inputs.adopt == Some(true)
    }

    /// Whether a preview has to allow for adoption.
    pub fn may_adopt(&self) -> bool {
        self.adopts() || self.is_unknown(Input::Adopt)
    }

    /// Ignores these fields of every object, as `ignoreFields` would.
    pub fn ignore(&mut self, paths: Vec<FieldPath>) {
        self.ignored.extend(paths.into_iter().map(|path| (Selector::every(), path)));
    }

    pub fn ignored_fields(&self, key: &Key) -> Vec<FieldPath> {
        let own = self.children.get(key).into_iter().flat_map(|options| options.ignored.iter().cloned());
        fields_for(&self.ignored, key).into_iter().chain(own).collect()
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

fn field_rules(
    input: Input,
    given: Option<&BTreeMap<String, Vec<String>>>,
) -> Result<Vec<(Selector, FieldPath)>, String> {
    let pairs =
        given.into_iter().flatten().flat_map(|(selector, paths)| paths.iter().map(move |path| (selector, path)));
    let rules = pairs.map(|(selector, path)| Ok((Selector::parse(selector)?, FieldPath::parse(path)?)));
    rules.collect::<Result<_, String>>().map_err(|problem| format!("{input}: {problem}"))
}

fn refuse_placeholders(inputs: &Value) -> Result<()> {
    let mut inputs = inputs.as_object().into_iter().flatten();
    inputs.try_for_each(|(name, input)| refuse_placeholder(name, input))
}

/// Fails if `value`, which messages call `input`, holds a placeholder.
pub fn refuse_placeholder(input: &str, value: &Value) -> Result<()> {
    let Some(problem) = find_placeholder_in_values(value) else { return Ok(()) };
    Err(ErrorKind::Input.error(format_args!("{input}: {problem}. Pass the real value, or reword a text of your own")))
}

/// Takes `values` out of `given` if it is a list of YAML texts. `None` if one of those is not known yet.
fn take_texts(given: &mut Marked) -> Result<Option<Vec<String>>, String> {
    if !given.value["values"].is_array() {
        return Ok(Some(Vec::new()));
    }
    let list = given.remove("values").unwrap_or_default();
    let text = |(index, item): (usize, &Value)| match item {
        Value::String(text) => Ok(text.clone()),
        Value::Null => Ok(String::new()),
        _ => Err(format!("values[{index}]: it must be YAML text, as from file() or yamlencode()")),
    };
    let is_known = !list.within("").has(Marks::UNKNOWN);
    is_known.then(|| items(&list.value, "").iter().enumerate().map(text).collect()).transpose()
}

fn take_values(given: &mut Marked, input: Input, unknown: &mut BTreeSet<Input>) -> Result<Marked, String> {
    let none = || Marked::from(json!({}));
    match given.remove(&input.to_string()) {
        Some(values) if values.at("").has(Marks::UNKNOWN) => {
            unknown.insert(input);
            Ok(none())
        }
        Some(values) if values.value.is_object() => Ok(values),
        Some(values) if !values.value.is_null() => {
            Err(format!("{input}: it must be a nested object, or in Terraform's `values` a list of YAML texts"))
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
        Spec::parse(inputs.into(), Engine::Pulumi).err().expect("the inputs are invalid").message
    }

    #[test]
    fn bad_inputs_are_named() {
        assert!(problem(json!({"chart": "c", "timeout": "soon"})).starts_with("timeout: invalid type"));
        assert!(problem(json!({"chart": "c", "skipAwaits": []})).contains("unknown field `skipAwaits`"));
        assert!(problem(json!({"chart": "c", "values": "a: 1"})).starts_with("values: it must be a nested object"));
        assert!(problem(json!({"chart": "c", "name": "My_Chart"})).starts_with("name: \"My_Chart\""));
        assert!(problem(json!({"chart": "c", "deleteData": ["Secret/"]})).starts_with("deleteData: \"Secret/\""));
        assert!(problem(json!({})).contains("missing field `chart`"));
    }

    #[test]
    fn an_unknown_input_is_set_aside_and_an_unknown_value_is_kept() {
        let mut inputs = Marked::from(json!({"chart": "c", "timeout": "?", "values": {"a": "?"}}));
        inputs.mark("/timeout", Marks::UNKNOWN);
        inputs.mark("/values/a", Marks::UNKNOWN);
        let spec = Spec::parse(inputs, Engine::Pulumi).unwrap();
        assert_eq!(spec.unknown, BTreeSet::from([Input::Other]));
        assert_eq!(spec.values[0].at("/a"), Marks::UNKNOWN);
    }
}
