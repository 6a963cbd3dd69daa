//! Reads a release from the cluster, renders its chart, and carries out the plan that `davit_plan` makes of the two.
//!
//! [`prepare`] turns a [`Spec`] into a [`PreparedPlan`], a dry run turns that into a [`CheckedPlan`], and a [`Deploy`]
//! has the executor carry it out. [`Observer`] reads a release back and [`Destroy`] removes it, both from its record
//! alone. [`StandaloneObject`] is one object without a chart. Each module imports only those before it: `live`,
//! `storage`, `render`, `prepare`, `execute`, `ops`.

mod execute;
mod live;
mod ops;
mod prepare;
mod render;
mod storage;

pub use crate::execute::Awaited;
pub use crate::live::connector::Connector;
pub use crate::ops::deploy::Deploy;
pub use crate::ops::destroy::{Destroy, DestroyPlan, delete_child};
pub use crate::ops::expand::{Expansion, expand};
pub use crate::ops::going_back::{Rollback, RollbackOptions};
pub use crate::ops::history::{HistoryRow, read_history};
pub use crate::ops::home::{Home, Location, holds_object, holds_release, locate};
pub use crate::ops::list::ListedRelease;
pub use crate::ops::moving_in::read_helm_release;
pub use crate::ops::observe::{DriftStatus, Observation, Observer, is_any_live};
pub use crate::ops::replacement::check_replacement;
pub use crate::ops::saved_plan::{ShownHook, chart_digest, hook_manifests, values_files_digest};
pub use crate::ops::standalone::{Receipt, StandaloneObject, Unfinished};
pub use crate::ops::status::{ObjectStatus, ReleaseStatus, State, StatusReader, Statuses};
pub use crate::prepare::drafted::{Drafted, Part};
pub use crate::prepare::dry_run::CheckedPlan;
pub use crate::prepare::prepared::PreparedPlan;
pub use crate::prepare::view::Forecast;
pub use crate::prepare::{Vacated, prepare, prepare_after};
pub use crate::render::source::{is_version_open, masker_of};
pub use crate::storage::history::{Found, find_release};
pub use crate::storage::lease::Lease;
pub use crate::storage::listing::Scope;
pub use davit_chart::{Event, parse_manifest};
pub use davit_cluster::Cluster;
pub use davit_plan::model::abridge::{abridge, stand_ins};
pub use davit_plan::model::action::{Action, Purpose};
pub use davit_plan::model::digest;
pub use davit_plan::model::drift::{Difference, differences};
pub use davit_plan::model::error::{Error, ErrorKind, Result};
pub use davit_plan::model::exports::Export;
pub use davit_plan::model::hook::Slot;
pub use davit_plan::model::input::Input;
pub use davit_plan::model::keep::Guard;
pub use davit_plan::model::key::{Key, ReleaseId, text};
pub use davit_plan::model::kinds::Group;
pub use davit_plan::model::masking::Masker;
pub use davit_plan::model::normalize::{hide_secret_data, normalize};
pub use davit_plan::model::object::Object;
pub use davit_plan::model::placeholder::find_placeholder;
pub use davit_plan::model::report::{Level, Report};
pub use davit_plan::model::revision::Revision;
pub use davit_plan::model::rules::annotated;
pub use davit_plan::model::selector::{FieldPath, Selector, path_text, shown_paths};
pub use davit_plan::model::snapshot::Snapshot;
pub use davit_plan::model::spec::{ChildOptions, DEFAULT_TIMEOUT, Engine, Spec};
pub use davit_plan::model::sync::lock;
pub use davit_plan::plan::change::Change;
pub use davit_plan::plan::destroy::DestroyOptions;
pub use davit_plan::plan::stages::{BEGIN, DONE};
pub use davit_plan::plan::steps::{Op, Plan, Stage, StepId, Until};
pub use davit_plan::plan::summary::Wording;
