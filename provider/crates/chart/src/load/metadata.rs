//! `Chart.yaml`, `requirements.yaml` and the lock files.

use std::collections::BTreeMap;

use davit_yaml::Scalar;
use serde::Serialize;
use serde_json::Value as Json;

use crate::{Error, version};

/// Serialises as in Helm's release record.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Metadata {
    pub name: String,
    pub home: String,
    pub sources: Vec<String>,
    pub version: String,
    pub description: String,
    pub keywords: Vec<String>,
    pub maintainers: Vec<Maintainer>,
    pub icon: String,
    pub api_version: String,
    pub condition: String,
    pub tags: String,
    pub app_version: String,
    pub deprecated: bool,
    pub annotations: Option<BTreeMap<String, String>>,
    pub kube_version: String,
    /// An empty list is not the same as none: only under a list are the subcharts' own conditions looked at.
    pub dependencies: Option<Vec<Dependency>>,
    #[serde(rename = "type")]
    pub kind: String,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Maintainer {
    pub name: String,
    pub email: String,
    pub url: String,
}

/// An entry of `dependencies`, in `Chart.yaml` or a lock file. What is not given is empty.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Dependency {
    pub name: String,
    /// A range in `Chart.yaml`; one version in a lock file.
    pub version: String,
    pub repository: String,
    pub condition: String,
    pub tags: Vec<String>,
    pub enabled: bool,
    #[serde(rename = "import-values")]
    pub import_values: Vec<Json>,
    pub alias: String,
}

/// `Chart.lock` or `requirements.lock`.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Lock {
    pub generated: jiff::Timestamp,
    pub digest: String,
    pub dependencies: Vec<Dependency>,
}

impl Metadata {
    /// Reads `Chart.yaml`, and on top of it `requirements.yaml`. Each is a file's name and its content.
    pub fn parse(chart: (&str, &[u8]), requirements: Option<(&str, &[u8])>) -> Result<Self, Error> {
        let mut metadata = read(chart, Self::from_fields)?;
        if let Some(requirements) = requirements {
            metadata.dependencies = read(requirements, dependencies)?.or(metadata.dependencies);
        }
        Ok(metadata)
    }

    fn from_fields(fields: Fields) -> Result<Self, String> {
        let maintainer = |fields: Fields| {
            Ok(Maintainer { name: fields.line("name")?, email: fields.line("email")?, url: fields.line("url")? })
        };
        let annotations = match fields.get("annotations") {
            Json::Null => None,
            Json::Object(entries) => {
                let entry = |(key, value): (&String, _)| Ok((key.clone(), text(value, &format!("annotations.{key}"))?));
                Some(entries.iter().map(entry).collect::<Result<_, String>>()?)
            }
            _ => return Err("annotations must be a map".into()),
        };
        let metadata = Self {
            name: fields.line("name")?,
            home: fields.line("home")?,
            sources: fields.lines("sources")?,
            version: text(fields.get("version"), "version")?,
            description: fields.line("description")?,
            keywords: fields.lines("keywords")?,
            maintainers: fields.each("maintainers", maintainer)?,
            icon: fields.line("icon")?,
            api_version: Some(fields.line("apiVersion")?).filter(|given| !given.is_empty()).unwrap_or("v1".into()),
            condition: fields.line("condition")?,
            tags: fields.line("tags")?,
            app_version: fields.line("appVersion")?,
            deprecated: fields.flag("deprecated")?,
            annotations,
            kube_version: fields.line("kubeVersion")?,
            dependencies: dependencies(fields)?,
            kind: fields.line("type")?,
        };
        metadata.validate().map(|()| metadata)
    }

    fn validate(&self) -> Result<(), String> {
        let Self { name, version, kind, .. } = self;
        if name.is_empty() {
            Err("name is required".into())
        } else if name == "." || name == ".." || name.contains(['/', '\\']) {
            Err(format!("name {name:?} is not allowed"))
        } else if version.is_empty() {
            Err("version is required".into())
        } else if !version::is_valid(version) {
            Err(format!("version {version:?} is not a semantic version"))
        } else if !matches!(kind.as_str(), "" | "application" | "library") {
            Err(format!("type must be application or library, not {kind:?}"))
        } else {
            Ok(())
        }
    }

    pub fn is_library(&self) -> bool {
        self.kind == "library"
    }
}

impl Dependency {
    /// The name under which the subchart is rendered and finds its values.
    pub fn local_name(&self) -> &str {
        if self.alias.is_empty() { &self.name } else { &self.alias }
    }

