//! A chart on disk, and the dependencies that its `charts/` folder lacks or has in another version.

use std::path::{Path, PathBuf};

use davit_chart::{Chart, Dependency};

use crate::cache::Package;
use crate::confinement::confine;
use crate::http::MAX_ARCHIVE_BYTES;
use crate::request::{alias, given};
use crate::{Error, Request, archive, manifests, versions};

const MAX_LINK_DEPTH: usize = 32;
const MAX_LINKED_CHARTS: usize = 1000;

/// A dependency to download.
#[derive(Clone, PartialEq)]
pub(crate) struct Wanted {
    pub name: String,
    pub version: String,
    /// A URL, `@name` or `alias:name`.
    pub repository: String,
    /// The other versions that `charts/` holds, for messages. Empty if there are none.
    pub replaces: String,
}

pub(crate) struct Local {
    chart: Chart,
    wanted: Vec<Wanted>,
    /// The `file://` dependencies.
    linked: Vec<Local>,
}

impl Local {
    /// `None` if the request is not for a path.
    pub fn read(request: &Request) -> Option<Result<Self, Error>> {
        let path = &local_path(request)?;
        Some(match &request.keyring {
            // No dependencies are added to a verified chart, because the signature covers only the archive.
            Some(keyring) => verified(path, keyring).map(Self::new),
            None => match manifests::read(path) {
                Some(plain) => plain.map(Self::new),
                None => Self::with_dependencies(path, &mut Walk::default()),
            },
        })
    }

    /// A chart that may read nothing outside `root`.
    pub fn in_checkout(path: &Path, root: &Path, keyring: Option<&Path>) -> Result<Self, Error> {
        match keyring {
            Some(keyring) => verified(path, keyring).map(Self::new),
            None => match manifests::read_in_checkout(path, root) {
                Some(plain) => plain.map(Self::new),
                None => Self::with_dependencies(path, &mut Walk { root: Some(root.into()), ..Walk::default() }),
            },
        }
    }

    /// What must be downloaded, in the order in which [`Self::assemble`] takes it.
    pub fn wanted(&self) -> Vec<Wanted> {
        self.wanted.iter().cloned().chain(self.linked.iter().flat_map(Self::wanted)).collect()
    }

    pub fn assemble(mut self, downloaded: &mut impl Iterator<Item = Chart>) -> Chart {
        for subchart in downloaded.take(self.wanted.len()) {
            self.chart.add_subchart(subchart);
        }
        for linked in self.linked {
            self.chart.add_subchart(linked.assemble(downloaded));
        }
        self.chart
    }

    fn new(chart: Chart) -> Self {
        Self { chart, wanted: Vec::new(), linked: Vec::new() }
    }

    fn with_dependencies(path: &Path, walk: &mut Walk) -> Result<Self, Error> {
        if let Some(root) = &walk.root {
            confine(path, root)?;
        }
        let mut local = Self::new(Chart::load(path)?);
        // Without a repository there is nowhere to look, and rendering says what is missing.
        let missing = local.chart.missing_dependencies().chain(local.chart.stale_dependencies());
        let missing = missing.filter(|dependency| !dependency.repository.is_empty());
        for dependency in missing.cloned().collect::<Vec<_>>() {
            let mut action = format!("dependency {:?} of {}", dependency.name, path.display());
            let stale = local.chart.vendored_versions(&dependency);
            if !stale.is_empty() {
                action += &format!(", whose charts/ holds {stale} instead of {:?}", dependency.version);
            }
            local.add(&dependency, path, walk).map_err(|error| error.during(&action))?;
        }
        Ok(local)
    }

    fn add(&mut self, dependency: &Dependency, folder: &Path, walk: &mut Walk) -> Result<(), Error> {
        if dependency.name.contains("://") {
            return Err(Error::Invalid("its name is a URL, which belongs in `repository`".into()));
        }
        let replaces = self.chart.vendored_versions(dependency);
        let wanted = Wanted { replaces, ..locked(dependency, self.chart.locked_dependencies())? };
        let Some(link) = dependency.repository.strip_prefix("file://") else {
            if !self.wanted.contains(&wanted) {
                self.wanted.push(wanted);
            }
            return Ok(());
        };
        if !folder.is_dir() {
            return Err(Error::Invalid("an archive must hold its file:// dependencies in charts/".into()));
        }
        let linked = walk.visit(&folder.join(davit_os::file_url_path(link)))?;
        let (name, version) = (linked.chart.name(), linked.chart.version());
        if name != dependency.name || !versions::satisfies(version, &dependency.version) {
            return Err(Error::Invalid(format!(
                "{link} holds {name} {version}, but {:?} is wanted",
                dependency.version
            )));
        }
        if !self.linked.iter().any(|other| (other.chart.name(), other.chart.version()) == (name, version)) {
            self.linked.push(linked);
        }
        Ok(())
    }
}

