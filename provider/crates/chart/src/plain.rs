//! Plain manifests as a chart whose files are not templates.
//!
//! Each file is checked as it is loaded, where errors can still name its lines, and is kept in one spelling. So an edit
//! to comments, line endings or encoding starts no revision.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value as Json;

use crate::encrypted::{self, PASS_OBJECT, SOPS};
use crate::error::line_at;
use crate::load::files::{File, MAX_CHART_BYTES, base_name, is_manifest_name};
use crate::load::folder;
use crate::load::metadata::Metadata;
use crate::output::manifest::{flatten, lack};
use crate::output::pasted;
use crate::values::tree::from_json;
use crate::{Chart, Error, split};

/// Not the folder's name, which may differ from one checkout to the next.
const NAME: &str = "manifests";
const VERSION: &str = "0.0.0";
/// The names that Kustomize looks for.
const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// A folder with one of these is a chart that has lost its `Chart.yaml`.
const CHART_PARTS: [&str; 7] =
    ["templates", "charts", "values.yaml", "Chart.lock", "Chart.yml", "chart.yaml", "requirements.yaml"];
/// kubectl's copy of the whole object, a Secret's data included, as `kubectl get` prints it.
const LAST_APPLIED: &str = "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration";

/// What a path holds.
#[derive(Debug, PartialEq)]
pub enum Layout<'a> {
    /// For [`Chart::load`], which also reports a path that does not exist.
    Chart,
    /// For [`Chart::load_manifests`].
    Manifests,
    /// The folder to run Kustomize in.
    Kustomization(&'a Path),
}

impl<'a> Layout<'a> {
    pub fn of(path: &'a Path) -> Self {
        let (has, name) = (|name: &str| path.join(name).symlink_metadata().is_ok(), path.file_name());
        if path.is_file() {
            return match name.and_then(OsStr::to_str).unwrap_or_default() {
                name if KUSTOMIZATIONS.contains(&name) => {
                    Self::Kustomization(path.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new(".")))
                }
                name if is_manifest_name(name) => Self::Manifests,
                _ => Self::Chart,
            };
        }
        // A kustomization may have charts and values for its own use, and a chart one for its post-renderer.
        if !path.is_dir() || has("Chart.yaml") || (has("templates") && has("values.yaml")) {
            Self::Chart
        } else if KUSTOMIZATIONS.into_iter().any(has) {
            Self::Kustomization(path)
        } else {
            Self::Manifests
        }
    }
}

impl Chart {
    /// Loads a file of manifests, or all those in a folder and below it.
    pub fn load_manifests(path: &Path) -> Result<Self, Error> {
        let (origin, found) = (path.to_string_lossy(), path.metadata().map_err(Error::io(path))?);
        if !found.is_dir() {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if name == "Chart.yaml" {
                return Err(Error::in_file(origin, "name the chart's folder, and not its Chart.yaml"));
            }
            check_size(&origin, found.len())?;
            return Self::from_manifests(&origin, &name, &std::fs::read(path).map_err(Error::io(path))?);
        }
        if let Some(part) = CHART_PARTS.into_iter().find(|part| path.join(part).exists()) {
            let problem = format!("Chart.yaml is missing. A folder that has {part} is not read as plain manifests");
            return Err(Error::in_file(origin, problem));
        }
        let (origin, files) = (origin.trim_end_matches('/'), folder::read_manifests(path)?);
        let is_foreign = |name: &str| name == "Chart.yaml" || KUSTOMIZATIONS.contains(&name);
        if let Some(file) = files.iter().find(|file| is_foreign(base_name(&file.name))) {
            let problem = "a folder of plain manifests cannot hold a chart or a kustomization. \
                           Name that folder itself, or list it in .helmignore";
            return Err(Error::in_file(format!("{origin}/{}", file.name), problem));
        }
        let read = |file: &File| Ok((file.name.clone(), objects(&format!("{origin}/{}", file.name), file.data())?));
        Self::of_objects(origin, files.iter().map(read).collect::<Result<_, Error>>()?)
    }

    /// Loads a stream of manifests. `origin` names it in errors, and `name` as the source of its objects.
    pub fn from_manifests(origin: &str, name: &str, bytes: &[u8]) -> Result<Self, Error> {
        check_size(origin, bytes.len() as u64)?;
        Self::of_objects(origin, vec![(name.into(), objects(origin, bytes)?)])
    }

    /// The digest that may be shown, if that is not [`Self::digest`], from which a Secret's data could be guessed.
    pub fn digest_without_secrets(&self) -> Option<&str> {
        self.digest_without_secrets.as_deref()
    }

    fn of_objects(origin: &str, mut files: Vec<(String, Vec<Json>)>) -> Result<Self, Error> {
        // Taken at its word, a checkout that went wrong would have the whole release deleted.
        if files.iter().all(|(_, objects)| objects.is_empty()) {
            return Err(Error::in_file(origin, "holds neither a chart nor any Kubernetes object"));
        }
        let mut chart = Self::spelt(origin, &files)?;
        let secrets = files.iter_mut().flat_map(|(_, objects)| objects).filter(|object| object["kind"] == "Secret");
        let data = secrets.filter_map(Json::as_object_mut).flat_map(|it| [it.remove("data"), it.remove("stringData")]);
        if data.flatten().count() > 0 {
            chart.digest_without_secrets = Some(Self::spelt(origin, &files)?.digest());
        }
        Ok(chart)
    }

