mod cache;
mod git;
#[cfg(unix)]
mod plugins;
mod registry;
mod support;
mod values;

use std::sync::Arc;

use crate::cache::Digest;
use crate::settings::Settings;
use crate::{Auth, Installed, Request, index};
use support::{BASIC, Server, archive, load, load_warned, load_with, login, named, ok, reply, web, write};

fn index_of(versions: &[&str], base: &str) -> String {
    let entry = |version: &&str| {
        let digest = Digest::of(&archive(version));
        format!("  - {{version: {version}, digest: '{digest}', urls: ['{base}web-{version}.tgz']}}\n")
    };
    format!("apiVersion: v1\nentries:\n  web:\n{}", versions.iter().map(entry).collect::<String>())
}

fn files(path: &str, _request: &str) -> Vec<u8> {
    match path.split_once("web-").and_then(|(_, rest)| rest.split_once(".tgz")) {
        Some((_, ".prov")) => reply(404, "", ""),
        Some((version, _)) => ok(archive(version)),
        None => ok(index_of(&["1.0.0", "1.10.0", "2.0.0-rc.1", "1.2.0"], "")),
    }
}

#[tokio::test]
async fn versions_resolve_as_in_helm() {
    let server = Server::start(files).await;
    for (range, version) in [("", "1.10.0"), ("1.2", "1.2.0"), ("v1.0.0", "1.0.0"), (">=1-0", "2.0.0-rc.1")] {
        assert_eq!(load(&web(&server.url, range)).await.unwrap().version(), version, "{range}");
    }
    let error = load(&web(&server.url, "^3")).await.unwrap_err();
    assert!(error.is_unavailable() && error.to_string().contains("2.0.0-rc.1, 1.10.0"), "{error}");
}

#[tokio::test]
async fn the_installed_version_holds_only_where_the_same_chart_has_several() {
    let server = Server::start(files).await;
    let (newest, archive) = (web(&server.url, ""), named(format!("{}/web-1.2.0.tgz", server.url)));
    for (request, name, version, expected) in [
        (&newest, "web", "1.0.0", Ok("1.0.0")),
        (&web(&server.url, ">0.0.0-0"), "web", "1.0.0", Ok("1.0.0")),
        (&newest, "web", "0.9.0", Err("has moved in with web 0.9.0")),
        (&newest, "other", "1.0.0", Ok("1.10.0")),
        (&newest, "other", "0.9.0", Ok("1.10.0")),
        (&archive, "web", "1.0.0", Ok("1.2.0")),
    ] {
        let installed = Some(Installed { name: name.into(), version: version.into(), is_moving_in: false });
        match (load(&Request { installed, ..request.clone() }).await, expected) {
            (Ok(chart), Ok(expected)) => assert_eq!(chart.version(), expected, "{name} {version}"),
            (Err(error), Err(expected)) => assert!(error.to_string().contains(expected), "{error}"),
            _ => panic!("{name} {version}"),
        }
    }
}

#[test]
fn a_repository_that_is_no_url_may_be_a_folder() {
    // Tests run in the crate's folder, which has `src/tests`.
    for (repository, chart, expected) in [
        ("./charts", "web", Some("./charts/web")),
        ("../charts/", "team/web", Some("../charts/team/web")),
        ("src", "tests", Some("src/tests")),
        ("./charts", "./web", Some("./web")),
        ("src", "web", None),
        ("./charts", "oci://example.com/web", None),
        ("https://example.com", "src", None),
    ] {
        let request = Request { repository: Some(repository.into()), ..named(chart) };
        assert_eq!(crate::local::local_path(&request), expected.map(Into::into), "{repository} {chart}");
    }
}

#[test]
fn an_index_yields_only_the_fields_of_the_chart_itself() {
    let yaml = "entries:\n  db:\n  - {version: 9.0.0, urls: [db]}\n  web:\n  - urls: [right]\n    version: 1.0.0\n    \
                dependencies: [{version: 8.0.0, urls: [wrong]}]\n  - {version: 7.0.0}\nother: {web: [{version: 6.0.0, urls: [x]}]}";
    let json =
        r#"{"entries": {"web": [null, {"description": "\ud83d\ude00", "version": "1.0.0", "urls": ["right"]}]}}"#;
    for text in [yaml, json] {
        let entry = index::find(text.as_bytes(), "web", None).unwrap();
        assert_eq!((entry.version.unwrap().as_str(), entry.urls.unwrap()), ("1.0.0", vec!["right".to_owned()]));
    }
    assert!(index::find(b"<html>", "web", None).unwrap_err().to_string().contains("not the index"));
}

