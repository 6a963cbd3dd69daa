//! URLs, which may carry credentials before the host or in the query.

use percent_encoding::percent_decode_str;
use reqwest::Url;

use crate::{Auth, Error};

/// Parses a URL, and moves any user and password out of it. One for a plugin keeps them, as the plugin may need them.
pub(crate) fn parse(text: &str) -> Result<(Url, Auth), Error> {
    let mut url = Url::parse(text).map_err(|cause| Error::Invalid(format!("a URL is not valid: {cause}")))?;
    if !url.has_host() || url.scheme() == "file" {
        return Err(Error::Invalid("a URL must start with http://, https:// or oci:// and a host".into()));
    }
    let login = if needs_plugin(&url) { Auth::default() } else { take_login(&mut url) };
    Ok((url, login))
}

pub(crate) fn needs_plugin(url: &Url) -> bool {
    !matches!(url.scheme(), "http" | "https" | "oci")
}

/// What to hide when another program quotes the URL. A user without a password may be a token.
pub(crate) fn secrets(url: &Url) -> Vec<String> {
    let user = (!url.username().is_empty()).then(|| format!("{}@", url.username()));
    let parts = [user.as_deref(), url.password(), url.query()].into_iter().flatten();
    parts.flat_map(|part| [part.to_owned(), decode(part)]).collect()
}

pub(crate) fn take_login(url: &mut Url) -> Auth {
    let part = |text: &str| (!text.is_empty()).then(|| decode(text));
    let login = Auth { username: part(url.username()), password: url.password().and_then(part), ..Auth::default() };
    // These fail only for a URL that cannot have a user.
    let _ = url.set_password(None);
    let _ = url.set_username("");
    login
}

pub(crate) fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// The host, and the port unless it is the usual one.
pub(crate) fn host(url: &Url) -> String {
    let host = url.host_str().unwrap_or_default();
    url.port().map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"))
}

/// Whether credentials for one are credentials for the other.
pub(crate) fn is_same_server(one: &Url, other: &Url) -> bool {
    one.scheme() == other.scheme() && host(one) == host(other)
}

/// The form for messages.
pub(crate) fn shown(url: &Url) -> String {
    format!("{}://{}{}", url.scheme(), host(url), url.path())
}

/// A file in the folder `base`, with the same query.
pub(crate) fn child(base: &Url, name: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{name}", base.path().trim_end_matches('/')));
    url
}

/// Resolves a link in an index. As in Helm, a relative one inherits the repository's query, which may be a signature.
pub(crate) fn resolve(repository: &Url, link: &str) -> Result<(Url, Auth), Error> {
    if Url::parse(link).is_ok() {
        return parse(link);
    }
    let joined = child(repository, "").join(link);
    let mut url = joined.map_err(|cause| Error::Invalid(format!("the index has a bad URL: {cause}")))?;
    if url.query().is_none() && is_same_server(repository, &url) {
        url.set_query(repository.query());
    }
    parse(url.as_str())
}
