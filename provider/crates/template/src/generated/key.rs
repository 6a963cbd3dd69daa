//! What identifies a call that generates a value.
//!
//! Stored keys and digests are recomputed by every later version. A change here makes a new revision of every release.

use aws_lc_rs::digest::{Context, SHA256};

use crate::{CallSite, Value};

/// A file, and a digest of what the chart calls the value there: its variable, its field, the loop items around it.
/// Line numbers and the rest of the pipeline play no part.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Label {
    file: String,
    label: String,
}

impl Label {
    /// The label, and whether only a variable names the value.
    pub(super) fn of(site: &CallSite) -> (Self, bool) {
        let variables: Vec<&str> = site.variables.iter().map(String::as_str).filter(|name| *name != "$_").collect();
        let assigns = site.action.starts_with('$') && site.action.contains('=');
        let prints_here = |index: usize| index + 1 == site.lines.len() && !assigns;
        let fields: Vec<&str> = (site.lines.iter().enumerate())
            .filter(|&(index, line)| prints_here(index) || awaits_value(line))
            .filter_map(|(_, line)| field_name(line))
            .collect();
        // In `$_ := set $passwords "admin" (randAlphaNum 8)` only the literal names the value.
        let is_nameless = site.action.starts_with("$_ ") || (variables.is_empty() && fields.is_empty());
        let literals = site.action.split('"').skip(1).step_by(2).filter(|_| is_nameless).collect();
        // Defines and included files start with the chart's name by convention.
        let includes = site.includes.iter().map(|name| name.split_once(['.', '/']).map_or(&**name, |(_, rest)| rest));

        let is_variable = !variables.is_empty() && fields.is_empty();
        let groups =
            [includes.collect(), variables, fields, site.ranges.iter().map(String::as_str).collect(), literals];
        let groups = groups.map(|group: Vec<&str>| digest(group.into_iter().map(str::as_bytes)));
        let label = digest(groups.iter().map(String::as_bytes));
        (Self { file: within_chart(&site.file).to_owned(), label }, is_variable)
    }

    pub(super) fn key(&self, number: usize) -> String {
        format!("{}:{}:{number}", self.file, self.label)
    }
}

/// A template's name without that of the root chart.
fn within_chart(file: &str) -> &str {
    file.split_once('/').map_or(file, |(_, rest)| rest)
}

/// The `password` of `  - "password": `, or the `PASSWORD` of `PASSWORD=`.
fn field_name(line: &str) -> Option<&str> {
    let (name, _) = line.split_once([':', '='])?;
    Some(name.trim_matches([' ', '\t', '-', '"', '\'']))
}

/// Whether a line stops short of its value. After `{{-` the last line is a finished one that merely comes before.
fn awaits_value(line: &str) -> bool {
    let has_open = |quote| line.matches(quote).count() % 2 == 1;
    let value = line.split_once(": ").map_or("", |(_, value)| value);
    line.ends_with([' ', '=']) || has_open('"') || has_open('\'') || (value.len() > 2 && value.ends_with([':', '-']))
}

/// Half a SHA-256, in hexadecimal, of the pieces and their lengths.
pub(super) fn digest<'a>(pieces: impl Iterator<Item = &'a [u8]>) -> String {
    let mut context = Context::new(&SHA256);
    for piece in pieces {
        context.update(&(piece.len() as u64).to_be_bytes());
        context.update(piece);
    }
    let half = context.finish().as_ref()[..16].iter().fold(0, |half: u128, &byte| half << 8 | u128::from(byte));
    format!("{half:032x}")
}

/// A digest that is long enough to tell apart the names and lines of one release.
pub fn short_digest<'a>(pieces: impl IntoIterator<Item = &'a str>) -> String {
    digest(pieces.into_iter().map(str::as_bytes))[..12].into()
}

/// The arguments of a generator as bytes. They are numbers, strings, lists of strings and certificates.
pub(super) fn encode_arguments(arguments: &[Value]) -> Vec<u8> {
    let text = |value: &Value| value.as_str().map_or_else(Vec::new, |text| text.to_vec());
    let mut encoded = Vec::new();
    for argument in arguments {
        let pieces: Vec<Vec<u8>> = match argument {
            Value::Int(number, ..) => vec![number.to_string().into_bytes()],
            Value::Str(_) => vec![text(argument)],
            Value::List(items) => items.iter().map(text).collect(),
            Value::Object(object) => object.fields().iter().map(|(_, field)| text(field)).collect(),
            _ => Vec::new(),
        };
        encoded.extend(digest(pieces.iter().map(Vec::as_slice)).into_bytes());
    }
    encoded
}
