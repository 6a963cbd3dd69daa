//! The Terraform and OpenTofu provider: a thin adapter between plugin protocol 6 and the release engine.

pub mod block;
pub mod cty;
pub mod diagnostics;
pub mod log;
pub mod proto;
pub mod schema;
pub mod server;
pub mod tls;
