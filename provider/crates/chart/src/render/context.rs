//! What a template sees as `.`: `.Values`, `.Chart`, `.Files`, `.Release` and the rest.

use base64::Engine as _;
use davit_template::{Call, Fault, Function, List, Map, Outcome, Shape, Str, Type, Value};
use davit_yaml::Dialect;
use serde_json::Value as Json;

use crate::glob::Glob;
use crate::load::files::base_name;
use crate::output::documents::CrdFile;
use crate::values::node::Node;
use crate::values::tree;
use crate::{Dependency, Release};

/// One use of a chart, with the context that all its templates share.
pub(crate) struct Scope<'a> {
    pub node: &'a Node<'a>,
    /// Such as `shop/charts/database`.
    pub path: String,
    /// The aliases from the root down.
    pub subchart: Vec<String>,
    pub values: Map,
    context: Map,
}

impl Scope<'_> {
    /// The dot for one template. What an earlier template has `set` in it is still there.
    pub fn dot(&self, template: &str) -> Value {
        let about = Map::from_iter([("Name", template), ("BasePath", &format!("{}/templates", self.path))]);
        self.context.insert("Template", about.with_shape(&VALUES));
        self.context.with_shape(&VALUES).into()
    }

    pub fn crd_files(&self) -> impl Iterator<Item = CrdFile> {
        self.node.chart.crd_files().map(|file| CrdFile {
            source: format!("{}/{}", self.path, file.name),
            subchart: self.subchart.clone(),
            file: file.clone(),
        })
    }
}

/// The scopes of `root` and all below it, each before its subcharts. They lack `.Capabilities`.
pub(crate) fn scopes<'a>(root: &'a Node<'a>, values: Map, release: &Release) -> Vec<Scope<'a>> {
    let release = Map::from_iter([
        ("Name", Value::from(release.name.as_str())),
        ("Namespace", release.namespace.as_str().into()),
        ("Revision", Value::int(release.revision.into())),
        ("IsInstall", release.is_install.into()),
        ("IsUpgrade", (!release.is_install).into()),
        ("Service", "Helm".into()),
    ]);
    let mut scopes = Vec::new();
    add_scope(root, root.name.clone(), Vec::new(), values, &release, &mut scopes);
    scopes
}

pub(crate) fn set_capabilities(scopes: &[Scope], capabilities: &Value) {
    for scope in scopes {
        scope.context.insert("Capabilities", capabilities.clone());
    }
}

fn add_scope<'a>(
    node: &'a Node<'a>,
    path: String,
    subchart: Vec<String>,
    values: Map,
    release: &Map,
    scopes: &mut Vec<Scope<'a>>,
) -> Map {
    let files: Map = node.chart.files.iter().map(|file| (file.name.as_str(), Value::Bytes(file.text()))).collect();
    let subcharts = Map::new();
    let context = Map::from_iter([
        ("Chart", chart(node, subchart.is_empty())),
        ("Files", files.with_shape(&FILES)),
        ("Release", release.clone()),
        ("Values", values.with_shape(&VALUES)),
        ("Subcharts", subcharts.clone()),
    ]);
    scopes.push(Scope {
        node,
        path: path.clone(),
        subchart: subchart.clone(),
        values: values.clone(),
        context: context.clone(),
    });
    for child in &node.children {
        let aliases = subchart.iter().chain([&child.name]).cloned().collect();
        let own = tree::table(&values, &child.name).unwrap_or_default();
        let context = add_scope(child, format!("{path}/charts/{}", child.name), aliases, own, release, scopes);
        subcharts.insert(child.name.as_str(), context);
    }
    context
}

fn text(text: &str) -> Value {
    text.into()
}

fn texts(items: &[String]) -> Value {
    items.iter().map(|item| text(item)).collect::<List>().into()
}

fn chart(node: &Node, is_root: bool) -> Map {
    let metadata = &node.chart.metadata;
    let annotations = metadata.annotations.as_ref().map_or_else(
        || Map::nil(Shape::STRING_MAP),
        |all| all.iter().map(|(key, value)| (key.as_str(), text(value))).collect::<Map>().with_shape(Shape::STRING_MAP),
    );
    let maintainers = metadata.maintainers.iter().map(|person| {
        Map::from_iter([("Name", text(&person.name)), ("Email", text(&person.email)), ("URL", text(&person.url))])
            .into()
    });
    Map::from_iter([
        ("APIVersion", text(&metadata.api_version)),
        ("Annotations", annotations.into()),
        ("AppVersion", text(&metadata.app_version)),
        ("Condition", text(&metadata.condition)),
        ("Dependencies", node.dependencies.iter().flatten().map(dependency).collect::<List>().into()),
        ("Deprecated", metadata.deprecated.into()),
        ("Description", text(&metadata.description)),
        ("Home", text(&metadata.home)),
        ("Icon", text(&metadata.icon)),
        ("IsRoot", is_root.into()),
        ("Keywords", texts(&metadata.keywords)),
        ("KubeVersion", text(&metadata.kube_version)),
        ("Maintainers", maintainers.collect::<List>().into()),
        ("Name", text(&node.name)),
        ("Sources", texts(&metadata.sources)),
        ("Tags", text(&metadata.tags)),
        ("Type", text(&metadata.kind)),
        ("Version", text(&metadata.version)),
    ])
}

