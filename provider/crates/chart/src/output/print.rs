//! A render as text, laid out as Helm does.

use std::io::{self, Write};

use super::hook::Role;
use crate::glob::Glob;
use crate::{Error, Event, Rendered, split};

/// Which documents to print. The default is what Helm keeps as a release's manifest.
#[derive(Clone, Copy, Debug, Default)]
pub struct Selection {
    pub crds: bool,
    pub hooks: bool,
    /// Among the hooks, also those for the `test` event.
    pub tests: bool,
}

/// A document, or a whole file of `crds/`, with nothing hidden.
#[derive(Clone, Copy)]
pub struct Printed<'a> {
    pub source: &'a str,
    pub text: &'a [u8],
    pub is_hook: bool,
}

impl Printed<'_> {
    /// Writes the text under a separator and a comment that names its source.
    pub fn write_to(&self, out: &mut impl Write) -> io::Result<()> {
        self.parts().iter().try_for_each(|part| out.write_all(part))
    }

    fn parts(&self) -> [&[u8]; 5] {
        [b"---\n# Source: ", self.source.as_bytes(), b"\n", self.text, b"\n"]
    }
}

impl Rendered {
    /// The selected documents: `crds/`, then ordinary ones, then hooks.
    pub fn printed(&self, selection: Selection) -> Vec<Printed<'_>> {
        let crds = self.crds.iter().filter(|_| selection.crds);
        let mut printed: Vec<_> =
            crds.map(|crd| Printed { source: &crd.source, text: crd.file.data(), is_hook: false }).collect();
        for document in &self.documents {
            let is_hook = match &document.role {
                Role::Object => false,
                Role::Hook(hook) if selection.hooks && (selection.tests || !hook.events.contains(&Event::Test)) => true,
                _ => continue,
            };
            let output = &self.outputs[document.output];
            printed.push(Printed { source: &output.source, text: &output.text[document.range.clone()], is_hook });
        }
        printed.sort_by_key(|document| document.is_hook);
        printed
    }

    /// The `manifest` of Helm's release record.
    pub fn helm_manifest(&self) -> String {
        let printed = self.printed(Selection::default());
        String::from_utf8_lossy(&printed.iter().flat_map(Printed::parts).collect::<Vec<_>>().concat()).into_owned()
    }

    /// Writes what `helm template` prints.
    pub fn write_template(&self, selection: Selection, out: &mut impl Write) -> io::Result<()> {
        let printed = self.printed(selection);
        let (ordinary, hooks) = printed.split_at(printed.partition_point(|document| !document.is_hook));
        // Helm trims the end of the manifest before it adds the hooks.
        if let Some((last, others)) = ordinary.split_last() {
            others.iter().try_for_each(|document| document.write_to(out))?;
            let [separator, source, newline, text, _] = last.parts();
            let text = split::trim_end(text);
            let parts = if text.is_empty() { &[separator, source][..] } else { &[separator, source, newline, text] };
            parts.iter().try_for_each(|part| out.write_all(part))?;
        }
        out.write_all(b"\n")?;
        hooks.iter().try_for_each(|document| document.write_to(out))
    }

    /// What `helm template --show-only` prints for `patterns`, which match paths within the root chart.
    pub fn show_only(&self, selection: Selection, patterns: &[String]) -> Result<Vec<u8>, Error> {
        let mut whole = Vec::new();
        self.write_template(selection, &mut whole).map_err(|error| Error::Request(error.to_string()))?;
        let documents: Vec<_> = split::documents(&whole).into_iter().map(|range| &whole[range]).collect();
        let mut shown = Vec::new();
        for pattern in patterns {
            let (glob, length) = (Glob::shell(pattern), shown.len());
            for document in &documents {
                if glob.as_ref().zip(source_path(document)).is_some_and(|(glob, path)| glob.matches(path)) {
                    shown.extend([b"---\n", *document, b"\n"]);
                }
            }
            if shown.len() == length {
                return Err(Error::Request(format!("could not find template {pattern} in chart")));
            }
        }
        Ok(shown.concat())
    }
}

/// The path in a document's first `# Source:` comment, without the chart's name.
fn source_path(document: &[u8]) -> Option<&str> {
    const LEAD: &[u8] = b"# Source: ";
    let rest = &document[memchr::memmem::find(document, LEAD)? + LEAD.len()..];
    let line = std::str::from_utf8(rest.split(|byte| *byte == b'\n').next()?).ok()?;
    line.split_once('/').map(|(_, path)| path)
}
