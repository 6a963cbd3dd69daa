//! The Pulumi provider.

pub mod engine;
pub mod failure;
pub mod property;
pub mod proto;
pub mod server;
pub mod urn;
