//! Judges whether a Kubernetes object is ready, from the object, its pods and the time.
//!
//! Nothing here does I/O or reads a clock. `docs/reference/readiness.md` states the rules in prose.

mod builtin;
mod claim;
mod custom;
mod declared;
mod evaluation;
mod expression;
pub mod fields;
mod job;
mod jsonpath;
mod judge;
mod kopf;
mod pod;
mod projects;
pub mod quantity;
mod restarts;
mod stability;
mod status;
mod wait_for;
mod workload;

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::Value;

pub use builtin::{has_readiness, is_built_in, is_custom, owns_pods};
pub use claim::{class_of, failed_resize};
pub use custom::{has_status, shows_a_report_is_due};
pub use declared::{Declared, Pause};
pub use job::{cron_failure, has_failed_work};
pub use judge::{Assessment, Judge, Suspicion, has_run};
pub use pod::{Crash, Source, awaited_mounts, crashes, is_pod_ready, pod_node, pod_trouble};
pub use projects::holds_no_data;
pub use status::Definition;
pub use wait_for::{ParsePredicateError, Predicate};
pub use workload::{current_replica_set, is_current_pod, needs_pods};

/// Where an object stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The wait is over. The note tells of anything that the user might not expect.
    Ready { note: Option<String> },
    /// Not ready yet. The status holds no clock readings, so an unchanged string means no progress.
    Waiting { status: String },
    /// The object will not become ready without a change.
    Failed { reason: String },
}

impl Verdict {
    pub(crate) const READY: Verdict = Verdict::Ready { note: None };

    pub(crate) fn noted(note: impl Into<String>) -> Verdict {
        Verdict::Ready { note: Some(note.into()) }
    }

    /// A [`Verdict::Waiting`] with this status.
    pub fn waiting(status: impl Into<String>) -> Verdict {
        Verdict::Waiting { status: status.into() }
    }

    /// A [`Verdict::Failed`] with this reason.
    pub fn failed(reason: impl Into<String>) -> Verdict {
        Verdict::Failed { reason: reason.into() }
    }

    /// Whether this is [`Verdict::Ready`].
    pub fn is_ready(&self) -> bool {
        matches!(self, Verdict::Ready { .. })
    }

    /// Whether this is [`Verdict::Waiting`].
    pub fn is_waiting(&self) -> bool {
        matches!(self, Verdict::Waiting { .. })
    }

    /// Whether this is [`Verdict::Failed`].
    pub fn is_failed(&self) -> bool {
        matches!(self, Verdict::Failed { .. })
    }
}

/// What a verdict on a custom resource rests on, so that a user who disagrees can overrule it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Basis {
    /// A path such as `status.phase`, or a phrase that names a part of the object.
    pub field: String,
    /// A test for `waitFor` that accepts the field as it is now. Only an unknown word or an idle state has one.
    pub test: Option<String>,
}

impl Basis {
    pub(crate) fn field(field: &str) -> Basis {
        Basis { field: field.into(), test: None }
    }

    pub(crate) fn value(path: &str, value: &str) -> Basis {
        const LONGEST_VALUE: usize = 60;
        let is_plain = (1..=LONGEST_VALUE).contains(&value.len()) && !value.contains(['"', '\'', '`', '\n']);
        Basis { field: path.into(), test: is_plain.then(|| format!("jsonpath={{.{path}}}={value}")) }
    }
}

/// The user's changes to what "ready" means for one object.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rule {
    /// All must hold. If any is given, they replace the built-in rule for success.
    pub success: Vec<Predicate>,
    /// Any one that holds fails the object at once.
    pub failure: Vec<Predicate>,
    /// How many pods of a workload may stay unready.
    pub tolerate_unready: u32,
    /// How long the object must stay ready, with no restart of a container.
    pub stable_for: Duration,
    /// Set for a hook: a Pod must reach `Succeeded`, whatever its `restartPolicy`.
    pub to_completion: bool,
    /// How often a container may restart before the wait fails. Without it, davit judges whether waiting can help.
    pub max_restarts: Option<u32>,
    /// The object's own limit for the wait, in place of the release's.
    pub timeout: Option<Duration>,
    /// What the chart says of the object, as opposed to what the cluster holds.
    pub declared: Declared,
}

/// What the cluster says around an object.
#[derive(Clone, Debug, Default)]
pub struct Context<'a> {
    /// A workload's pods, of every revision. `None` if they are not known.
    pub pods: Option<Vec<&'a Value>>,
    /// Whether the pods are not known only because their list has yet to arrive.
    pub are_pods_due: bool,
    /// How long ago another object that this process awaits was last coming up. Zero while one is, `None` if none was.
    pub since_others_came_up: Option<Duration>,
    /// A Deployment's ReplicaSets.
    pub replica_sets: Vec<&'a Value>,
    /// Secrets and ConfigMaps that the pods mount and that do not exist.
    pub missing: BTreeSet<Source>,
    /// Why the workload's controller could not make its latest pod, from its events.
    pub refusal: Option<&'a str>,
    /// When a claim's volume is bound.
    pub binding: Binding,
    /// Whether the object's kind has a `status` subresource.
    pub has_status_subresource: bool,
    /// What a custom resource's CRD says, if it may be read.
    pub definition: Option<&'a Definition>,
    /// Whether a controller has written the status of another object of the kind.
    pub do_others_have_status: bool,
    /// Whether this run installs both the kind and a workload, which may be its operator.
    pub is_operator_new: bool,
    /// Leaves custom resources to the general reading, to measure that alone.
    pub ignores_project_rules: bool,
}

/// What is known of a claim's StorageClass.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Binding {
    /// It has not been looked up.
    #[default]
    Unknown,
    /// The volume is bound without waiting for a pod.
    Immediate,
    /// The volume is bound once a pod uses the claim.
    WaitForFirstConsumer,
    /// The class does not exist.
    NoSuchClass,
    /// The user may read neither the class nor the claim's events.
    Unreadable,
}
