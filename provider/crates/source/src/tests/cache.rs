use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use super::files;
use super::support::{Server, archive, archive_of, load_warned, load_with, ok, reply, web, write};
use crate::cache::Digest;
use crate::settings::Settings;

#[tokio::test]
async fn a_version_that_is_published_again_is_seen_and_outlasts_its_server() {
    let (edition, folder) = (Arc::new(AtomicUsize::new(1)), tempfile::tempdir().unwrap());
    let published = edition.clone();
    let server = Server::start(move |path, request| {
        let edition = published.load(Ordering::SeqCst);
        let chart = archive_of(&format!("name: web\nversion: 1.0.0\nappVersion: e{edition}\n"));
        let index = format!("entries: {{web: [{{version: 1.0.0, digest: '{}', urls: [a.tgz]}}]}}", Digest::of(&chart));
        match path {
            _ if edition == 0 => reply(503, "", ""),
            "/a.tgz" => ok(chart),
            _ if request.contains(&format!("if-none-match: \"{edition}\"")) => reply(304, "", ""),
            _ => reply(200, &format!("etag: \"{edition}\""), index),
        }
    })
    .await;
    let settings = Settings { cache: Some(folder.path().into()), ..Settings::default() };
    for (published, loaded, requests) in [(1, "e1", 2), (1, "e1", 3), (2, "e2", 5), (0, "e2", 6)] {
        edition.store(published, Ordering::SeqCst);
        let (chart, warnings) = load_warned(&settings, &web(&server.url, "1.0.0")).await;
        assert_eq!((chart.unwrap().app_version(), server.requests().len()), (loaded, requests));
        assert_eq!(warnings.contains("comes from the cache"), published == 0);
    }
    assert!(server.requests()[2].contains("if-none-match"));
}

#[tokio::test]
async fn only_what_has_long_been_unused_is_deleted() {
    let (server, folder) = (Server::start(files).await, tempfile::tempdir().unwrap());
    let settings = Settings { cache: Some(folder.path().into()), ..Settings::default() };
    for version in ["1.0.0", "1.2.0"] {
        load_with(&settings, &web(&server.url, version)).await.unwrap();
    }
    let blob = |version| folder.path().join(Digest::of(&archive(version)).to_string().replace(':', "/"));
    let paths = [blob("1.0.0"), blob("1.2.0"), folder.path().join("sha256/notes")];
    write(&paths[2], "");
    for path in &paths {
        let file = std::fs::File::options().write(true).open(path).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(31 * 24 * 60 * 60)).unwrap();
    }
    load_with(&settings, &web(&server.url, "1.2.0")).await.unwrap();
    assert_eq!(paths.map(|path| path.exists()), [false, true, true]);
}
