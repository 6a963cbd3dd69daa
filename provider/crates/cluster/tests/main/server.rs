//! A small HTTP server whose answers a test scripts. It serves discovery for a few kinds by itself.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use davit_cluster::{Cluster, Connection, ObjectRef};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;

/// Only keeps a broken test from hanging.
pub const GIVE_UP: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub struct Seen {
    /// Such as `GET /version`.
    pub line: String,
    pub headers: String,
    pub body: Value,
}

#[derive(Clone)]
pub enum Reply {
    Json(u16, Value),
    /// A status code, more headers and a body.
    Raw(u16, &'static str, &'static str),
    /// Closes the connection without an answer.
    Hangup,
    /// Sends the events that the test feeds it, until the test drops the sender.
    Stream(Arc<tokio::sync::Mutex<mpsc::UnboundedReceiver<Value>>>),
}

pub fn ok(body: Value) -> Reply {
    Reply::Json(200, body)
}

pub fn refusal(code: u16, reason: &str, message: &str) -> Reply {
    let details = json!({ "name": "web" });
    Reply::Json(
        code,
        json!({ "kind": "Status", "code": code, "reason": reason, "message": message, "details": details }),
    )
}

pub fn stream() -> (mpsc::UnboundedSender<Value>, Reply) {
    let (sender, receiver) = mpsc::unbounded_channel();
    (sender, Reply::Stream(Arc::new(receiver.into())))
}

pub fn reference(api_version: &str, kind: &str, name: &str) -> ObjectRef {
    ObjectRef { api_version: api_version.into(), kind: kind.into(), namespace: Some("shop".into()), name: name.into() }
}

/// One group of an aggregated discovery document.
pub fn group(name: &str, version: &str, kinds: &[&str]) -> Value {
    let resource = |kind: &&str| json!({ "resource": kind.to_lowercase() + "s", "responseKind": { "kind": kind }, "scope": "Namespaced" });
    let resources: Vec<_> = kinds.iter().map(resource).collect();
    json!({ "metadata": { "name": name }, "versions": [{ "version": version, "resources": resources }] })
}

pub fn groups(items: &[Value]) -> Reply {
    ok(json!({ "kind": "APIGroupDiscoveryList", "items": items }))
}

#[derive(Default)]
struct Script {
    routes: Vec<(String, VecDeque<Reply>)>,
    seen: Vec<Seen>,
}

fn matches(pattern: &str, line: &str) -> bool {
    match pattern.strip_suffix('$') {
        Some(end) => line.ends_with(end),
        None => line.contains(pattern),
    }
}

pub struct Server {
    pub url: String,
    script: Arc<Mutex<Script>>,
}

impl Server {
    pub async fn start() -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Server { url: format!("http://{}", listener.local_addr().unwrap()), script: Arc::default() };
        let script = server.script.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(answer(BufReader::new(socket), script.clone()));
            }
        });
        server.on("GET /api$", [groups(&[group("", "v1", &["ConfigMap", "Pod", "PersistentVolumeClaim"])])]);
        server.on("GET /apis$", [groups(&[group("batch", "v1", &["Job"]), group("example.com", "v2", &["Widget"])])]);
        server
    }

    /// Answers requests whose first line holds `pattern` (or ends with it, given a `$`) with each reply in turn,
    /// repeating the last. A later route wins.
    pub fn on(&self, pattern: &str, replies: impl IntoIterator<Item = Reply>) {
        self.script.lock().unwrap().routes.push((pattern.into(), replies.into_iter().collect()));
    }

    pub fn seen(&self, pattern: &str) -> Vec<Seen> {
        self.script.lock().unwrap().seen.iter().filter(|seen| matches(pattern, &seen.line)).cloned().collect()
    }

    pub async fn until_seen(&self, pattern: &str) {
        let poll = async {
            while self.seen(pattern).is_empty() {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        tokio::time::timeout(GIVE_UP, poll).await.expect(pattern);
    }

    pub fn connection(&self) -> Connection {
        Connection { host: Some(self.url.clone()), ..Default::default() }
    }

    pub async fn cluster(&self) -> Cluster {
        Cluster::connect(&self.connection()).await.unwrap()
    }
}

async fn answer(mut socket: BufReader<TcpStream>, script: Arc<Mutex<Script>>) -> std::io::Result<()> {
    let (mut line, mut headers) = (String::new(), String::new());
    socket.read_line(&mut line).await?;
    while socket.read_line(&mut headers).await? > 2 {}
    let length = headers.lines().find_map(|header| header.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    socket.read_exact(&mut body).await?;
    let reply = {
        let mut script = script.lock().unwrap();
        let line = line.trim_end().trim_end_matches(" HTTP/1.1").to_owned();
        let route = script.routes.iter_mut().rfind(|(pattern, _)| matches(pattern, &line));
        let reply = route
            .and_then(|(_, replies)| if replies.len() > 1 { replies.pop_front() } else { replies.front().cloned() });
        script.seen.push(Seen { line, headers, body: serde_json::from_slice(&body).unwrap_or_default() });
        reply.unwrap_or(Reply::Raw(404, "", "404 page not found"))
    };
    let head = |code: u16, headers: &str| format!("HTTP/1.1 {code} X\r\nconnection: close\r\n{headers}\r\n");
    match reply {
        Reply::Json(code, body) => socket.write_all(format!("{}{body}", head(code, "")).as_bytes()).await,
        Reply::Raw(code, headers, body) => socket.write_all((head(code, headers) + body).as_bytes()).await,
        Reply::Hangup => Ok(()),
        Reply::Stream(events) => {
            socket.write_all(head(200, "").as_bytes()).await?;
            while let Some(event) = events.lock().await.recv().await {
                socket.write_all(format!("{event}\n").as_bytes()).await?;
            }
            Ok(())
        }
    }
}
