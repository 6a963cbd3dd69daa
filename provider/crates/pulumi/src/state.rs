//! Reads the stack's state, for what the engine tells no provider, such as which children it protects or retains.
//!
//! `pulumi state protect` changes only the state, and the engine tells a provider nothing of it. The engine itself would
//! refuse to delete such a child, but only at the very end, and a run has to delete old workloads before that.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use davit_release::{Guard, ReleaseId, Report, Selector, text};
use serde_json::Value;
use tokio::process::Command;

use crate::proto::ConstructRequest;

const PATIENCE: Duration = Duration::from_secs(60);
/// The organization of every stack in a self-managed backend, of which older ones accept only a stack's plain name.
const NO_ORGANIZATION: &str = "organization";

/// The guarded children of `release`. If the state cannot be read, every child counts as protected.
pub async fn guards(request: &ConstructRequest, release: &ReleaseId, report: &Report) -> Vec<(Selector, Guard)> {
    match export(request).await {
        Ok(state) => guards_in(&state, release),
        Err(problem) => {
            report.warning(format!(
                "davit cannot see which children are protected, as `pulumi stack export` {problem}. What has left the \
                 chart is deleted only after all else"
            ));
            vec![(Selector::every(), Guard::Protect)]
        }
    }
}

/// Every resource of the stack, with its secrets encrypted.
///
/// An error completes the sentence "`pulumi stack export` …".
pub async fn resources(request: &ConstructRequest) -> Result<Vec<Value>, String> {
    Ok(export(request).await?["deployment"]["resources"].as_array().cloned().unwrap_or_default())
}

async fn export(ConstructRequest { organization, project, stack, .. }: &ConstructRequest) -> Result<Value, String> {
    let is_plain = organization.is_empty() || organization == NO_ORGANIZATION;
    let stack = if is_plain { stack.clone() } else { format!("{organization}/{project}/{stack}") };
    let engine = davit_os::parent_program().filter(|path| path.file_stem().is_some_and(|name| name == "pulumi"));
    let mut command = Command::new(engine.unwrap_or_else(|| PathBuf::from("pulumi")));
    command.args(["stack", "export", "--non-interactive", &format!("--stack={stack}")]);
    command.env("PULUMI_SKIP_UPDATE_CHECK", "true").stdin(Stdio::null()).kill_on_drop(true);
    let output = tokio::time::timeout(PATIENCE, command.output()).await.map_err(|_| "did not end in time")?;
    let output = output.map_err(|error| format!("cannot be started ({error})"))?;
    let state = serde_json::from_slice(&output.stdout).ok().filter(|_| output.status.success());
    state.ok_or_else(|| format!("has failed ({})", output.status))
}

fn guards_in(state: &Value, release: &ReleaseId) -> Vec<(Selector, Guard)> {
    let resources = state["deployment"]["resources"].as_array().into_iter().flatten();
    let children = resources.filter(|resource| text(resource, "/inputs/davit/release") == release.to_string());
    let guard = |child: &Value| {
        let field = |name: &str| child["inputs"]["metadata"][name].as_str().map(String::from);
        let kind = text(child, "/type").rsplit(':').next()?.into();
        let selector = Selector { kind, namespace: field("namespace"), name: field("name") };
        // A secret name is encrypted, so all objects of its kind are left to the engine.
        match (child["protect"] == true, child["retainOnDelete"] == true) {
            (false, false) => None,
            (false, true) if selector.name.is_some() => Some((selector, Guard::Retain)),
            _ => Some((selector, Guard::Protect)),
        }
    };
    children.filter_map(guard).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_releases_guarded_children_count() {
        let child = |release: &str, name: Value, option: &str| {
            let inputs = json!({"davit": {"release": release}, "metadata": {"name": name, "namespace": "shop"}});
            json!({"type": "davit:apps/v1:Deployment", "inputs": inputs, option: true})
        };
        let resources = [
            child("shop/web", json!("a"), "protect"),
            child("shop/web", json!("b"), "retainOnDelete"),
            child("shop/web", json!({"ciphertext": "x"}), "retainOnDelete"),
            child("shop/web", json!("c"), "custom"),
            child("shop/other", json!("d"), "protect"),
        ];
        let found = guards_in(&json!({"deployment": {"resources": resources}}), &ReleaseId::parse("shop/web").unwrap());
        let found: Vec<_> = found.iter().map(|(selector, guard)| (selector.name.as_deref(), *guard)).collect();
        assert_eq!(found, [(Some("a"), Guard::Protect), (Some("b"), Guard::Retain), (None, Guard::Protect)]);
    }
}
