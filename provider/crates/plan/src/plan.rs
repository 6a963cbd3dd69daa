//! Decides all that a run does: [`release::plan`] and [`destroy::plan_destroy`] give a [`steps::Plan`].

pub mod admission;
pub mod change;
pub mod deletion;
pub mod destroy;
pub mod hooks;
pub mod inventory;
pub mod order;
pub mod phases;
pub mod predecessors;
pub mod references;
pub mod release;
pub mod removals;
pub mod scaling;
pub mod stale_pods;
pub mod steps;
pub mod summary;
pub mod undo;
pub mod warnings;
