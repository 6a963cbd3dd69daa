//! Plans against a cluster that is a map in memory.

mod suite {
    mod deletion;
    mod destroy;
    mod drift;
    mod hooks;
    mod normalizing;
    mod ownership;
    mod properties;
    mod pruning;
    mod replacing;
    mod summaries;
    mod upgrading;
    pub mod world;
}
