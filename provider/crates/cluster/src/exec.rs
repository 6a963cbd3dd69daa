//! Runs credential plugins. kube can too, but it runs one three times per client, hides its prompts from the user
//! of an engine, and quotes its output in errors.

use std::io::IsTerminal;
use std::process::Stdio;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::process::ChildStderr;
use tokio::time::timeout;

use crate::{Error, terminal};

/// Long enough for a sign-in through a browser.
const TIME_LIMIT: Duration = Duration::from_secs(180);
/// A browser that the plugin has started may keep its standard error open for good.
const STDERR_GRACE: Duration = Duration::from_secs(1);
const STDERR_LINES: usize = 10;
const STDERR_BYTES: usize = 8 << 10;
const DEFAULT_VERSION: &str = "client.authentication.k8s.io/v1beta1";

/// Runs the plugin and puts its credentials into `user`. Returns when they expire, if it says so.
pub(crate) async fn sign_in(plugin: &ExecConfig, user: &mut AuthInfo) -> Result<Option<Timestamp>, Error> {
    let program = plugin.command.as_deref().unwrap_or_default();
    let fail = |problem: String| Error::Auth(format!("the credential plugin {program:?} {problem}"));
    let is_interactive =
        !matches!(plugin.interactive_mode, Some(ExecInteractiveMode::Never)) && std::io::stdin().is_terminal();
    let mut spec = json!({ "interactive": is_interactive });
    if let Some(cluster) = &plugin.cluster {
        spec["cluster"] = json!(cluster);
    }
    let version = plugin.api_version.as_deref().unwrap_or(DEFAULT_VERSION);
    let request = json!({ "apiVersion": version, "kind": "ExecCredential", "spec": spec });
    let mut child = tokio::process::Command::new(davit_os::program(program))
        .args(plugin.args.iter().flatten())
        .envs(plugin.env.iter().flatten().filter_map(|entry| Some((entry.get("name")?, entry.get("value")?))))
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() })
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .map_err(|error| {
            let hint = plugin.install_hint.as_deref().unwrap_or_default();
            fail(format!("cannot be run: {error}\n{hint}").trim_end().into())
        })?;
    let mut said = Vec::new();
    let outcome = {
        let mut relay = std::pin::pin!(relay(child.stderr.take(), &mut said));
        let mut run = std::pin::pin!(timeout(TIME_LIMIT, child.wait_with_output()));
        tokio::select! {
            () = &mut relay => run.await,
            outcome = &mut run => {
                let _ = timeout(STDERR_GRACE, relay).await;
                outcome
            }
        }
    };
    let stderr = String::from_utf8_lossy(&said);
    let lines: Vec<_> = stderr.trim().lines().collect();
    let stderr = lines[lines.len().saturating_sub(STDERR_LINES)..].join("\n");
    let fail = |problem: &str| fail(if stderr.is_empty() { problem.into() } else { format!("{problem}: {stderr}") });
    let output = outcome
        .map_err(|_| fail(&format!("did not finish within {} s", TIME_LIMIT.as_secs())))?
        .map_err(|error| fail(&format!("cannot be read ({error})")))?;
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

/// Shows what the plugin says as it comes, since a prompt may end without a newline. Keeps the end of it in `said`.
async fn relay(stderr: Option<ChildStderr>, said: &mut Vec<u8>) {
    let Some(mut stderr) = stderr else { return };
    let mut buffer = vec![0; STDERR_BYTES];
    while let Ok(length @ 1..) = stderr.read(&mut buffer).await {
        said.extend_from_slice(&buffer[..length]);
        said.drain(..said.len().saturating_sub(STDERR_BYTES));
        terminal::show(&buffer[..length]).await;
    }
}
