//! Decides all that a run does: [`release::plan`], [`destroy::plan_destroy`] and [`standalone`] give a [`steps::Plan`].

pub mod admission;
pub mod change;
pub mod deletion;
pub mod destroy;
pub mod hooks;
pub mod in_use;
pub mod journal;
pub mod order;
pub mod quota;
pub mod references;
pub mod release;
pub mod removals;
pub mod scaling;
pub mod stages;
pub mod stale_pods;
pub mod standalone;
pub mod steps;
pub mod successors;
pub mod summary;
pub mod undo;
pub mod warnings;
pub mod webhooks;
