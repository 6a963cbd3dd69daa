//! Reading, writing and deleting objects.

use std::sync::Arc;
use std::time::Duration;

use http::Method;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::discovery::{Proof, Resource, Version};
use crate::feed::Signal;
use crate::reference::{escape, segment};
use crate::transport::{ANY_JSON, Request};
use crate::{Cluster, Error, ObjectRef, items, name_of, text, uid_of};

/// The manager that owns the fields which we write.
pub const FIELD_MANAGER: &str = "davit";

const JSON: &str = "application/json";
const PAGE_SIZE: usize = 500;

/// How often a deletion is checked in case the watch has missed it.
const RECHECK: Duration = Duration::from_secs(10);

/// Discovery and the paths that the server answers can disagree for this long when a CRD comes or goes.
const PATH_PATIENCE: Duration = Duration::from_secs(5);
const PATH_PAUSE: Duration = Duration::from_millis(100);

/// What becomes of the objects that a deleted object owns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Propagation {
    /// They are deleted after it.
    Background,
    /// They are deleted first, and it remains until then.
    Foreground,
    /// They stay.
    Orphan,
}

/// How the server has answered a deletion on a condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deletion {
    Done,
    /// The object may remain for a while, as for its finalizers.
    Begun,
    /// The object has been written or made anew since, and is left alone.
    Changed,
    Missing,
}

fn delete_options(propagation: Propagation) -> Value {
    json!({ "apiVersion": "v1", "kind": "DeleteOptions", "propagationPolicy": propagation })
}

fn write_options(dry_run: bool) -> String {
    format!("?fieldManager={FIELD_MANAGER}&fieldValidation=Warn{}", if dry_run { "&dryRun=All" } else { "" })
}

fn reference_to(object: &Value) -> Result<ObjectRef, Error> {
    ObjectRef::of(object).ok_or_else(|| Error::BadObject("an object needs apiVersion, kind and metadata.name".into()))
}

/// Turns "no such object" and "no such kind" into `None`.
fn if_present<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.is_not_found() || error.is_unknown_kind() => Ok(None),
        other => other.map(Some),
    }
}

/// Whether every field that was sent has the same value in the live object.
fn reflects(live: &Value, sent: &Value) -> bool {
    match sent {
        Value::Null => true,
        Value::Object(fields) => fields.iter().all(|(key, value)| {
            matches!(key.as_str(), "resourceVersion" | "managedFields" | "generation") || reflects(&live[key], value)
        }),
        Value::Array(list) => {
            list.len() == items(live).len() && items(live).iter().zip(list).all(|(live, sent)| reflects(live, sent))
        }
        _ => live == sent,
    }
}

/// The server answers the deletion of an object that goes at once with its uid, or for some core kinds with the object.
fn shows_it_gone(answer: &Value) -> bool {
    match text(&answer["kind"]) {
        "Status" => answer["status"] == "Success" && answer["details"]["uid"].is_string(),
        _ => answer["apiVersion"] == "v1" && answer["metadata"]["deletionTimestamp"].is_null(),
    }
}

/// The objects of a list, whose items lack their kind.
fn take_items(page: &mut Value, resource: &Resource) -> Vec<Value> {
    let mut objects = page.get_mut("items").and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default();
    objects.retain(Value::is_object);
    for object in &mut objects {
        (object["apiVersion"], object["kind"]) = (resource.api_version.as_str().into(), resource.kind.as_str().into());
    }
    objects
}

impl Cluster {
    /// The object, with its `managedFields`, in another version if its own is not served. `None` only if the API
    /// server says that it does not exist, or no longer serves its kind.
    pub async fn get(&self, object: &ObjectRef) -> Result<Option<Value>, Error> {
        let request = |resource: &Resource| Ok(Request::get(self.path_of(resource, object)?));
        if_present(self.call(object, Version::Any, Proof::Recent, request).await)
    }

