//! Plain manifests and kustomizations. The user's own Kustomize builds the latter.

use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Stdio};

use davit_chart::{Chart, Layout};

use crate::Error;
use crate::confinement::confine;

/// In the order of preference.
const BUILDERS: [(&str, &str); 2] = [("kustomize", "build"), ("kubectl", "kustomize")];
/// How Kustomize spells the parts that an object's id lacks.
const NO_PARTS: [&str; 5] = ["[noGrp]", "[noVer]", "[noKind]", "[noName]", "[noNs]"];
const MAX_QUOTED_CHARS: usize = 1000;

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
            let complaint = without_content(&String::from_utf8_lossy(&output.stderr));
            return Err(Error::Invalid(format!("{name} failed ({}): {complaint}", output.status)));
        }
        return Ok(Chart::from_manifests(&format!("the output of {name}"), "kustomized.yaml", &output.stdout)?);
    }
    let folder = folder.display();
    Err(Error::Unavailable(format!("{folder} is a kustomization, which needs `kustomize` or `kubectl` on the PATH")))
}

/// Kustomize quotes patches, objects and a generator's literals, any of which may be secret.
fn without_content(complaint: &str) -> String {
    let lines: Vec<_> = complaint.lines().filter(|line| !line.starts_with("# Warning")).collect();
    let mut text = NO_PARTS.iter().fold(lines.join(" "), |text, part| text.replace(part, &part[1..part.len() - 1]));
    // From the first opening to the last closing, as what is quoted may hold either.
    for (openings, closings) in
        [(&["[", "{"][..], &["]", "}"][..]), (&["`"], &["`"]), (&["invalid literal source"], &[", expected"])]
    {
        let Some(start) = openings.iter().filter_map(|it| Some(text.find(it)? + it.len())).min() else { continue };
        let end = closings.iter().filter_map(|closing| text[start..].rfind(closing)).max();
        text.replace_range(start..end.map_or(text.len(), |end| start + end), "...");
    }
    text.trim().chars().take(MAX_QUOTED_CHARS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_complaint_keeps_its_cause_and_loses_what_it_quotes() {
        for (complaint, expected) in [
            (
                "error: loading KV pairs: literal sources [a=b] c hunter2]: invalid literal source hunter2, expected key=value\n",
                "error: loading KV pairs: literal sources [...]: invalid literal source..., expected key=value",
            ),
            ("cannot unmarshal !!str `hunter2` into a map", "cannot unmarshal !!str `...` into a map"),
            ("missing kind in object {{v1 }\nhunter2}", "missing kind in object {...}"),
            ("a patch [that is cut short", "a patch [..."),
            ("# Warning: old\nno matches for Id Pod.v1.[noGrp]/a.[noNs]", "no matches for Id Pod.v1.noGrp/a.noNs"),
        ] {
            assert_eq!(without_content(complaint), expected);
        }
    }

    #[test]
    fn without_a_builder_the_source_is_unavailable() {
        let error = build(Path::new("."), &[("davit-no-such-program", "build")]).unwrap_err();
        assert!(error.is_unavailable() && error.to_string().contains("on the PATH"), "{error}");
    }
}
