//! Reads a shape from `values.yaml`: each key has the type of its default, and its comment as its description.

use std::collections::HashMap;
use std::vec::Drain;

use davit_yaml::{Builder, Scalar, Span};

use crate::shape::{Field, MAX_DEPTH, Shape};

/// A key that ends like this usually holds a part of a Kubernetes object, of which the default shows only some fields.
const PASSED_ON: [&str; 9] =
    ["affinity", "annotations", "env", "labels", "probe", "resources", "securitycontext", "selector", "strategy"];

pub fn shape_of(file: &[u8]) -> Shape {
    let text = davit_yaml::decode(file).unwrap_or_default();
    let mut shape = davit_yaml::build(&text, &mut Reader(&text)).ok().flatten().unwrap_or_default().0;
    describe(&mut shape, "", &parameters(&text), 0);
    shape
}

struct Reader<'a>(&'a str);

impl Builder for Reader<'_> {
    /// A key and the comment above it.
    type Key = (String, String);
    /// A shape, and the comment at the end of a scalar's line.
    type Value = (Shape, String);

    fn scalar(&mut self, value: Scalar<'_>, span: Span) -> Self::Value {
        let shape = match value {
            Scalar::Null => Shape::Unknown,
            Scalar::Bool(_) => Shape::Scalar(vec!["boolean"]),
            Scalar::Int(_) | Scalar::Uint(_) => Shape::Scalar(vec!["integer"]),
            Scalar::Float(_) => Shape::Scalar(vec!["number"]),
            Scalar::Str(_) => Shape::Scalar(vec!["string"]),
        };
        let (before, after) = self.0.split_at_checked(span.end).unwrap_or_default();
        let comment = after.trim_start_matches(' ').strip_prefix('#').filter(|_| !before.ends_with('\n'));
        (shape, comment.and_then(|it| it.lines().next()).unwrap_or_default().trim_matches([' ', '#']).into())
    }

    fn key(&mut self, key: &str, span: Span) -> Self::Key {
        (key.into(), comment_above(self.0.get(..span.start).unwrap_or_default()))
    }

    fn sequence(&mut self, _: Drain<'_, Self::Value>) -> Self::Value {
        (Shape::List(Box::default()), String::new())
    }

    fn mapping(&mut self, entries: impl ExactSizeIterator<Item = (Self::Key, Self::Value)>) -> Self::Value {
        if entries.len() == 0 {
            return (Shape::open_map(), String::new());
        }
        let fields = entries.map(|((key, above), (mut shape, beside))| {
            let lowered = key.to_ascii_lowercase();
            if matches!(shape, Shape::Object { .. }) && PASSED_ON.iter().any(|end| lowered.ends_with(end)) {
                shape = Shape::open_map();
            }
            (key, Field { shape, description: if above.is_empty() { beside } else { above }, is_required: false })
        });
        (Shape::object(fields), String::new())
    }
}

/// The comment that ends right above the key which follows `before`, without the directives of documentation tools.
fn comment_above(before: &str) -> String {
    let rest = before.trim_end_matches(' ');
    let (indent, Some(rest)) = (&before[rest.len()..], rest.strip_suffix('\n')) else { return String::new() };
    let comments = rest.rsplit('\n').map_while(|line| line.strip_prefix(indent)?.strip_prefix('#'));
    let mut lines = Vec::new();
    for line in comments.map(|line| line.trim_start_matches('#').trim_end()) {
        let line = line.strip_prefix(' ').unwrap_or(line);
        // In the convention of helm-docs, the description starts here.
        if let Some(first) = line.strip_prefix("-- ") {
            lines.push(first);
            break;
        }
        lines.extend((!line.starts_with(['@', '+'])).then_some(line));
    }
    lines.reverse();
    lines.join("\n").trim().into()
}

/// The descriptions in lines such as `## @param image.tag The tag`, which may stand anywhere, by path.
fn parameters(text: &str) -> HashMap<&str, &str> {
    let lines = text.lines().filter_map(|line| line.trim_start_matches([' ', '#']).strip_prefix("@param "));
    lines.filter_map(|line| line.trim().split_once(' ')).collect()
}

fn describe(shape: &mut Shape, prefix: &str, parameters: &HashMap<&str, &str>, depth: usize) {
    let Shape::Object { fields, .. } = shape else { return };
    if depth == MAX_DEPTH {
        return *shape = Shape::open_map();
    }
    for (key, field) in fields {
        let path = format!("{prefix}{key}");
        if let Some(description) = parameters.get(path.as_str()) {
            field.description = format!("{}\n{}", description.trim(), field.description).trim().into();
        }
        describe(&mut field.shape, &format!("{path}."), parameters, depth + 1);
    }
}
