//! The one rule for who sets a workload's `replicas`.

use serde::Serialize;
use serde_json::Value;

use crate::model::key::{Key, text};
use crate::model::managers::{Manager, field_sets};

pub const POINTER: &str = "/spec/replicas";

/// The manager under which a HorizontalPodAutoscaler scales.
const AUTOSCALING_CONTROLLER: &str = "kube-controller-manager";

/// The kinds of autoscaler, by API version.
pub const SCALERS: [(&str, &str); 2] =
    [("autoscaling/v2", "HorizontalPodAutoscaler"), ("keda.sh/v1alpha1", "ScaledObject")];

/// How a workload stands toward autoscalers once the run is over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub enum Scaling {
    /// Autoscalers have not been listed, or may not be.
    #[default]
    Unknown,
    /// One targets it, or will.
    Autoscaled,
    /// None targets it.
    Manual,
    /// None targets it, and this run sets its count: the chart's has changed, or the chart's autoscaler has left.
    Reset,
}

/// What an apply says of `replicas`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Count {
    /// What the manifest says, if anything.
    AsWritten,
    /// This count. Leaving out a field that davit owns would put it back to 1.
    Set(i64),
    /// Nothing, since another may change it at any moment. An object that is written whole keeps this count.
    Leave(i64),
}

/// The kind and name of what `scaler` scales in its own namespace. `None` if it is no autoscaler.
pub fn target(scaler: &Value) -> Option<(&str, &str)> {
    let key = Key::of(scaler);
    SCALERS.iter().find(|(api_version, kind)| key.is(crate::model::key::group_of(api_version), kind))?;
    let kind = scaler.pointer("/spec/scaleTargetRef/kind").and_then(Value::as_str);
    Some((kind.unwrap_or("Deployment"), text(scaler, "/spec/scaleTargetRef/name")))
}

pub fn count(manifest: &Value, live: &Value, scaling: Scaling) -> Count {
    let Some(running) = live.pointer(POINTER).and_then(Value::as_i64) else { return Count::AsWritten };
    let written = manifest.pointer(POINTER).and_then(Value::as_i64);
    let owners = field_sets(live).into_iter().filter(|(_, set)| set["f:spec"]["f:replicas"].is_object());
    let owners: Vec<Manager> = owners.map(|(manager, _)| manager).collect();
    let is_ours = owners.iter().any(Manager::is_installer);
    // Scaling to zero leaves the field without any manager, so only the autoscaler's presence tells who did it.
    let is_controllers = |it: &Manager| {
        it.scales && !it.is_person() && (scaling == Scaling::Unknown || it.name != AUTOSCALING_CONTROLLER)
    };
    match (scaling, written) {
        (Scaling::Reset, None) if running != 1 => Count::Set(1),
        (Scaling::Reset, _) => Count::AsWritten,
        (Scaling::Autoscaled, _) | (_, None) if !is_ours => Count::Leave(running),
        // Nobody has scaled it yet. The chart may raise the count or switch the workload off, but lowering it is the
        // autoscaler's job.
        (Scaling::Autoscaled, Some(written)) if written == 0 || written >= running => Count::AsWritten,
        (_, None) if running <= 1 => Count::AsWritten,
        // Without an autoscaler, davit owns a count that the chart leaves out once it has carried it over a replacement.
        (Scaling::Autoscaled, _) | (_, None) => Count::Set(running),
        (_, Some(_)) if !is_ours && owners.iter().any(is_controllers) => Count::Leave(running),
        _ => Count::AsWritten,
    }
}

/// The count that an apply of `manifest` would leave, if `live` has one.
pub fn after_apply(manifest: &Value, live: &Value, scaling: Scaling, is_ignored: bool) -> Option<i64> {
    let running = live.pointer(POINTER)?.as_i64()?;
    Some(match count(manifest, live, scaling) {
        _ if is_ignored => running,
        Count::Set(count) | Count::Leave(count) => count,
        Count::AsWritten => manifest.pointer(POINTER).and_then(Value::as_i64).unwrap_or(1),
    })
}

/// Whether the workload is missing or at zero, as an interrupted replacement or a hook leaves it.
pub fn is_stopped(live: Option<&Value>) -> bool {
    live.is_none_or(|live| live.pointer(POINTER).is_some_and(|running| running == 0))
}

/// Whether the live count is one that the next apply changes, whatever it was after the last one.
pub fn is_due(manifest: &Value, live: &Value, scaling: Scaling) -> bool {
    let running = live.pointer(POINTER).and_then(Value::as_i64);
    // A count that davit owns and that differs is the work of an admission webhook.
    let is_ours =
        || field_sets(live).iter().any(|(it, set)| it.is_installer() && set["f:spec"]["f:replicas"].is_object());
    match count(manifest, live, scaling) {
        Count::AsWritten => {
            let differs = manifest.pointer(POINTER).and_then(Value::as_i64).is_some_and(|it| Some(it) != running);
            differs && (scaling == Scaling::Reset || !is_ours())
        }
        Count::Set(count) => Some(count) != running,
        Count::Leave(_) => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Count::*;
    use super::Scaling::*;
    use super::*;

    #[test]
    fn the_count_is_the_autoscalers_while_there_is_one_and_otherwise_the_charts() {
        const HPA: &str = "kube-controller-manager/scale";
        // The chart's count, the live one, who owns that, the scaling, what is sent, and whether that is a change.
        let table = [
            (None, 3, "davit", Autoscaled, Set(3), false),
            (Some(1), 3, "davit", Autoscaled, Set(3), false),
            (Some(4), 3, "davit", Autoscaled, AsWritten, false),
            (Some(0), 3, "davit", Autoscaled, AsWritten, false),
            (None, 0, "davit", Autoscaled, AsWritten, false),
            (Some(1), 3, HPA, Autoscaled, Leave(3), false),
            (Some(1), 0, "", Autoscaled, Leave(0), false),
            (Some(1), 3, HPA, Unknown, Leave(3), false),
            (Some(1), 3, HPA, Manual, AsWritten, true),
            (Some(1), 3, "scheduler/scale", Manual, Leave(3), false),
            (Some(1), 3, "kubectl/scale", Manual, AsWritten, true),
            (Some(1), 0, "", Manual, AsWritten, true),
            (None, 3, "kubectl/scale", Manual, Leave(3), false),
            (None, 3, "davit", Manual, Set(3), false),
            (None, 1, "davit", Manual, AsWritten, false),
            (Some(2), 3, "keda/scale", Reset, AsWritten, true),
            (Some(2), 3, "davit", Reset, AsWritten, true),
            (None, 3, HPA, Reset, Set(1), true),
        ];
        for (written, running, owner, scaling, expected, is_change) in table {
            let (manager, subresource) = owner.split_once('/').unwrap_or((owner, ""));
            let fields = if owner.is_empty() { json!({}) } else { json!({"f:spec": {"f:replicas": {}}}) };
            let entry = json!({"manager": manager, "subresource": subresource, "fieldsV1": fields});
            let live = json!({"metadata": {"managedFields": [entry]}, "spec": {"replicas": running}});
            let manifest = json!({"spec": {"replicas": written}});
            let found = (count(&manifest, &live, scaling), is_due(&manifest, &live, scaling));
            assert_eq!(found, (expected, is_change), "{written:?} and {running} by {owner}, {scaling:?}");
        }
    }
}
