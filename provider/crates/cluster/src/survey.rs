//! Looks at many objects without a watch, and without a request for each.

use davit_readiness::{Context, Judge, Rule, is_custom};
use serde_json::Value;

use crate::discovery::{Proof, Version};
use crate::reference::escape;
use crate::{Cluster, Error, group_of, text};

/// A server that does not know the first form sends whole objects.
const METADATA: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

impl Cluster {
    /// Like [`Cluster::list`], but each object may have only its `metadata`.
    pub async fn list_metadata(
        &self,
        api_version: &str,
        kind: &str,
        namespace: Option<&str>,
        label_selector: &str,
    ) -> Result<Vec<Value>, Error> {
        let resource = self.resolve(api_version, kind, Version::Exact, Proof::Recent).await?;
        let query = format!("&labelSelector={}", escape(label_selector));
        Ok(self.list_pages_as(METADATA, &resource, namespace, &query).await?.0)
    }

    /// Whether an object that was not just applied is ready on its own evidence. If not, only a tracker can tell how it stands.
    pub async fn is_plainly_ready(&self, live: &Value, rule: &Rule) -> Result<bool, Error> {
        let (api_version, kind) = (text(&live["apiVersion"]), text(&live["kind"]));
        let resource = self.resolve(api_version, kind, Version::Any, Proof::Recent).await?;
        let is_ours_to_judge = rule.success.is_empty() && is_custom(group_of(api_version), kind);
        let definition = if is_ours_to_judge { self.definition_of(&resource).await } else { None };
        let context = Context {
            has_status_subresource: resource.has_status,
            definition: definition.as_deref(),
            ..Context::default()
        };
        Ok(Judge::at_rest(rule, live, &context).verdict.is_ready())
    }
}
