//! Parses documents into objects, and carries the marks over from the text.

use std::collections::{BTreeMap, BTreeSet};

use davit_marks::{Marked, Marks};
use davit_yaml::{Scalar, Sink, Span};
use serde_json::Value as Json;

use super::documents::{CrdFile, Document, Output};
use super::hook::Role;
use crate::{Error, Hook, Rendered, split};

/// One object or hook of a rendered chart.
#[derive(Clone)]
pub struct Manifest {
    /// Such as `shop/charts/database/templates/service.yaml`.
    pub source: String,
    /// The aliases from the root chart down; empty for the root.
    pub subchart: Vec<String>,
    /// Marks are on the scalars that marked text touches. A marked key marks the map that holds it.
    pub object: Marked,
    /// The stand-in of each key that a template made from the text of a value.
    pub key_stand_ins: BTreeMap<String, String>,
    /// From `crds/`, or a `crd-install` hook.
    pub from_crds: bool,
    pub hook: Option<Hook>,
    /// The document of a hook, hidden parts included. Empty for anything else.
    pub text: String,
}

impl std::fmt::Debug for Manifest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { source, object, hook, .. } = self;
        f.debug_struct("Manifest")
            .field("source", source)
            .field("object", object)
            .field("hook", hook)
            .finish_non_exhaustive()
    }
}

impl Rendered {
    /// Parses the objects: `crds/` first, then the rest in Helm's order, then the hooks. Empty documents are
    /// skipped and lists flattened. Fails for an object without an apiVersion, a kind or a name.
    pub fn manifests(&self) -> Result<Vec<Manifest>, Error> {
        let mut manifests = Vec::new();
        for crd in &self.crds {
            for object in crd.objects()? {
                if let Some(problem) = lack(&object.value) {
                    return Err(Error::in_file(&crd.source, problem));
                }
                let (source, subchart) = (crd.source.clone(), crd.subchart.clone());
                let (key_stand_ins, text) = Default::default();
                manifests.push(Manifest { source, subchart, object, key_stand_ins, from_crds: true, hook: None, text });
            }
        }
        for document in &self.documents {
            self.add_objects(document, &mut manifests)?;
        }
        manifests.sort_by_key(|manifest| (!manifest.from_crds, manifest.hook.is_some()));
        Ok(manifests)
    }

    pub(crate) fn add_objects(&self, document: &Document, manifests: &mut Vec<Manifest>) -> Result<(), Error> {
        let (output, range) = (&self.outputs[document.output], document.range.clone());
        let hook = if let Role::Hook(hook) = &document.role { Some(hook) } else { None };
        let written = String::from_utf8_lossy(&output.text[range.clone()]);
        // Helm joins ordinary documents with a newline, and a block scalar at the end of one keeps it.
        let text = if hook.is_some() { split::terminated(&written) } else { format!("{written}\n").into() };
        let fail = |offset, problem: &str| output.error(range.clone(), range.start + offset, problem);
        let invalid = |error: davit_yaml::Error| fail(error.offset, &format!("invalid YAML: {}", error.problem));

        let mut parsed = Marked::from(davit_yaml::to_json(&text).map_err(invalid)?);
        let mut key_stand_ins = self.carried_key_stand_ins.clone();
        if !output.marks_in(range.clone()).is_empty() {
            let mut marker = Marker {
                output,
                start: range.start,
                text: &text,
                object: &mut parsed,
                key_stand_ins: &mut key_stand_ins,
                pointer: String::new(),
                open: Vec::new(),
            };
            davit_yaml::parse(&text, &mut marker).map_err(invalid)?;
        }
        parsed.marks.extend(self.carried_marks.get(document.output).cloned().unwrap_or_default());
        for object in flatten(parsed) {
            match lack(&object.value) {
                // The render has noted that an unknown decides what this document is.
                Some(_) if self.unknown_decided_structure && object.within("").has(Marks::UNKNOWN) => {}
                Some(problem) => return Err(fail(0, problem)),
                None => manifests.push(Manifest {
                    source: output.source.clone(),
                    subchart: output.subchart.clone(),
                    object,
                    key_stand_ins: key_stand_ins.clone(),
                    from_crds: document.role == Role::CrdInstall,
                    hook: hook.cloned(),
                    text: hook.map(|_| written.to_string()).unwrap_or_default(),
                }),
            }
        }
        Ok(())
    }
}

