use serde_json::json;

use super::support::{BASIC, Server, archive, load, load_with, login, named, ok, reply, web, write};
use crate::cache::Digest;
use crate::settings::Settings;
use crate::{Auth, RegistryLogin, Request};

const VERSION: &str = "1.1.0+build";

fn manifest() -> String {
    let digest = Digest::of(&archive(VERSION)).to_string();
    json!({"layers": [{"mediaType": "application/vnd.cncf.helm.chart.content.v1.tar+gzip", "digest": digest}]})
        .to_string()
}

/// A registry whose tokens and blobs come from the server that is returned second.
async fn registry() -> (Server, Server) {
    let helper = Server::start(|path, request| match path {
        "/blob" if !request.contains("authorization") => ok(archive(VERSION)),
        "/token" if request.ends_with("refresh_token=a%26b") => ok(r#"{"access_token": "granted"}"#),
        "/token?scope=repository%3Aweb%3Apull%2Cpush&service=s" if request.contains(BASIC) => {
            ok(r#"{"token": "granted"}"#)
        }
        _ => reply(401, "", ""),
    })
    .await;
    let url = helper.url.clone();
    let challenge =
        format!(r#"www-authenticate: Bearer realm="{url}/token",scope="repository:web:pull,push",service=s"#);
    let registry = Server::start(move |path, request| match path {
        _ if !request.contains("Bearer granted") => reply(401, &challenge, ""),
        "/v2/web/tags/list" => reply(200, r#"link: <?last=1>; rel="next""#, r#"{"tags": ["1.0.0", "latest"]}"#),
        "/v2/web/tags/list?last=1" => ok(r#"{"tags": ["1.1.0_build", "2.0.0-rc.1"]}"#),
        "/v2/web/manifests/1.1.0_build" => ok(manifest()),
        _ if path.contains("/manifests/sha256:") => ok(manifest()),
        _ if path.contains("/blobs/") => reply(307, &format!("location: {url}/blob"), ""),
        _ => reply(404, "", ""),
    })
    .await;
    (registry, helper)
}

fn plain(auth: Auth, request: Request) -> Request {
    Request { auth: Auth { plain_http: true, ..auth }, ..request }
}

#[tokio::test]
async fn pulls_by_tag_range_and_digest() {
    let (registry, _helper) = registry().await;
    let base = format!("oci://{}", registry.host);
    let by_digest = |bytes: &[u8]| named(format!("{base}/web@{}", Digest::of(bytes)));
    let by_tag = named(format!("{base}/web:1.1.0_build"));
    for request in [web(&base, VERSION), web(&base, "^1"), web(&base, ""), by_tag, by_digest(manifest().as_bytes())] {
        assert_eq!(load(&plain(login(), request)).await.unwrap().version(), VERSION);
    }
    let error = load(&plain(login(), by_digest(b"another"))).await.unwrap_err();
    assert!(!error.is_unavailable() && error.to_string().contains("digest of the manifest"), "{error}");
    let contradiction = Request { version: Some("2.0.0".into()), ..by_digest(manifest().as_bytes()) };
    assert!(load(&plain(login(), contradiction)).await.unwrap_err().to_string().contains("not 2.0.0"));

    let token = Auth { token: Some("granted\n".into()), ..Auth::default() };
    load(&plain(token, web(&base, VERSION))).await.unwrap();
    assert!(load(&plain(Auth::default(), web(&base, VERSION))).await.unwrap_err().is_unavailable());
}

#[tokio::test]
async fn stored_logins_are_used_and_a_broken_one_is_passed_over() {
    let ((registry, _helper), folder) = (registry().await, tempfile::tempdir().unwrap());
    let (helm, docker) = (folder.path().join("helm.json"), folder.path().join("docker.json"));
    let settings = Settings { logins: vec![helm.clone(), docker.clone()], ..Settings::default() };
    let request = plain(Auth::default(), web(&format!("oci://{}", registry.host), VERSION));
    write(&helm, r#"{"credsStore": "../a b"}"#);
    let error = load_with(&settings, &request).await.unwrap_err();
    assert!(error.to_string().contains("not the name of a credential helper"), "{error}");
    for entry in [json!({"auth": BASIC.strip_prefix("Basic ")}), json!({"identitytoken": "a&b"})] {
        write(&docker, &json!({"auths": {&registry.url: entry}}).to_string());
        assert_eq!(load_with(&settings, &request).await.unwrap().version(), VERSION);
    }
}

#[tokio::test]
async fn a_challenge_after_a_redirect_gets_no_login() {
    let service = Server::start(|_, _| ok(r#"{"token": "t"}"#)).await;
    let challenge = format!(r#"www-authenticate: Bearer realm="{}""#, service.url);
    let storage = Server::start(move |_, _| reply(401, &challenge, "")).await;
    let registry = Server::start(move |_, _| reply(307, &format!("location: {}", storage.url), "")).await;
    let error = load(&plain(login(), web(&format!("oci://{}", registry.host), VERSION))).await.unwrap_err();
    assert!(error.to_string().contains("401"), "{error}");
    assert!(service.requests().is_empty());
}

#[tokio::test]
async fn a_chart_is_found_under_an_image_index() {
    let entry = |document: &str| json!({"digest": Digest::of(document.as_bytes()).to_string()});
    let signature = json!({"layers": [{"mediaType": "application/vnd.in-toto+json"}]}).to_string();
    let inner = json!({"manifests": [entry(&manifest())]}).to_string();
    let absent_image = json!({"digest": Digest::of(b"").to_string(), "platform": {"os": "linux"}});
    let flat = json!({"manifests": [absent_image, entry(&signature), entry(&manifest())]}).to_string();
    let nested = json!({"manifests": [entry(&inner)]}).to_string();
    let empty = json!({"manifests": [entry(&signature)]}).to_string();
    let registry = Server::start(move |path, request| match path.rsplit('/').next().unwrap() {
        _ if path.contains("/blobs/") => ok(archive(VERSION)),
        _ if !request.contains("application/vnd.oci.image.index.v1+json") => reply(404, "", ""),
        "flat" => ok(&flat),
        "nested" => ok(&nested),
        "empty" => ok(&empty),
        digest => [manifest(), signature.clone(), inner.clone()]
            .into_iter()
            .find(|document| Digest::of(document.as_bytes()).to_string() == digest)
            .map_or(reply(404, "", ""), ok),
    })
    .await;
    let pull = async |tag| load(&plain(Auth::default(), named(format!("oci://{}/web:{tag}", registry.host)))).await;
    for tag in ["flat", "nested"] {
        assert_eq!(pull(tag).await.unwrap().version(), VERSION);
    }
    assert!(pull("empty").await.unwrap_err().to_string().contains("holds no Helm chart"));
}

#[tokio::test]
async fn a_refusal_has_the_registrys_reason_without_the_login() {
    let refusal = json!({"errors": [{"code": "DENIED", "message": format!("not signed\nfor hunter2 or {BASIC}")}]});
    let registry = Server::start(move |_, _| reply(412, "", refusal.to_string())).await;
    let error = load(&plain(login(), web(&format!("oci://{}", registry.host), VERSION))).await.unwrap_err();
    assert!(error.to_string().ends_with("DENIED: not signed for *** or Basic ***"), "{error}");
}

#[tokio::test]
async fn the_providers_login_serves_its_own_registry_where_auth_has_none() {
    let (registry, _helper) = registry().await;
    let base = format!("oci://{}", registry.host);
    let pulls = async |auth, logins: &[(&str, &str)]| {
        let login = |(url, password): &(&str, &str)| RegistryLogin {
            url: url.to_string(),
            username: "user".into(),
            password: password.to_string(),
        };
        load(&Request { registries: logins.iter().map(login).collect(), ..plain(auth, web(&base, VERSION)) })
            .await
            .is_ok()
    };
    assert!(pulls(Auth::default(), &[(&base, "hunter2")]).await);
    assert!(pulls(Auth::default(), &[(&format!("{base}/web"), "hunter2"), (&registry.host, "wrong")]).await);
    assert!(pulls(login(), &[(&base, "wrong")]).await);
    assert!(!pulls(Auth::default(), &[("oci://example.com", "hunter2")]).await);
}
