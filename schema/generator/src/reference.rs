//! The reference page, from both engines' schemas.

use davit_schema::json_schema::{self, items};
use davit_schema::pulumi::{CHART_TOKEN, CUSTOM_RESOURCE_TOKEN};
use davit_schema::terraform::{self, Attribute, Presence, Schema, Type};
use serde_json::Value;

use crate::kinds;

const OWN_TYPES: &str = "davit:index:";

const INTRODUCTION: &str = "\
<!-- `make schema` writes this page from the doc comments in schema/src. -->

# Reference

Every input, output and setting. Names are camelCase in Pulumi's TypeScript and YAML, and snake_case in Terraform and
in Pulumi's Python. An input is optional unless its type says otherwise, and a boolean defaults to false.
[Selectors, rules and the connection](inputs.md) explains the notations that inputs use.";

/// The content of `docs/reference/schema.md`. `package` is Pulumi's schema.
pub fn reference(package: &Value) -> String {
    let mut sections = vec![INTRODUCTION.to_owned()];
    sections.extend(chart(&package["resources"][CHART_TOKEN]));
    let provider = &package["provider"];
    sections.extend([
        "## Provider configuration".into(),
        text(&provider["description"]).into(),
        in_both_engines(&provider["inputProperties"], &provider["requiredInputs"]),
        "Terraform adds:".into(),
        in_terraform(
            terraform::provider().attributes.iter().filter(|it| provider["inputProperties"].get(&it.field).is_none()),
        ),
        "## Nested types".into(),
    ]);
    sections.extend(fields(&package["types"]).filter_map(nested_type).flatten());
    sections.extend(manifests());
    sections.extend([
        "## `davit_object`".into(),
        format!("A Terraform resource. {}", terraform::object().description),
        in_terraform(&terraform::object().attributes),
    ]);
    sections.extend(custom_resource(&package["resources"][CUSTOM_RESOURCE_TOKEN]));
    sections.extend(typed_kinds());
    sections.join("\n\n") + "\n"
}

fn chart(chart: &Value) -> [String; 9] {
    let is_shared = |attribute: &Attribute| match attribute.presence {
        Presence::Computed => chart["properties"][&attribute.field]["description"] == *attribute.description,
        _ => chart["inputProperties"].get(&attribute.field).is_some(),
    };
    [
        "## Chart".into(),
        format!("`{CHART_TOKEN}` in [Pulumi](pulumi.md) and `davit_chart` in [Terraform](terraform.md)."),
        "### Inputs".into(),
        in_both_engines(&chart["inputProperties"], &chart["requiredInputs"]),
        "### Outputs".into(),
        in_both_engines(&chart["properties"], &Value::Null),
        "### In Terraform".into(),
        "`davit_chart` adds these attributes, and its `resources` holds whole objects.".into(),
        in_terraform(terraform::chart().attributes.iter().filter(|attribute| !is_shared(attribute))),
    ]
}

fn nested_type((token, definition): (&String, &Value)) -> Option<[String; 3]> {
    let heading = format!("### {}", token.strip_prefix(OWN_TYPES)?);
    let variant = |variant: &Value| [code(text(&variant["value"])), text(&variant["description"]).into()];
    let members = match definition.get("enum") {
        Some(variants) => table(["Value", "Meaning"], items(variants).map(variant)),
        None => in_both_engines(&definition["properties"], &definition["required"]),
    };
    Some([heading, text(&definition["description"]).into(), members])
}

fn manifests() -> [String; 4] {
    let Schema { description, attributes, .. } = terraform::manifests();
    let (outputs, inputs): (Vec<_>, Vec<_>) =
        attributes.iter().partition(|attribute| attribute.presence == Presence::Computed);
    let inputs: Vec<_> = inputs.iter().map(|input| code(&input.name)).collect();
    [
        "## `davit_manifests`".into(),
        format!("A Terraform data source. {description}"),
        format!("It takes these of a chart's [inputs](#inputs): {}.", inputs.join(", ")),
        in_terraform(outputs),
    ]
}

fn custom_resource(resource: &Value) -> [String; 4] {
    let rows = |properties, required| {
        properties_of(properties, required).map(|(name, kind, meaning)| [code(name), kind, meaning])
    };
    let (inputs, outputs) = (&resource["inputProperties"], &resource["properties"]);
    [
        "## CustomResource".into(),
        format!("`{CUSTOM_RESOURCE_TOKEN}` in Pulumi. {}", text(&resource["description"])),
        table(["Input", "Type", "Meaning"], rows(inputs, &resource["requiredInputs"])),
        table(["Output", "Type", "Meaning"], rows(outputs, &Value::Null)),
    ]
}