/// The objects in the `manifest` of a Helm release record, with lists flattened.
pub fn parse_manifest(text: &str) -> Result<Vec<Json>, Error> {
    Ok(parse_stream("the release's manifest", text)?.into_iter().map(|object| object.value).collect())
}

/// Reads a file as Kubernetes clients do: as a series of JSON objects if it is one, otherwise as YAML.
pub(crate) fn parse_stream(file: &str, text: &str) -> Result<Vec<Marked>, Error> {
    let json =
        text.trim_start().starts_with('{').then(|| serde_json::Deserializer::from_str(text).into_iter().collect());
    let documents: Vec<Json> = match json {
        Some(Ok(documents)) => documents,
        _ => {
            let text = split::terminated(text);
            let parse = |range: Span| {
                davit_yaml::to_json(&text[range.clone()])
                    .map_err(|error| Error::yaml(file, &text[..range.start], &error))
            };
            split::stream(file, &text)?.into_iter().map(parse).collect::<Result<_, _>>()?
        }
    };
    Ok(documents.into_iter().flat_map(|document| flatten(document.into())).collect())
}

impl CrdFile {
    fn objects(&self) -> Result<Vec<Marked>, Error> {
        let text = davit_yaml::decode(self.file.data()).map_err(|error| Error::yaml(&self.source, "", &error))?;
        parse_stream(&self.source, &text)
    }
}

/// What discovery will list once `crds` are installed: each `group/version` and `group/version/Kind`.
pub(crate) fn served_apis(crds: &[CrdFile]) -> Result<BTreeSet<String>, Error> {
    let mut apis = BTreeSet::new();
    for crd in crds {
        for object in crd.objects()?.iter().filter(|object| object.value["kind"] == "CustomResourceDefinition") {
            let spec = &object.value["spec"];
            let (Some(group), Some(kind)) = (spec["group"].as_str(), spec["names"]["kind"].as_str()) else { continue };
            let served = spec["versions"].as_array().into_iter().flatten().filter(|version| version["served"] != false);
            for version in served.map(|version| &version["name"]).chain([&spec["version"]]).filter_map(Json::as_str) {
                apis.extend([format!("{group}/{version}"), format!("{group}/{version}/{kind}")]);
            }
        }
    }
    Ok(apis)
}

/// The objects in a document: none if it is empty, and the items if it is a list.
pub(crate) fn flatten(document: Marked) -> Vec<Marked> {
    let value = &document.value;
    let item_kind = value["kind"].as_str().and_then(|kind| kind.strip_suffix("List"));
    let count = match (item_kind, value.get("items")) {
        (Some(_), Some(Json::Array(items))) => items.len(),
        (Some(_), Some(Json::Null)) | (Some(""), None) => 0,
        _ if value.is_null() || value.as_object().is_some_and(serde_json::Map::is_empty) => 0,
        _ => return vec![document],
    };
    let items = (0..count).filter_map(|index| document.part(&format!("/items/{index}")));
    let typed = |mut item: Marked| {
        // The items of a typed list, such as a ConfigMapList, need not repeat their type.
        if let Some(fields) = item.value.as_object_mut().filter(|fields| !fields.contains_key("kind")) {
            fields.insert("kind".into(), item_kind.into());
            fields.entry("apiVersion").or_insert_with(|| value["apiVersion"].clone());
        }
        item
    };
    items.map(typed).flat_map(flatten).collect()
}

/// What keeps `object` from being sent to a cluster.
pub(crate) fn lack(object: &Json) -> Option<&'static str> {
    let has = |pointer| object.pointer(pointer).and_then(Json::as_str).is_some_and(|text| !text.is_empty());
    if !has("/apiVersion") {
        Some("an object has no apiVersion")
    } else if !has("/kind") {
        Some("an object has no kind")
    } else if !has("/metadata/name") && !has("/metadata/generateName") {
        Some("an object has no metadata.name, or one that is not a string")
    } else {
        None
    }
}

/// Follows the parser through a document and marks `object`, which was built from the same text.
struct Marker<'a> {
    output: &'a Output,
    /// Where `text` starts in the output.
    start: usize,
    text: &'a str,
    object: &'a mut Marked,
    key_stand_ins: &'a mut BTreeMap<String, String>,
    pointer: String,
    open: Vec<Collection>,
}

