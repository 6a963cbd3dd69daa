//! What a URL such as `git+https://host/repo@path/to/chart?ref=v1` names.

use std::path::PathBuf;

use reqwest::Url;

use crate::{Auth, Error, address};

pub(crate) struct Location {
    /// What git fetches from. It holds no password.
    pub remote: String,
    /// The scheme, host and port, if the protocol is HTTP.
    pub web_server: Option<String>,
    pub is_local: bool,
    /// Within the repository.
    pub path: PathBuf,
    /// A branch, a tag, a commit or `HEAD`.
    pub reference: String,
    pub login: Auth,
    /// The form for messages.
    pub shown: String,
    /// What git may print of the URL's credentials.
    pub secrets: Vec<String>,
}

pub(crate) fn is_git(url: &str) -> bool {
    url.starts_with("git+") && url.contains("://")
}

impl Location {
    /// The text is split before it is parsed, as a URL parser would resolve `..` across the end of the repository.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let (text, query) = text.split_once('?').unwrap_or((text, ""));
        let (scheme, rest) = text.trim_start_matches("git+").split_once("://").unwrap_or_default();
        let is_local = scheme == "file";
        if !matches!(scheme, "https" | "http" | "ssh" | "file") {
            return Err(invalid("must start with git+https://, git+http://, git+ssh:// or git+file://"));
        }
        let (authority, rest) = rest.split_at(if is_local { 0 } else { rest.find('/').unwrap_or(rest.len()) });
        let (repository, path) = rest.split_once("//").or_else(|| rest.split_once('@')).unwrap_or((rest, ""));
        let (reference, inner) = (reference(query)?, inner_path(path)?);
        let shown = |server: &str| {
            let separator = if path.is_empty() { "" } else { "@" };
            format!("git+{scheme}://{server}{repository}{separator}{path}?ref={reference}")
        };
        let (mut login, mut secrets, mut web_server) = (Auth::default(), Vec::new(), None);
        let (remote, shown) = if is_local {
            let folder = std::path::absolute(davit_os::file_url_path(&address::decode(repository)))
                .map_err(|_| invalid("names no repository"))?;
            (folder.to_string_lossy().into_owned(), shown(""))
        } else {
            let url = Url::parse(&format!("{scheme}://{authority}")).ok().filter(Url::has_host);
            let mut url = url.ok_or_else(|| invalid("needs a host, and a slash rather than a colon after it"))?;
            let (host, user) = (address::host(&url), url.username().to_owned());
            if [&host, &user].into_iter().any(|part| address::decode(part).starts_with('-')) {
                return Err(invalid("cannot have a host or a user that starts with a dash"));
            }
            if scheme != "ssh" {
                (secrets, web_server) = (address::secrets(&url), Some(format!("{scheme}://{host}")));
            }
            // A user without a password stays in the URL, where it picks among the logins that git has stored.
            let user =
                if user.is_empty() || (scheme != "ssh" && url.password().is_some()) { "".into() } else { user + "@" };
            if url.password().is_some() {
                login = address::take_login(&mut url);
            }
            (format!("{scheme}://{user}{host}{repository}"), shown(&host))
        };
        Ok(Self { remote, web_server, is_local, path: inner, reference, login, shown, secrets })
    }
}

fn invalid(problem: &str) -> Error {
    Error::Invalid(format!("a git URL {problem}"))
}

fn reference(query: &str) -> Result<String, Error> {
    let mut reference = String::new();
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        match pair.split_once('=') {
            Some(("ref", name)) => reference = address::decode(name),
            // These tell helm-git and Terraform how to fetch, and do not change which chart it is.
            Some(("sparse" | "depupdate" | "package" | "depth", _)) => {}
            _ => return Err(invalid("takes only `ref=` after its question mark")),
        }
    }
    // With any of these, git would read an option, a pattern or a mapping in place of a name.
    let is_special = |c: char| c.is_control() || " ~^:?*[\\".contains(c);
    if reference.starts_with(['-', '+']) || reference.contains(is_special) || reference.contains("..") {
        return Err(invalid("needs a branch, a tag or a commit as its ref"));
    }
    Ok(if reference.is_empty() { "HEAD".into() } else { reference })
}

fn inner_path(text: &str) -> Result<PathBuf, Error> {
    let text = address::decode(text);
    let steps = text.split('/').filter(|step| !matches!(*step, "" | "."));
    if steps.clone().any(|step| step == ".." || step.contains(['\\', ':'])) {
        return Err(invalid("cannot have a path that leaves the repository"));
    }
    Ok(steps.collect())
}
