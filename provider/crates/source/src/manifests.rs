//! Plain manifests and kustomizations. The user's own Kustomize builds the latter.

use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Stdio};

use davit_chart::{Chart, Layout};

use crate::Error;
use crate::complaint::retell;
use crate::confinement::confine;

/// In the order of preference.
const BUILDERS: [(&str, &str); 2] = [("kustomize", "build"), ("kubectl", "kustomize")];

/// `None` if the path is a chart's.
pub(crate) fn read(path: &Path) -> Option<Result<Chart, Error>> {
    match Layout::of(path) {
        Layout::Chart => None,
        Layout::Manifests => Some(Chart::load_manifests(path).map_err(Into::into)),
        Layout::Kustomization(folder) => Some(build(folder, &BUILDERS)),
    }
}

/// The same for a path that may read nothing outside the git checkout at `root`.
pub(crate) fn read_in_checkout(path: &Path, root: &Path) -> Option<Result<Chart, Error>> {
    match Layout::of(path) {
        Layout::Chart => None,
        Layout::Manifests => Some(confine(path, root).and_then(|()| Ok(Chart::load_manifests(path)?))),
        // Its bases could be any folders of this machine.
        Layout::Kustomization(_) => Some(Err(Error::Invalid(
            "this is a kustomization; list its URL under `resources` in a local one, and Kustomize will fetch it"
                .into(),
        ))),
    }
}

fn build(folder: &Path, builders: &[(&str, &str)]) -> Result<Chart, Error> {
    for (program, verb) in builders {
        let name = format!("`{program} {verb}` in {}", folder.display());
        // As an argument, the folder's path could be taken for a flag or a URL.
        let output = match Command::new(davit_os::program(program))
            .args([verb, "."])
            .current_dir(folder)
            .stdin(Stdio::null())
            .output()
        {
            Err(cause) if cause.kind() == ErrorKind::NotFound => continue,
            Err(cause) => return Err(Error::Unavailable(format!("{name} did not start: {cause}"))),
            Ok(output) => output,
        };
        if !output.status.success() {
            let complaint = retell(&String::from_utf8_lossy(&output.stderr), folder);
            return Err(Error::Invalid(format!(
                "{name} failed ({}): {complaint}\nWhat may be quoted from a file is left out. To see it, \
                 run `{program} {verb} .` there",
                output.status
            )));
        }
        return Ok(Chart::from_manifests(&format!("the output of {name}"), "kustomized.yaml", &output.stdout)?);
    }
    let folder = folder.display();
    Err(Error::Unavailable(format!("{folder} is a kustomization, which needs `kustomize` or `kubectl` on the PATH")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_a_builder_the_source_is_unavailable() {
        let error = build(Path::new("."), &[("davit-no-such-program", "build")]).unwrap_err();
        assert!(error.is_unavailable() && error.to_string().contains("on the PATH"), "{error}");
    }
}