    /// The objects of a kind in exactly this version, in one namespace or in all.
    pub async fn list(
        &self,
        api_version: &str,
        kind: &str,
        namespace: Option<&str>,
        label_selector: Option<&str>,
    ) -> Result<Vec<Value>, Error> {
        let query = label_selector.map(|selector| format!("&labelSelector={}", escape(selector))).unwrap_or_default();
        self.list_by(api_version, kind, namespace, &query).await
    }

    /// The pods of a namespace that run as this ServiceAccount.
    pub async fn pods_of_account(&self, namespace: &str, account: &str) -> Result<Vec<Value>, Error> {
        let query = format!("&fieldSelector={}", escape(&format!("spec.serviceAccountName={account}")));
        self.list_by("v1", "Pod", Some(namespace), &query).await
    }

    async fn list_by(
        &self,
        api_version: &str,
        kind: &str,
        namespace: Option<&str>,
        query: &str,
    ) -> Result<Vec<Value>, Error> {
        let resource = self.resolve(api_version, kind, Version::Exact, Proof::Recent).await?;
        let listed = self.list_pages(&resource, namespace.filter(|it| !it.is_empty()), query).await;
        if listed.as_ref().is_err_and(Error::is_unknown_path) {
            self.rediscover().await?;
            self.resolve(api_version, kind, Version::Exact, Proof::Recent).await?;
        }
        Ok(listed?.0)
    }

    /// Up to `limit` objects of a kind in a namespace, and whether those are all. Releases' records are left out, as
    /// they are large and no chart holds one.
    pub async fn list_first(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        limit: usize,
    ) -> Result<(Vec<Value>, bool), Error> {
        let resource = self.resolve(api_version, kind, Version::Exact, Proof::Recent).await?;
        let mut path = format!("{}?limit={limit}", resource.collection(Some(namespace))?);
        if (api_version, kind) == ("v1", "Secret") {
            path += &format!("&fieldSelector={}", escape("type!=helm.sh/release.v1,type!=davit.dev/release.v1"));
        }
        let mut page = self.json(&Request::get(path)).await?;
        Ok((take_items(&mut page, &resource), text(&page["metadata"]["continue"]).is_empty()))
    }

    /// Applies the object on the server, taking over any field that it sets.
    pub async fn apply(&self, object: &Value, dry_run: bool) -> Result<Value, Error> {
        let target = reference_to(object)?;
        let request = |resource: &Resource| {
            let path = format!("{}{}&force=true", self.path_of(resource, &target)?, write_options(dry_run));
            Ok(Request::write(Method::PATCH, path, "application/apply-patch+yaml", object))
        };
        self.write(&target, dry_run, request).await
    }

    /// Creates the object, which may have a `generateName` in place of a name.
    pub async fn create(&self, object: &Value, dry_run: bool) -> Result<Value, Error> {
        let target = match object["metadata"]["generateName"].as_str().filter(|_| name_of(object).is_empty()) {
            Some(prefix) => {
                let metadata = json!({ "name": prefix, "namespace": object["metadata"]["namespace"] });
                reference_to(
                    &json!({ "apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": metadata }),
                )?
            }
            None => reference_to(object)?,
        };
        let proof = if dry_run { Proof::Recent } else { Proof::Fresh };
        let resource = self.resolve(&target.api_version, &target.kind, Version::Exact, proof).await?;
        let path = resource.collection(Some(self.namespace_of(&target)))? + &write_options(dry_run);
        let request = Request::write(Method::POST, path, JSON, object).repeatable(!name_of(object).is_empty());
        self.write_once(&target, object, &request).await
    }

    /// Replaces the object, provided that its `resourceVersion` is still the live one.
    pub async fn replace(&self, object: &Value, dry_run: bool) -> Result<Value, Error> {
        let target = reference_to(object)?;
        let resource = self.resolve(&target.api_version, &target.kind, Version::Exact, Proof::Fresh).await?;
        let path = self.path_of(&resource, &target)? + &write_options(dry_run);
        self.write_once(&target, object, &Request::write(Method::PUT, path, JSON, object)).await
    }

