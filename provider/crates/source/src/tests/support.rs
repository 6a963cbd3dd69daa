//! Small servers on loopback, and charts to put on them.

use std::io::Write;
use std::path::Path;
use std::sync::{Arc, Mutex};

use davit_chart::Chart;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use crate::fetch::Fetcher;
use crate::settings::Settings;
use crate::{Auth, Error, Request};

/// What [`login`] sends.
pub const BASIC: &str = "Basic dXNlcjpodW50ZXIy";

pub struct Server {
    pub host: String,
    pub url: String,
    seen: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// `respond` gets the path with its query, and the whole request.
    pub async fn start(mut respond: impl FnMut(&str, &str) -> Vec<u8> + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = seen.clone();
        tokio::spawn(async move {
            while let Ok((mut stream, _)) = listener.accept().await {
                let mut request = String::new();
                while !is_complete(&request) {
                    request.push(stream.read_u8().await.unwrap().into());
                }
                let response = respond(request.split(' ').nth(1).unwrap(), &request);
                log.lock().unwrap().push(request);
                stream.write_all(&response).await.unwrap();
            }
        });
        Self { url: format!("http://{host}"), host, seen }
    }

    pub fn requests(&self) -> Vec<String> {
        self.seen.lock().unwrap().clone()
    }
}

fn is_complete(request: &str) -> bool {
    let Some((head, body)) = request.split_once("\r\n\r\n") else { return false };
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
    body.len() >= length.map_or(0, |length| length.parse().unwrap())
}

pub fn reply(status: u16, header: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let (body, end) = (body.as_ref(), if header.is_empty() { "" } else { "\r\n" });
    let head =
        format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n{header}{end}\r\n", body.len());
    [head.as_bytes(), body].concat()
}

pub fn ok(body: impl AsRef<[u8]>) -> Vec<u8> {
    reply(200, "", body)
}

pub fn archive(version: &str) -> Vec<u8> {
    archive_of(&format!("apiVersion: v2\nname: web\nversion: {version}\n"))
}

/// A chart with this `Chart.yaml`.
pub fn archive_of(text: &str) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.set_size(text.len() as u64);
    let mut tar = tar::Builder::new(Vec::new());
    tar.append_data(&mut header, "web/Chart.yaml", text.as_bytes()).unwrap();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&tar.into_inner().unwrap()).unwrap();
    gzip.finish().unwrap()
}

pub fn write(path: &Path, text: &str) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
}

pub fn login() -> Auth {
    Auth { username: Some("user".into()), password: Some("hunter2".into()), ..Auth::default() }
}

pub fn web(repository: &str, version: &str) -> Request {
    let (repository, version) = (Some(repository.into()), Some(version.into()));
    Request { chart: "web".into(), repository, version, ..Request::default() }
}

pub fn named(chart: impl Into<String>) -> Request {
    Request { chart: chart.into(), ..Request::default() }
}

pub async fn load_with(settings: &Settings, request: &Request) -> Result<Chart, Error> {
    load_warned(settings, request).await.0
}

pub async fn load_warned(settings: &Settings, request: &Request) -> (Result<Chart, Error>, String) {
    let warnings = Arc::new(Mutex::new(String::new()));
    let log = warnings.clone();
    let warn = Arc::new(move |text: &str| log.lock().unwrap().push_str(text));
    let chart = Fetcher::new(settings.clone(), Arc::new(|_| {}), warn).load(request).await;
    (chart, warnings.lock().unwrap().clone())
}

/// Loads as on a machine without a home folder.
pub async fn load(request: &Request) -> Result<Chart, Error> {
    load_with(&Settings::default(), request).await
}
