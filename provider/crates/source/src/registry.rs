//! The pull side of the OCI distribution protocol.

use std::collections::{HashMap, VecDeque};

use davit_template::semver::Version;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{self, HeaderName};
use reqwest::{StatusCode, Url};
use serde_json::Value;

use crate::address::{self, is_same_server, shown};
use crate::cache::{Cache, Digest, Package};
use crate::http::{Answer, Call, Http, MAX_ARCHIVE_BYTES};
use crate::logins::{self, Login};
use crate::reference::{Reference, Target, is_name};
use crate::settings::Settings;
use crate::{Auth, Error, Progress, RegistryLogin, program, versions};

const MANIFEST_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";
const MAX_INDEXED_MANIFESTS: usize = 100;
/// The second is what Helm pushed before 3.7.
const CHART_LAYERS: &[&str] = &["application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"];
const PROVENANCE_LAYERS: &[&str] = &["application/vnd.cncf.helm.chart.provenance.v1.prov"];
const MAX_TAG_PAGES: usize = 1000;

/// A conversation about one repository of a registry.
pub(crate) struct Registry<'a> {
    settings: &'a Settings,
    cache: &'a Cache,
    progress: &'a Progress,
    reference: &'a Reference,
    base: Url,
    http: Http,
    login: Option<Login>,
    /// Why a stored login could not be read. It matters only if the registry turns out to need one.
    login_fault: Option<String>,
    authorization: Option<String>,
    pub is_retried: bool,
}

impl<'a> Registry<'a> {
    pub async fn new(
        settings: &'a Settings,
        cache: &'a Cache,
        progress: &'a Progress,
        reference: &'a Reference,
        auth: &Auth,
        logins: &[RegistryLogin],
    ) -> Result<Self, Error> {
        let scheme = if auth.plain_http { "http" } else { "https" };
        let (base, _) = address::parse(&format!("{scheme}://{}/v2/{}", reference.host, reference.repository))?;
        let http = Http::new(&base, auth, progress.clone()).await?;
        let login = Login::from_auth(auth).or_else(|| Login::among(logins, &reference.host, &reference.repository));
        let authorization = login.as_ref().filter(|login| matches!(login, Login::Bearer(_))).and_then(Login::header);
        Ok(Self {
            settings,
            cache,
            progress,
            reference,
            base,
            http,
            login,
            login_fault: None,
            authorization,
            is_retried: true,
        })
    }

    pub async fn pull(&mut self, with_provenance: bool) -> Result<Package, Error> {
        let manifest = self.manifest().await?;
        let archive = self.layer(&manifest, CHART_LAYERS).await?;
        let archive = archive.ok_or_else(|| Error::Invalid("it is not a Helm chart: it has no chart layer".into()))?;
        let provenance = if with_provenance { self.layer(&manifest, PROVENANCE_LAYERS).await? } else { None };
        Ok(Package { archive, file_name: None, provenance })
    }

    async fn manifest(&mut self) -> Result<Value, Error> {
        let (name, pinned) = match &self.reference.target {
            Target::Digest(digest) => (digest.to_string(), Some(digest.clone())),
            Target::Tag(tag) => (tag.clone(), None),
            Target::Range(range) => (self.newest_tag(range.as_deref()).await?, None),
        };
        (self.progress)(&format!("pulling {}/{} {name}", self.reference.host, self.reference.repository));
        let top = self.document(&name, pinned).await?;
        if top["manifests"].is_array() { self.chart_under(&top, &name).await } else { Ok(top) }
    }

    /// The chart's manifest in an image index, which may also hold images, attestations and further indexes.
    async fn chart_under(&mut self, index: &Value, tag: &str) -> Result<Value, Error> {
        let entries = |index: &Value| index["manifests"].as_array().cloned().unwrap_or_default();
        let (mut waiting, mut charts, mut read) = (VecDeque::from(entries(index)), Vec::new(), 0);
        // An entry for a platform is nearly always an image, which a mirror may not even hold.
        waiting.make_contiguous().sort_by_key(|entry| entry["platform"].is_object());
        while let Some(entry) = waiting.pop_front() {
            if entry["platform"].is_object() && !charts.is_empty() {
                continue;
            }
            let Some(digest) = entry["digest"].as_str().and_then(Digest::parse) else { continue };
            read += 1;
            if read > MAX_INDEXED_MANIFESTS {
                return Err(Error::Invalid(format!("its image index has more than {MAX_INDEXED_MANIFESTS} manifests")));
            }
            let manifest = self.document(&digest.to_string(), Some(digest)).await?;
            waiting.extend(entries(&manifest));
            if find_layer(&manifest, CHART_LAYERS).is_some() && !charts.contains(&manifest) {
                charts.push(manifest);
            }
        }
        let name = self.reference.repository.rsplit('/').next().unwrap_or_default();
        for (annotation, wanted) in [("title", name), ("version", &tag.replace('_', "+"))] {
            let fits = |chart: &Value| chart["annotations"][format!("org.opencontainers.image.{annotation}")] == wanted;
            if charts.iter().any(fits) {
                charts.retain(fits);
            }
        }
        match charts.len() {
            1 => Ok(charts.remove(0)),
            0 => Err(Error::Invalid("its image index holds no Helm chart".into())),
            count => Err(Error::Invalid(format!("its image index holds {count} charts; name one by its digest"))),
        }
    }

