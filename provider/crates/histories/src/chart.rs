//! A chart with a database and a web server, and the knobs by which a history edits it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

/// The passwords that a chart may be given. No output may hold one.
pub const PLANTED: [&str; 2] = ["planted-Xq7w", "planted-Zp3k"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Knob {
    WebName,
    WebSelector,
    WebImage,
    WebReplicas,
    Autoscaler,
    Service,
    Settings,
    SetName,
    SetSelector,
    SetService,
    SetImage,
    SetReplicas,
    FirstOrdinal,
    Partition,
    ClaimTemplates,
    Retention,
    Claim,
    Password,
    PreHook,
    PostHook,
    Account,
    Crd,
}

/// Each knob, with the number of its settings.
pub const KNOBS: [(Knob, u8); 22] = [
    (Knob::WebName, 3),
    (Knob::WebSelector, 2),
    (Knob::WebImage, 2),
    (Knob::WebReplicas, 3),
    (Knob::Autoscaler, 2),
    (Knob::Service, 3),
    (Knob::Settings, 4),
    (Knob::SetName, 3),
    (Knob::SetSelector, 2),
    (Knob::SetService, 2),
    (Knob::SetImage, 2),
    (Knob::SetReplicas, 3),
    (Knob::FirstOrdinal, 2),
    (Knob::Partition, 2),
    (Knob::ClaimTemplates, 4),
    (Knob::Retention, 4),
    (Knob::Claim, 4),
    (Knob::Password, 5),
    (Knob::PreHook, 3),
    (Knob::PostHook, 2),
    (Knob::Account, 3),
    (Knob::Crd, 3),
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Chart(pub BTreeMap<Knob, u8>);

impl Chart {
    pub fn setting(&self, knob: Knob) -> usize {
        self.0.get(&knob).copied().unwrap_or(0).into()
    }

    fn choose<T: Clone, const N: usize>(&self, knob: Knob, settings: [T; N]) -> T {
        settings[self.setting(knob)].clone()
    }

    /// The value that the chart is given as `password`.
    pub fn given_password(&self) -> &'static str {
        PLANTED[self.setting(Knob::Password) % 2]
    }

    /// Whether the chart makes up its password, and is not given one.
    pub fn draws_password(&self) -> bool {
        matches!(self.setting(Knob::Password), 0 | 3)
    }

    /// The manifests. That of the Secret `login` holds template actions.
    pub fn objects(&self, namespace: &str) -> Vec<Value> {
        let all = [self.web(), self.database(), self.configuration(), self.hooks(), self.custom_kind(namespace)];
        let mut all = all.concat();
        for object in all.iter_mut().filter(|object| object["kind"] != "CustomResourceDefinition") {
            object["metadata"]["namespace"] = namespace.into();
        }
        all
    }

    fn workload(&self, kind: &str, name: &str, [selector, image, replicas]: [Knob; 3]) -> Value {
        let labels = json!({"app": name, "selector": self.choose(selector, ["a", "b"])});
        let container = json!({"name": "main", "image": self.choose(image, ["app:1", "app:2"])});
        let mut workload = object("apps/v1", kind, name);
        workload["spec"] = json!({"selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}}});
        if let Some(count) = self.choose(replicas, [None, Some(1), Some(2)]) {
            workload["spec"]["replicas"] = count.into();
        }
        workload
    }

    fn web(&self) -> Vec<Value> {
        let Some(name) = self.choose(Knob::WebName, [Some("web"), Some("site"), None]) else { return Vec::new() };
        let mut web = self.workload("Deployment", name, [Knob::WebSelector, Knob::WebImage, Knob::WebReplicas]);
        if self.setting(Knob::Account) > 0 {
            web["spec"]["template"]["spec"]["serviceAccountName"] = "runner".into();
        }
        let mut scaler = object("autoscaling/v2", "HorizontalPodAutoscaler", "web");
        scaler["spec"] =
            json!({"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}, "maxReplicas": 3});
        let mut service = object("v1", "Service", "web");
        service["spec"] = json!({"ports": [{"port": 80}]});
        let mut headless = service.clone();
        headless["spec"]["clusterIP"] = "None".into();
        let scaler = self.choose(Knob::Autoscaler, [None, Some(scaler)]);
        let service = self.choose(Knob::Service, [None, Some(service), Some(headless)]);
        [Some(web), scaler, service].into_iter().flatten().collect()
    }

    fn database(&self) -> Vec<Value> {
        let Some(name) = self.choose(Knob::SetName, [Some("db"), Some("store"), None]) else { return Vec::new() };
        let mut set = self.workload("StatefulSet", name, [Knob::SetSelector, Knob::SetImage, Knob::SetReplicas]);
        let template = |name, size| json!({"metadata": {"name": name}, "spec": claim_spec("fast", size)});
        let (spec, data) = (&mut set["spec"], template("data", "1Gi"));
        spec["serviceName"] = self.choose(Knob::SetService, ["peers", "members"]).into();
        spec["podManagementPolicy"] = "Parallel".into();
        spec["ordinals"] = json!({"start": self.setting(Knob::FirstOrdinal)});
        spec["updateStrategy"] = json!({"rollingUpdate": {"partition": self.setting(Knob::Partition)}});
        spec["volumeClaimTemplates"] = self.choose(
            Knob::ClaimTemplates,
            [
                json!([data]),
                json!([data, template("logs", "1Gi")]),
                json!([template("disk", "1Gi")]),
                json!([template("data", "2Gi")]),
            ],
        );
        spec["persistentVolumeClaimRetentionPolicy"] = json!({
            "whenDeleted": self.choose(Knob::Retention, ["Retain", "Delete", "Retain", "Delete"]),
            "whenScaled": self.choose(Knob::Retention, ["Retain", "Retain", "Delete", "Delete"]),
        });
        vec![set]
    }

    fn configuration(&self) -> Vec<Value> {
        let mut settings = object("v1", "ConfigMap", "settings");
        settings["data"] = json!({"colour": self.choose(Knob::Settings, ["red", "blue", "red", "blue"])});
        if self.setting(Knob::Settings) > 1 {
            settings["immutable"] = true.into();
        }
        let claim = |class| {
            let mut claim = object("v1", "PersistentVolumeClaim", "uploads");
            claim["spec"] = claim_spec(class, "1Gi");
            claim
        };
        let hooked = hook("pre-install,pre-upgrade", claim("fast"));
        let claim = self.choose(Knob::Claim, [None, Some(claim("fast")), Some(claim("slow")), Some(hooked)]);
        let (generated, given) = ("{{ randAlphaNum 16 | b64enc }}", "{{ .Values.password | b64enc }}");
        let looked_up =
            "{{ dig `data` `password` (randAlphaNum 16 | b64enc) (lookup `v1` `Secret` .Release.Namespace `login`) }}";
        let password = self.choose(Knob::Password, [Some(generated), Some(given), Some(given), Some(looked_up), None]);
        let login = password.map(|password| {
            let mut login = object("v1", "Secret", "login");
            login["data"] = json!({"password": password});
            login
        });
        [Some(settings), claim, login].into_iter().flatten().collect()
    }

    fn hooks(&self) -> Vec<Value> {
        let job = |name, events| {
            let mut job = object("batch/v1", "Job", name);
            let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "app:1"}]});
            job["spec"] = json!({"template": {"spec": pod}});
            hook(events, job)
        };
        let migrate = job("migrate", "pre-install,pre-upgrade,pre-rollback");
        let mut tidy = migrate.clone();
        tidy["metadata"]["annotations"]["helm.sh/hook-delete-policy"] = "hook-succeeded".into();
        let account = object("v1", "ServiceAccount", "runner");
        let hooked = hook("pre-install,pre-upgrade", account.clone());
        let all = [
            self.choose(Knob::PreHook, [None, Some(migrate), Some(tidy)]),
            self.choose(Knob::PostHook, [None, Some(job("notify", "post-install,post-upgrade,post-delete"))]),
            self.choose(Knob::Account, [None, Some(account), Some(hooked)]),
        ];
        all.into_iter().flatten().collect()
    }

    fn custom_kind(&self, namespace: &str) -> Vec<Value> {
        let group = format!("{namespace}.example.com");
        let mut crd = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("buckets.{group}"));
        let version =
            json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
        crd["spec"] = json!({"group": group, "scope": "Namespaced", "names": {"kind": "Bucket", "plural": "buckets"},
            "versions": [version]});
        let bucket = object(&format!("{group}/v1"), "Bucket", "uploads");
        self.choose(Knob::Crd, [vec![], vec![crd.clone()], vec![crd, bucket]])
    }
}

pub(crate) fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

pub(crate) fn claim_spec(class: &str, size: &str) -> Value {
    json!({"storageClassName": class, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}})
}

fn hook(events: &str, mut object: Value) -> Value {
    object["metadata"]["annotations"] = json!({"helm.sh/hook": events});
    object
}

/// The names of the claims that a StatefulSet's pods use.
pub fn claims_of_set(set: &Value) -> Vec<String> {
    let (spec, name) = (&set["spec"], set["metadata"]["name"].as_str().unwrap_or_default());
    let first = spec["ordinals"]["start"].as_u64().unwrap_or(0);
    let templates = spec["volumeClaimTemplates"].as_array().into_iter().flatten();
    let prefixes = templates.filter_map(|template| template["metadata"]["name"].as_str());
    let ordinals = first..first + spec["replicas"].as_u64().unwrap_or(1);
    prefixes.flat_map(|prefix| ordinals.clone().map(move |ordinal| format!("{prefix}-{name}-{ordinal}"))).collect()
}