fn typed_kinds() -> [String; 3] {
    let kinds = kinds::all(&mut json_schema::generator());
    let rows = kinds.chunk_by(|kind, next| kind.api_version == next.api_version).map(|kinds| {
        let (first, names) = (&kinds[0], kinds.iter().map(|kind| kind.name).collect::<Vec<_>>());
        [code(&format!("{}.{}", first.package, first.version)), code(&first.module()), names.join(", ")]
    });
    [
        "## Typed kinds".into(),
        "Each is a Pulumi resource that can be [declared directly](objects.md). Its type token is `davit:API:KIND`, \
         and the\nSDKs carry Kubernetes' description of each field."
            .into(),
        table(["Module in the SDKs", "API", "Kinds"], rows),
    ]
}

fn in_both_engines(properties: &Value, required: &Value) -> String {
    let rows = properties_of(properties, required).map(|(name, kind, meaning)| {
        let snake_case = terraform::snake_case(name);
        let names = if snake_case == name { code(name) } else { format!("{}, {}", code(name), code(&snake_case)) };
        [names, kind, meaning]
    });
    table(["Name", "Type", "Meaning"], rows)
}

/// The name, type and meaning of each property, the required ones first.
fn properties_of<'a>(properties: &'a Value, required: &'a Value) -> impl Iterator<Item = (&'a str, String, String)> {
    let is_required = move |name: &str| items(required).any(|required| required == name);
    let mut properties: Vec<_> = fields(properties).collect();
    properties.sort_by_key(|(name, _)| !is_required(name));
    properties.into_iter().map(move |(name, property)| {
        let notes = [(is_required(name), "required"), (property["secret"] == true, "secret")];
        (name.as_str(), noted(pulumi_type(property), &notes), text(&property["description"]).into())
    })
}

fn in_terraform<'a>(attributes: impl IntoIterator<Item = &'a Attribute>) -> String {
    let mut attributes: Vec<_> = attributes.into_iter().collect();
    attributes.sort_by_key(|attribute| attribute.presence != Presence::Required);
    let rows = attributes.into_iter().map(|attribute| {
        let notes = [
            (attribute.presence == Presence::Required, "required"),
            (attribute.presence == Presence::Computed, "computed"),
            (attribute.sensitive, "sensitive"),
            (attribute.write_only, "write-only"),
        ];
        [code(&attribute.name), noted(terraform_type(&attribute.kind), &notes), attribute.description.clone()]
    });
    table(["Attribute", "Type", "Meaning"], rows)
}

fn pulumi_type(property: &Value) -> String {
    match (text(&property["type"]), text(&property["$ref"]).strip_prefix("#/types/")) {
        (_, Some(token)) => match token.strip_prefix(OWN_TYPES) {
            Some(name) => format!("[{name}](#{})", name.to_lowercase()),
            None => token.rsplit(':').next().unwrap_or(token).into(),
        },
        ("array", _) => format!("list of {}", pulumi_type(&property["items"])),
        ("object", _) => format!("map of {}", pulumi_type(&property["additionalProperties"])),
        ("", _) => "any".into(),
        (scalar, _) => scalar.into(),
    }
}

fn terraform_type(kind: &Type) -> String {
    match kind {
        Type::String => "string".into(),
        Type::Number => "number".into(),
        Type::Bool => "boolean".into(),
        Type::Dynamic => "any".into(),
        Type::List(item) => format!("list of {}", terraform_type(item)),
        Type::Map(item) => format!("map of {}", terraform_type(item)),
        Type::Object(_) => "object".into(),
    }
}

fn noted(kind: String, notes: &[(bool, &str)]) -> String {
    notes.iter().filter(|(applies, _)| *applies).fold(kind, |kind, (_, note)| format!("{kind}, {note}"))
}

fn table<const N: usize>(heads: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let line = |cells: [String; N]| format!("| {} |", cells.map(|cell| cell.replace('|', "\\|")).join(" | "));
    let top = [line(heads.map(String::from)), "|---".repeat(N) + "|"];
    top.into_iter().chain(rows.map(line)).collect::<Vec<_>>().join("\n")
}

fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn code(text: &str) -> String {
    format!("`{text}`")
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
