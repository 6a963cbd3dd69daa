//! What a manifest asks for. Only that can excuse an object which is not ready, and nothing that others have set.

use serde_json::Value;

use crate::fields::{items, text};
use crate::quantity::amount_of;
use crate::status::{asks_to_idle, is_paused};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Declared {
    pub pause: Pause,
    /// The size that a claim is to have.
    pub storage: Option<f64>,
    /// The minimum of the chart's autoscaler for this workload.
    pub least_replicas: i64,
    /// For a bare Pod, the containers that ran before the apply, each as its id and the image that its spec had.
    pub earlier_containers: Vec<(String, String)>,
}

/// How far a manifest lets its object rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pause {
    #[default]
    None,
    /// Something in it asks the object to stop, hibernate or wait at a step.
    Idle,
    /// Its spec pauses or suspends the object.
    Paused,
}

impl Declared {
    pub fn of(manifest: &Value) -> Self {
        let pause = match is_paused(manifest) {
            true => Pause::Paused,
            false if manifest["apiVersion"].as_str().is_some_and(|it| it.contains('.')) && asks_to_idle(manifest) => {
                Pause::Idle
            }
            false => Pause::None,
        };
        Self { pause, storage: amount_of(&manifest["spec"]["resources"]["requests"]["storage"]), ..Self::default() }
    }

    /// Notes the containers of the live `pod`, which the kubelet replaces only some time after their images change.
    pub fn follow(&mut self, pod: &Value) {
        let image = |name: &Value| {
            items(&pod["spec"]["containers"]).iter().find(|it| it["name"] == *name).map(|it| text(&it["image"]))
        };
        let statuses = items(&pod["status"]["containerStatuses"]).iter();
        let earlier = statuses.filter_map(|it| Some((it["containerID"].as_str()?.into(), image(&it["name"])?.into())));
        self.earlier_containers = earlier.collect();
    }
}
