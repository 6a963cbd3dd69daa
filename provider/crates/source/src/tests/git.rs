use std::path::Path;

use super::support::{BASIC, Server, load, named, reply, web, write};
use crate::git::Location;

#[test]
fn a_url_names_a_remote_a_path_and_a_ref() {
    for (url, remote, path, reference) in [
        ("git+https://host/org/repo@a/b?ref=v1&sparse=0", "https://host/org/repo", "a/b", "v1"),
        ("git+https://u:p%40@host:8443/repo.git//a/./b@c/?ref=x%2Fy", "https://host:8443/repo.git", "a/b@c", "x/y"),
        ("git+https://org@host/repo", "https://org@host/repo", "", "HEAD"),
        ("git+ssh://git@host:22/repo@a%20b", "ssh://git@host:22/repo", "a b", "HEAD"),
    ] {
        let found = Location::parse(url).unwrap();
        assert_eq!((&*found.remote, &*found.path, &*found.reference), (remote, Path::new(path), reference));
    }
    for (url, problem) in [
        ("git+ext://host/repo", "must start with"),
        ("git+ssh://git@host:org/repo", "slash rather than a colon"),
        ("git+ssh://-v/repo", "dash"),
        ("git+ssh://%2Dv@host/repo", "dash"),
        ("git+https://host/repo?ref=--help", "as its ref"),
        ("git+https://host/repo?ref=a:b", "as its ref"),
        ("git+https://host/repo?branch=a", "only `ref=`"),
        ("git+https://host/repo@a/../../b", "leaves the repository"),
        ("git+https://host/repo//%2E%2E", "leaves the repository"),
    ] {
        let message = Location::parse(url).err().expect(url).to_string();
        assert!(message.contains(problem), "{url}: {message}");
    }
}

fn git(folder: &Path, arguments: &str) -> String {
    let mut command = std::process::Command::new("git");
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(folder);
    let output =
        command.args(["-c", "user.name=a", "-c", "user.email=a@b"]).args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().into()
}

/// Commits the chart `web` in `charts/site`, with more text in its `Chart.yaml`.
fn commit(folder: &Path, version: &str, more: &str) -> String {
    write(&folder.join("charts/site/Chart.yaml"), &format!("name: web\nversion: {version}\n{more}"));
    for arguments in ["init", "add .", "commit -m x"] {
        git(folder, arguments);
    }
    git(folder, "rev-parse HEAD")
}

fn needs(name: &str, repository: &str) -> String {
    format!("dependencies: [{{name: {name}, version: '*', repository: '{repository}'}}]")
}

#[tokio::test]
async fn a_chart_comes_from_a_branch_a_tag_or_a_commit() {
    let folder = tempfile::tempdir().unwrap();
    let (repository, url) = (folder.path(), format!("git+file://{}", folder.path().display()));
    let first = commit(repository, "1.0.0", "");
    git(repository, "tag -a v1 -m x");
    git(repository, "branch old/one");
    write(&repository.join("base/Chart.yaml"), "name: base\nversion: 1.0.0\n");
    commit(repository, "2.0.0", &needs("base", "file://../../base"));

    for reference in ["v1", "old/one", &first, &first[..8]] {
        let chart = load(&named(format!("{url}//charts/site?ref={reference}"))).await.unwrap();
        assert_eq!(chart.version(), "1.0.0", "{reference}");
    }
    for request in [named(format!("{url}@charts/site")), web(&format!("{url}@charts"), "^2")] {
        let chart = load(&request).await.unwrap();
        assert_eq!((chart.version(), chart.missing_dependencies().count()), ("2.0.0", 0));
    }
    for (request, problem) in [
        (web(&format!("{url}@charts"), "^1"), "holds version 2.0.0"),
        (web(&format!("{url}@base"), ""), "no chart named"),
        (named(format!("{url}@charts/site?ref=absent")), "couldn't find remote ref absent"),
        (named(format!("{url}@absent")), ": ./absent: "),
    ] {
        let message = load(&request).await.unwrap_err().to_string();
        assert!(message.contains(problem), "{message}");
    }
    commit(repository, "3.0.0", &needs("base", &format!("{url}@base")));
    assert_eq!(load(&web(&format!("{url}@charts"), "")).await.unwrap().missing_dependencies().count(), 0);
    commit(repository, "4.0.0", &needs("web", &format!("{url}@charts")));
    assert!(load(&web(&format!("{url}@charts"), "")).await.unwrap_err().to_string().contains("circle"));
}

#[cfg(unix)]
#[tokio::test]
async fn a_chart_reads_nothing_outside_its_checkout() {
    let (folder, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    write(&outside.path().join("Chart.yaml"), "name: base\nversion: 1.0.0\n");
    let is_refused = async |path: &str| {
        let error = load(&named(format!("git+file://{}@{path}", folder.path().display()))).await.unwrap_err();
        assert!(error.to_string().contains("leads out of the git repository"), "{error}");
    };
    commit(folder.path(), "1.0.0", &needs("base", &format!("file://{}", outside.path().display())));
    is_refused("charts/site").await;
    std::os::unix::fs::symlink(outside.path(), folder.path().join("charts/site/link")).unwrap();
    commit(folder.path(), "1.0.0", "");
    is_refused("charts/site").await;
    is_refused("charts/site/link").await;
}

#[tokio::test]
async fn a_login_reaches_the_server_and_no_message() {
    let server = Server::start(|_, _| reply(401, "www-authenticate: Basic realm=\"x\"", "")).await;
    for login in ["user:hunter2", "hunter2"] {
        let message = load(&named(format!("git+http://{login}@{}/repo", server.host))).await.unwrap_err().to_string();
        assert!(message.contains("git fetch failed") && !message.contains("hunter2"), "{message}");
    }
    assert!(server.requests().iter().any(|request| request.contains(BASIC)));
}

#[tokio::test]
async fn plain_manifests_come_from_git_but_a_kustomization_does_not() {
    let folder = tempfile::tempdir().unwrap();
    let (repository, url) = (folder.path(), format!("git+file://{}", folder.path().display()));
    write(&repository.join("k8s/a.yaml"), "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}");
    write(&repository.join("overlay/kustomization.yaml"), "resources: []");
    commit(repository, "1.0.0", "");

    assert_eq!(load(&named(format!("{url}//k8s"))).await.unwrap().name(), "manifests");
    let refusal = load(&named(format!("{url}//overlay"))).await.unwrap_err().to_string();
    assert!(refusal.contains("in a local one"), "{refusal}");
}

#[tokio::test]
async fn a_repository_may_have_either_hash_format() {
    for format in ["sha1", "sha256"] {
        let folder = tempfile::tempdir().unwrap();
        git(folder.path(), &format!("init --object-format={format}"));
        let first = commit(folder.path(), "1.0.0", "");
        commit(folder.path(), "2.0.0", "");
        for (reference, version) in [("HEAD", "2.0.0"), (&first, "1.0.0"), (&first[..8], "1.0.0")] {
            let url = format!("git+file://{}@charts/site?ref={reference}", folder.path().display());
            assert_eq!(load(&named(url)).await.unwrap().version(), version, "{format} {reference}");
        }
    }
}
