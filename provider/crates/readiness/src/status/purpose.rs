//! What an object asks for, and so how much its status has to say before it counts as ready.

use serde_json::Value;

use super::words::{is_among, words};
use crate::fields::{count, group_and_kind, is_blank, items, text};

/// Kinds with a name that ends in one of these run to an end, so that `Running` means "not yet".
const TASKS: &str = "run job backup restore migration";

/// The same holds for these, but some projects use the words for things that report nothing.
const POSSIBLE_TASKS: &str = "workflow experiment snapshot build test import export";

/// Words in the name of a kind which say that its work goes on or comes again.
const RECURRING: &str = "cron scheduled schedule continuous session streaming";

/// Nearly every published CRD with a name that ends in one of these reports on readiness.
const SYSTEMS: &str = "cluster machine deployment database instance server";

/// Kinds with a name that ends in one of these describe pods or systems for other objects to make.
const DESCRIPTIONS: &str = "template config configuration class profile policy rule runtime parameters definition \
    preset default defaults settings authentication";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Pods,
    CloudResource,
    Task,
    System,
}

impl Purpose {
    /// `None` for what may be plain configuration.
    pub(crate) fn of(object: &Value) -> Option<Self> {
        let (spec, ends_in) = (&object["spec"], |list| kind_ends_in(object, list));
        let has_pods = ["replicas", "instances"].iter().any(|name| count(&spec[name]) > 0)
            || ["image", "containers", "podTemplate", "volumeClaimTemplate"].iter().any(|it| !is_blank(&spec[it]))
            || !is_blank(&spec["template"]["spec"]["containers"]);
        match () {
            _ if spec["forProvider"].is_object() => Some(Self::CloudResource),
            _ if ends_in(DESCRIPTIONS) || recurs(object) || spec["replicas"] == 0 => None,
            _ if ends_in(TASKS) => Some(Self::Task),
            // A sidecar runs in the pods of others.
            _ if has_pods && spec["mode"] != "sidecar" => Some(Self::Pods),
            _ => ends_in(SYSTEMS).then_some(Self::System),
        }
    }

    /// Whether the spec shows this, which is firmer than the name of the kind.
    pub(super) fn is_in_spec(self) -> bool {
        matches!(self, Self::Pods | Self::CloudResource)
    }

    pub(crate) fn describe(self) -> &'static str {
        match self {
            Self::Pods => "it asks for pods",
            Self::CloudResource => "it asks for a cloud resource",
            Self::Task => "its kind names a task",
            Self::System => "its kind names something that runs",
        }
    }
}

fn kind_ends_in(object: &Value, list: &str) -> bool {
    words(group_and_kind(object).1).last().is_some_and(|last| is_among(last, list))
}

fn recurs(object: &Value) -> bool {
    !is_blank(&object["spec"]["schedule"]) || words(group_and_kind(object).1).iter().any(|it| is_among(it, RECURRING))
}

pub(super) fn is_task(object: &Value) -> bool {
    !recurs(object) && (kind_ends_in(object, TASKS) || kind_ends_in(object, POSSIBLE_TASKS))
}

/// Whether a finalizer shows that a controller has taken the object on. Configuration gets one only for being in use.
pub(crate) fn is_claimed(object: &Value) -> bool {
    let is_of_controller = |name: &str| !words(name).iter().any(|it| is_among(it, "orphan foreground protection use"));
    !kind_ends_in(object, DESCRIPTIONS)
        && items(&object["metadata"]["finalizers"]).iter().map(text).any(is_of_controller)
}
