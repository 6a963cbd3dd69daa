//! Reads kubeconfigs as client-go does. An entry is looked at only when it is chosen, so unused ones may be unsound.

use std::path::{Path, PathBuf};

use kube::config::{AuthInfo, Cluster, Context};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{Error, items, text};

/// A longer "path" is more likely an encoded kubeconfig, which must not be quoted.
const LONGEST_QUOTED_PATH: usize = 255;

/// Kubeconfigs in their order of precedence. The first that has an entry of some name gives the whole entry.
pub(crate) struct Kubeconfigs(Vec<Document>);

struct Document {
    /// `None` if the text itself was given.
    path: Option<PathBuf>,
    content: Value,
}

impl Kubeconfigs {
    /// Reads a setting that holds a path or the text itself.
    pub(crate) fn given(given: &str) -> Result<Self, Error> {
        let trimmed = given.trim_start_matches('\u{feff}').trim();
        if trimmed.contains('\n') || trimmed.starts_with('{') || trimmed.contains(": ") {
            return Ok(Self(vec![Document::parse(None, given.as_bytes())?]));
        }
        if trimmed.len() > LONGEST_QUOTED_PATH && !Path::new(trimmed).exists() {
            let problem = "`kubeconfig` is neither a file nor YAML; if it is base64, decode it first";
            return Err(Error::Config(problem.into()));
        }
        Self::file(&expand_home(Path::new(trimmed)))
    }

    pub(crate) fn file(path: &Path) -> Result<Self, Error> {
        Ok(Self(vec![Document::read(path)?]))
    }

    /// The user's own kubeconfig, if there is one.
    pub(crate) fn ambient() -> Result<Option<Self>, Error> {
        let Some(list) = std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) else {
            let mut paths = homes().into_iter().map(|home| home.join(".kube").join("config"));
            return paths.find(|path| path.exists()).map(|path| Self::file(&path)).transpose();
        };
        Self::merged("$KUBECONFIG", &std::env::split_paths(&list).collect::<Vec<_>>()).map(Some)
    }

    /// Reads the files that `origin` lists. Like kubectl, skips those that do not exist.
    pub(crate) fn merged(origin: &str, listed: &[PathBuf]) -> Result<Self, Error> {
        let paths: Vec<_> = listed.iter().map(|path| expand_home(path)).filter(|path| path.exists()).collect();
        if paths.is_empty() {
            let list = listed.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ");
            // The list may hold a kubeconfig's text by mistake, which must not be quoted.
            let is_quotable = (1..=LONGEST_QUOTED_PATH).contains(&list.len()) && !list.contains(['\n', '{']);
            let quote = if is_quotable { format!(": {list}") } else { String::new() };
            return Err(Error::Config(format!("{origin} names no file that exists{quote}")));
        }
        paths.iter().map(|path| Document::read(path)).collect::<Result<_, _>>().map(Self)
    }

    pub(crate) fn current_context(&self) -> Option<&str> {
        self.0.iter().map(|document| text(&document.content["current-context"])).find(|name| !name.is_empty())
    }

    pub(crate) fn context(&self, name: &str) -> Result<Context, Error> {
        let Some((document, mut fields)) = self.find("context", name) else {
            let entries = self.0.iter().flat_map(|document| items(&document.content["contexts"]));
            let known: Vec<_> = entries.map(|entry| text(&entry["name"])).collect();
            return Err(Error::Config(format!("the kubeconfig has no context {name:?}, only {known:?}")));
        };
        if let Some(fields) = fields.as_object_mut() {
            fields.entry("cluster").or_insert(json!(""));
        }
        document.decode("context", name, fields)
    }

    pub(crate) fn cluster(&self, name: &str) -> Result<Cluster, Error> {
        let missing = || Error::Config(format!("the kubeconfig has no cluster {name:?}"));
        let (document, fields) = self.find("cluster", name).ok_or_else(missing)?;
        let mut cluster: Cluster = document.decode("cluster", name, fields)?;
        document.resolve(&mut cluster.certificate_authority);
        Ok(cluster)
    }

    /// The user, and the file that holds it.
    pub(crate) fn user(&self, name: &str) -> Result<Option<(AuthInfo, Option<PathBuf>)>, Error> {
        let Some((document, fields)) = self.find("user", name) else { return Ok(None) };
        let mut user: AuthInfo = document.decode("user", name, fields)?;
        // A bare command is looked up in `$PATH`.
        let command = user.exec.as_mut().map(|plugin| &mut plugin.command);
        let command = command.filter(|it| it.as_ref().is_some_and(|it| it.contains(std::path::is_separator)));
        for path in
            [&mut user.client_certificate, &mut user.client_key, &mut user.token_file].into_iter().chain(command)
        {
            document.resolve(path);
        }
        Ok(Some((user, document.path.clone())))
    }

    fn find(&self, kind: &str, name: &str) -> Option<(&Document, Value)> {
        self.0.iter().find_map(|document| {
            let entry = items(&document.content[format!("{kind}s")]).iter().find(|it| text(&it["name"]) == name)?;
            Some((document, tidy(entry[kind].clone())))
        })
    }
}

