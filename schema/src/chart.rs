//! The inputs and outputs of a chart.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A Helm chart, installed as one resource per object and hook. It completes when all of them are ready.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ChartInputs {
    /// The chart: a folder, a `.tgz` file, a URL, an `oci://` or `git+https://` reference, `repo/name` from Helm's own
    /// configuration, or a name in `repository`. A path may also hold plain manifests or a kustomization.
    pub chart: String,
    /// The chart's version, or a range such as `^1.2`. Defaults to the latest that is no prerelease, or
    /// for a release that has moved in from Helm to the one that it has.
    pub version: Option<String>,
    /// The URL of the chart repository, `oci://` registry or git repository that holds `chart`, or a folder of charts.
    pub repository: Option<String>,
    /// Credentials and certificates for fetching the chart. Changing them changes no object.
    pub auth: Option<SourceAuth>,
    /// Refuses the chart unless its provenance file is signed by a key of `keyring`.
    pub verify: Option<bool>,
    /// The path of the public keys for `verify`. Defaults to `~/.gnupg/pubring.gpg`.
    pub keyring: Option<String>,
    /// A program and its arguments. It gets the objects and hooks as YAML on its input, and prints those to use.
    pub post_renderer: Option<Vec<String>>,
    /// The release's name. In Pulumi it defaults to the resource's name; Terraform requires it.
    pub name: Option<String>,
    /// The release's namespace. Defaults to that of the kubeconfig's context.
    pub namespace: Option<String>,
    /// Creates the namespace if it is missing. A destroy leaves it in place, unless `deleteData` covers it.
    pub create_namespace: Option<bool>,
    /// YAML values files, merged in order. Each is a path, an HTTP URL, or `chart://PATH` for a file in the chart.
    pub values_files: Option<Vec<String>>,
    /// Values as a nested object, merged over the files. A null removes a default of the chart.
    pub values: Option<BTreeMap<String, Value>>,
    /// Secret values as a nested object, merged last. Every field that derives from them is hidden.
    #[schemars(extend("x-secret" = true))]
    pub sensitive_values: Option<BTreeMap<String, Value>>,
    /// Seconds for each wait. Defaults to 300.
    pub timeout: Option<u32>,
    /// When post-install and post-upgrade hooks start: `auto` (the default: when the objects are ready, or have
    /// stalled and may need the hook), `afterReady` or `afterApply`.
    pub post_hooks: Option<PostHooks>,
    /// Runs no hooks, on a destroy too.
    pub skip_hooks: Option<bool>,
    /// Runs the chart's test hooks once a new revision is ready, and fails if one of them does.
    pub run_tests: Option<bool>,
    /// Leaves out the chart's `crds/` folders.
    pub skip_crds: Option<bool>,
    /// Deletes the release's CRDs and their objects when they leave the chart or on a destroy. A CRD stays while
    /// another release or namespace has an object of its kind.
    pub delete_crds: Option<bool>,
    /// Selectors of objects that may be deleted or replaced although data could be lost with them, such as
    /// `PersistentVolumeClaim/data`, or `*` for all of the release. Without it such an object is kept, by a destroy
    /// too, and a change that would lose its data is refused.
    pub delete_data: Option<Vec<String>>,
    /// Selectors of objects whose readiness is not awaited, such as `Kind`, `Kind/name` or `*`.
    pub skip_await: Option<Vec<String>>,
    /// Readiness rules for single objects, inside or outside the chart.
    pub wait_for: Option<Vec<WaitRule>>,
    /// Subcharts that are applied one after another, each ready before the next. The rest of the chart follows, or
    /// takes the place of `*`.
    pub order: Option<Vec<String>>,
    /// Fields that are set when an object is created and left alone afterwards. Keys are selectors such as
    /// `Kind/name`; values are paths such as `spec.replicas` or `webhooks[*].failurePolicy`.
    pub ignore_fields: Option<BTreeMap<String, Vec<String>>>,
    /// Fields to read from the live objects once they are ready, by the name that they get in `exported`.
    pub exports: Option<BTreeMap<String, ExportRule>>,
    /// Takes over a release or objects that Helm or another owner holds.
    pub adopt: Option<bool>,
    /// Restores the last good revision after a failed upgrade. The run still fails.
    pub rollback_on_failure: Option<bool>,
    /// A non-empty string that the release has not had before renews all generated passwords, keys and certificates.
    pub regenerate: Option<String>,
    /// Limits what a new `regenerate` renews. Keys are selectors such as `Secret/db`; values are paths such as
    /// `data.password`.
    pub regenerate_fields: Option<BTreeMap<String, Vec<String>>>,
    /// A new string starts a revision, so that upgrade hooks run again.
    pub trigger: Option<String>,
    /// The Kubernetes version that the chart sees, in place of the cluster's. With it a preview needs no cluster.
    pub kube_version: Option<String>,
    /// APIs that the chart sees besides the cluster's, as `group/version` or `group/version/Kind`.
    pub api_versions: Option<Vec<String>>,
    /// As `rollbackOnFailure`, and also deletes what a failed first install has made, unless it holds data.
    pub atomic: Option<bool>,
    /// Labels for the namespace that `createNamespace` creates. One that exists is not changed.
    pub namespace_labels: Option<BTreeMap<String, String>>,
    /// Does not check the values against the `values.schema.json` of the chart and its subcharts.
    pub skip_schema_validation: Option<bool>,
    /// Adds the subcharts' `NOTES.txt` to `notes`.
    pub render_subchart_notes: Option<bool>,
    /// What `helm history` shows for each revision made from now on. Changing it starts none.
    pub description: Option<String>,
    /// How many of Helm's records the next revision leaves, or 0 for all. Defaults to 10.
    pub max_history: Option<u32>,
}

