//! A loaded chart: its files sorted by what they are for, and its subcharts.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use super::files::{Budget, File, MAX_CHART_BYTES, is_manifest_name};
use super::metadata::{Dependency, Lock, Metadata};
use super::{archive, folder};
use crate::Error;

/// How deep subcharts may nest.
const MAX_DEPTH: usize = 32;

/// A chart in memory. Loading reads the files and checks `Chart.yaml`; all else waits for [`Chart::render`].
#[derive(Clone)]
pub struct Chart {
    /// Where the chart came from, for messages.
    pub(crate) origin: String,
    pub(crate) metadata: Metadata,
    pub(crate) lock: Option<Lock>,
    pub(crate) values: Option<File>,
    pub(crate) schema: Option<File>,
    pub(crate) templates: Vec<File>,
    /// What `.Files` holds.
    pub(crate) files: Vec<File>,
    pub(crate) subcharts: Vec<Chart>,
    /// Whether it was read from an archive, its own or a parent's.
    pub(crate) is_packaged: bool,
    /// Whether `templates` are plain manifests, which are used as they are.
    pub(crate) is_plain: bool,
    pub(crate) digest_without_secrets: Option<String>,
}

impl std::fmt::Debug for Chart {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Chart").field("name", &self.name()).field("version", &self.version()).finish_non_exhaustive()
    }
}

impl Chart {
    /// Loads a chart's folder or archive.
    pub fn load(path: &Path) -> Result<Self, Error> {
        let origin = path.to_string_lossy();
        let found = path.metadata().map_err(Error::io(path))?;
        if found.is_dir() {
            return Self::from_files(
                origin.trim_end_matches('/'),
                folder::read(path)?,
                false,
                &mut Budget::default(),
                0,
            )?
            .supported();
        }
        if !found.is_file() || found.len() > MAX_CHART_BYTES {
            let problem = format!("is neither a folder nor an archive of at most {} MiB", MAX_CHART_BYTES >> 20);
            return Err(Error::in_file(origin, problem));
        }
        Self::from_archive(&origin, &std::fs::read(path).map_err(Error::io(path))?)
    }

    /// Loads a gzipped tar file. `origin` names it in errors.
    pub fn from_archive(origin: &str, bytes: &[u8]) -> Result<Self, Error> {
        let mut budget = Budget::default();
        Self::from_files(origin, archive::read(origin, bytes, &mut budget)?, true, &mut budget, 0)?.supported()
    }

    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    pub fn version(&self) -> &str {
        &self.metadata.version
    }

    /// Empty if the chart gives none.
    pub fn app_version(&self) -> &str {
        &self.metadata.app_version
    }

    /// The dependencies for which `charts/` has no chart of that name. A chart that has any does not render.
    pub fn missing_dependencies(&self) -> impl Iterator<Item = &Dependency> {
        let listed = self.metadata.dependencies.iter().flatten();
        listed.filter(|dependency| self.subcharts.iter().all(|subchart| subchart.name() != dependency.name))
    }

    /// The entries of `Chart.lock` or `requirements.lock`.
    pub fn locked_dependencies(&self) -> &[Dependency] {
        self.lock.as_ref().map_or(&[], |lock| &lock.dependencies)
    }

    /// Adds a subchart as if it were in `charts/`.
    pub fn add_subchart(&mut self, subchart: Self) {
        self.subcharts.push(subchart);
        self.drop_leftovers();
    }

    /// All the text that the chart and its subcharts hold: their metadata, and each file's name and content.
    pub fn texts(&self) -> Vec<Cow<'_, str>> {
        let files = self.values.iter().chain(&self.schema).chain(&self.templates).chain(&self.files);
        let own = files.flat_map(|file| [file.name.as_str().into(), String::from_utf8_lossy(file.data())]);
        let metadata = serde_json::json!(self.metadata).to_string().into();
        own.chain([metadata]).chain(self.subcharts.iter().flat_map(Self::texts)).collect()
    }

    /// The content of `values.yaml` or of a file that `.Files` holds.
    pub fn file(&self, name: &str) -> Option<&[u8]> {
        self.values.iter().chain(&self.files).rfind(|file| file.name == name).map(File::data)
    }

    /// The chart's own manifests in `crds/`.
    pub(crate) fn crd_files(&self) -> impl Iterator<Item = &File> {
        self.files.iter().filter(|file| file.name.starts_with("crds/") && is_manifest_name(&file.name))
    }

    /// How messages name one of the chart's files.
    pub(crate) fn path_of(&self, name: &str) -> String {
        format!("{}/{name}", self.origin)
    }

    fn supported(self) -> Result<Self, Error> {
        match self.metadata.api_version.as_str() {
            "v1" | "v2" => Ok(self),
            other => {
                Err(Error::in_file(self.path_of("Chart.yaml"), format!("apiVersion must be v1 or v2, not {other:?}")))
            }
        }
    }

    fn from_files(
        origin: &str,
        files: Vec<File>,
        is_packaged: bool,
        budget: &mut Budget,
        depth: usize,
    ) -> Result<Self, Error> {
        if depth > MAX_DEPTH {
            return Err(Error::in_file(origin, format!("subcharts nest more than {MAX_DEPTH} levels deep")));
        }
        let find =
            |name: &str| files.iter().rfind(|file| file.name == name).map(|file| (format!("{origin}/{name}"), file));
        let (path, file) = find("Chart.yaml").ok_or_else(|| Error::in_file(origin, "Chart.yaml is missing"))?;
        let requirements = find("requirements.yaml");
        let requirements = requirements.as_ref().map(|(path, file)| (path.as_str(), file.data()));
        let lock = find("requirements.lock").or_else(|| find("Chart.lock"));
        let mut chart = Self {
            origin: origin.to_owned(),
            metadata: Metadata::parse((&path, file.data()), requirements)?,
            lock: lock.map(|(path, file)| Lock::parse((&path, file.data()))).transpose()?,
            values: None,
            schema: None,
            templates: Vec::new(),
            files: Vec::new(),
            subcharts: Vec::new(),
            is_packaged,
            is_plain: false,
            digest_without_secrets: None,
        };

        let mut nested = BTreeMap::<String, Vec<File>>::new();
        for mut file in files {
            match file.name.as_str() {
                "Chart.yaml" | "Chart.lock" => {}
                "requirements.yaml" | "requirements.lock" if chart.metadata.api_version != "v1" => {}
                "values.yaml" => chart.values = Some(file),
                "values.schema.json" => chart.schema = Some(file),
                name if name.starts_with("templates/") => chart.templates.push(file),
                name => match name.strip_prefix("charts/").filter(|name| !name.ends_with(".prov")) {
                    None => chart.files.push(file),
                    Some(name) if name.starts_with(['_', '.']) => {}
                    Some(name) => {
                        let (entry, inside) = name.split_once('/').unwrap_or((name, ""));
                        let siblings = nested.entry(entry.to_owned()).or_default();
                        file.name = inside.to_owned();
                        siblings.push(file);
                    }
                },
            }
        }
        for (entry, files) in nested {
            let origin = format!("{origin}/charts/{entry}");
            let (files, is_packaged) = match files.as_slice() {
                [packed] if packed.name.is_empty() => (archive::read(&origin, packed.data(), budget)?, true),
                _ => (files, is_packaged),
            };
            chart.subcharts.push(Self::from_files(&origin, files, is_packaged, budget, depth + 1)?);
        }
        chart.drop_leftovers();
        Ok(chart)
    }
}
