//! One release in a namespace of its own, and an engine that asks for its steps.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use davit_histories::chart::Chart;
use davit_histories::event::{Run, Trouble};
use davit_histories::{Level, Outcome};
use davit_release::{
    CheckedPlan, Cluster, Connector, Deploy, DestroyOptions, DestroyPlan, Engine, Key, Op, Plan, Purpose, ReleaseId,
    Report, Result, Rollback, Spec, digest, lock, prepare, text,
};
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use crate::proxy::{Proxy, Write};
use crate::server::{Server, path_of};

const KINDS: [(&str, &str); 8] = [
    ("v1", "ConfigMap"),
    ("v1", "PersistentVolumeClaim"),
    ("v1", "Secret"),
    ("v1", "Service"),
    ("v1", "ServiceAccount"),
    ("apps/v1", "Deployment"),
    ("apps/v1", "StatefulSet"),
    ("autoscaling/v2", "HorizontalPodAutoscaler"),
];

pub struct Release<'a> {
    server: &'a Server,
    id: ReleaseId,
    engine: Engine,
    folder: TempDir,
    /// The owner token in the engine's state.
    owner: Mutex<Option<String>>,
    /// Whether the user has lost a state, and therefore sets `adopt`.
    adopts: bool,
}

/// The writes that a plan names, each as whether it is a deletion, a plural and a name. `None` while any write may be.
type Allowed = Mutex<Option<HashSet<(bool, String, String)>>>;

fn allowed_by(plan: &Plan, is_owner_new: bool) -> HashSet<(bool, String, String)> {
    let may_write_any = is_owner_new || plan.has_acting_pre_hook();
    let objects = (0..plan.objects.len()).filter(|index| may_write_any || plan.objects[*index].change.writes());
    let hooks = plan.due_hooks().map(|turn| plan.hook_object(turn));
    let written = objects.map(|index| plan.object(index)).chain(hooks).map(|object| (false, &object.key));
    let of_hooks = plan.due_hooks().flat_map(|turn| [&turn.renews, &turn.cleans_on_success]).flatten();
    let removed = plan.removals.iter().filter_map(|removal| removal.permit());
    let deleted = plan.permits().chain(of_hooks).chain(removed).map(|permit| (true, permit.key()));
    let grown = plan.objects.iter().flat_map(|object| &object.growth).map(|growth| (false, &growth.claim));
    let detaches = plan.permits().any(|permit| permit.detaches());
    let detached = plan.removals.iter().filter(|it| detaches && (it.key.is_claim() || it.key.is_stateful_set()));
    let written = written.chain(grown).chain(detached.map(|removal| (false, &removal.key)));
    let write = |(is_deletion, key): (bool, &Key)| (is_deletion, key.kind.to_lowercase() + "s", key.name.clone());
    written.chain(deleted).map(write).collect()
}

fn is_of_record(write: &Write) -> bool {
    let is_stored = ["davit.", "sh.helm.release."].iter().any(|prefix| write.name.starts_with(prefix));
    write.plural == "leases" || write.name == "secrets" || (write.plural == "secrets" && is_stored)
}

