//! Shows text that cannot wait for the end of a call, such as the code for a sign-in.

use std::io::{IsTerminal, Write};

const TERMINAL: &str = if cfg!(windows) { "CONOUT$" } else { "/dev/tty" };

/// Writes to standard error. An engine holds that back or only logs it, so then the terminal gets the text too.
pub(crate) async fn show(text: &[u8]) {
    let text = text.to_vec();
    let write = move || {
        let mut stderr = std::io::stderr();
        if !stderr.is_terminal() {
            let _ = std::fs::File::options().write(true).open(TERMINAL).and_then(|mut it| it.write_all(&text));
        }
        let _ = stderr.write_all(&text);
    };
    let _ = tokio::task::spawn_blocking(write).await;
}