struct Collection {
    /// The length of its own pointer.
    length: usize,
    /// In a list, the index of the next item.
    next_index: Option<usize>,
    /// The key of the current entry is marked, so no pointer may spell it out.
    key_is_marked: bool,
}

impl Marker<'_> {
    /// Where the scalar is in the output.
    fn range(&self, span: Span) -> Span {
        // A block scalar's span runs on over blank lines, which may belong to the next thing printed.
        let end = span.start + self.text[span.clone()].trim_end().len();
        self.start + span.start..self.start + end
    }

    /// The scalar's value with stand-ins for its parts from the values. It is read from the chart's own text alone, so
    /// it holds nothing of those parts, however they were quoted or folded.
    fn with_stand_ins(&self, range: Span) -> Option<String> {
        // A character for private use is valid in every style of scalar, which a stand-in is not.
        const GAP: &str = "\u{e000}";
        let mut stand_ins = Vec::new();
        let source = self.output.redacted(range, |stand_in| {
            stand_ins.push(stand_in.to_owned());
            GAP.into()
        });
        let parsed =
            if source == GAP { GAP.into() } else { davit_yaml::to_json(&format!("- {source}\n")).ok()?[0].take() };
        let mut parts = parsed.as_str()?.split(GAP);
        let first = parts.next()?.to_owned();
        let shown = stand_ins.iter().try_fold(first, |shown, stand_in| Some(shown + stand_in + parts.next()?))?;
        parts.next().is_none().then_some(shown)
    }

    fn mark(&mut self, marks: Marks) {
        if !marks.is_empty() {
            let holder = self.open.iter().find(|collection| collection.key_is_marked);
            let marks = if holder.is_some() && marks.has(Marks::GENERATED) { marks | Marks::PARTIAL } else { marks };
            self.object.mark(&self.pointer[..holder.map_or(self.pointer.len(), |map| map.length)], marks);
        }
    }

    fn begin_value(&mut self) {
        if let Some(Collection { length, next_index: Some(index), .. }) = self.open.last_mut() {
            self.pointer.replace_range(*length.., &format!("/{index}"));
            *index += 1;
        }
    }

    fn begin_collection(&mut self, next_index: Option<usize>) {
        self.begin_value();
        self.open.push(Collection { length: self.pointer.len(), next_index, key_is_marked: false });
    }
}

impl Sink for Marker<'_> {
    fn scalar(&mut self, _: Scalar<'_>, span: Span) {
        self.begin_value();
        let mut marks = self.output.marks_of_scalar(self.range(span.clone()));
        if marks.has(Marks::FROM_VALUES)
            && !marks.has(Marks::HIDDEN)
            && let Some(shown) = self.with_stand_ins(self.range(span))
        {
            marks = marks.without(Marks::FROM_VALUES) | Marks::from_values(&shown);
        }
        self.mark(marks);
    }

    fn key(&mut self, key: &str, span: Span) {
        // A key within a value that holds YAML shows, as the keys of the values do.
        let values = self.output.values_within(self.range(span.clone()));
        if !values.is_empty() {
            let shown = self.with_stand_ins(self.range(span.clone())).filter(|_| !values.has(Marks::HIDDEN));
            self.key_stand_ins.insert(key.into(), shown.unwrap_or_else(|| values.stand_in().to_string()));
        }
        let marks = self.output.marks_of_scalar(self.range(span)).without(Marks::FROM_VALUES);
        let Some(map) = self.open.last_mut() else { return };
        map.key_is_marked = !marks.is_empty();
        self.pointer.replace_range(map.length.., &davit_marks::child("", key));
        // A repeated key replaces the earlier value, and so its marks.
        let pointer = &self.pointer;
        let mut earlier = self.object.marks.range(pointer.clone()..format!("{pointer}0"));
        if earlier.any(|(place, _)| davit_marks::contains(pointer, place)) {
            self.object.marks.retain(|place, _| !davit_marks::contains(pointer, place));
        }
        self.mark(marks);
    }

    fn begin_mapping(&mut self) {
        self.begin_collection(None);
    }

    fn end_mapping(&mut self) {
        self.open.pop();
    }

    fn begin_sequence(&mut self) {
        self.begin_collection(Some(0));
    }

    fn end_sequence(&mut self) {
        self.open.pop();
    }
}
