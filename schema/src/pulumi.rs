//! The names that the Pulumi provider shares with its schema, which `generator` writes to `schema.json`.

mod sdks;

pub use sdks::{Sdks, fit_to_csharp, pascal_case};

/// The module of the types that all kinds share.
pub const META_MODULE: &str = "meta/v1";
/// The type token of the chart component.
pub const CHART_TOKEN: &str = "davit:index:Chart";
/// The type token of an object whose inputs say what kind it is.
pub const CUSTOM_RESOURCE_TOKEN: &str = "davit:index:CustomResource";
/// The property of a `CustomResource` that holds the top-level fields which have none of their own.
pub const OTHER_FIELDS: &str = "otherFields";
/// The fields of `metadata` that a program can set.
pub const DECLARED_METADATA: [&str; 7] =
    ["annotations", "finalizers", "generateName", "labels", "name", "namespace", "ownerReferences"];
/// The fields of `metadata` that the server sets and that are outputs.
pub const ASSIGNED_METADATA: [&str; 3] = ["creationTimestamp", "generation", "uid"];
