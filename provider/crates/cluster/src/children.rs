//! What a custom resource owns. An operator often names the cause of a failure only there.

use std::collections::HashSet;

use davit_readiness::{Context, Judge, Rule, Verdict, crashes, pod_trouble};
use futures::future::join_all;
use serde_json::Value;

use crate::tracker::Tracked;
use crate::{group_of, items, name_of, text, uid_of};

const BUILT_IN: [&str; 8] =
    ["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "Pod", "PersistentVolumeClaim", "Service"];
const MOST_KINDS: usize = 40;
/// How many objects of one kind are looked through.
const MOST_LISTED: usize = 500;
const DEEPEST: usize = 4;
const MOST_SHOWN: usize = 5;

/// The last two labels of an API group, which the groups of one project share.
fn project(group: &str) -> Vec<&str> {
    group.rsplit('.').take(2).collect()
}

impl Tracked {
    /// A line for each unready object that `owner` owns, however indirectly, among the usual kinds and those of its project.
    pub(crate) async fn unready_children(&self, owner: &Value) -> Vec<String> {
        let own_group = self.target.group();
        let mut kinds = self.cluster.namespaced_kinds().await.unwrap_or_default();
        kinds.retain(|(api_version, kind)| match group_of(api_version) {
            "" | "apps" | "batch" => BUILT_IN.contains(&kind.as_str()),
            group => project(group) == project(own_group),
        });
        kinds.sort_by_key(|(api_version, _)| (api_version.contains('.'), group_of(api_version) != own_group));
        let lists = kinds
            .iter()
            .take(MOST_KINDS)
            .map(|(version, kind)| self.cluster.list_first(version, kind, &self.namespace, MOST_LISTED));
        let all: Vec<_> =
            join_all(lists.collect::<Vec<_>>()).await.into_iter().flatten().flat_map(|(listed, _)| listed).collect();

        let (mut owners, mut children) = (HashSet::from([uid_of(owner)]), Vec::new());
        for _ in 0..DEEPEST {
            let is_owned = |it: &&Value| {
                items(&it["metadata"]["ownerReferences"]).iter().any(|by| owners.contains(text(&by["uid"])))
            };
            let level: Vec<_> = all.iter().filter(is_owned).collect();
            owners = level.iter().map(|child| uid_of(child)).collect();
            children.extend(level);
        }
        let (mut lines, mut kinds_shown) = (Vec::new(), HashSet::new());
        for child in children.into_iter().filter(|child| child["kind"] != "ReplicaSet") {
            if kinds_shown.len() < MOST_SHOWN
                && !kinds_shown.contains(text(&child["kind"]))
                && let Some(described) = self.describe_child(child).await
            {
                kinds_shown.insert(text(&child["kind"]));
                lines.extend(described);
            }
        }
        lines
    }

    /// `None` if the child is ready.
    async fn describe_child(&self, child: &Value) -> Option<Vec<String>> {
        // A verdict shortens the messages that it quotes, and half a secret would not be found afterwards.
        let mut scrubbed = child.clone();
        self.scrub_texts(&mut scrubbed["status"]);
        let (Verdict::Waiting { status: mut said } | Verdict::Failed { reason: mut said }) =
            Judge::at_rest(&Rule::default(), &scrubbed, &Context::default()).verdict
        else {
            return None;
        };
        let mut log = Vec::new();
        if child["apiVersion"] == "v1" && child["kind"] == "Pod" {
            said = self.screened_text(&pod_trouble(child, &Default::default()), child).await;
            if let Some(crash) = crashes(child).first() {
                log = self.quote_log(child, &crash.container, &self.log_of(crash).await).await;
            }
        }
        Some([vec![format!("it owns {} {}: {said}", text(&child["kind"]), name_of(child))], log].concat())
    }

    fn scrub_texts(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.pod_secrets.scrub(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.scrub_texts(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.scrub_texts(field)),
            _ => {}
        }
    }
}
