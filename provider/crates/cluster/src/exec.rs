//! Runs credential plugins. kube can too, but it runs one three times per client, lends it our stdin, and quotes its
//! output in errors.

use std::process::Stdio;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use kube::config::{AuthInfo, ExecConfig};
use serde_json::{Value, json};

use crate::Error;

/// Long enough for a sign-in through a browser.
const TIME_LIMIT: Duration = Duration::from_secs(180);
const STDERR_LINES: usize = 10;
const DEFAULT_VERSION: &str = "client.authentication.k8s.io/v1beta1";

/// Runs the plugin and puts its credentials into `user`. Returns when they expire, if it says so.
pub(crate) async fn sign_in(plugin: &ExecConfig, user: &mut AuthInfo) -> Result<Option<Timestamp>, Error> {
    let program = plugin.command.as_deref().unwrap_or_default();
    let fail = |problem: String| Error::Auth(format!("the credential plugin {program:?} {problem}"));
    let mut spec = json!({ "interactive": false });
    if let Some(cluster) = &plugin.cluster {
        spec["cluster"] = json!(cluster);
    }
    let version = plugin.api_version.as_deref().unwrap_or(DEFAULT_VERSION);
    let request = json!({ "apiVersion": version, "kind": "ExecCredential", "spec": spec });
    let run = tokio::process::Command::new(program)
        .args(plugin.args.iter().flatten())
        .envs(plugin.env.iter().flatten().filter_map(|entry| Some((entry.get("name")?, entry.get("value")?))))
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(Stdio::null())
        .kill_on_drop(true)
        .output();
    let output = tokio::time::timeout(TIME_LIMIT, run)
        .await
        .map_err(|_| fail(format!("did not finish within {} s", TIME_LIMIT.as_secs())))?
        .map_err(|error| {
            let hint = plugin.install_hint.as_deref().unwrap_or_default();
            fail(format!("cannot be run: {error}\n{hint}").trim_end().into())
        })?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    let lines: Vec<_> = stderr.trim().lines().collect();
    let stderr = lines[lines.len().saturating_sub(STDERR_LINES)..].join("\n");
    let fail = |problem: &str| fail(if stderr.is_empty() { problem.into() } else { format!("{problem}: {stderr}") });
    if !output.status.success() {
        return Err(fail(&format!("failed ({})", output.status)));
    }
    let answer: Value = serde_json::from_slice(&output.stdout).map_err(|_| fail("did not print JSON"))?;
    let field = |name: &str| answer["status"][name].as_str().filter(|value| !value.is_empty());
    let identity = field("clientCertificateData").zip(field("clientKeyData"));
    if identity.is_none() && field("token").is_none() {
        return Err(fail("printed neither a token nor a client certificate"));
    }
    user.token = field("token").map(|token| token.trim().to_owned().into());
    if let Some((certificate, key)) = identity {
        user.client_certificate_data = Some(STANDARD.encode(certificate));
        user.client_key_data = Some(STANDARD.encode(key).into());
    }
    field("expirationTimestamp").map(str::parse).transpose().map_err(|_| fail("printed a bad expirationTimestamp"))
}
