//! Plans against a cluster that is a map in memory.

mod suite {
    mod claims;
    mod cleanup;
    mod deletion;
    mod destroy;
    mod drift;
    mod foresee;
    mod histories;
    mod hooks;
    mod normalizing;
    mod ownership;
    mod pruning;
    mod replacing;
    mod simulation;
    mod summaries;
    mod upgrading;
    pub mod world;
}
