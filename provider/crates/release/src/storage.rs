//! A release's history in the cluster: its record, Helm's record and its lock.

pub mod helm;
pub mod history;
pub mod lease;
pub mod listing;
pub mod session;
pub mod store;
pub mod writer;
