//! The shape of a chart's values, with those of its subcharts.

use davit_chart::Outline;

use crate::shape::{Field, Shape};
use crate::{defaults, json_schema};

const GLOBAL: &str = "global";

/// Schemas often describe only some keys, so `values.yaml` tells the rest.
pub fn shape_of(outline: &Outline<'_>) -> Shape {
    let text = davit_yaml::decode(outline.schema).unwrap_or_default();
    let schema = json_schema::shape_of(&serde_json::from_str(&text).unwrap_or_default());
    let mut shape = Shape::object([]);
    if matches!(schema, Shape::Object { .. }) {
        shape = schema;
    }
    shape.fill(defaults::shape_of(outline.defaults));
    let Shape::Object { fields, .. } = &mut shape else { return shape };
    for (key, subchart) in &outline.subcharts {
        let inner = shape_of(subchart);
        if let Shape::Object { fields: inner, .. } = &inner
            && let Some(global) = inner.get(GLOBAL)
        {
            widen(fields.entry(GLOBAL.into()).or_default(), global.shape.clone());
        }
        widen(fields.entry(key.clone()).or_default(), inner);
    }
    shape
}

/// A parent says what it overrides, and the subchart knows what there is. So the subchart's types come first.
fn widen(field: &mut Field, subchart: Shape) {
    let own = std::mem::replace(&mut field.shape, subchart);
    if let Shape::Object { others, .. } = &mut field.shape {
        // The parent adds keys of its own, such as `enabled`.
        *others = Default::default();
    }
    field.shape.fill(own);
}