    async fn document(&mut self, name: &str, pinned: Option<Digest>) -> Result<Value, Error> {
        let answer = self.get(Call { accept: MANIFEST_TYPES, ..self.call(&format!("manifests/{name}")) }).await?;
        let announced = answer.header(HeaderName::from_static("docker-content-digest")).and_then(Digest::parse);
        if let Some(digest) = pinned.or(announced) {
            digest.check(&answer.body, "the manifest")?;
        }
        json(&answer)
    }

    async fn layer(&mut self, manifest: &Value, media_types: &[&str]) -> Result<Option<Vec<u8>>, Error> {
        let Some(layer) = find_layer(manifest, media_types) else { return Ok(None) };
        let digest = layer["digest"].as_str().and_then(Digest::parse);
        let digest = digest.ok_or_else(|| Error::Invalid("a layer of the manifest has no SHA-256 digest".into()))?;
        if let Some(bytes) = self.cache.blob(&digest).await {
            return Ok(Some(bytes));
        }
        let answer = self.get(Call { limit: MAX_ARCHIVE_BYTES, ..self.call(&format!("blobs/{digest}")) }).await?;
        digest.check(&answer.body, "a layer")?;
        Ok(Some(answer.body))
    }

    async fn newest_tag(&mut self, range: Option<&str>) -> Result<String, Error> {
        let offered: Vec<_> = self.tags().await?.iter().map(|tag| tag.replace('_', "+")).collect();
        let all: Vec<_> = offered.iter().map(String::as_str).collect();
        // Helm sees only strict versions. Others, such as v1.2.3, count where Helm would find nothing.
        let is_seen = |tag: &&str| Some(*tag) == range || Version::parse_strict(tag).is_ok();
        let strict: Vec<_> = all.iter().copied().filter(is_seen).collect();
        let choose = |tags: &[&str]| versions::choose(tags, range).map(|position| tags[position].replace('+', "_"));
        choose(&strict).or_else(|_| choose(&all))
    }

    async fn tags(&mut self) -> Result<Vec<String>, Error> {
        let (mut tags, mut call) = (Vec::new(), self.call("tags/list"));
        for _ in 0..MAX_TAG_PAGES {
            let answer = self.get(call).await?;
            let page = json(&answer)?;
            let listed = page["tags"].as_array().into_iter().flatten().filter_map(Value::as_str);
            tags.extend(listed.filter(|tag| is_name(tag)).map(str::to_owned));
            let Some(next) = next_page(&answer) else { return Ok(tags) };
            call = Call::get(next, None);
        }
        Err(Error::Unavailable(format!("the list of tags has more than {MAX_TAG_PAGES} pages")))
    }

    fn call(&self, path: &str) -> Call {
        Call::get(address::child(&self.base, path), None)
    }

    /// Logs in when the registry asks, which it does again once a token has expired.
    async fn get(&mut self, mut call: Call) -> Result<Answer, Error> {
        call.is_retried = self.is_retried;
        let is_ours = is_same_server(&call.url, &self.base);
        call.authorization = self.authorization.clone().filter(|_| is_ours);
        let mut answer = self.http.send(&call).await?;
        // A challenge from a server that we were sent on to must not get the registry's login.
        if is_ours && answer.status == StatusCode::UNAUTHORIZED && is_same_server(&answer.url, &self.base) {
            self.authorization = self.authorize(&answer).await.map_err(|error| self.explain(error))?;
            if self.authorization.is_some() && self.authorization != call.authorization {
                call.authorization = self.authorization.clone();
                answer = self.http.send(&call).await?;
            }
        }
        self.success(answer).map_err(|error| self.explain(error))
    }

    /// A refusal comes with the registry's own reason.
    fn success(&self, answer: Answer) -> Result<Answer, Error> {
        if answer.status.is_success() {
            return Ok(answer);
        }
        let mut secrets = address::secrets(&answer.url);
        secrets.extend(self.login.iter().flat_map(Login::secrets));
        secrets.extend(self.authorization.iter().filter_map(|header| Some(header.split_once(' ')?.1.to_owned())));
        let reason = program::quote(&reasons(&answer.body), &secrets);
        answer.success().map_err(|error| match reason.as_str() {
            "" => error,
            _ => error.reworded(|message| format!("{message}. It says: {reason}")),
        })
    }

