//! Compares the charts in `charts/` with the versions that `Chart.yaml` and its lock ask for.
//!
//! Helm compares only names. A packaged chart is what its author published, so it renders as in Helm, with a warning.
//! In a folder, another version is a leftover from before `Chart.yaml` was edited, and is never rendered.

use davit_template::semver::{Constraint, Version};

use crate::findings::Findings;
use crate::{Chart, Dependency, Error, version};

fn fits(found: &str, range: &str) -> bool {
    range.trim() == "*" || found == range || version::satisfies(found, range) || Constraint::parse(range).is_err()
}

impl Chart {
    /// The dependencies of a chart's folder that `charts/` has only in other versions.
    pub fn stale_dependencies(&self) -> impl Iterator<Item = &Dependency> {
        self.listed().filter(|dependency| !self.is_packaged && self.is_stale(dependency))
    }

    /// The versions in which `charts/` has a dependency, for messages.
    pub fn vendored_versions(&self, dependency: &Dependency) -> String {
        self.namesakes(dependency).map(|(_, chart)| chart.version()).collect::<Vec<_>>().join(" and ")
    }

    fn listed(&self) -> impl Iterator<Item = &Dependency> {
        self.metadata.dependencies.iter().flatten()
    }

    fn namesakes(&self, dependency: &Dependency) -> impl Iterator<Item = (usize, &Self)> {
        self.subcharts.iter().enumerate().filter(|(_, chart)| chart.name() == dependency.name)
    }

    fn is_stale(&self, dependency: &Dependency) -> bool {
        self.namesakes(dependency).next().is_some() && self.chosen(dependency).is_none()
    }

    fn locked_versions(&self, dependency: &Dependency) -> impl Iterator<Item = &str> {
        let entries = self.locked_dependencies().iter().filter(|entry| entry.name == dependency.name);
        entries.map(|entry| entry.version.as_str()).filter(|locked| fits(locked, &dependency.version))
    }

    /// The position of the subchart that serves a dependency: the locked version, or else the newest in its range.
    fn chosen(&self, dependency: &Dependency) -> Option<usize> {
        let fitting = self.namesakes(dependency).filter(|(_, chart)| fits(chart.version(), &dependency.version));
        let rank = |chart: &Self| {
            (
                self.locked_versions(dependency).any(|locked| locked == chart.version()),
                Version::parse(chart.version()).ok(),
            )
        };
        fitting.max_by_key(|(_, chart)| rank(chart)).map(|(position, _)| position)
    }

    /// Forgets the other versions of each dependency that is met, as `helm dependency update` would delete them.
    pub(super) fn drop_leftovers(&mut self) {
        if self.is_packaged {
            return;
        }
        let choices: Vec<_> = self.listed().map(|it| (it.name.as_str(), self.chosen(it))).collect();
        let is_kept = |chart: &Self| {
            let mut own = choices.iter().filter(|(name, _)| *name == chart.name()).peekable();
            own.peek().is_none()
                || own.any(|(_, chosen)| chosen.is_none_or(|at| self.subcharts[at].version() == chart.version()))
        };
        let mut kept = self.subcharts.iter().map(is_kept).collect::<Vec<_>>().into_iter();
        self.subcharts.retain(|_| kept.next().unwrap_or(true));
    }

    /// Refuses, or warns of, each subchart at any depth that is not the version asked for.
    pub(crate) fn check_vendored(&self, findings: &mut Findings) -> Result<(), Error> {
        for dependency in self.listed() {
            let (name, range) = (&dependency.name, &dependency.version);
            let holds = || format!("charts/ holds {name} {}", self.vendored_versions(dependency));
            if self.is_stale(dependency) {
                let problem = format!("version {range:?} of {name} is wanted, but {}", holds());
                if !self.is_packaged {
                    let problem = format!("{problem}; run `helm dependency update`, or correct the version");
                    return Err(Error::in_file(self.path_of("Chart.yaml"), problem));
                }
                findings.warn(format!("in the packaged chart {}, {problem}, which is used as in Helm", self.name()));
            } else if let Some(chosen) = self.chosen(dependency).filter(|_| !self.is_packaged) {
                let locked: Vec<_> = self.locked_versions(dependency).collect();
                if !locked.is_empty() && !locked.contains(&self.subcharts[chosen].version()) {
                    let (chart, locked) = (self.name(), locked.join(" and "));
                    findings.warn(format!(
                        "the lock of {chart} names {name} {locked}, but {}; run `helm dependency build`",
                        holds()
                    ));
                }
            }
        }
        self.subcharts.iter().try_for_each(|subchart| subchart.check_vendored(findings))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Loads a folder with these dependencies, lock and versions of `part`. Gives the versions left, and any complaint.
    fn outcome(listed: &str, locked: &str, versions: &[&str], is_packaged: bool) -> (String, String) {
        let folder = tempfile::tempdir().unwrap();
        let write = |path: String, text: String| {
            let path = folder.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        };
        write("Chart.yaml".into(), "apiVersion: v2\nname: top\nversion: 1.0.0".into());
        write(
            "charts/app/Chart.yaml".into(),
            format!("apiVersion: v2\nname: app\nversion: 1.0.0\ndependencies: [{listed}]"),
        );
        write("charts/app/Chart.lock".into(), format!("dependencies: [{locked}]"));
        for version in versions {
            write(format!("charts/app/charts/{version}/Chart.yaml"), format!("name: part\nversion: {version}"));
        }
        let (mut top, mut findings) = (Chart::load(folder.path()).unwrap(), Findings::default());
        top.subcharts[0].is_packaged = is_packaged;
        let error = top.check_vendored(&mut findings).err().map(|error| format!("error: {error}"));
        let left: Vec<_> = top.subcharts[0].subcharts.iter().map(Chart::version).collect();
        (left.join(" "), error.into_iter().chain(findings.warnings).collect())
    }

    #[test]
    fn another_version_never_stands_in_silently() {
        let (range, locked) = ("{name: part, version: ^1}", "{name: part, version: 1.1.0}");
        let aliases = "{name: part, version: ^1, alias: a}, {name: part, version: ^2, alias: b}";
        for (listed, locked, versions, is_packaged, left, complaint) in [
            (range, "", &["1.0.0"][..], false, "1.0.0", ""),
            ("{name: part}", "", &["1.0.0"], false, "1.0.0", ""),
            (range, "", &["2.0.0"], false, "2.0.0", "error: "),
            (range, "", &["2.0.0"], true, "2.0.0", "in the packaged chart app"),
            (range, "", &["0.9.0", "1.10.0", "1.2.0"], false, "1.10.0", ""),
            (range, locked, &["1.0.0", "1.1.0", "1.2.0"], false, "1.1.0", ""),
            (range, locked, &["1.0.0"], false, "1.0.0", "the lock of app names part 1.1.0"),
            (aliases, "", &["0.9.0", "1.0.0", "2.0.0"], false, "1.0.0 2.0.0", ""),
            (aliases, "", &["1.0.0"], false, "1.0.0", "error: "),
        ] {
            let found = outcome(listed, locked, versions, is_packaged);
            assert_eq!(found.0, left, "{listed} {versions:?}");
            assert!(found.1.starts_with(complaint) && found.1.is_empty() == complaint.is_empty(), "{found:?}");
        }
    }
}
