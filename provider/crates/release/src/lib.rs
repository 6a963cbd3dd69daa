//! Plans a release and carries out its steps. Every rule about hooks, order, drift and ownership lives here, once.
//!
//! [`prepare`] turns a [`Spec`] into a [`Plan`], and a [`Run`] carries the plan out. [`Observer`] reads a release
//! back and [`Teardown`] removes it, both from its record alone. [`Single`] is one object without a chart.

mod apply;
mod body;
mod decide;
pub mod digest;
mod drift;
mod error;
mod gather;
mod helm;
mod hooks;
mod inspect;
mod kinds;
mod lease;
mod lookups;
mod managers;
mod normalize;
mod object;
mod observe;
mod order;
mod ownership;
mod phases;
mod plan;
mod prepare;
mod provider;
mod record;
mod remove;
mod render;
mod report;
mod revision;
mod rules;
mod run;
mod selector;
mod session;
mod single;
mod spec;
mod store;
mod teardown;
mod watch;

pub use davit_chart::Event;
pub use davit_cluster::Cluster;
pub use drift::Difference;
pub use error::{Error, ErrorKind, Result};
pub use inspect::Change;
pub use kinds::Group;
pub use normalize::{hide_secret_data, normalize};
pub use object::{Key, Object, ReleaseId, text};
pub use observe::{Observer, Sighting};
pub use phases::{HookStep, ObjectStep, Phase, Slot, Work};
pub use plan::{Action, Plan, Purpose};
pub use prepare::prepare;
pub use provider::Connector;
pub use report::{Level, Report};
pub use run::{Awaited, Pruning, Run};
pub use selector::{FieldPath, path_text};
pub use single::{Receipt, Single, Unfinished};
pub use spec::{DEFAULT_TIMEOUT, Spec};
pub use teardown::{Teardown, remove_object};
