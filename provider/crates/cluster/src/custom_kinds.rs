//! What the cluster shows of a custom kind's status: its CRD, and the other objects of the kind.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use davit_readiness::{Definition, shows_a_report_is_due};
use tokio::time::Instant;

use crate::discovery::Resource;
use crate::transport::Request;
use crate::{Cluster, group_of, items, lock};

/// The objects of one kind are applied together, and share an answer of this age.
const FRESH: Duration = Duration::from_secs(2);

/// How many objects of a kind are looked at.
const SAMPLE: usize = 50;

type Answer<T> = Arc<tokio::sync::Mutex<Option<(Instant, T)>>>;

/// Recent answers to one question, by kind.
#[derive(Default)]
struct Answers<T>(Mutex<HashMap<(String, String), Answer<T>>>);

impl<T: Clone> Answers<T> {
    async fn get(&self, resource: &Resource, ask: impl Future<Output = T>) -> T {
        let key = (resource.api_version.clone(), resource.plural.clone());
        let slot = lock(&self.0).entry(key).or_default().clone();
        let mut slot = slot.lock().await;
        match &*slot {
            Some((at, answer)) if at.elapsed() < FRESH => answer.clone(),
            _ => {
                let answer = ask.await;
                slot.insert((Instant::now(), answer)).1.clone()
            }
        }
    }
}

#[derive(Default)]
pub(crate) struct CustomKinds {
    definitions: Answers<Option<Arc<Definition>>>,
    with_status: Answers<bool>,
}

impl Cluster {
    /// `None` if the kind has no CRD, or the user may not read it.
    pub(crate) async fn definition_of(&self, resource: &Resource) -> Option<Arc<Definition>> {
        let name = format!("{}.{}", resource.plural, group_of(&resource.api_version));
        let request = Request::get(format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}"));
        let ask = async { Definition::of(&self.json(&request).await.ok()?, &resource.api_version).map(Arc::new) };
        self.shared.custom_kinds.definitions.get(resource, ask).await
    }

    /// Whether a controller has reported on the readiness of an object of the kind that the user may list.
    pub(crate) async fn has_any_status(&self, resource: &Resource, namespace: &str) -> bool {
        let ask = async {
            for scope in [Some(namespace), None] {
                let Ok(collection) = resource.collection(scope) else { continue };
                let page = self.json(&Request::get(format!("{collection}?limit={SAMPLE}"))).await;
                if page.is_ok_and(|page| items(&page["items"]).iter().any(shows_a_report_is_due)) {
                    return true;
                }
            }
            false
        };
        self.shared.custom_kinds.with_status.get(resource, ask).await
    }
}