fn dependency(entry: &Dependency) -> Value {
    Value::Map(Map::from_iter([
        ("Alias", text(&entry.alias)),
        ("Condition", text(&entry.condition)),
        ("Enabled", entry.enabled.into()),
        ("ImportValues", entry.import_values.iter().map(tree::from_json).collect::<List>().into()),
        ("Name", text(&entry.name)),
        ("Repository", text(&entry.repository)),
        ("Tags", texts(&entry.tags)),
        ("Version", text(&entry.version)),
    ]))
}

fn receiver(call: &Call) -> Map {
    call.receiver().as_map().cloned().unwrap_or_default()
}

static VALUES: Shape = Shape {
    name: "common.Values",
    item: Type::Any,
    methods: &[
        Function::new("AsMap", &[], |call| Ok(receiver(call).with_shape(Shape::MAP).into())).tracks_marks(),
        Function::new("Table", &[Type::String], |call| match find(call) {
            Some(Value::Map(table)) => Ok(table.with_shape(&VALUES).into()),
            Some(unknown) if unknown.is_unknown() => Ok(unknown),
            _ => Err(Fault::safe(format!("{:?} is not a table", call.str(0)))),
        })
        .tracks_marks(),
        Function::new("PathValue", &[Type::String], |call| {
            let found = find(call).filter(|value| value.as_map().is_none());
            found.ok_or_else(|| Fault::safe(format!("{:?} is not a value", call.str(0))))
        })
        .tracks_marks(),
        Function::new("YAML", &[], |call| {
            let yaml = davit_yaml::from_json(&call.receiver().to_marked()?.value, Dialect::Standard);
            Ok(Str::marked(yaml.map_err(|error| Fault::safe(error.to_string()))?, call.receiver().marks()).into())
        }),
    ],
};

fn find(call: &Call) -> Option<Value> {
    // Marking a table copies it, and a path from the values says nothing about what stands there.
    Some(
        tree::at_path(&receiver(call), &call.str(0).lossy())?
            .with_marks(call.str(0).marks().without(davit_marks::Marks::FROM_VALUES)),
    )
}

static FILES: Shape = Shape {
    name: "engine.files",
    item: Type::Bytes,
    methods: &[
        Function::new("Get", &[Type::String], |call| Ok(content(call).into())),
        Function::new("GetBytes", &[Type::String], |call| Ok(Value::Bytes(content(call)))),
        Function::new("Glob", &[Type::String], glob),
        Function::new("Lines", &[Type::String], lines),
        Function::new("AsConfig", &[], |call| by_base_name(call, |data| data.lossy().into_owned())),
        Function::new("AsSecrets", &[], |call| {
            by_base_name(call, |data| base64::engine::general_purpose::STANDARD.encode(data))
        }),
    ],
};

/// The file that the first argument names, or nothing.
fn content(call: &Call) -> Str {
    match receiver(call).get(call.str(0)) {
        Some(Value::Bytes(data)) => data,
        _ => Str::default(),
    }
}

fn glob(call: &Call) -> Outcome {
    if call.arg(0).is_unknown() {
        call.note_unknown_structure();
    }
    let pattern = Glob::files(&call.str(0).lossy());
    let matching: Map =
        receiver(call).entries().into_iter().filter(|(name, _)| pattern.matches(&name.lossy())).collect();
    Ok(matching.with_shape(&FILES).into())
}

fn lines(call: &Call) -> Outcome {
    if call.arg(0).is_unknown() {
        call.note_unknown_structure();
    }
    let data = content(call);
    Ok(List::strings(data.split_inclusive(|byte| *byte == b'\n').map(|line| line.strip_suffix(b"\n").unwrap_or(line)))
        .into())
}

/// The files as the YAML of a ConfigMap's or Secret's data.
fn by_base_name(call: &Call, encode: fn(&Str) -> String) -> Outcome {
    let entry = |(name, data): (Str, Value)| match data {
        Value::Bytes(data) => Some((base_name(&name.lossy()).to_owned(), encode(&data))),
        _ => None,
    };
    let data: Json = receiver(call).entries().into_iter().filter_map(entry).collect();
    // Like toYaml, this gives nothing for what YAML cannot hold.
    let yaml = davit_yaml::from_json(&data, Dialect::Standard).unwrap_or_default();
    Ok(Str::marked(yaml.strip_suffix('\n').unwrap_or(&yaml), call.receiver().marks()).into())
}
