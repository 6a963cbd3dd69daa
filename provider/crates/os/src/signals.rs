//! How a plugin hears of Ctrl-C, and of a request to end.

use std::io;

/// Makes Ctrl-C harmless, since the engine answers it with a call of its own. The future resolves on SIGTERM.
#[cfg(unix)]
pub fn take_over_signals() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    // tokio's handler stays installed when its listener is dropped.
    drop(signal(SignalKind::interrupt())?);
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        terminate.recv().await;
    })
}

/// Makes Ctrl-C and Ctrl-Break harmless, since the engine answers both with a call of its own. The future resolves
/// when the console is closed.
#[cfg(windows)]
pub fn take_over_signals() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};

    // Here an event ends the process as soon as it has no listener.
    std::mem::forget((ctrl_c()?, ctrl_break()?));
    let mut close = ctrl_close()?;
    Ok(async move {
        close.recv().await;
    })
}
