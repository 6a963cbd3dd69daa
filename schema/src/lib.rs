//! The inputs and outputs that users write against, and the schemas made from them.
//!
//! Doc comments here are the descriptions that users see. Names are camelCase, as in Pulumi.

mod chart;
mod provider;
pub mod pulumi;

pub use chart::{ChartInputs, ChartOutputs, ObjectIdentity, PostHooks, WaitRule};
pub use provider::{ExecConfig, ProviderConfig};