#[tokio::test]
async fn a_repository_url_lends_its_login_and_query_but_errors_show_neither() {
    let server = Server::start(files).await;
    load(&web(&format!("http://user:hunter2@{}/charts?sig=s3cret", server.host), "1.0.0")).await.unwrap();
    let requests = server.requests();
    assert!(requests[0].starts_with("GET /charts/index.yaml?sig=s3cret "));
    assert!(requests[1].starts_with("GET /charts/web-1.0.0.tgz?sig=s3cret ") && requests[1].contains(BASIC));

    for response in [reply(401, "", "hunter2"), Vec::new()] {
        let server = Server::start(move |_, _| response.clone()).await;
        let error = load(&web(&format!("http://user:hunter2@{}/?sig=s3cret", server.host), "")).await.unwrap_err();
        let message = error.to_string();
        assert!(error.is_unavailable() && !message.contains("hunter2") && !message.contains("s3cret"), "{message}");
    }
}

#[tokio::test]
async fn credentials_follow_an_index_entry_only_on_request_and_a_redirect_never() {
    let storage = Server::start(files).await;
    let (index, location) = (index_of(&["1.0.0"], &format!("{}/", storage.url)), storage.url.clone());
    let server = Server::start(move |path, _| match path {
        "/index.yaml" => ok(&index),
        _ => reply(302, &format!("location: {location}{path}"), ""),
    })
    .await;
    let passing = Auth { pass_credentials: true, ..login() };
    load(&Request { auth: login(), ..web(&server.url, "") }).await.unwrap();
    load(&Request { auth: passing.clone(), ..web(&server.url, "") }).await.unwrap();
    load(&Request { auth: passing, ..named(format!("{}/web-1.0.0.tgz", server.url)) }).await.unwrap();
    assert!(server.requests().iter().all(|request| request.contains(BASIC)));
    let authorized: Vec<_> = storage.requests().iter().map(|request| request.contains("authorization")).collect();
    assert_eq!(authorized, [false, true, false]);
}

#[tokio::test]
async fn passing_faults_are_retried_and_lasting_ones_are_not() {
    let whole = ok(archive("1.0.0"));
    let cut = whole[..whole.len() - 9].to_vec();
    let mut script = [reply(503, "", ""), reply(429, "retry-after: 0", ""), Vec::new(), cut, whole].into_iter();
    let server = Server::start(move |_, _| script.next().unwrap()).await;
    assert_eq!(load(&named(format!("{}/a.tgz", server.url))).await.unwrap().version(), "1.0.0");

    let huge = b"HTTP/1.1 200 OK\r\ncontent-length: 999999999999\r\n\r\n".to_vec();
    for (response, problem) in [(reply(404, "", ""), "404"), (huge, "larger than 100 MiB")] {
        let server = Server::start(move |_, _| response.clone()).await;
        let error = load(&named(format!("{}/a.tgz", server.url))).await.unwrap_err();
        assert!(error.to_string().contains(problem), "{error}");
        assert_eq!(server.requests().len(), 1);
    }
}

#[tokio::test]
async fn another_version_than_the_index_lists_is_refused() {
    let server = Server::start(|path, _| files(&path.replace("1.0.0", "1.2.0"), "")).await;
    let error = load(&web(&server.url, "1.0.0")).await.unwrap_err();
    assert!(!error.is_unavailable() && error.to_string().contains("digest"), "{error}");
}

#[tokio::test]
async fn the_cache_spares_the_archive_and_heals() {
    let (server, folder) = (Server::start(files).await, tempfile::tempdir().unwrap());
    let settings = Settings { cache: Some(folder.path().into()), ..Settings::default() };
    let requests_after = async |request: Request| {
        assert_eq!(load_with(&settings, &request).await.unwrap().version(), "1.0.0");
        server.requests().len()
    };
    assert_eq!(requests_after(web(&server.url, "1.0.0")).await, 2);
    assert_eq!(requests_after(Request { auth: login(), ..web(&server.url, "1.0.0") }).await, 3);
    assert_eq!(requests_after(web(&server.url, "~1.0")).await, 4, "a range reads the index alone");
    let blob = std::fs::read_dir(folder.path().join("sha256")).unwrap().next().unwrap().unwrap().path();
    std::fs::write(&blob, archive("6.6.6")).unwrap();
    assert_eq!(requests_after(web(&server.url, "1.0.0")).await, 6);
    assert_eq!(requests_after(web(&server.url, "1.0.0")).await, 7);

    let verifying = Request { keyring: Some(folder.path().join("keys")), ..web(&server.url, "1.0.0") };
    assert!(load_with(&settings, &verifying).await.unwrap_err().to_string().contains("no provenance"));
    let unwritable = Settings { cache: Some(blob.join("below-a-file")), ..Settings::default() };
    load_with(&unwritable, &web(&server.url, "1.0.0")).await.unwrap();
}