    /// Sends a JSON merge patch.
    pub async fn merge_patch(&self, object: &ObjectRef, patch: &Value) -> Result<Value, Error> {
        let request = |resource: &Resource| {
            let path = self.path_of(resource, object)? + &write_options(false);
            Ok(Request::write(Method::PATCH, path, "application/merge-patch+json", patch))
        };
        self.call(object, Version::Any, Proof::Fresh, request).await
    }

    /// Asks for the object's deletion. Succeeds too if it is gone, or if another `uid` now has its name. Returns
    /// whether the answer shows that it is gone.
    pub async fn delete(&self, object: &ObjectRef, uid: Option<&str>, propagation: Propagation) -> Result<bool, Error> {
        let mut options = delete_options(propagation);
        if let Some(uid) = uid {
            options["preconditions"] = json!({ "uid": uid });
        }
        let request =
            |resource: &Resource| Ok(Request::write(Method::DELETE, self.path_of(resource, object)?, JSON, &options));
        match if_present(self.call(object, Version::Any, Proof::Recent, request).await) {
            Err(conflict) if conflict.is_conflict() => match self.get(object).await? {
                Some(live)
                    if uid.is_none_or(|uid| uid == uid_of(&live))
                        && live["metadata"]["deletionTimestamp"].is_null() =>
                {
                    Err(conflict)
                }
                _ => Ok(false),
            },
            other => Ok(other?.is_none_or(|answer| shows_it_gone(&answer))),
        }
    }

    /// Deletes `live` unless it has been written since it was read.
    pub async fn delete_unchanged(&self, live: &Value, propagation: Propagation) -> Result<Deletion, Error> {
        let (object, metadata) = (reference_to(live)?, &live["metadata"]);
        let mut options = delete_options(propagation);
        options["preconditions"] = json!({ "uid": metadata["uid"], "resourceVersion": metadata["resourceVersion"] });
        let request =
            |resource: &Resource| Ok(Request::write(Method::DELETE, self.path_of(resource, &object)?, JSON, &options));
        Ok(match if_present(self.call(&object, Version::Any, Proof::Recent, request).await) {
            Err(conflict) if conflict.is_conflict() => Deletion::Changed,
            answer => match answer? {
                Some(answer) if shows_it_gone(&answer) => Deletion::Done,
                Some(_) => Deletion::Begun,
                None => Deletion::Missing,
            },
        })
    }

    /// Waits until the object with this `uid` no longer exists.
    pub async fn wait_gone(&self, object: &ObjectRef, uid: &str, limit: Duration) -> Result<(), Error> {
        let started = Instant::now();
        let resolved = self.resolve(&object.api_version, &object.kind, Version::Any, Proof::Recent).await;
        let Some(resource) = if_present(resolved)? else { return Ok(()) };
        let (feed, gone) = (self.feed_of_changes(&resource, self.namespace_of(object))?, CancellationToken::new());
        let wake = Arc::new(Notify::new());
        let (waker, seen_gone, ours) = (wake.clone(), gone.clone(), uid.to_owned());
        let _subscription = feed.subscribe(&object.name, move |signal| match signal {
            Signal::Changed(_) => {}
            Signal::Deleted(last) if uid_of(last) == ours => seen_gone.cancel(),
            Signal::Deleted(_) | Signal::Gap => waker.notify_one(),
        });
        let reads = async {
            loop {
                // The feed tells only of what happens after its start, so a read before that has to be repeated.
                let is_watched = feed.has_started();
                let Some(live) = self.get(object).await?.filter(|live| uid_of(live) == uid) else { return Ok(()) };
                let left = limit.saturating_sub(started.elapsed());
                if left.is_zero() {
                    let finalizers =
                        [&live["metadata"], &live["spec"]].into_iter().flat_map(|it| items(&it["finalizers"]));
                    let finalizers = finalizers.map(|finalizer| text(finalizer).to_owned()).collect();
                    return Err(Error::NotGone { object: object.to_string(), finalizers });
                }
                let news = async { if is_watched { wake.notified().await } else { feed.started().await } };
                // Woken or not, the next read decides.
                let _ = timeout(left.min(RECHECK), news).await;
            }
        };
        gone.run_until_cancelled(reads).await.unwrap_or(Ok(()))
    }

