//! Schemas as GetProviderSchema sends them.

use davit_schema::terraform::{Attribute, Presence, Schema, Type};

use crate::cty;
use crate::proto::{self, Nesting, TextKind};

/// The schema in the protocol's terms.
pub fn to_proto(schema: &Schema) -> proto::Schema {
    let block = proto::SchemaBlock {
        version: schema.version,
        attributes: schema.attributes.iter().map(attribute).collect(),
        description: schema.description.clone(),
        description_kind: TextKind::Markdown.into(),
    };
    proto::Schema { version: schema.version, block: Some(block) }
}

fn attribute(attribute: &Attribute) -> proto::Attribute {
    let nested_type = nested_type(&attribute.kind);
    let plain_type = nested_type.is_none().then(|| cty::Type::from(&attribute.kind).to_json().to_string());
    proto::Attribute {
        name: attribute.name.clone(),
        r#type: plain_type.unwrap_or_default().into_bytes(),
        nested_type,
        description: attribute.description.clone(),
        description_kind: TextKind::Markdown.into(),
        required: attribute.presence == Presence::Required,
        optional: matches!(attribute.presence, Presence::Optional | Presence::OptionalComputed),
        computed: matches!(attribute.presence, Presence::Computed | Presence::OptionalComputed),
        sensitive: attribute.sensitive,
        write_only: attribute.write_only,
    }
}

/// Unlike those of a plain object type, nested attributes can be optional or sensitive.
fn nested_type(kind: &Type) -> Option<proto::NestedType> {
    let (nesting, element) = match kind {
        Type::List(element) => (Nesting::List, &**element),
        Type::Map(element) => (Nesting::Map, &**element),
        _ => (Nesting::Single, kind),
    };
    let Type::Object(attributes) = element else { return None };
    Some(proto::NestedType { attributes: attributes.iter().map(attribute).collect(), nesting: nesting.into() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_attribute_has_a_type_or_nested_attributes() {
        let attributes = to_proto(davit_schema::terraform::chart()).block.unwrap().attributes;
        let named = |name: &str| attributes.iter().find(|attribute| attribute.name == name).unwrap();
        assert_eq!(named("values").r#type, br#""dynamic""#);
        assert_eq!(named("addresses").r#type, br#"["map",["list","string"]]"#);
        assert!(named("namespace").optional && named("namespace").computed && !named("namespace").required);
        assert!(named("wait_for").r#type.is_empty());
        assert_eq!(named("wait_for").nested_type.as_ref().unwrap().nesting(), Nesting::List);
    }
}