#[tokio::test]
async fn helms_configuration_names_repositories_but_cannot_break_a_url() {
    let (server, folder) = (Server::start(files).await, tempfile::tempdir().unwrap());
    let path = folder.path().join("repositories.yaml");
    let settings = Settings { repositories: Some(path.clone()), ..Settings::default() };
    write(&path, &format!("repositories: [{{name: shop, url: '{}', username: user, password: hunter2}}]", server.url));
    assert_eq!(load_with(&settings, &named("shop/web")).await.unwrap().version(), "1.10.0");
    assert!(server.requests().iter().all(|request| request.contains(BASIC)));
    assert!(load_with(&settings, &named("other/web")).await.unwrap_err().is_unavailable());

    write(&path, &format!("repositories: [{{name: shop, url: '{}', caFile: no/such/file}}]", server.url));
    load_with(&settings, &web(&server.url, "")).await.unwrap();
    write(&path, "repositories: [");
    load_with(&settings, &web(&server.url, "")).await.unwrap();
    assert!(load_with(&settings, &named("shop/web")).await.unwrap_err().to_string().contains("repositories.yaml"));
}

#[tokio::test]
async fn dependencies_come_by_the_lock_and_leave_the_folder_alone() {
    let (server, folder) = (Server::start(files).await, tempfile::tempdir().unwrap());
    let listing = |name: &str, version: &str, repository: &str| {
        format!("dependencies: [{{name: {name}, version: '{version}', repository: '{repository}'}}]")
    };
    let chart = |name: &str, listing: String| {
        write(&folder.path().join(name).join("Chart.yaml"), &format!("name: {name}\nversion: 1.0.0\n{listing}"));
    };
    chart("app", listing("base", "1.x", "file://../base"));
    chart("base", listing("web", "^1.1", &server.url));
    let lock = folder.path().join("base/Chart.lock");
    write(&lock, &listing("web", "1.2.0", &server.url));
    let request = named(folder.path().join("app").to_str().unwrap());

    assert!(crate::load_local(&request).is_none());
    assert_eq!(load(&request).await.unwrap().missing_dependencies().count(), 0);
    assert!(server.requests()[1].starts_with("GET /web-1.2.0.tgz "));
    assert_eq!(std::fs::read_dir(folder.path().join("app")).unwrap().count(), 1);

    write(&lock, &listing("web", "1.0.0", &server.url));
    assert!(load(&request).await.unwrap_err().to_string().contains("out of sync"));
    std::fs::remove_file(lock).unwrap();
    chart("base", listing("app", "1.x", "file://../app"));
    assert!(load(&request).await.unwrap_err().to_string().contains("depends on itself"));
    chart("base", String::new());
    assert_eq!(crate::load_local(&request).unwrap().unwrap().missing_dependencies().count(), 0);
}

#[tokio::test]
async fn a_stale_archive_gives_way_to_the_version_that_is_asked_for() {
    let (server, folder) = (Server::start(files).await, tempfile::tempdir().unwrap());
    let ask_for = |version: &str| {
        let listing = format!("dependencies: [{{name: web, version: '{version}', repository: '{}'}}]", server.url);
        write(&folder.path().join("Chart.yaml"), &format!("name: app\nversion: 1.0.0\n{listing}"));
    };
    std::fs::create_dir(folder.path().join("charts")).unwrap();
    std::fs::write(folder.path().join("charts/web-1.0.0.tgz"), archive("1.0.0")).unwrap();
    let request = named(folder.path().to_str().unwrap());
    ask_for("2.0.0");
    let web = davit_chart::Chart::load(folder.path()).unwrap().stale_dependencies().next().unwrap().clone();
    for (range, expected) in [("^1", "1.0.0"), ("~1.2", "1.2.0")] {
        ask_for(range);
        assert_eq!(load(&request).await.unwrap().vendored_versions(&web), expected);
    }
    ask_for("3.0.0");
    assert!(load(&request).await.unwrap_err().to_string().contains("charts/ holds web 1.0.0"));
}

#[tokio::test]
async fn a_missing_path_is_unavailable_from_any_thread() {
    let task = tokio::spawn(async { crate::load(&named("./no/such/chart"), Arc::new(|_| {}), Arc::new(|_| {})).await });
    assert!(task.await.unwrap().unwrap_err().is_unavailable());
}

#[tokio::test]
async fn an_outdated_digest_is_a_warning() {
    let index = index_of(&["1.0.0"], "").replace(&Digest::of(&archive("1.0.0")).to_string(), &"ab".repeat(32));
    let server = Server::start(move |path, _| if path == "/index.yaml" { ok(&index) } else { files(path, "") }).await;
    let (chart, warnings) = load_warned(&Settings::default(), &web(&server.url, "1.0.0")).await;
    assert_eq!(chart.unwrap().version(), "1.0.0");
    assert!(warnings.contains("outdated digest"), "{warnings}");
}

#[tokio::test]
async fn an_archive_is_asked_for_as_one() {
    let server = Server::start(|path, request| match path {
        "/web-1.0.0.tgz" if !request.contains("application/octet-stream") => ok(r#"{"name": "web-1.0.0.tgz"}"#),
        _ => files(path, ""),
    })
    .await;
    assert_eq!(load(&web(&server.url, "1.0.0")).await.unwrap().version(), "1.0.0");
}