/// Follows `file://` dependencies.
#[derive(Default)]
struct Walk {
    ancestors: Vec<PathBuf>,
    visited: usize,
    /// The git checkout that the charts must stay in.
    root: Option<PathBuf>,
}

impl Walk {
    fn visit(&mut self, path: &Path) -> Result<Local, Error> {
        let real = path.canonicalize().map_err(|cause| Error::Unavailable(format!("{}: {cause}", path.display())))?;
        if self.ancestors.contains(&real) {
            return Err(Error::Invalid(format!("{} depends on itself", real.display())));
        }
        self.visited += 1;
        if self.ancestors.len() >= MAX_LINK_DEPTH || self.visited > MAX_LINKED_CHARTS {
            let limits = format!("{MAX_LINK_DEPTH} levels or {MAX_LINKED_CHARTS} charts");
            return Err(Error::Invalid(format!("the file:// dependencies exceed {limits}")));
        }
        self.ancestors.push(real.clone());
        let local = Local::with_dependencies(&real, self);
        self.ancestors.pop();
        local
    }
}

/// As in Helm, an existing path wins over `repo/name`, but not over a name in a given repository.
pub(crate) fn local_path(request: &Request) -> Option<PathBuf> {
    let chart = request.chart.strip_prefix("file://").map_or(&*request.chart, davit_os::file_url_path);
    let path = Path::new(chart);
    let is_spelled_as_path = path.is_absolute() || chart.starts_with('.') || chart != request.chart;
    // A repository that is no URL may be a folder of charts, and is then the first part of the path.
    if let Some(folder) = given(&request.repository).filter(|it| !it.contains("://") && !chart.contains("://")) {
        let inside = Path::new(folder).join(path);
        if !is_spelled_as_path && (inside.is_absolute() || folder.starts_with('.') || inside.exists()) {
            return Some(inside);
        }
    }
    let is_remote = chart.contains("://")
        || given(&request.repository).is_some()
        || (chart.matches('/').count() == 1 && !path.exists());
    (is_spelled_as_path || !is_remote).then(|| path.into())
}

/// The lock's version of a dependency, or its range if there is no lock.
fn locked(dependency: &Dependency, lock: &[Dependency]) -> Result<Wanted, Error> {
    let wanted = |entry: &Dependency| Wanted {
        name: entry.name.clone(),
        version: entry.version.clone(),
        repository: entry.repository.clone(),
        replaces: String::new(),
    };
    if lock.is_empty() {
        return Ok(wanted(dependency));
    }
    // Helm locks the URL that an alias stood for.
    let is_alias = alias(&dependency.repository).is_some();
    let fits = |entry: &&Dependency| {
        entry.name == dependency.name
            && versions::satisfies(&entry.version, &dependency.version)
            && (is_alias || entry.repository.trim_end_matches('/') == dependency.repository.trim_end_matches('/'))
    };
    // A chart that is listed under several aliases has several entries, each the newest in its range.
    let newest =
        lock.iter().filter(fits).max_by_key(|entry| davit_template::semver::Version::parse(&entry.version).ok());
    newest.map(wanted).ok_or_else(|| {
        Error::Invalid(format!(
            "Chart.lock (or requirements.lock) is out of sync with Chart.yaml: it has no entry for version {:?} \
             from that repository; run `helm dependency update`",
            dependency.version
        ))
    })
}

fn verified(path: &Path, keyring: &Path) -> Result<Chart, Error> {
    let origin = path.to_string_lossy();
    let unreadable = |cause| Error::Unavailable(format!("{origin}: {cause}"));
    let found = path.metadata().map_err(unreadable)?;
    if !found.is_file() || found.len() > MAX_ARCHIVE_BYTES as u64 {
        return Err(Error::Verification(format!("{origin}: only a packaged chart can be verified")));
    }
    let package = Package {
        archive: std::fs::read(path).map_err(unreadable)?,
        file_name: path.file_name().map(|name| name.to_string_lossy().into_owned()),
        provenance: std::fs::read(path.with_added_extension("prov")).ok(),
    };
    Ok(archive::open(&origin, &package, Some(keyring))?.0)
}
