//! Questions that the previews of one run share, and the one about the account's own rights.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use http::Method;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::discovery::{Proof, Version};
use crate::transport::Request;
use crate::{Cluster, Error, ObjectRef, group_of, lock};

type Answer = Arc<OnceCell<Option<Arc<Value>>>>;

#[derive(Default)]
pub(crate) struct Answers(Mutex<HashMap<String, Answer>>);

impl Answers {
    /// Any write may change an answer.
    pub(crate) fn forget(&self) {
        lock(&self.0).clear();
    }
}

impl Cluster {
    /// The answer to `question`, for which `ask` is run only once until this process next writes to the cluster.
    pub async fn shared_answer(
        &self,
        question: String,
        ask: impl Future<Output = Option<Value>>,
    ) -> Option<Arc<Value>> {
        let answer = lock(&self.shared.answers.0).entry(question).or_default().clone();
        answer.get_or_init(async || ask.await.map(Arc::new)).await.clone()
    }

    /// Whether the account may use `verb` on the object. An empty name stands for any, and the kind `*` for all.
    pub async fn may(&self, verb: &str, object: &ObjectRef) -> Result<bool, Error> {
        let (group, plural, namespace) = match object.kind.as_str() {
            "*" => ("*", "*".into(), ""),
            kind => {
                let resource = self.resolve(&object.api_version, kind, Version::Any, Proof::Recent).await?;
                let namespace = if resource.is_namespaced { self.namespace_of(object) } else { "" };
                (group_of(&object.api_version), resource.plural, namespace)
            }
        };
        let attributes =
            json!({"verb": verb, "group": group, "resource": plural, "namespace": namespace, "name": object.name});
        let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview", "spec": {"resourceAttributes": attributes}});
        let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews?fieldManager=davit&dryRun=All";
        Ok(
            self.json(&Request::write(Method::POST, path.into(), "application/json", &review)).await?["status"]["allowed"]
                == true,
        )
    }
}
