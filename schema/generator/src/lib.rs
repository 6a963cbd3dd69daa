//! Makes Pulumi's schema and the reference page from davit's own types and those of k8s-openapi.
//!
//! Both are committed, so that the binary is built without this crate. Its tests fail when one is stale, and
//! `make schema` has them write it anew.

mod kinds;
mod objects;
mod package;
mod reference;
#[cfg(test)]
mod tests;
mod types;

pub use package::package;
pub use reference::reference;
