//! Volume claims: bound, at the size that the chart asks for, and with the attributes that it asks for.

use std::time::Duration;

use serde_json::Value;

use crate::evaluation::Evaluation;
use crate::fields::{explain, join, text, true_condition};
use crate::quantity::amount_of;
use crate::{Binding, Verdict};

/// How long a node gets to grow a file system. It does so only for a claim that a pod mounts, which may never happen.
const NODE_RESIZE: Duration = Duration::from_secs(150);

/// The claim's StorageClass. The old annotation outranks the field, as in the volume controller.
pub fn class_of(claim: &Value) -> &str {
    let annotated = claim["metadata"]["annotations"]["volume.beta.kubernetes.io/storage-class"].as_str();
    annotated.unwrap_or(text(&claim["spec"]["storageClassName"]))
}

/// The driver's word that it will not give the claim the size that it asks for.
pub fn failed_resize(claim: &Value) -> Option<&str> {
    let status = claim["status"]["allocatedResourceStatuses"]["storage"].as_str();
    status.filter(|status| status.ends_with("Infeasible") || status.ends_with("Failed"))
}

impl Evaluation<'_> {
    pub(crate) fn claim(&self) -> Verdict {
        let (class, volume) = (class_of(self.object), text(&self.object["spec"]["volumeName"]));
        match (text(&self.object["status"]["phase"]), self.context.binding) {
            ("Bound", _) => self.bound_claim(),
            ("Lost", _) => Verdict::failed(format!("its volume {volume} is lost")),
            _ if !volume.is_empty() => Verdict::waiting(format!("waiting to be bound to volume {volume}")),
            _ if class.is_empty() => Verdict::waiting("waiting for a volume: it has no StorageClass"),
            (_, Binding::WaitForFirstConsumer) => Verdict::noted("it will be bound when a pod first uses it"),
            (_, Binding::Unreadable) => {
                Verdict::noted(format!("it is not bound yet, and StorageClass {class} may not be read to tell why"))
            }
            (_, Binding::NoSuchClass) => {
                Verdict::waiting(format!("waiting for StorageClass {class}, which does not exist"))
            }
            (_, Binding::Immediate | Binding::Unknown) => {
                Verdict::waiting(format!("waiting for a volume of StorageClass {class}"))
            }
        }
    }

    fn bound_claim(&self) -> Verdict {
        let (claim, status) = (self.object, &self.object["status"]);
        let errors = ["ControllerResizeError", "NodeResizeError", "ModifyVolumeError"];
        let error = errors.iter().find_map(|kind| true_condition(claim, kind)).map(explain).unwrap_or_default();
        let capacity = &status["capacity"]["storage"];
        if amount_of(capacity).is_some_and(|has| Some(has) < self.rule.declared.storage) {
            let short = format!(
                "it has {}, and is to grow to {}",
                text(capacity),
                text(&claim["spec"]["resources"]["requests"]["storage"])
            );
            return match failed_resize(claim) {
                Some(outcome) => Verdict::failed(join(&format!("{short}: {outcome}"), &error)),
                None if true_condition(claim, "FileSystemResizePending").is_some() && !self.is_within(NODE_RESIZE) => {
                    Verdict::noted("its volume has grown, and its file system will when a pod next mounts it")
                }
                None => Verdict::waiting(join(&short, &error)),
            };
        }
        let change = &status["modifyVolumeStatus"];
        match text(&change["status"]) {
            "" => Verdict::READY,
            outcome => {
                let class = text(&change["targetVolumeAttributesClassName"]);
                Verdict::waiting(join(&format!("its change to VolumeAttributesClass {class} is {outcome}"), &error))
            }
        }
    }
}
