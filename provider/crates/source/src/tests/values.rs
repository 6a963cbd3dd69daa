use std::sync::Arc;

use davit_chart::Chart;

use super::support::{BASIC, Server, login, named, ok, reply, web, write};
use crate::settings::Settings;
use crate::{Error, Request, ValuesFile};

async fn download(url: &str, request: &Request) -> Result<ValuesFile, Error> {
    ValuesFile::download(url, request, Settings::default(), Arc::new(|_| {})).await
}

#[tokio::test]
async fn credentials_go_only_to_the_server_of_the_chart() {
    let server = Server::start(|_, _| ok("a: 1")).await;
    let mut registry = named(format!("oci://{}/web", server.host));
    registry.auth.plain_http = true;
    for (mut request, is_sent) in [
        (web(&server.url, "1.0.0"), true),
        (named(format!("{}/web.tgz", server.url)), true),
        (named(format!("git+{}/repo@web", server.url)), true),
        (registry, true),
        (web(&format!("https://{}", server.host), "1.0.0"), false),
        (web("http://charts.invalid", "1.0.0"), false),
        (named("./web"), false),
    ] {
        request.auth = request.auth.or(&login());
        request.auth.pass_credentials = true;
        assert_eq!(download(&format!("{}/a.yaml", server.url), &request).await.unwrap().bytes, b"a: 1");
        assert_eq!(server.requests().last().unwrap().contains(BASIC), is_sent, "{}", request.chart);
    }
}

#[tokio::test]
async fn the_secrets_of_a_url_are_sent_and_never_shown() {
    let server = Server::start(|path, _| if path.starts_with("/a") { ok("") } else { reply(404, "", "") }).await;
    let url = |file: &str| format!("http://user:hunter2@{}/{file}?token=hunter2#hunter2", server.host);
    assert_eq!(download(&url("a.yaml"), &named("web")).await.unwrap().name, format!("{}/a.yaml", server.url));
    assert!(server.requests()[0].contains(BASIC) && server.requests()[0].contains("?token=hunter2"));
    let error = download(&url("b.yaml"), &named("web")).await.err().unwrap().to_string();
    assert!(error.contains("b.yaml answered 404") && !error.contains("hunter2"), "{error}");
}

#[test]
fn a_file_of_the_chart_has_a_name_of_its_own() {
    let folder = tempfile::tempdir().unwrap();
    write(&folder.path().join("Chart.yaml"), "name: web\nversion: 1.0.0\n");
    write(&folder.path().join("ci/big.yaml"), "a: 1");
    let chart = Chart::load(folder.path()).unwrap();
    for (name, end) in [
        ("chart://ci/big.yaml", "a: 1"),
        ("chart://./ci/big.yaml", "a: 1"),
        ("chart://../ci/big.yaml", "its .helmignore lists it"),
        ("./ci/big.yaml", "write chart://ci/big.yaml"),
        ("web/ci/big.yaml", "write chart://ci/big.yaml"),
        ("small.yaml", "(os error 2)"),
        ("s3://user:hunter2@bucket/a.yaml", "at s3://, only at https://, http:// or chart://"),
    ] {
        let read = ValuesFile::read_local(name, &chart).unwrap();
        let found = read.map_or_else(|error| error.to_string(), |file| String::from_utf8(file.bytes).unwrap());
        assert!(found.ends_with(end), "{name}: {found}");
    }
}