impl Document {
    fn read(path: &Path) -> Result<Self, Error> {
        let unreadable = |problem| Error::Config(format!("cannot read {}: {problem}", path.display()));
        let bytes = std::fs::read(path).map_err(unreadable)?;
        Self::parse(Some(std::path::absolute(path).map_err(unreadable)?), &bytes)
    }

    fn parse(path: Option<PathBuf>, bytes: &[u8]) -> Result<Self, Error> {
        let mut document = Self { path, content: Value::Null };
        let content = davit_yaml::decode(bytes).and_then(|text| davit_yaml::to_json(&text));
        document.content = content.map_err(|fault| document.invalid(&format!(" at {fault}")))?;
        if !document.content.is_object() && !document.content.is_null() {
            return Err(document.invalid(": it is not a mapping"));
        }
        let is_malformed = |list: &&str| !matches!(document.content[*list], Value::Array(_) | Value::Null);
        match ["clusters", "contexts", "users"].into_iter().find(is_malformed) {
            Some(list) => Err(document.invalid(&format!(": `{list}` is not a list"))),
            None => Ok(document),
        }
    }

    fn invalid(&self, detail: &str) -> Error {
        let source = self.path.as_ref().map_or("the kubeconfig text".into(), |path| path.display().to_string());
        Error::Config(format!("{source} is not a valid kubeconfig{detail}"))
    }

    /// The error leaves out serde's own message, which quotes the value.
    fn decode<T: DeserializeOwned>(&self, kind: &str, name: &str, fields: Value) -> Result<T, Error> {
        serde_path_to_error::deserialize(fields)
            .map_err(|fault| self.invalid(&format!(": the {kind} {name:?} has a bad value at `{}`", fault.path())))
    }

    /// A relative path starts at the folder of the file that holds it.
    fn resolve(&self, path: &mut Option<String>) {
        if let (Some(path), Some(folder)) = (path, self.path.as_deref().and_then(Path::parent)) {
            *path = folder.join(&*path).display().to_string();
        }
    }
}

/// Go cannot tell a null or an empty string from a field that is left out, and skips line breaks in base64.
fn tidy(mut fields: Value) -> Value {
    if fields.is_null() {
        return json!({});
    }
    for pointer in ["", "/exec", "/auth-provider", "/auth-provider/config"] {
        let Some(Value::Object(fields)) = fields.pointer_mut(pointer) else { continue };
        fields.retain(|name, value| {
            if let (true, Value::String(encoded)) = (name.ends_with("-data"), &mut *value) {
                encoded.retain(|character| !character.is_ascii_whitespace());
            }
            !value.is_null() && value.as_str() != Some("")
        });
    }
    if let Some(Value::Array(extensions)) = fields.get_mut("extensions") {
        extensions.retain(|entry| entry["name"].is_string() && entry.get("extension").is_some());
    }
    if let Some(Value::Array(variables)) = fields.pointer_mut("/exec/env") {
        for variable in variables.iter_mut().filter(|it| it.is_object() && it["value"].is_null()) {
            variable["value"] = json!("");
        }
    }
    fields
}

/// Where kubectl looks for `.kube/config`, in its order.
fn homes() -> Vec<PathBuf> {
    let variable = |name| std::env::var(name).ok().filter(|value| cfg!(windows) && !value.is_empty());
    let on_drive = variable("HOMEDRIVE").zip(variable("HOMEPATH")).map(|(drive, path)| drive + &path);
    [variable("HOME"), on_drive].into_iter().flatten().map(PathBuf::from).chain(std::env::home_dir()).collect()
}

fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}
