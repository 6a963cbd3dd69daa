//! The inputs and outputs that users write against, and Terraform's schemas of them. The crate in
//! `generator` makes Pulumi's schema and the reference from the same types.
//!
//! Doc comments here are the descriptions that users see. Names are camelCase, as in Pulumi.

mod chart;
pub mod json_schema;
mod object;
mod provider;
pub mod pulumi;
pub mod terraform;

pub use chart::{ChartChanges, ChartInputs, ChartOutputs, ExportRule, ObjectIdentity, PostHooks, SourceAuth, WaitRule};
pub use object::ObjectInputs;
pub use provider::{ExecConfig, ProviderConfig, RegistryConfig};
