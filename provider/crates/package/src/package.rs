//! Puts a chart's package together from davit's own schema and the chart's types.

use base64::prelude::{BASE64_STANDARD, Engine};
use davit_chart::Chart;
use davit_schema::pulumi::{CHART_TOKEN, CUSTOM_RESOURCE_TOKEN, META_MODULE, Sdks, fit_to_csharp};
use davit_template::semver::Version;
use serde_json::{Map, Value, json};

use crate::types::{Types, Use};
use crate::{Arguments, crds, values};

/// The input of a typed Chart for what its types lack.
pub const EXTRA_VALUES: &str = "extraValues";

pub struct Package {
    pub name: String,
    pub version: String,
    pub schema: Value,
}

impl Package {
    /// `base` is davit's own schema.
    pub fn new(arguments: &Arguments, chart: &Chart, base: &str) -> Result<Self, String> {
        let words = chart.name().split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        // Pulumi has packages of its own that are named like charts, such as `postgresql` and `vault`.
        let default_name = ["davit"].into_iter().chain(words).collect::<Vec<_>>().join("-").to_ascii_lowercase();
        let name = arguments.name.clone().unwrap_or(default_name);
        // Python takes few of the prereleases that a chart may have.
        let version = Version::parse(chart.version()).map(|it| format!("{}.{}.{}", it.major, it.minor, it.patch));
        let version = version.unwrap_or_else(|_| "0.0.0".into());
        let base: Value = serde_json::from_str(&base.replace("#/types/davit:", &format!("#/types/{name}:")))
            .map_err(|error| error.to_string())?;

        let crds::Classes { mut modules, mut resources, mut types } =
            crds::classes(&name, &chart.crds(), &base["resources"][CUSTOM_RESOURCE_TOKEN]);
        let mut own = Types::new(format!("{name}:index"), Use::Values);
        let values = own.type_of("Values", &values::shape_of(&chart.outline().map_err(|error| error.to_string())?));
        types.extend(own.named);
        resources.insert(format!("{name}:index:Chart"), component(arguments, chart, &base, &values));
        resources.values().for_each(|resource| add_shared_types(resource, &base["types"], &mut types));
        fit_to_csharp(&mut resources);
        fit_to_csharp(&mut types);
        modules.insert(META_MODULE.into(), META_MODULE.into());

        let sdks = Sdks {
            modules,
            go: format!("davit.dev/charts/{name}/{}", name.replace('-', "")),
            nodejs: format!("@davit/{}", name.strip_prefix("davit-").unwrap_or(&name)),
            python: format!("pulumi_{}", name.replace('-', "_")),
        };
        let schema = json!({
            "name": name,
            "version": version,
            "description": "A Helm chart with typed values and custom resources, installed by davit.",
            "parameterization": {
                "baseProvider": {"name": "davit", "version": base["version"]},
                "parameter": BASE64_STANDARD.encode(json!(arguments).to_string()),
            },
            "provider": {"description": "This has no settings. Pass davit's own provider to the package's resources."},
            "resources": resources,
            "types": types,
            "language": sdks.settings(),
        });
        Ok(Self { name, version, schema })
    }
}

fn component(arguments: &Arguments, chart: &Chart, base: &Value, values: &Value) -> Value {
    let mut component = base["resources"][CHART_TOKEN].clone();
    let about = format!("The chart {} {}, with typed values.", chart.name(), chart.version());
    component["description"] = crate::types::inert(&about).into();
    component["requiredInputs"] = json!([]);
    let inputs = &mut component["inputProperties"];
    inputs[EXTRA_VALUES] = inputs["values"].clone();
    inputs[EXTRA_VALUES]["description"] = "Values of any key and type, merged over `values`.".into();
    for input in ["values", "sensitiveValues"] {
        let Some(untyped) = inputs[input].as_object_mut() else { continue };
        untyped.retain(|key, _| matches!(key.as_str(), "description" | "secret"));
        untyped.extend(values.as_object().cloned().unwrap_or_default());
    }
    // Given davit's own provider, an SDK may call that directly, which knows nothing of the package.
    for (input, value) in arguments.inputs().into_iter().filter(|(_, value)| value.is_string()) {
        inputs[input]["default"] = value;
    }
    component
}

/// Copies the types of davit's own schema that `part` refers to.
fn add_shared_types(part: &Value, shared: &Value, types: &mut Map<String, Value>) {
    if let Some(token) = part["$ref"].as_str().and_then(|to| to.strip_prefix("#/types/"))
        && let Some(definition) = token.split_once(':').and_then(|(_, rest)| shared.get(format!("davit:{rest}")))
        && !types.contains_key(token)
    {
        types.insert(token.into(), definition.clone());
        add_shared_types(definition, shared, types);
    }
    let inner = part.as_object().into_iter().flat_map(Map::values).chain(part.as_array().into_iter().flatten());
    inner.for_each(|inner| add_shared_types(inner, shared, types));
}