    fn from_fields(fields: Fields) -> Result<Self, String> {
        let dependency = Self {
            name: fields.line("name")?,
            version: fields.line("version")?,
            repository: fields.line("repository")?,
            condition: fields.line("condition")?,
            tags: fields.lines("tags")?,
            enabled: fields.flag("enabled")?,
            import_values: fields.list("import-values")?.to_vec(),
            alias: fields.line("alias")?,
        };
        if !dependency.alias.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-') {
            return Err(format!("the alias of {:?} may hold only letters, digits, _ and -", dependency.name));
        }
        Ok(dependency)
    }
}

impl Lock {
    pub fn parse(file: (&str, &[u8])) -> Result<Self, Error> {
        read(file, |fields| {
            Ok(Self {
                generated: fields.line("generated")?.parse().unwrap_or_default(),
                digest: fields.line("digest")?,
                dependencies: fields.each("dependencies", Dependency::from_fields)?,
            })
        })
    }
}

fn dependencies(fields: Fields) -> Result<Option<Vec<Dependency>>, String> {
    let listed = fields.each("dependencies", Dependency::from_fields)?;
    let mut names = std::collections::BTreeSet::new();
    if let Some(repeated) = listed.iter().map(Dependency::local_name).find(|name| !names.insert(*name)) {
        return Err(format!("more than one dependency has the name or alias {repeated:?}"));
    }
    Ok((!fields.get("dependencies").is_null()).then_some(listed))
}

fn read<T>((file, bytes): (&str, &[u8]), convert: impl Fn(Fields) -> Result<T, String>) -> Result<T, Error> {
    let json = davit_yaml::decode(bytes).and_then(|text| davit_yaml::to_json(&text));
    let json = json.map_err(|error| Error::yaml(file, "", &error))?;
    if !json.is_object() && !json.is_null() {
        return Err(Error::in_file(file, "must hold a map of fields"));
    }
    convert(Fields(&json)).map_err(|problem| Error::in_file(file, problem))
}

/// A map read as Go reads a struct: names match in any case, and numbers and booleans pass for strings.
#[derive(Clone, Copy)]
struct Fields<'a>(&'a Json);

impl<'a> Fields<'a> {
    fn get(self, name: &str) -> &'a Json {
        let found = self.0.as_object().and_then(|all| all.iter().rfind(|(key, _)| key.eq_ignore_ascii_case(name)));
        found.map_or(&Json::Null, |(_, value)| value)
    }

    fn line(self, name: &str) -> Result<String, String> {
        text(self.get(name), name).map(one_line)
    }

    fn flag(self, name: &str) -> Result<bool, String> {
        let value = self.get(name);
        value.as_bool().or(value.is_null().then_some(false)).ok_or_else(|| format!("{name} must be true or false"))
    }

    fn list(self, name: &str) -> Result<&'a [Json], String> {
        match self.get(name) {
            Json::Null => Ok(&[]),
            Json::Array(items) => Ok(items),
            _ => Err(format!("{name} must be a list")),
        }
    }

    fn lines(self, name: &str) -> Result<Vec<String>, String> {
        self.list(name)?.iter().map(|item| text(item, &format!("each of {name}")).map(one_line)).collect()
    }

    fn each<T>(self, name: &str, convert: impl Fn(Self) -> Result<T, String>) -> Result<Vec<T>, String> {
        let item = |(index, item): (usize, &'a Json)| {
            let converted = if item.is_object() { convert(Self(item)) } else { Err("must be a map".into()) };
            converted.map_err(|problem| format!("{name}[{index}]: {problem}"))
        };
        self.list(name)?.iter().enumerate().map(item).collect()
    }
}

fn text(value: &Json, what: &str) -> Result<String, String> {
    match value {
        Json::Null => Ok(String::new()),
        Json::String(text) => Ok(text.clone()),
        Json::Number(number) if number.is_f64() => {
            Ok(number.as_f64().and_then(|float| Scalar::Float(float).to_text()).unwrap_or_default().into_owned())
        }
        Json::Bool(_) | Json::Number(_) => Ok(value.to_string()),
        Json::Array(_) | Json::Object(_) => Err(format!("{what} must be a string")),
    }
}

/// Helm's `sanitizeString`: white space becomes a blank, and what does not print is dropped.
fn one_line(text: String) -> String {
    let is_invisible = |c: char| {
        c.is_control()
            || matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}')
            || matches!(c, '\u{e000}'..='\u{f8ff}' | '\u{feff}')
    };
    text.chars().map(|c| if c.is_whitespace() { ' ' } else { c }).filter(|c| !is_invisible(*c)).collect()
}