    fn spelt(origin: &str, files: &[(String, Vec<Json>)]) -> Result<Self, Error> {
        let mut templates = Vec::new();
        for (name, objects) in files.iter().filter(|(_, objects)| !objects.is_empty()) {
            let documents = objects.iter().map(document).collect::<Result<Vec<_>, _>>();
            let documents = documents.map_err(|error| Error::in_file(origin, format!("{name}: {error}")))?;
            let text = Arc::new(documents.join("---\n").into_bytes());
            templates.push(File::new(name.clone(), &text, 0..text.len()));
        }
        let (name, version, api_version) = (NAME.into(), VERSION.into(), "v2".into());
        Ok(Self {
            origin: origin.into(),
            metadata: Metadata { name, version, api_version, ..Metadata::default() },
            lock: None,
            values: None,
            schema: None,
            templates,
            files: Vec::new(),
            subcharts: Vec::new(),
            is_packaged: false,
            is_plain: true,
            digest_without_secrets: None,
        })
    }
}

fn check_size(origin: &str, size: u64) -> Result<(), Error> {
    if size > MAX_CHART_BYTES {
        return Err(Error::in_file(origin, format!("is larger than the limit of {} MiB", MAX_CHART_BYTES >> 20)));
    }
    Ok(())
}

/// A render trims the blank lines at a document's end, which belong to its last text unless a marker follows them.
fn document(object: &Json) -> Result<String, davit_yaml::EmitError> {
    let text = davit_yaml::from_json(object, davit_yaml::Dialect::Standard)?;
    Ok(if text.ends_with("\n\n") { text + "...\n" } else { text })
}

/// The objects in a file, with lists flattened. No error quotes the file, as it may hold a Secret.
fn objects(file: &str, bytes: &[u8]) -> Result<Vec<Json>, Error> {
    encrypted::refuse_file(file, bytes, PASS_OBJECT)?;
    let text = davit_yaml::decode(bytes).map_err(|error| Error::yaml(file, "", &error))?;
    let (text, mut objects) = (split::terminated(&text), Vec::new());
    for range in split::stream(file, &text)? {
        let (before, part) = (&text[..range.start], &text[range.clone()]);
        let fail =
            |index: usize, problem: &str| Error::at_line(file, line_at(text.as_bytes(), range.start) + index, problem);
        let lines = || part.lines().enumerate();
        if let Some(offset) = pasted::find(part) {
            return Err(fail(
                line_at(part.as_bytes(), offset) - 1,
                &format!("{}; {}", pasted::PROBLEM, pasted::REMEDY),
            ));
        }
        let invalid = |mut error: davit_yaml::Error| {
            let starts_object = |line: &str| line.contains("apiVersion") || line.trim_start().starts_with("kind:");
            if part.lines().nth(error.line - 1).is_some_and(starts_object) {
                error.hint.get_or_insert("if another object starts here, put a line with --- before it");
            }
            Error::yaml(file, before, &error)
        };
        // JSON is nearly YAML, but not in its escapes.
        let documents = match serde_json::Deserializer::from_str(part).into_iter().collect::<Result<Vec<Json>, _>>() {
            Ok(documents) => documents,
            Err(_) => davit_yaml::to_json_documents(part).map_err(invalid)?,
        };
        let may_hold_cipher = encrypted::may_be_in(part.as_bytes());
        for mut object in documents.into_iter().flat_map(|document| flatten(document.into())).map(|it| it.value) {
            let ciphers = if may_hold_cipher { encrypted::find(&from_json(&object)) } else { Vec::new() };
            if let Some(cipher) = ciphers.iter().find(|cipher| !cipher.has_reader) {
                let index = cipher.line_in(part).map_or(0, |line| line - 1);
                return Err(fail(index, &cipher.tool.problem("this object", PASS_OBJECT)));
            }
            if let Some(problem) = fault(&object) {
                let first = lines().find(|(_, line)| !matches!(line.trim_start().chars().next(), None | Some('#')));
                return Err(fail(first.map_or(0, |(index, _)| index), &problem));
            }
            davit_marks::remove(&mut object, LAST_APPLIED);
            objects.push(object);
        }
    }
    Ok(objects)
}

fn fault(object: &Json) -> Option<String> {
    let (kind, annotations) = (object["kind"].as_str().unwrap_or_default(), &object["metadata"]["annotations"]);
    let is_nested = |value: &Json| value.is_object() || value.is_array();
    if object.get("apiVersion").or(object.get("kind")).is_none() {
        Some("this is no Kubernetes object, as it has no apiVersion and kind. To leave a file out, list it in .helmignore".into())
    } else if object["sops"].is_object() && matches!(kind, "Secret" | "ConfigMap") {
        Some(SOPS.problem("this object", PASS_OBJECT))
    } else if !annotations.is_null() && annotations.as_object().is_none_or(|all| all.values().any(is_nested)) {
        Some("metadata.annotations must be a map of strings".into())
    } else {
        lack(object).map(Into::into)
    }
}