impl<'a> Release<'a> {
    pub fn new(server: &'a Server, is_by_pulumi: bool) -> Self {
        let id = ReleaseId { namespace: format!("history-{}", &digest::token().unwrap()[..10]), name: "shop".into() };
        let engine = if is_by_pulumi { Engine::Pulumi } else { Engine::Terraform };
        let mut release =
            Self { server, id, engine, folder: TempDir::new().unwrap(), owner: None.into(), adopts: false };
        release.create(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": release.id.namespace}}));
        release
    }

    fn spec(&self, chart: &Chart, run: &Run) -> Spec {
        let folder = self.folder.path();
        let manifests: Vec<_> = chart.objects(&self.id.namespace).iter().map(Value::to_string).collect();
        std::fs::create_dir_all(folder.join("templates")).unwrap();
        std::fs::write(folder.join("Chart.yaml"), "apiVersion: v2\nname: shop\nversion: 1.0.0\n").unwrap();
        std::fs::write(folder.join("templates/all.yaml"), manifests.join("\n---\n")).unwrap();
        let inputs = json!({
            "chart": folder, "name": self.id.name, "namespace": self.id.namespace, "timeout": 60, "adopt": self.adopts,
            "sensitiveValues": {"password": chart.given_password()}, "rollbackOnFailure": run.rolls_back,
            "deleteData": if run.has_consent { json!(["*"]) } else { json!([]) },
        });
        Spec::parse(inputs.into(), self.engine).unwrap()
    }

    /// Runs `work` as a process of its own would run: a kill ends all of its tasks at once.
    fn process(&self, trouble: Trouble, work: impl AsyncFnOnce(&Cluster, &Report, &Allowed) -> Result<()>) -> Outcome {
        let (Server { runtime, api }, namespace) = (self.server, &self.id.namespace);
        let proxy = runtime.block_on(Proxy::start(api, namespace, trouble));
        let (output, allowed) = (Arc::new(Mutex::new(String::new())), Allowed::new(Some(HashSet::new())));
        let said = Arc::clone(&output);
        let report = Report::new(move |_, line| *lock(&said) += &format!("{line}\n"));
        let run = async {
            let connector = Connector::new(json!({"host": proxy.url, "token": api.token}).into())?;
            work(connector.cluster().await?, &report, &allowed).await
        };
        let process = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let ended = process.block_on(proxy.killed.run_until_cancelled(Box::pin(run)));
        process.shutdown_background();
        proxy.killed.cancel();
        runtime.block_on(async {
            // The next run comes so much later that it need not wait for the Lease to expire.
            for lease in api.list("coordination.k8s.io/v1", "Lease", namespace).await {
                let long_ago = json!({"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}});
                api.ask(Method::PATCH, &path_of(&lease), &long_ago).await;
            }
        });
        let (allowed, writes) = (lock(&allowed), lock(&proxy.writes));
        let is_named = |it: &Write| {
            allowed.as_ref().is_none_or(|all| all.contains(&(it.is_deletion, it.plural.clone(), it.name.clone())))
        };
        Outcome {
            error: ended.map_or(Some("killed".into()), |result| result.err().map(|error| error.message)),
            output: lock(&output).clone(),
            unplanned: writes
                .iter()
                .filter(|it| !is_of_record(it) && !is_named(it))
                .map(|it| format!("{it:?}"))
                .collect(),
        }
    }

    async fn plan(&self, cluster: &Cluster, spec: Spec, report: &Report) -> Result<CheckedPlan> {
        let plan = prepare(Some(cluster), spec, Purpose::Apply, report).await?;
        plan.admit(lock(&self.owner).as_deref())?;
        plan.dry_run(Some(cluster), report).await
    }

    async fn deploy(&self, deploy: &Deploy, owner: String, report: &Report) -> Result<()> {
        deploy.set_owner(&owner);
        // Pulumi asks for each change, in any order within a round, and stores the token with the first.
        let rounds =
            deploy.plan.stages.iter().flat_map(|stage| &stage.rounds).filter(|_| self.engine == Engine::Pulumi);
        for step in rounds.flat_map(|round| round.iter().rev()) {
            let is_shown = match step.op {
                Op::Apply { object, .. } => deploy.is_due(object),
                op => matches!(op, Op::Open | Op::Hook(_)),
            };
            if is_shown {
                deploy.run(step.id, report).await?;
                *lock(&self.owner) = Some(owner.clone());
            }
        }
        let (_, lease) = deploy.finish_holding_lease(report).await?;
        *lock(&self.owner) = Some(owner);
        if let Some(lease) = lease {
            lease.release().await;
        }
        Ok(())
    }

    fn uninstall(&self, release: &ReleaseId, owner: Option<&str>, trouble: Trouble) -> Outcome {
        self.process(trouble, async |cluster, report, allowed| {
            let is_by_engine = self.engine == Engine::Pulumi && owner.is_some();
            let options = DestroyOptions { is_by_engine, ..DestroyOptions::default() };
            let Some(planned) = DestroyPlan::read(cluster, release, owner, options, report).await? else {
                return Ok(());
            };
            *lock(allowed) = Some(allowed_by(&planned.plan, false));
            let mut held: Vec<_> =
                planned.plan.removals.iter().filter(|it| is_by_engine && it.is_in_engine_state).cloned().collect();
            held.sort_by_key(|removal| removal.place);
            let destroy = planned.start(cluster, &CancellationToken::new(), report);
            destroy.begin(report).await?;
            for removal in held.iter().rev() {
                destroy.delete(&removal.key, report).await?;
            }
            destroy.finish(report).await
        })
    }
}

impl Level for Release<'_> {
    fn namespace(&self) -> &str {
        &self.id.namespace
    }

    fn objects(&mut self) -> Vec<Value> {
        let (Server { runtime, api }, namespace) = (self.server, self.id.namespace.as_str());
        let lists = KINDS.map(|(api_version, kind)| api.list(api_version, kind, namespace));
        let mut objects = runtime.block_on(futures::future::join_all(lists)).concat();
        let path = format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/buckets.{namespace}.example.com");
        if let crd @ Value::Object(_) = runtime.block_on(api.ask(Method::GET, &path, &Value::Null)) {
            objects.extend(runtime.block_on(api.list(&format!("{namespace}.example.com/v1"), "Bucket", namespace)));
            objects.push(crd);
        }
        objects
    }

    fn up(&mut self, chart: &Chart, run: &Run) -> Outcome {
        let outcome = self.process(run.trouble, async |cluster, report, allowed| {
            let plan = self.plan(cluster, self.spec(chart, run), report).await?;
            let owner = lock(&self.owner).clone().map_or_else(digest::token, Ok)?;
            // A rollback has a plan of its own.
            let is_owner_new = plan.opening.owner.as_ref() != Some(&owner);
            *lock(allowed) = (!run.rolls_back).then(|| allowed_by(&plan, is_owner_new));
            self.deploy(&Deploy::new(plan, cluster, &CancellationToken::new()), owner, report).await
        });
        self.adopts &= outcome.error.is_some();
        outcome
    }

    fn destroy(&mut self, trouble: Trouble) -> Outcome {
        let owner = lock(&self.owner).clone().filter(|_| !self.adopts);
        let outcome = self.uninstall(&self.id, owner.as_deref(), trouble);
        lock(&self.owner).take_if(|_| outcome.error.is_none());
        // What a destroy without the engine has left half done is no state's.
        self.adopts |= owner.is_none() && outcome.error.is_some();
        outcome
    }

    fn go_back(&mut self, trouble: Trouble) -> Option<Outcome> {
        Some(self.process(trouble, async |cluster, report, allowed| {
            let Some(rollback) = Rollback::plan(cluster, &self.id, Default::default(), report).await? else {
                return Ok(());
            };
            *lock(allowed) = Some(allowed_by(&rollback.plan, false));
            rollback.run(cluster, &CancellationToken::new(), report).await
        }))
    }

    fn work_left(&mut self, chart: &Chart, run: &Run) -> Option<String> {
        let mut has_work = true;
        let outcome = self.process(Trouble::None, async |cluster, report, _| {
            has_work = self.plan(cluster, self.spec(chart, run), report).await?.has_work(lock(&self.owner).as_deref());
            Ok(())
        });
        has_work.then(|| format!("{outcome:#?}"))
    }

    fn lose_state(&mut self) {
        (self.owner, self.adopts) = (None.into(), true);
    }

    fn uninstall_copy(&mut self) -> Outcome {
        let copy = Release::new(self.server, false).id;
        for mut secret in self.objects().into_iter().filter(|it| text(it, "/metadata/name").starts_with("davit.")) {
            let metadata = &secret["metadata"];
            secret["metadata"] =
                json!({"name": metadata["name"], "labels": metadata["labels"], "namespace": copy.namespace});
            self.create(secret);
        }
        self.uninstall(&copy, None, Trouble::None)
    }

    fn create(&mut self, object: Value) {
        self.server.runtime.block_on(self.server.api.create(&object));
    }

    fn patch(&mut self, live: &Value, patch: Value) {
        let (Server { runtime, api }, path) = (self.server, path_of(live));
        runtime.block_on(async {
            api.ask(Method::PATCH, &path, &patch).await;
            // A run with nothing to do does not wait for the pods that a person has asked for a moment ago.
            let Some(wanted) = patch["spec"]["replicas"].as_u64() else { return };
            for _ in 0..200 {
                if api.ask(Method::GET, &path, &Value::Null).await["status"]["readyReplicas"] == wanted {
                    break;
                }
                tokio::time::sleep(std::time::Duration::from_millis(50)).await;
            }
        });
    }

    fn delete(&mut self, live: &Value) {
        self.server.runtime.block_on(self.server.api.ask(Method::DELETE, &path_of(live), &Value::Null));
    }
}
