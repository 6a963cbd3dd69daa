//! Reads, writes and watches single objects in the cluster.

pub mod address;
pub mod apply;
pub mod body;
pub mod concurrent;
pub mod connector;
pub mod dependents;
pub mod during;
pub mod exports;
pub mod glance;
pub mod pods;
pub mod read;
pub mod remove;
pub mod scopes;
pub mod trial;
pub mod ttl;
pub mod watch;
