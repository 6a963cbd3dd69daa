//! What a chart declares whatever its values are: the files that describe those, and its CRDs.

use std::collections::BTreeMap;

use davit_marks::child;
use davit_template::{Map, Value};
use memchr::memmem;
use serde_json::Value as Json;

use crate::load::files::{File, is_manifest_name};
use crate::output::documents::Output;
use crate::values::node::Node;
use crate::values::{dependencies, file};
use crate::{Capabilities, Chart, Error, Generated, Release, Request, ValuesLayer, split};

const CRD: &str = "CustomResourceDefinition";
/// Each switch costs a render.
const MAX_SWITCHES: usize = 32;

/// The files that describe a chart's values.
#[derive(Default)]
pub struct Outline<'a> {
    /// `values.yaml`.
    pub defaults: &'a [u8],
    /// `values.schema.json`.
    pub schema: &'a [u8],
    /// Every subchart that some values enable, by the key of its values.
    pub subcharts: Vec<(String, Outline<'a>)>,
}

impl Chart {
    pub fn outline(&self) -> Result<Outline<'_>, Error> {
        fn of<'a>(node: &Node<'a>) -> Outline<'a> {
            let data = |file: &'a Option<File>| file.as_ref().map_or(&[][..], File::data);
            let subcharts = node.children.iter().map(|child| (child.name.clone(), of(child))).collect();
            Outline { defaults: data(&node.chart.values), schema: data(&node.chart.schema), subcharts }
        }
        Ok(of(&dependencies::resolve_all(self)?))
    }

    /// The CRDs of the chart and of all its subcharts, by name.
    ///
    /// A template may hold CRDs behind a switch that is off, and a hook may install them from the chart's files.
    pub fn crds(&self) -> BTreeMap<String, Json> {
        let mut crds: BTreeMap<_, _> = self.subcharts.iter().flat_map(Self::crds).collect();
        let mut add = |text: &[u8]| {
            let documents = split::documents(text).into_iter().map(|range| &text[range]);
            let objects = documents.filter(|document| memmem::find(document, CRD.as_bytes()).is_some());
            let objects = objects.filter_map(|document| davit_yaml::to_json(&davit_yaml::decode(document).ok()?).ok());
            for object in objects.filter(|object| object["kind"] == CRD) {
                crds.insert(object["metadata"]["name"].as_str().unwrap_or_default().to_owned(), object);
            }
        };
        let files = self.files.iter().filter(|file| names_crds(&file.name) && is_manifest_name(&file.name));
        files.for_each(|file| add(file.data()));
        let switches = file::defaults(self).map(|defaults| switches(&defaults, "")).unwrap_or_default();
        let switched = switches.iter().take(MAX_SWITCHES).map(|place| vec![turned_on(place)]);
        for values in switched.chain([Vec::new()]) {
            self.outputs(&values).unwrap_or_default().iter().for_each(|output| add(&output.text));
        }
        crds
    }

    fn outputs(&self, values: &[ValuesLayer]) -> Result<Vec<Output>, Error> {
        let now = jiff::Timestamp::now();
        self.render_what_runs(&Request {
            release: &Release { name: "release".into(), namespace: "default".into(), revision: 1, is_install: true },
            values,
            capabilities: &Capabilities::default(),
            own_crds_are_served: false,
            skips_schema: true,
            adds_subchart_notes: false,
            has_post_renderer: false,
            now,
            clock: now,
            generated: &Generated::default(),
            lookup: None,
        })
    }
}

fn names_crds(name: &str) -> bool {
    name.to_ascii_lowercase().contains("crd")
}

/// The places of the values that are false and have "crd" in their path.
fn switches(values: &Map, place: &str) -> Vec<String> {
    let found = |(key, value): (_, &Value)| {
        let place = child(place, &String::from_utf8_lossy(davit_template::Str::as_bytes(key)));
        match value {
            Value::Map(inner) => switches(inner, &place),
            Value::Bool(false, _) if names_crds(&place) => vec![place],
            _ => Vec::new(),
        }
    };
    values.borrow().iter().flat_map(found).collect()
}

fn turned_on(place: &str) -> ValuesLayer {
    let keys: Vec<_> = davit_marks::segments(place).collect();
    let values = keys.into_iter().rfold(Json::Bool(true), |inner, key| Json::from_iter([(key, inner)]));
    ValuesLayer::Typed(values.into())
}
