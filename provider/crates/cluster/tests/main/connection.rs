//! Settings and credentials.

use davit_cluster::{Cluster, Connection, Exec};
use serde_json::json;

use crate::server::{Server, ok, refusal};

fn kubeconfig(server: &str) -> String {
    let context = |name: &str| json!({ "name": name, "context": { "cluster": "c", "user": "u", "namespace": name } });
    let config = json!({
        "current-context": "one",
        "contexts": [context("one"), context("two")],
        "clusters": [{ "name": "c", "cluster": { "server": server } }],
        "users": [{ "name": "u", "user": { "token": "from-file" } }],
    });
    config.to_string()
}

fn version() -> crate::server::Reply {
    ok(json!({ "gitVersion": "v1.34.3" }))
}

fn tokens(server: &Server) -> Vec<String> {
    let token =
        |headers: &str| headers.lines().find_map(|it| it.strip_prefix("authorization: Bearer ")).map(Into::into);
    server.seen("GET").iter().filter_map(|seen| token(&seen.headers)).collect()
}

#[tokio::test]
async fn a_kubeconfig_is_a_path_or_text_and_settings_override_it() {
    let server = Server::start().await;
    server.on("/version", [version()]);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, kubeconfig(&server.url)).unwrap();
    let by_path = Connection { kubeconfig: Some(file.path().display().to_string()), ..Default::default() };
    let by_text = Connection {
        kubeconfig: Some(kubeconfig(&server.url)),
        context: Some("two".into()),
        token: Some("given".into()),
        ..Default::default()
    };
    for (connection, namespace) in [(by_path, "one"), (by_text, "two")] {
        let cluster = Cluster::connect(&connection).await.unwrap();
        assert_eq!(cluster.default_namespace(), namespace);
        assert_eq!(cluster.version().await.unwrap(), "v1.34.3");
    }
    assert_eq!(tokens(&server), ["from-file", "given"]);
}

#[tokio::test]
async fn bad_settings_are_refused_without_quoting_secrets() {
    let server = Server::start().await;
    let text = |text: &str| Connection { kubeconfig: Some(text.into()), ..Default::default() };
    let table = [
        (text(""), "`kubeconfig` is set but empty"),
        (Connection { host: Some(String::new()), ..Default::default() }, "`host` is set but empty"),
        (text("kind: Config\nusers: hunter2\n"), "`users` is not a list"),
        (text("kind: Config\nusers: hunter2: a\n"), "not a valid kubeconfig at line 2"),
        (
            text(&kubeconfig(&server.url).replace("\"from-file\"", "[\"hunter2\"]")),
            "user \"u\" has a bad value at `token`",
        ),
        (Connection { config_paths: Some(Vec::new()), ..Default::default() }, "`configPaths` names no file"),
        (Connection { config_paths: Some(Vec::new()), ..text("a") }, "not both"),
        (Connection { proxy_url: Some("ftp://a:hunter2@b".into()), ..server.connection() }, "the proxy URL must"),
        (text(&"hunter2".repeat(100)), "neither a file nor YAML"),
        (text("no-such-file"), "cannot read no-such-file"),
        (Connection { context: Some("three".into()), ..text(&kubeconfig(&server.url)) }, "no context \"three\""),
        (Connection { client_key: Some("hunter2".into()), ..server.connection() }, "must be given together"),
        (Connection { cluster_ca_certificate: Some("hunter2".into()), ..server.connection() }, "not PEM"),
    ];
    for (connection, expected) in table {
        let error = Cluster::connect(&connection).await.unwrap_err().to_string();
        assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
    }
}

#[cfg(unix)]
async fn with_plugin(server: &Server, script: &str, folder: &tempfile::TempDir) -> Cluster {
    let env = [("RUNS".to_owned(), folder.path().join("runs").display().to_string())].into();
    let exec = Exec { command: "sh".into(), args: vec!["-c".into(), script.into()], env, api_version: None };
    Cluster::connect(&Connection { exec: Some(exec), ..server.connection() }).await.unwrap()
}

#[cfg(unix)]
#[tokio::test]
async fn a_plugin_runs_again_when_its_token_is_rejected() {
    let (server, folder) = (Server::start().await, tempfile::tempdir().unwrap());
    server.on("/version", [refusal(401, "Unauthorized", ""), version()]);
    let script = r#"cat; printf x >> "$RUNS"; printf '{"status": {"token": "%s"}}' "$(cat "$RUNS")""#;
    let cluster = with_plugin(&server, script, &folder).await;
    cluster.version().await.unwrap();
    cluster.api_versions().await.unwrap();
    assert_eq!(tokens(&server), ["x", "xx", "xx", "xx"]);
}

