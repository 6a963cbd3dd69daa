//! Stands between one run and the API server, notes each write, and makes the run's trouble.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use davit_histories::event::Trouble;
use davit_release::{lock, text};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;

use crate::server::{Api, collection, path_of};

/// How long the server gets to carry out a write whose answer is then lost.
const WRITE_TIME: Duration = Duration::from_millis(100);

#[derive(Debug)]
pub struct Write {
    pub is_deletion: bool,
    pub plural: String,
    pub name: String,
}

pub struct Proxy {
    api: Api,
    namespace: String,
    trouble: Trouble,
    pub url: String,
    /// Is cancelled when the trouble kills the run, and ends all connections.
    pub killed: CancellationToken,
    pub writes: Mutex<Vec<Write>>,
}

struct Request {
    method: String,
    path: String,
    body: Value,
    bytes: Vec<u8>,
}

enum Verdict {
    Pass,
    Deny,
    LoseAnswer,
}

impl Proxy {
    pub async fn start(api: &Api, namespace: &str, trouble: Trouble) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (url, killed) = (format!("http://{}", listener.local_addr().unwrap()), CancellationToken::new());
        let (api, namespace, writes) = (api.clone(), namespace.into(), Mutex::default());
        let proxy = Arc::new(Self { api, namespace, trouble, url, killed: killed.clone(), writes });
        let shared = Arc::clone(&proxy);
        tokio::spawn(killed.run_until_cancelled_owned(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(shared.killed.clone().run_until_cancelled_owned(Arc::clone(&shared).relay(client)));
            }
        }));
        proxy
    }

    async fn relay(self: Arc<Self>, client: TcpStream) -> std::io::Result<()> {
        let upstream = TcpStream::connect(&self.api.address).await?;
        [&client, &upstream].iter().try_for_each(|stream| stream.set_nodelay(true))?;
        let host = upstream.peer_addr()?.ip().into();
        let (mut answers, mut upstream) = tokio::io::split(self.api.tls.connect(host, upstream).await?);
        let ((mut requests, mut client), mut pending) = (client.into_split(), Vec::new());
        loop {
            // A client sends its next request only once it has the whole answer, so no part of one is cut off here.
            let request = tokio::select! {
                request = read_request(&mut requests, &mut pending) => request?,
                copied = tokio::io::copy(&mut answers, &mut client) => return copied.map(drop),
            };
            let verdict = self.judge(&request).await;
            if let Verdict::Deny = verdict {
                let message = "admission webhook \"policy.example.com\" denied the request: not today";
                let status =
                    json!({"kind": "Status", "status": "Failure", "message": message, "code": 400}).to_string();
                let head = format!("HTTP/1.1 400 Bad Request\r\ncontent-length: {}\r\n\r\n", status.len());
                client.write_all([head, status].concat().as_bytes()).await?;
                continue;
            }
            upstream.write_all(&request.bytes).await?;
            upstream.flush().await?;
            if let Verdict::LoseAnswer = verdict {
                tokio::time::sleep(WRITE_TIME).await;
                return Ok(());
            }
        }
    }

    async fn judge(&self, Request { method, path, body, .. }: &Request) -> Verdict {
        if matches!(self.trouble, Trouble::Denial(kind) if body["kind"] == kind) {
            return Verdict::Deny;
        }
        let is_renewal = method == "PATCH" && path.contains("/leases/");
        if method == "GET" || path.contains("dryRun") || is_renewal {
            return Verdict::Pass;
        }
        let mut steps = path.split('?').next().unwrap().rsplit('/');
        let name = if method == "POST" { text(body, "/metadata/name") } else { steps.next().unwrap() };
        if method == "POST" && name == "migrate" {
            self.act_as_hook().await;
        }
        let write = Write { is_deletion: method == "DELETE", plural: steps.next().unwrap().into(), name: name.into() };
        let earlier = {
            let mut writes = lock(&self.writes);
            writes.push(write);
            u32::try_from(writes.len() - 1).unwrap()
        };
        match self.trouble {
            Trouble::Kill(after) if earlier >= after => {
                self.killed.cancel();
                std::future::pending().await
            }
            Trouble::Outage(after) if earlier == after => Verdict::LoseAnswer,
            _ => Verdict::Pass,
        }
    }

    async fn act_as_hook(&self) {
        let (api, namespace) = (&self.api, &self.namespace);
        match self.trouble {
            Trouble::HookStopsPods => {
                for deployment in api.list("apps/v1", "Deployment", namespace).await {
                    api.ask(Method::PATCH, &path_of(&deployment), &json!({"spec": {"replicas": 0}})).await;
                }
            }
            Trouble::HookDeletesSettings => {
                let path = format!("{}/settings", collection("v1", "ConfigMap", namespace));
                api.ask(Method::DELETE, &path, &Value::Null).await;
            }
            _ => {}
        }
    }
}

/// `pending` holds what has been read and is not yet a whole request, so this may be cancelled at any point.
async fn read_request(from: &mut (impl AsyncRead + Unpin), pending: &mut Vec<u8>) -> std::io::Result<Request> {
    loop {
        let mut headers = [httparse::EMPTY_HEADER; 32];
        let mut head = httparse::Request::new(&mut headers);
        if let httparse::Status::Complete(start) = head.parse(pending).unwrap() {
            let length = head.headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-length"));
            let end = start + length.map_or(0, |it| String::from_utf8_lossy(it.value).parse().unwrap());
            if pending.len() >= end {
                let (method, path) = (head.method.unwrap().into(), head.path.unwrap().into());
                let body = serde_json::from_slice(&pending[start..end]).unwrap_or_default();
                return Ok(Request { method, path, body, bytes: pending.drain(..end).collect() });
            }
        }
        if from.read_buf(pending).await? == 0 {
            return Err(std::io::ErrorKind::UnexpectedEof.into());
        }
    }
}
