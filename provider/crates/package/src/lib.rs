//! The package that `pulumi package add davit CHART` makes: a Chart with typed values, and a class for each CRD.
//!
//! `values.yaml` and JSON Schemas are first read into a `Shape`, which holds only what every SDK can express. The
//! package's types are then named and written from that.

mod arguments;
mod crds;
mod defaults;
mod json_schema;
mod package;
mod shape;
mod types;
mod values;

#[cfg(test)]
mod tests;

pub use arguments::Arguments;
pub use crds::object_token;
pub use package::{EXTRA_VALUES, Package};
