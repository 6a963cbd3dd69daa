//! The inputs and outputs that users write against, and the schemas made from them.
//!
//! Doc comments here are the descriptions that users see. Names are camelCase, as in Pulumi.

mod chart;
mod json_schema;
mod object;
mod provider;
pub mod pulumi;
pub mod terraform;

pub use chart::{ChartInputs, ChartOutputs, ObjectIdentity, PostHooks, SourceAuth, WaitRule};
pub use object::ObjectInputs;
pub use provider::{ExecConfig, ProviderConfig};
