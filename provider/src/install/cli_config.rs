//! Notices the one CLI setting that keeps Terraform and OpenTofu from searching their usual mirrors.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use regex::Regex;

use super::SOURCE;
use super::host::Host;

/// What the user has to add to their configuration. Nothing of a file is quoted, as it may hold credentials.
pub fn advice(host: &Host, mirror: &Path) -> Vec<String> {
    let path = serde_json::Value::from(mirror.to_string_lossy()).to_string();
    let advise = |file: &Path| match fs::read(file) {
        Ok(content) => hides_mirror(&String::from_utf8_lossy(&content), &path).then(|| lines_to_add(file, &path)),
        Err(cause) if cause.kind() == ErrorKind::NotFound => None,
        Err(cause) => Some(format!("Could not check {} for a provider_installation block: {cause}", file.display())),
    };
    host.cli_config_files().iter().filter_map(|file| advise(file)).collect()
}

/// Whether a file, in HCL or JSON, has a `provider_installation` block and does not name the mirror.
fn hides_mirror(config: &str, quoted_mirror: &str) -> bool {
    // A string or a comment is one token, so a word inside it does not count.
    let token = Regex::new(r#""(?:[^"\\\n]|\\.)*"|#.*|//.*|(?s:/\*.*?\*/)|[\w-]+"#).expect("the pattern is valid");
    let tokens: Vec<_> = token.find_iter(config).map(|found| found.as_str()).collect();
    tokens.iter().any(|token| token.trim_matches('"') == "provider_installation") && !tokens.contains(&quoted_mirror)
}

fn lines_to_add(file: &Path, quoted_mirror: &str) -> String {
    format!(
        r#"{} has a provider_installation block, so `init` will not find davit yet.
The file was not changed. Add this inside that block:

  filesystem_mirror {{
    path    = {quoted_mirror}
    include = ["{SOURCE}"]
  }}

and this inside each of its direct and network_mirror blocks:

    exclude = ["{SOURCE}"]"#,
        file.display()
    )
}
