//! Messages for Pulumi's display.

use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tonic::transport::Channel;

use crate::endpoint::endpoint;
use crate::proto::engine_client::EngineClient;
use crate::proto::{LogRequest, LogSeverity};

/// How long one message may hold up those behind it.
const LOG_TIMEOUT: Duration = Duration::from_secs(10);

/// Sends messages to the engine in the order given, without making the caller wait.
///
/// A message that cannot be delivered is dropped: a deployment does not fail for want of a display.
#[derive(Clone, Debug)]
pub struct Engine {
    queue: mpsc::UnboundedSender<Request>,
}

enum Request {
    Attach(String),
    Log(LogRequest),
    Flush(oneshot::Sender<()>),
}

impl Engine {
    /// Connects on the first message. Must be called inside a tokio runtime.
    pub fn new(address: &str) -> Self {
        let (queue, requests) = mpsc::unbounded_channel();
        tokio::spawn(deliver(client(address), requests));
        Self { queue }
    }

    /// Sends later messages to the engine at `address`, which has attached to this running provider.
    pub fn attach(&self, address: &str) {
        self.send(Request::Attach(address.to_owned()));
    }

    /// Shows `text` on the resource's row until the next status replaces it.
    pub fn status(&self, urn: &str, text: &str) {
        self.log(LogSeverity::Info, urn, text, true);
    }

    /// Adds `text` to the resource's diagnostics.
    pub fn info(&self, urn: &str, text: &str) {
        self.log(LogSeverity::Info, urn, text, false);
    }

    /// Adds `text` to the resource's diagnostics as a warning.
    pub fn warning(&self, urn: &str, text: &str) {
        self.log(LogSeverity::Warning, urn, text, false);
    }

    /// Waits for every earlier message. Call it before answering the engine, which may then end this process.
    pub async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        self.send(Request::Flush(done));
        let _ = flushed.await;
    }

    fn log(&self, severity: LogSeverity, urn: &str, text: &str, ephemeral: bool) {
        let (severity, message, urn) = (severity.into(), printable(text), urn.to_owned());
        self.send(Request::Log(LogRequest { severity, message, urn, ephemeral }));
    }

    fn send(&self, request: Request) {
        // The queue closes only when the runtime shuts down.
        let _ = self.queue.send(request);
    }
}

/// Makes text from a chart or a container's log safe for the display.
///
/// The CLI takes `<{%` as the start of a colour directive and panics on one that it does not know. It has no
/// escape for it, so a zero-width space breaks it up. Control characters would reach the terminal.
pub fn printable(text: &str) -> String {
    let kept: String = text.chars().filter(|&c| !c.is_control() || matches!(c, '\n' | '\t')).collect();
    kept.replace("<{%", "<{\u{200b}%")
}

fn client(address: &str) -> Option<EngineClient<Channel>> {
    Some(EngineClient::new(endpoint(address).ok()?.timeout(LOG_TIMEOUT).connect_lazy()))
}

async fn deliver(mut engine: Option<EngineClient<Channel>>, mut requests: mpsc::UnboundedReceiver<Request>) {
    while let Some(request) = requests.recv().await {
        match request {
            Request::Attach(address) => engine = client(&address),
            Request::Log(message) => {
                if let Some(engine) = &mut engine {
                    let _ = engine.log(message).await;
                }
            }
            Request::Flush(done) => {
                let _ = done.send(());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use tonic::transport::Server;
    use tonic::transport::server::TcpIncoming;

    use super::*;
    use crate::proto::engine_server::{self, EngineServer};

    #[derive(Clone, Default)]
    struct Recorder(Arc<Mutex<Vec<LogRequest>>>);

    #[tonic::async_trait]
    impl engine_server::Engine for Recorder {
        async fn log(&self, request: tonic::Request<LogRequest>) -> tonic::Result<tonic::Response<()>> {
            self.0.lock().unwrap().push(request.into_inner());
            Ok(tonic::Response::new(()))
        }
    }

    fn recorder() -> (Recorder, String) {
        let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let (recorder, address) = (Recorder::default(), incoming.local_addr().unwrap().to_string());
        tokio::spawn(Server::builder().serve_with_incoming(EngineServer::new(recorder.clone()), incoming));
        (recorder, address)
    }

    #[tokio::test]
    async fn messages_arrive_in_order_by_the_end_of_a_flush() {
        let (recorder, address) = recorder();
        let engine = Engine::new(&address);
        engine.status("web", "1/3 ready");
        engine.clone().warning("web", "stalled");
        engine.info("web", "done");
        engine.flush().await;

        let received = recorder.0.lock().unwrap();
        let seen: Vec<_> = received.iter().map(|log| (log.message.as_str(), log.severity(), log.ephemeral)).collect();
        let (info, warning) = (LogSeverity::Info, LogSeverity::Warning);
        assert_eq!(seen, [("1/3 ready", info, true), ("stalled", warning, false), ("done", info, false)]);
    }

    #[tokio::test]
    async fn messages_are_dropped_until_an_engine_attaches() {
        let (recorder, address) = recorder();
        let engine = Engine::new("");
        engine.info("web", "early");
        engine.attach(&address);
        engine.info("web", "late");
        engine.flush().await;

        let received = recorder.0.lock().unwrap();
        assert_eq!(received.iter().map(|log| log.message.as_str()).collect::<Vec<_>>(), ["late"]);
    }

    #[test]
    fn text_cannot_drive_the_display() {
        assert_eq!(printable("100% {ok}\n\tnext"), "100% {ok}\n\tnext");
        assert_eq!(printable("a\r\x1b[2Jb"), "a[2Jb");
        for text in ["<{%fg 1%}>", "<{<{%%", "<{\x07%bold%}>"] {
            assert!(!printable(text).contains("<{%"), "{text:?}");
        }
    }
}