#[cfg(unix)]
#[tokio::test]
async fn a_plugin_runs_again_when_its_token_has_expired() {
    let (server, folder) = (Server::start().await, tempfile::tempdir().unwrap());
    let script = r#"printf x >> "$RUNS"
        printf '{"status": {"token": "%s", "expirationTimestamp": "2020-01-01T00:00:00Z"}}' "$(cat "$RUNS")""#;
    let cluster = with_plugin(&server, script, &folder).await;
    let renewal = async {
        while tokens(&server).iter().all(|token| token == "x") {
            cluster.api_versions().await.unwrap();
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
    };
    tokio::time::timeout(crate::server::GIVE_UP, renewal).await.expect("the token was never renewed");
}

#[cfg(unix)]
#[tokio::test]
async fn a_failing_plugin_shows_its_stderr_but_not_its_output() {
    let (server, folder) = (Server::start().await, tempfile::tempdir().unwrap());
    for script in ["echo hunter2; echo please sign in >&2; exit 1", "echo hunter2; echo please sign in >&2"] {
        let error = with_plugin(&server, script, &folder).await.version().await.unwrap_err().to_string();
        assert!(error.contains("please sign in") && !error.contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn credentials_that_never_worked_fail_after_one_renewal() {
    let server = Server::start().await;
    server.on("/version", [refusal(401, "Unauthorized", "")]);
    let error = server.cluster().await.version().await.unwrap_err().to_string();
    assert!(error.contains("rejected the credentials"), "{error}");
    assert_eq!(server.seen("/version").len(), 2);
}

fn from_variables(variables: &[(&str, &str)]) -> Result<Connection, davit_cluster::Error> {
    let lookup = |name: &str| variables.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).into());
    Connection::default().with_variables(lookup)
}

#[tokio::test]
async fn variables_name_the_cluster_and_sign_in() {
    let server = Server::start().await;
    server.on("/version", [version()]);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, kubeconfig(&server.url)).unwrap();
    let path = file.path().to_str().unwrap();
    let list = std::env::join_paths(["no-such-file", path]).unwrap().into_string().unwrap();
    let table: [(&[_], _, _); 4] = [
        (&[("KUBE_CONFIG_PATH", path), ("KUBE_CTX", "two")], "two", "Bearer from-file"),
        (&[("KUBE_CONFIG_PATHS", &list), ("KUBE_TOKEN", "set")], "one", "Bearer set"),
        (&[("KUBE_HOST", &server.url), ("KUBE_TOKEN", "other")], "default", "Bearer other"),
        (&[("KUBE_HOST", &server.url), ("KUBE_USER", "a"), ("KUBE_PASSWORD", "b")], "default", "Basic YTpi"),
    ];
    for (variables, namespace, authorization) in table {
        let cluster = Cluster::connect(&from_variables(variables).unwrap()).await.unwrap();
        cluster.version().await.unwrap();
        assert_eq!(cluster.default_namespace(), namespace);
        assert!(server.seen("GET").last().unwrap().headers.contains(authorization), "{authorization}");
    }

    let table: [(&[_], _); 6] = [
        (&[("KUBE_CONFIG_PATH", "users:\n- hunter2")], "$KUBE_CONFIG_PATH names no file that exists"),
        (&[("KUBE_CONFIG_PATH", path), ("KUBE_CTX_CLUSTER", "x")], "no cluster \"x\""),
        (&[("KUBE_CONFIG_PATH", path), ("KUBE_CTX_AUTH_INFO", "x")], "no user \"x\""),
        (&[("KUBE_HOST", &server.url), ("KUBE_PASSWORD", "hunter2")], "sets KUBE_HOST, KUBE_PASSWORD"),
        (&[("KUBE_HOST", &server.url), ("KUBE_CLUSTER_CA_CERT_DATA", "hunter2")], "not PEM"),
        (&[("KUBE_HOST", &server.url), ("KUBE_INSECURE", "hunter2")], "must be true or false"),
    ];
    for (variables, expected) in table {
        let error = async { Cluster::connect(&from_variables(variables)?).await }.await.unwrap_err().to_string();
        assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
    }
}