    fn explain(&self, error: Error) -> Error {
        match &self.login_fault {
            Some(fault) => Error::Unavailable(format!("{error} (no stored login could be used: {fault})")),
            None => error,
        }
    }

    async fn authorize(&mut self, refusal: &Answer) -> Result<Option<String>, Error> {
        if self.login.is_none() {
            match logins::stored(&self.settings.logins, &address::host(&self.base)).await {
                Ok(login) => self.login = login,
                Err(fault) => self.login_fault = Some(fault),
            }
        }
        let mut challenges = refusal.headers.get_all(header::WWW_AUTHENTICATE).iter();
        match (challenges.find_map(|value| bearer_challenge(value.to_str().ok()?)), &self.login) {
            (None, login) | (_, login @ Some(Login::Bearer(_))) => Ok(login.as_ref().and_then(Login::header)),
            (Some(challenge), _) => Ok(Login::Bearer(self.token(&challenge).await?).header()),
        }
    }

    /// Trades the login, or none, for a token at the service that the registry names.
    async fn token(&self, challenge: &HashMap<String, String>) -> Result<String, Error> {
        let realm = challenge.get("realm").and_then(|realm| address::parse(realm).ok());
        let (mut realm, _) = realm.ok_or_else(|| Error::Unavailable("the registry names no token service".into()))?;
        if realm.scheme() != "https" && self.base.scheme() == "https" && self.login.is_some() {
            return Err(Error::Unavailable(format!("the token service {} does not use HTTPS", shown(&realm))));
        }
        let scope = format!("repository:{}:pull", self.reference.repository);
        let mut fields = vec![("scope", challenge.get("scope").unwrap_or(&scope).as_str())];
        fields.extend(challenge.get("service").map(|service| ("service", service.as_str())));
        let call = if let Some(Login::Identity(token)) = &self.login {
            fields.extend([("grant_type", "refresh_token"), ("client_id", "davit"), ("refresh_token", token)]);
            let pairs =
                fields.iter().map(|(name, text)| format!("{name}={}", utf8_percent_encode(text, NON_ALPHANUMERIC)));
            Call { form: Some(pairs.collect::<Vec<_>>().join("&")), ..Call::get(realm, None) }
        } else {
            realm.query_pairs_mut().extend_pairs(fields);
            Call::get(realm, self.login.as_ref().and_then(Login::header))
        };
        let granted = json(&self.success(self.http.send(&call).await?)?)?;
        let token =
            ["token", "access_token"].iter().find_map(|name| granted[name].as_str().filter(|it| !it.is_empty()));
        token.map(str::to_owned).ok_or_else(|| Error::Unavailable(format!("{} gave no token", shown(&call.url))))
    }
}

fn find_layer<'a>(manifest: &'a Value, media_types: &[&str]) -> Option<&'a Value> {
    manifest["layers"].as_array()?.iter().find(|layer| media_types.iter().any(|wanted| layer["mediaType"] == *wanted))
}

/// The distribution specification's `errors`, or what a token service puts in their place.
fn reasons(body: &[u8]) -> String {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let line = |error: &Value| {
        let fields = ["code", "message", "detail", "details", "error", "error_description"];
        fields
            .iter()
            .filter_map(|field| error[field].as_str().filter(|it| !it.is_empty()))
            .collect::<Vec<_>>()
            .join(": ")
    };
    match body["errors"].as_array() {
        Some(errors) => errors.iter().map(line).collect::<Vec<_>>().join("; "),
        None => line(&body),
    }
}

fn json(answer: &Answer) -> Result<Value, Error> {
    serde_json::from_slice(&answer.body)
        .map_err(|_| Error::Unavailable(format!("{} did not answer with JSON", shown(&answer.url))))
}

/// Follows `Link: </v2/name/tags/list?last=1.0.0>; rel="next"`.
fn next_page(answer: &Answer) -> Option<Url> {
    let mut links = answer.header(header::LINK)?.split('<').filter_map(|link| link.split_once('>'));
    answer.url.join(links.find(|(_, relation)| relation.contains("next"))?.0).ok()
}

/// The parameters of `Bearer realm="…",scope="repository:name:pull,push"`.
fn bearer_challenge(header: &str) -> Option<HashMap<String, String>> {
    let (_, mut rest) = header.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))?;
    let mut parameters = HashMap::new();
    while let Some((name, after)) = rest.split_once('=') {
        let (value, after) = match after.trim_start().strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => after.split_once(',').unwrap_or((after, "")),
        };
        parameters.insert(name.trim_matches([',', ' ']).to_ascii_lowercase(), value.trim().to_owned());
        rest = after;
    }
    Some(parameters)
}