/// How to reach a chart's repository or registry. Without it, the logins that Helm and Docker have stored apply.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SourceAuth {
    /// The user's name.
    pub username: Option<String>,
    /// The user's password.
    #[schemars(extend("x-secret" = true))]
    pub password: Option<String>,
    /// A bearer token, in place of a name and password.
    #[schemars(extend("x-secret" = true))]
    pub token: Option<String>,
    /// A certificate authority to trust besides the system's, as PEM text or a path.
    pub ca_certificate: Option<String>,
    /// A client certificate, as PEM text or a path.
    pub client_certificate: Option<String>,
    /// The client certificate's key, as PEM text or a path.
    #[schemars(extend("x-secret" = true))]
    pub client_key: Option<String>,
    /// Skips the check of the server's certificate.
    pub insecure: Option<bool>,
    /// Reaches an OCI registry over HTTP.
    pub plain_http: Option<bool>,
    /// Sends the credentials also to another host that the repository's index names.
    pub pass_credentials: Option<bool>,
}

/// When post-install and post-upgrade hooks start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum PostHooks {
    /// When the objects are ready, or have stalled and may need the hook.
    #[default]
    Auto,
    /// When the objects are ready.
    AfterReady,
    /// As soon as the objects are applied.
    AfterApply,
}

/// What "ready" means for some objects.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct WaitRule {
    /// A selector of the objects, such as `Kind` or `Kind/name`. One that matches nothing is an error.
    pub object: String,
    /// Give it to wait for an object that the chart does not hold, such as one that its operator creates.
    pub api_version: Option<String>,
    /// The object's namespace. For an object outside the chart it defaults to the release's.
    pub namespace: Option<String>,
    /// Tests that must all hold, in place of the built-in rule: `condition=Ready`,
    /// `jsonpath={.status.phase}=Running` or `cel=status.ready >= spec.size`.
    pub success: Option<Vec<String>>,
    /// Tests of the same form as `success`. The run fails as soon as one holds.
    pub failure: Option<Vec<String>>,
    /// How many pods of a workload may stay unready, as on a dead node. Defaults to 0.
    pub tolerate_unready: Option<u32>,
    /// Seconds for which the object must stay ready, with no container restarting. Defaults to 0.
    pub stable_for: Option<u32>,
    /// How often a container may restart before the run fails. By default an upgrade fails at three restarts while
    /// the old version serves, and an install waits on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_restarts: Option<u32>,
    /// On a post hook, when it starts. On another object, how long it holds post hooks back. Defaults to the
    /// chart's `postHooks`.
    pub post_hooks: Option<PostHooks>,
}

/// One field of one live object.
#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ExportRule {
    /// A selector that matches exactly one object, such as `Secret/db`.
    pub object: String,
    /// The field, such as `data.password` or `spec.ports[0].nodePort`. A Secret's data is decoded.
    pub path: String,
    /// Give it to read an object that the chart does not hold, such as one that its operator creates.
    pub api_version: Option<String>,
}

/// What a run does to a release, for a policy to test. Objects are named as the keys of `resources`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChartChanges {
    /// The objects that are new in the release.
    pub created: Vec<String>,
    /// The objects whose manifests change, in place or for a Job by running again.
    pub updated: Vec<String>,
    /// The objects that are deleted and made anew.
    pub replaced: Vec<String>,
    /// The objects that are deleted.
    pub deleted: Vec<String>,
    /// The objects that leave the chart and are kept.
    pub kept: Vec<String>,
    /// The objects that have been changed or deleted in the cluster, and are put back.
    pub repaired: Vec<String>,
    /// The workloads whose pods are replaced for a change in the chart.
    pub restarted: Vec<String>,
    /// The hooks that run, each as `event: object`.
    pub hooks: Vec<String>,
    /// The fields in which a live password, key or certificate changes.
    pub renewed: Vec<String>,
    /// Each edit of a field, as the summary words it, after the objects and hooks to which it is made.
    pub edits: Vec<String>,
}

/// What a chart reports once it is ready.
#[derive(Clone, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChartOutputs {
    /// The release's objects, keyed by `Kind[.group]/namespace/name`. The namespace of a cluster-scoped object is
    /// empty.
    pub resources: BTreeMap<String, ObjectIdentity>,
    /// The addresses of each Service and Ingress, keyed like `resources`: those of its load balancer, or else its
    /// cluster addresses.
    pub addresses: BTreeMap<String, Vec<String>>,
    /// The fields that `exports` names, as text. One that is no string is JSON.
    pub exported: BTreeMap<String, String>,
    /// What the run changes. In Terraform, what the last change did.
    pub changes: ChartChanges,
    /// The chart's rendered `NOTES.txt`.
    pub notes: String,
    /// The release's revision, counted from 1.
    pub revision: u32,
    /// The version of the chart that was rendered.
    pub chart_version: String,
    /// The chart's `appVersion`.
    pub app_version: String,
}

/// Names one Kubernetes object.
#[derive(Clone, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ObjectIdentity {
    /// The group and version.
    pub api_version: String,
    /// The kind.
    pub kind: String,
    /// The namespace. Empty for a cluster-scoped object.
    pub namespace: String,
    /// The name.
    pub name: String,
}