    pub(crate) fn namespace_of<'a>(&'a self, object: &'a ObjectRef) -> &'a str {
        object.namespace.as_deref().filter(|namespace| !namespace.is_empty()).unwrap_or(self.default_namespace())
    }

    fn path_of(&self, resource: &Resource, object: &ObjectRef) -> Result<String, Error> {
        Ok(format!("{}/{}", resource.collection(Some(self.namespace_of(object)))?, segment(&object.name)?))
    }

    /// All pages of a list, and its `resourceVersion`. `query` is empty or starts with `&`.
    pub(crate) async fn list_pages(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        query: &str,
    ) -> Result<(Vec<Value>, String), Error> {
        self.list_pages_as(ANY_JSON, resource, namespace, query).await
    }

    pub(crate) async fn list_pages_as(
        &self,
        accept: &'static str,
        resource: &Resource,
        namespace: Option<&str>,
        query: &str,
    ) -> Result<(Vec<Value>, String), Error> {
        let collection = resource.collection(namespace)?;
        let (mut objects, mut paging) = (Vec::new(), format!("limit={PAGE_SIZE}"));
        loop {
            let mut page =
                match self.json(&Request::get(format!("{collection}?{paging}{query}")).accepting(accept)).await {
                    // The snapshot has expired. One unpaged list cannot.
                    Err(Error::Api(refusal)) if refusal.code == 410 && paging.contains("continue") => {
                        (objects, paging) = (Vec::new(), "limit=0".into());
                        continue;
                    }
                    other => other?,
                };
            objects.extend(take_items(&mut page, resource));
            match text(&page["metadata"]["continue"]) {
                "" => return Ok((objects, text(&page["metadata"]["resourceVersion"]).into())),
                token => paging = format!("limit={PAGE_SIZE}&continue={}", escape(token)),
            }
        }
    }

    async fn write(
        &self,
        object: &ObjectRef,
        dry_run: bool,
        request: impl Fn(&Resource) -> Result<Request, Error>,
    ) -> Result<Value, Error> {
        let answer =
            self.call(object, Version::Exact, if dry_run { Proof::Recent } else { Proof::Fresh }, request).await;
        if !dry_run {
            self.shared.discovery.note_write(&object.kind);
        }
        answer
    }

    /// Sends a write that fails when it is repeated. If an answer was lost and the repeat then fails, the live
    /// object tells whether the first attempt took effect.
    async fn write_once(&self, object: &ObjectRef, sent: &Value, request: &Request) -> Result<Value, Error> {
        let answer = self.json(request).await;
        self.shared.discovery.note_write(&object.kind);
        match answer {
            Err(error) if request.is_in_doubt() && (error.is_already_exists() || error.is_conflict()) => {
                self.get(object).await?.filter(|live| reflects(live, sent)).ok_or(error)
            }
            Err(error) if error.is_unknown_path() => self.rediscover().await.and(Err(error)),
            other => other,
        }
    }

    /// Sends a request for the object's kind, looking the kind up again if the server does not know its path.
    async fn call(
        &self,
        object: &ObjectRef,
        version: Version,
        proof: Proof,
        request: impl Fn(&Resource) -> Result<Request, Error>,
    ) -> Result<Value, Error> {
        let (started, mut pause) = (Instant::now(), Duration::ZERO);
        loop {
            let resource = self.resolve(&object.api_version, &object.kind, version, proof).await?;
            match self.json(&request(&resource)?).await {
                Err(error)
                    if error.is_unknown_path()
                        && (pause.is_zero() || started.elapsed() < self.patience.min(PATH_PATIENCE)) =>
                {
                    sleep(pause).await;
                    pause = pause * 2 + PATH_PAUSE;
                    self.rediscover().await?;
                }
                answer => return answer,
            }
        }
    }
}
