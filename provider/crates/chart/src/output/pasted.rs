//! Finds an object that was pasted after another without `---`. YAML reads the two as one, so one of them is lost.

use davit_yaml::{Parser, Scalar, Sink, Span};

use crate::api;

pub(crate) const PROBLEM: &str = "a second `kind` in one document";
pub(crate) const REMEDY: &str = "put a line with --- between the objects";

/// Where the `kind` of the first pasted object is in `text`. The search ends at a fault in the YAML.
pub(crate) fn find(text: &str) -> Option<usize> {
    let (mut parser, mut search) = (Parser::new(text), Search::default());
    while parser.next_document(&mut search) == Ok(true) {}
    search.found
}

/// Follows a parser's events.
#[derive(Default)]
pub(crate) struct Search {
    /// The offset of the pasted object's `kind`.
    pub found: Option<usize>,
    open: Vec<Collection>,
    key: Key,
    /// The end of the latest key. One before it comes through an alias, and may be overridden on purpose.
    reached: usize,
    is_custom: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Key {
    ApiVersion,
    Kind,
    Metadata,
    Items,
    #[default]
    Other,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Role {
    /// A document, or an item of a list of objects.
    Object,
    Items,
    /// A map of an object that cannot hold another object's fields. One that is indented further lands here.
    Part,
    #[default]
    Other,
}

#[derive(Default)]
struct Collection {
    role: Role,
    /// Whether its first key is none that an object starts with.
    has_own_start: Option<bool>,
    kind: Option<usize>,
    has_api_version: bool,
    has_metadata: bool,
}

impl Search {
    fn role(&self) -> Option<Role> {
        self.open.last().map(|collection| collection.role)
    }
}

impl Sink for Search {
    fn scalar(&mut self, value: Scalar<'_>, _: Span) {
        if let (Key::ApiVersion, Some(Role::Object), Scalar::Str(text)) = (self.key, self.role(), value) {
            self.is_custom = api::is_custom(text);
        }
    }

    fn key(&mut self, key: &str, span: Span) {
        let Some(map) = self.open.last_mut().filter(|map| map.role != Role::Other) else { return };
        self.key = match key {
            "apiVersion" => Key::ApiVersion,
            "kind" => Key::Kind,
            "metadata" => Key::Metadata,
            "items" => Key::Items,
            _ => Key::Other,
        };
        if span.start < self.reached {
            return;
        }
        self.reached = span.end;
        map.has_own_start.get_or_insert(matches!(self.key, Key::Items | Key::Other));
        map.has_api_version |= self.key == Key::ApiVersion;
        if self.key == Key::Kind && map.kind.replace(span.start).is_some() && map.role == Role::Object {
            self.found.get_or_insert(span.start);
        }
    }

    fn begin_mapping(&mut self) {
        let role = match self.role() {
            None | Some(Role::Items) => Role::Object,
            // A custom resource may hold whole objects anywhere but in its metadata.
            Some(Role::Object) if self.is_custom && self.key != Key::Metadata => Role::Other,
            Some(Role::Object | Role::Part) => Role::Part,
            Some(Role::Other) => Role::Other,
        };
        if let Some(parent) = self.open.last_mut() {
            parent.has_metadata |= self.key == Key::Metadata;
        }
        self.open.push(Collection { role, ..Collection::default() });
    }

    fn end_mapping(&mut self) {
        let Some(map) = self.open.pop() else { return };
        if map.role == Role::Part && map.has_own_start == Some(true) && map.has_api_version && map.has_metadata {
            self.found = self.found.or(map.kind);
        }
    }

    fn begin_sequence(&mut self) {
        let role = if self.role() == Some(Role::Object) && self.key == Key::Items { Role::Items } else { Role::Other };
        self.open.push(Collection { role, ..Collection::default() });
    }

    fn end_sequence(&mut self) {
        self.open.pop();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::line_at;

    #[test]
    fn a_pasted_object_is_found_however_it_is_written() {
        let object = "apiVersion: v1\nkind: A\nmetadata:\n  name: a\n";
        let indented = |by: &str| object.lines().map(|line| format!("{by}{line}\n")).collect::<String>();
        let (two, custom) = (indented("  "), object.replace("v1", "example.com/v1"));
        for (text, line) in [
            (object.repeat(2), Some(6)),
            (two.repeat(2), Some(6)),
            (object.repeat(2).replace("kind:", "\"kind\" :").replace('\n', "\r\n"), Some(6)),
            ("{kind: A, metadata: {},\n kind: B, metadata: {}}".into(), Some(2)),
            (format!("{object}{two}"), Some(6)),
            (format!("{custom}{two}"), Some(6)),
            (format!("{object}spec:\n  a: 1\n{two}"), Some(8)),
            (format!("kind: List\nitems:\n-\n{two}{two}"), Some(9)),
            (format!("kind: List\nitems:\n-\n{two}-\n{two}"), None),
            (format!("kind: List\nitems:\n- &a\n{two}- <<: *a\n  kind: B\n"), None),
            (format!("{object}data:\n  a: |\n{}", indented("    ").repeat(2)), None),
            (format!("{object}data: {{a: b, apiVersion: c, kind: d, metadata: e}}"), None),
            (format!("{object}template:\n{two}"), None),
            (format!("{custom}spec:\n  a: 1\n{two}"), None),
            (format!("{object}---\n{object}"), None),
        ] {
            assert_eq!(find(&text).map(|offset| line_at(text.as_bytes(), offset)), line, "{text}");
        }
    }
}
