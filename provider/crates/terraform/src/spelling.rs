//! Spells the inputs that a message names as Terraform does.
//!
//! The release engine writes an input in camelCase, either between backticks or as a leading `name:`.

use std::collections::HashMap;
use std::sync::LazyLock;

use davit_schema::terraform::{self as schemas, Attribute, Type};

struct Name {
    snake_case: &'static str,
    is_top_level: bool,
}

/// Every attribute by its camelCase name.
static NAMES: LazyLock<HashMap<&str, Name>> = LazyLock::new(|| {
    let mut names = HashMap::new();
    for schema in [schemas::provider(), crate::helm_release::schema(), schemas::object()] {
        collect(&schema.attributes, true, &mut names);
    }
    names
});

fn collect(attributes: &'static [Attribute], is_top_level: bool, names: &mut HashMap<&'static str, Name>) {
    for attribute in attributes {
        let name = names.entry(&attribute.field).or_insert(Name { snake_case: &attribute.name, is_top_level });
        name.is_top_level |= is_top_level;
        let mut kind = &attribute.kind;
        while let Type::List(element) | Type::Map(element) = kind {
            kind = element;
        }
        if let Type::Object(nested) = kind {
            collect(nested, false, names);
        }
    }
}

pub fn respell(message: &str) -> String {
    message.split('\n').map(|line| quoted(&leading(line))).collect::<Vec<_>>().join("\n")
}

/// A nested name is left alone here, since `apiVersion:` also starts a line of a manifest.
fn leading(line: &str) -> String {
    let clauses = line.split_inclusive(": ").map(|clause| match clause.strip_suffix(": ") {
        Some(name) => format!("{}: ", path(name, true)),
        None => clause.to_owned(),
    });
    clauses.collect()
}

fn quoted(line: &str) -> String {
    let spell = |(index, part): (usize, &str)| if index % 2 == 1 { path(part, false) } else { part.to_owned() };
    line.split('`').enumerate().map(spell).collect::<Vec<_>>().join("`")
}

/// Respells a path such as `waitFor[0].tolerateUnready`, up to where the user's own keys begin.
fn path(text: &str, needs_top_level: bool) -> String {
    let (mut spelt, mut is_ours) = (Vec::new(), true);
    for (index, step) in text.split('.').enumerate() {
        let (field, rest) = step.split_at(step.find('[').unwrap_or(step.len()));
        let may_stand_here = |name: &&Name| index > 0 || name.is_top_level || !needs_top_level;
        let name = NAMES.get(field).filter(may_stand_here).filter(|_| is_ours);
        is_ours = name.is_some() && !field.to_ascii_lowercase().contains("values");
        spelt.push(format!("{}{rest}", name.map_or(field, |name| name.snake_case)));
    }
    spelt.join(".")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inputs_are_respelt() {
        for (message, expected) in [
            ("create it, or set `createNamespace`", "create it, or set `create_namespace`"),
            ("ignoreFields: bad\nskipAwait: bad", "ignore_fields: bad\nskip_await: bad"),
            ("waitFor[0].tolerateUnready: invalid type", "wait_for[0].tolerate_unready: invalid type"),
            ("an apply would fail: valuesFiles: cannot read", "an apply would fail: values_files: cannot read"),
            ("set `tolerateUnready` in a `waitFor` rule", "set `tolerate_unready` in a `wait_for` rule"),
            ("set `auth.plainHttp` or `clusterGone`", "set `auth.plain_http` or `cluster_gone`"),
            ("`sensitiveValues.skipHooks`", "`sensitive_values.skipHooks`"),
        ] {
            assert_eq!(respell(message), expected);
        }
    }

    #[test]
    fn other_text_is_kept() {
        for message in [
            "apiVersion: v1",
            "the chart requires kubeVersion >=1.30",
            "at `.Values.createNamespace`: nil pointer",
            "pulumi.com/waitFor: it is not a test",
            "ünï: `odd [ticks.\n\n",
        ] {
            assert_eq!(respell(message), message);
        }
    }
}
