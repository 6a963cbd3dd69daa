//! Helm's downloader plugins, which fetch URLs such as `s3://` and `gs://`.

use std::path::{Path, PathBuf};

use reqwest::Url;
use serde_json::Value;

use crate::http::DOWNLOAD_TIMEOUT;
use crate::settings::Settings;
use crate::{Auth, Error, address, blocking, program};

struct Plugin {
    name: String,
    folder: PathBuf,
    /// The program and its first arguments.
    words: Vec<String>,
}

/// What the plugin for the URL's scheme prints.
pub(crate) async fn download(settings: &Settings, url: &Url, auth: &Auth, limit: usize) -> Result<Vec<u8>, Error> {
    let (folders, scheme) = (settings.plugins.clone(), url.scheme().to_owned());
    let Plugin { name, folder, words } = blocking(move || find(&folders, &scheme)).await??;
    let failed = |problem: String| {
        Error::Unavailable(format!("cannot get {}: the Helm plugin {name} {problem}", address::shown(url)))
    };
    let own = folder.to_string_lossy();
    let path = words[0].replace("${HELM_PLUGIN_DIR}", &own).replace("$HELM_PLUGIN_DIR", &own);
    let mut command = program::command(folder.join(path)).map_err(failed)?;
    let scratch = program::scratch()?;
    command.args(&words[1..]);
    for pem in [&auth.client_certificate, &auth.client_key, &auth.ca_certificate] {
        command.arg(program::pem_file(pem, scratch.path())?.unwrap_or_default());
    }
    command
        .arg(url.as_str())
        .envs(settings.helm_variables.iter().cloned())
        .env("HELM_PLUGIN_NAME", &name)
        .env("HELM_PLUGIN_DIR", &folder)
        .env("HELM_PLUGIN_USERNAME", auth.username.as_deref().unwrap_or_default())
        .env("HELM_PLUGIN_PASSWORD", auth.password.as_deref().unwrap_or_default())
        .env("HELM_PLUGIN_PASS_CREDENTIALS_ALL", auth.pass_credentials.to_string());
    let output = program::run(command, "", limit, DOWNLOAD_TIMEOUT).await.map_err(failed)?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let mut secrets = address::secrets(url);
    secrets.extend(auth.password.clone());
    let reason = program::quote(&String::from_utf8_lossy(&output.stderr), &secrets);
    Err(failed(format!("failed ({}): {reason}", output.status)))
}

/// The first plugin for the scheme. A broken one matters only if there is none.
fn find(folders: &[PathBuf], scheme: &str) -> Result<Plugin, Error> {
    let mut faults = String::new();
    for parent in folders {
        let mut installed: Vec<_> =
            std::fs::read_dir(parent).into_iter().flatten().flatten().map(|it| it.path()).collect();
        installed.sort();
        for folder in installed.into_iter().filter(|folder| folder.join("plugin.yaml").is_file()) {
            match read(&folder, scheme) {
                Ok(Some(plugin)) => return Ok(plugin),
                Ok(None) => {}
                Err(problem) => faults += &format!("; {}: {problem}", folder.join("plugin.yaml").display()),
            }
        }
    }
    Err(Error::Unavailable(format!(
        "no Helm plugin downloads {scheme}:// URLs; install one with `helm plugin install`, or use http://, https://, \
         oci:// or git+https://{faults}"
    )))
}

fn read(folder: &Path, scheme: &str) -> Result<Option<Plugin>, String> {
    let bytes = std::fs::read(folder.join("plugin.yaml")).map_err(|cause| cause.to_string())?;
    let file = davit_yaml::decode(&bytes).and_then(|text| davit_yaml::to_json(&text)).map_err(|it| it.to_string())?;
    let folder = std::path::absolute(folder).map_err(|cause| cause.to_string())?;
    let name = file["name"].as_str().unwrap_or_default().to_owned();
    Ok(command_for(&file, scheme)?.map(|words| Plugin { name, folder, words }))
}

/// Reads Helm 3's `downloaders`, and Helm 4's getters.
fn command_for(file: &Value, scheme: &str) -> Result<Option<Vec<String>>, String> {
    let serves = |entry: &&Value| list(&entry["protocols"]).any(|protocol| protocol == scheme);
    let entry = if let Some(downloader) = list(&file["downloaders"]).find(serves) {
        downloader
    } else if file["type"] != "getter/v1" || !serves(&&file["config"]) {
        return Ok(None);
    } else if file["runtime"] != "subprocess" {
        return Err(format!("its runtime is {}, and davit runs only \"subprocess\"", file["runtime"]));
    } else {
        let runtime = &file["runtimeConfig"];
        let commands = &list(&runtime["protocolCommands"]).find(serves).unwrap_or(runtime)["platformCommand"];
        for_this_platform(commands).ok_or("it has no command for this system")?
    };
    let words = entry["command"].as_str().filter(|it| !it.trim().is_empty()).ok_or("its command is empty")?;
    Ok(Some(words.split_whitespace().chain(list(&entry["args"]).filter_map(Value::as_str)).map(Into::into).collect()))
}

/// The most specific entry wins. Systems and processors have Go's names.
fn for_this_platform(commands: &Value) -> Option<&Value> {
    let os = if cfg!(target_os = "macos") { "darwin" } else { std::env::consts::OS };
    let arch = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    let is = |field: &Value, name: &str| field.as_str().unwrap_or_default().eq_ignore_ascii_case(name);
    [(os, arch), (os, ""), ("", "")]
        .into_iter()
        .find_map(|(os, arch)| list(commands).find(|entry| is(&entry["os"], os) && is(&entry["arch"], arch)))
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
