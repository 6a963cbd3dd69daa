//! Progress for `TF_LOG`. The CLI reads the provider's stderr and takes JSON lines for hclog's entries.

use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::mpsc::{self, SyncSender};
use std::thread;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use tokio::sync::oneshot;

const QUEUED_LINES: usize = 4096;
const FLUSH_GRACE: Duration = Duration::from_millis(200);

static QUEUE: OnceLock<SyncSender<Message>> = OnceLock::new();

/// The lowest `TF_LOG` setting that shows an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Info,
    Warn,
}

enum Message {
    Line(String),
    Flush(oneshot::Sender<()>),
}

/// Logs `text` without waiting. If the CLI has stopped reading, entries are dropped.
pub fn log(level: Level, text: &str) {
    let _ =
        QUEUE.get_or_init(|| spawn_writer(io::stderr())).try_send(Message::Line(line(level, text, Timestamp::now())));
}

/// Gives the queued entries a moment to get out before the process ends.
pub(crate) async fn flush() {
    let (done, flushed) = oneshot::channel();
    if QUEUE.get().is_some_and(|queue| queue.try_send(Message::Flush(done)).is_ok()) {
        let _ = tokio::time::timeout(FLUSH_GRACE, flushed).await;
    }
}

fn line(level: Level, text: &str, time: Timestamp) -> String {
    let level = match level {
        Level::Info => "info",
        Level::Warn => "warn",
    };
    // go-plugin accepts exactly six decimals.
    format!("{}\n", json!({"@level": level, "@message": text, "@timestamp": format!("{time:.6}")}))
}

/// A write to a full pipe blocks, so it has a thread of its own. A failure to log has nowhere to be reported.
fn spawn_writer(mut output: impl Write + Send + 'static) -> SyncSender<Message> {
    let (queue, messages) = mpsc::sync_channel(QUEUED_LINES);
    let _ = thread::Builder::new().name("log".to_owned()).spawn(move || {
        for message in messages {
            match message {
                Message::Line(line) => drop(output.write_all(line.as_bytes())),
                Message::Flush(done) => drop(done),
            }
        }
    });
    queue
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_one_line() {
        let entry = r#"{"@level":"warn","@message":"a\nb","@timestamp":"1970-01-01T00:00:00.000000Z"}"#;
        assert_eq!(line(Level::Warn, "a\nb", Timestamp::UNIX_EPOCH), format!("{entry}\n"));
    }

    #[test]
    fn the_writer_outlives_a_closed_pipe() {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let queue = spawn_writer(writer);
        for _ in 0..2 {
            let (done, flushed) = oneshot::channel();
            assert!(queue.send(Message::Line("lost\n".to_owned())).is_ok());
            assert!(queue.send(Message::Flush(done)).is_ok());
            let _ = flushed.blocking_recv();
        }
    }
}
