//! Which object and which list item a value is printed in, going by the `name:` lines of the template's source.
//!
//! Two Secrets of one file may each have a `password:`, and every env var has a `value:`. Their owners keep such values
//! apart when one is added or moved. An owner is no part of the key, so editing its line moves nothing.

use super::key::digest;

/// The sources of the open templates, each with the offset of its current action.
pub(super) struct Surroundings<'a>(pub Vec<(&'a [u8], usize)>);

impl Surroundings<'_> {
    /// Digests of the `name:` lines of the documents and list items around the call.
    pub(super) fn owners(&self) -> Vec<String> {
        let names = self.0.iter().flat_map(|&(source, offset)| {
            let before = source.get(..offset).unwrap_or_default();
            [document_name(before), item_name(before)]
        });
        names.flatten().map(name_digest).collect()
    }

    /// Whether all of `owners` are still there, so that a value of theirs must be left for them.
    pub(super) fn contain(&self, owners: &[String]) -> bool {
        let names = self.0.iter().flat_map(|(source, _)| source.split(|&byte| byte == b'\n')).filter_map(name);
        let present: Vec<String> = names.map(name_digest).collect();
        owners.iter().all(|owner| present.contains(owner))
    }
}

fn name_digest(name: &[u8]) -> String {
    digest([name].into_iter())
}

/// What follows `name:` or `- name:` on a line.
fn name(line: &[u8]) -> Option<&[u8]> {
    let line = line.trim_ascii();
    Some(line.strip_prefix(b"- ").unwrap_or(line).strip_prefix(b"name:")?.trim_ascii())
}

/// The first name in the current document, which is that of its metadata.
fn document_name(before: &[u8]) -> Option<&[u8]> {
    let starts_document = |line: &[u8]| line.starts_with(b"---") || memchr::memmem::find(line, b"define \"").is_some();
    let lines = before.rsplit(|&byte| byte == b'\n').skip(1).take_while(|line| !starts_document(line));
    lines.filter(|line| !line.trim_ascii().starts_with(b"-")).filter_map(name).last()
}

/// The name that opens the list item of the current line.
fn item_name(before: &[u8]) -> Option<&[u8]> {
    let indentation = |line: &[u8]| line.len() - line.trim_ascii_start().len();
    let is_yaml = |line: &&[u8]| !matches!(line.trim_ascii(), [] | [b'#', ..] | [b'{', b'{', ..]);
    let mut lines = before.rsplit(|&byte| byte == b'\n');
    let own = indentation(lines.next()?);
    let parent = lines.filter(is_yaml).find(|line| indentation(line) < own)?;
    name(parent).filter(|_| parent.trim_ascii().starts_with(b"-"))
}
