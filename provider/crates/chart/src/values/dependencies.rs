//! Decides which subcharts take part in a render, under which names, and with which defaults.

use davit_template::{Map, Value};
use serde_json::{Value as Json, json};

use super::coalesce::{Nulls, coalesce, fill_gaps};
use super::node::Node;
use super::tree;
use crate::findings::Findings;
use crate::{Chart, Dependency, Error, version};

/// Aliases of charts with aliases multiply, so a small archive could otherwise ask for any number.
const MAX_SUBCHARTS: usize = 5_000;

/// The tree of the charts that `given` enables.
pub(crate) fn resolve<'a>(chart: &'a Chart, given: &Map, findings: &mut Findings) -> Result<Node<'a>, Error> {
    tree_of(chart, Some(given), findings)
}

/// The tree of all the charts that any values could enable.
pub(crate) fn resolve_all(chart: &Chart) -> Result<Node<'_>, Error> {
    tree_of(chart, None, &mut Findings::default())
}

fn tree_of<'a>(chart: &'a Chart, given: Option<&Map>, findings: &mut Findings) -> Result<Node<'a>, Error> {
    let mut root = Node::new(chart)?;
    root.enable(given, "", &mut 0, findings)?;
    root.import_values(findings)?;
    Ok(root)
}

impl Node<'_> {
    /// Applies aliases, tags and conditions. `given` starts at the root chart, and `prefix` leads from there to here.
    /// Without `given`, every chart is enabled.
    fn enable(
        &mut self,
        given: Option<&Map>,
        prefix: &str,
        count: &mut usize,
        findings: &mut Findings,
    ) -> Result<(), Error> {
        let Some(mut listed) = self.dependencies.take() else { return Ok(()) };
        let loaded = std::mem::take(&mut self.children);
        let fits = |node: &Self, entry: &Dependency| {
            node.name == entry.name && version::satisfies(node.chart.version(), &entry.version)
        };
        self.children = loaded.iter().filter(|node| !listed.iter().any(|entry| fits(node, entry))).cloned().collect();
        for entry in &mut listed {
            let found = loaded.iter().find(|node| fits(node, entry));
            entry.name = entry.local_name().to_owned();
            *count += found.map_or(0, Self::size);
            if *count > MAX_SUBCHARTS {
                return Err(Error::in_file(&self.chart.origin, format!("has more than {MAX_SUBCHARTS} subcharts")));
            }
            self.children.extend(found.map(|node| Self { name: entry.name.clone(), ..node.clone() }));
        }

        // Warnings wait for the last pass, which sees only the enabled charts.
        let values = given.map(|given| coalesce(self, given, Nulls::Delete, &mut Findings::default())).transpose()?;
        for entry in &mut listed {
            entry.enabled = values.as_ref().is_none_or(|values| is_enabled(entry, values, prefix, findings));
        }
        self.children.retain(|child| !listed.iter().any(|entry| entry.name == child.name && !entry.enabled));
        listed.retain(|entry| entry.enabled);
        self.dependencies = Some(listed).filter(|listed| !listed.is_empty());
        for child in &mut self.children {
            child.enable(values.as_ref(), &format!("{prefix}{}.", child.name), count, findings)?;
        }
        Ok(())
    }

    /// Applies `import-values`, from the leaves up. It sees only defaults, never the user's values.
    fn import_values(&mut self, findings: &mut Findings) -> Result<(), Error> {
        self.children.iter_mut().try_for_each(|child| child.import_values(findings))?;
        if self.dependencies.is_none() {
            return Ok(());
        }
        // Helm keeps this merge even if nothing is imported, which decides what a null can later delete.
        self.defaults = coalesce(self, &Map::new(), Nulls::Keep, &mut Findings::default())?;
        let imported = Map::new();
        for entry in self.dependencies.iter_mut().flatten() {
            let imports: Vec<_> = entry.import_values.iter().filter_map(child_and_parent).collect();
            for (child, parent) in &imports {
                match tree::table(&self.defaults, &format!("{}.{child}", entry.name)) {
                    Some(_) if parent.matches('.').count() > davit_yaml::MAX_DEPTH => {
                        return Err(Error::in_file(
                            self.chart.path_of("Chart.yaml"),
                            "a path in import-values is too long",
                        ));
                    }
                    Some(table) => fill_gaps(&imported, &nested_in(parent, tree::deep_copy(&table))),
                    None => {
                        findings.warn(format!("{}: import-values finds no map at {}.{child}", self.name, entry.name))
                    }
                }
            }
            entry.import_values =
                imports.iter().map(|(child, parent)| json!({"child": child, "parent": parent})).collect();
        }
        if !imported.is_empty() {
            self.defaults = tree::deep_copy(&self.defaults);
            fill_gaps(&self.defaults, &imported);
        }
        Ok(())
    }
}

/// The first condition that holds a boolean decides. Failing that, any true tag enables and any false one disables.
fn is_enabled(entry: &Dependency, values: &Map, prefix: &str, findings: &mut Findings) -> bool {
    let mut switch = |path: &str, value: Option<Value>| match value? {
        unknown if unknown.is_unknown() => {
            findings.unknown_decided_structure = true;
            Some(true)
        }
        Value::Bool(on, _) => Some(on),
        Value::Nil | Value::Map(_) => None,
        _ => {
            findings
                .warn(format!("the value {path} is not a boolean, so it does not switch the subchart {}", entry.name));
            None
        }
    };
    let mut conditions =
        entry.condition.trim().split(',').filter(|path| !path.is_empty()).map(|path| format!("{prefix}{path}"));
    conditions.find_map(|path| switch(&path, tree::at_path(values, &path))).unwrap_or_else(|| {
        let tag = |name: &String| match values.get("tags")? {
            Value::Map(tags) => switch(&format!("tags.{name}"), tags.get(name)),
            other => switch("tags", other.is_unknown().then_some(other)),
        };
        entry.tags.iter().filter_map(tag).max().unwrap_or(true)
    })
}

fn child_and_parent(import: &Json) -> Option<(String, String)> {
    let path = |name: &str| match &import[name] {
        Json::String(path) => path.clone(),
        Json::Null => "<nil>".to_owned(),
        other => other.to_string(),
    };
    match import {
        Json::String(name) => Some((format!("exports.{name}"), ".".to_owned())),
        Json::Object(_) => Some((path("child"), path("parent"))),
        _ => None,
    }
}

fn nested_in(path: &str, table: Map) -> Map {
    if path == "." { table } else { path.rsplit('.').fold(table, |inner, key| Map::from_iter([(key, inner)])) }
}
