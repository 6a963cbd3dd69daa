//! Runs the user's own programs: git, credential helpers and Helm's plugins. No shell is involved.

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use crate::Error;
use crate::request::given;

const MAX_COMPLAINT_BYTES: u64 = 64 << 10;
const MAX_QUOTED_CHARS: usize = 600;

/// Finds a program as a shell does. On Windows that includes `.cmd` files, which `Command` alone passes over.
pub(crate) fn command(program: impl AsRef<OsStr>) -> Result<Command, String> {
    let program = program.as_ref();
    let found = which::which(program);
    found.map(Command::new).map_err(|_| format!("cannot run {}: there is no such program", program.display()))
}

/// Waits for a program that may print `limit` bytes. An error completes the sentence "the program …".
pub(crate) async fn run(mut command: Command, input: &str, limit: usize, time: Duration) -> Result<Output, String> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn().map_err(|cause| format!("did not start: {cause}"))?;
    let broken = |cause: std::io::Error| format!("broke off: {cause}");
    let finish = async {
        if let Some(mut pipe) = child.stdin.take() {
            // A program may answer without reading.
            let _ = pipe.write_all(input.as_bytes()).await;
        }
        let (mut stdout, mut stderr) = (child.stdout.take(), child.stderr.take());
        let answer = async {
            let bytes = read_up_to(&mut stdout, limit as u64 + 1).await.map_err(broken)?;
            if bytes.len() > limit { Err(format!("printed more than {} MiB", limit >> 20)) } else { Ok(bytes) }
        };
        let complaint = async {
            let bytes = read_up_to(&mut stderr, MAX_COMPLAINT_BYTES).await.map_err(broken)?;
            // The rest is read too, as a full pipe would block the program.
            while !read_up_to(&mut stderr, MAX_COMPLAINT_BYTES).await.map_err(broken)?.is_empty() {}
            Ok(bytes)
        };
        let (stdout, stderr) = tokio::try_join!(answer, complaint)?;
        Ok(Output { status: child.wait().await.map_err(broken)?, stdout, stderr })
    };
    tokio::time::timeout(time, finish).await.map_err(|_| format!("did not end within {} seconds", time.as_secs()))?
}

async fn read_up_to(pipe: &mut Option<impl AsyncRead + Unpin>, limit: u64) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(limit).read_to_end(&mut bytes).await?;
    }
    Ok(bytes)
}

/// What a program or a server said, as one short line without `secrets`.
pub(crate) fn quote(text: &str, secrets: &[String]) -> String {
    let mut secrets: Vec<_> = secrets.iter().filter(|secret| !secret.is_empty()).collect();
    // One secret may be part of another.
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    let text = secrets.into_iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"));
    let words: Vec<_> = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|it| !it.is_empty()).collect();
    words.join(" ").chars().take(MAX_QUOTED_CHARS).collect()
}

/// A folder that only the user can enter, and that is deleted when it is dropped.
pub(crate) fn scratch() -> Result<tempfile::TempDir, Error> {
    let mut builder = tempfile::Builder::new();
    if let Some(private) = davit_os::permissions(0o700) {
        builder.permissions(private);
    }
    let made = builder.prefix("davit-").tempdir();
    made.map_err(|cause| Error::Unavailable(format!("cannot make a temporary folder: {cause}")))
}

/// The path of a certificate or key. One that is given as PEM text is written to `folder`.
pub(crate) fn pem_file(option: &Option<String>, folder: &Path) -> Result<Option<PathBuf>, Error> {
    let path = |text: &str| {
        if !text.contains("-----BEGIN") {
            return std::path::absolute(text);
        }
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        Ok(file.keep()?.1)
    };
    given(option)
        .map(path)
        .transpose()
        .map_err(|cause| Error::Unavailable(format!("cannot pass on a PEM file: {cause}")))
}
