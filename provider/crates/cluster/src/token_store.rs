//! Keeps a user's OIDC tokens in the kubeconfig that they came from, where kubectl looks for them too.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use davit_yaml::Dialect;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::kubeconfig::Kubeconfigs;
use crate::{Error, items, text};

/// kubectl holds its lock only while it writes the file.
const KUBECTL_PATIENCE: Duration = Duration::from_secs(5);
/// Longer than the requests of one renewal may take.
const TURN_PATIENCE: Duration = Duration::from_secs(120);
const PAUSE: Duration = Duration::from_millis(25);

/// How many occurrences of the old token in the file are tried for an edit in place, before the whole file is
/// serialized again.
const MOST_PLACES: usize = 16;

#[derive(Clone)]
pub(crate) struct TokenStore {
    pub(crate) path: PathBuf,
    pub(crate) user: String,
}

/// kubectl's lock, which is a file that exists while it is held.
pub(crate) struct KubectlLock(PathBuf);

impl Drop for KubectlLock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

impl TokenStore {
    /// The settings of the user's auth provider, as the file has them now.
    pub(crate) fn read(&self) -> Option<HashMap<String, String>> {
        let (user, _) = Kubeconfigs::file(&self.path).ok()?.user(&self.user).ok()??;
        Some(user.auth_provider?.config)
    }

    /// Waits until no other davit renews a token of this file. The system ends this lock with its process, whereas
    /// kubectl's would outlast a run that is killed. `None` if the folder takes no lock.
    pub(crate) async fn take_turn(&self) -> Result<Option<File>, Error> {
        // Windows cannot lock a file that is open only for appending.
        let open = |path: PathBuf| {
            File::options().read(true).append(true).create(true).open(path.with_added_extension("davit"))
        };
        let Ok(file) = fs::canonicalize(&self.path).and_then(open) else { return Ok(None) };
        let deadline = Instant::now() + TURN_PATIENCE;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Some(file)),
                Err(TryLockError::Error(_)) => return Ok(None),
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => sleep(PAUSE).await,
                Err(TryLockError::WouldBlock) => {
                    let path = self.path.display();
                    return Err(Error::Auth(format!("another davit is still renewing the token in {path}")));
                }
            }
        }
    }

    /// Fails with `AlreadyExists` if another program keeps the lock.
    pub(crate) async fn lock(&self) -> io::Result<KubectlLock> {
        let (path, deadline) = (self.path.with_added_extension("lock"), Instant::now() + KUBECTL_PATIENCE);
        loop {
            match File::create_new(&path) {
                Ok(_) => return Ok(KubectlLock(path)),
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                Err(_) if Instant::now() < deadline => sleep(PAUSE).await,
                Err(error) => {
                    let advice = format!("{} exists; remove it if no kubectl is running", path.display());
                    return Err(io::Error::new(error.kind(), advice));
                }
            }
        }
    }

    pub(crate) async fn save(&self, tokens: &[(&str, String)]) -> io::Result<()> {
        let _lock = self.lock().await?;
        let path = fs::canonicalize(&self.path)?;
        let bytes = fs::read(&path)?;
        let mut content = davit_yaml::decode(&bytes).map_err(io::Error::other)?.into_owned();
        for (field, token) in tokens {
            let edited = with_token(&content, &self.user, field, token);
            content = edited.ok_or_else(|| io::Error::other("the file no longer holds the user"))?;
        }
        // Opening the file first respects one that its owner has made read-only.
        let mut file = File::options().write(true).open(&path)?;
        replace(&path, &content).or_else(|_| {
            // A file that is mounted by itself, is another user's or is on Windows can only be written in place.
            file.write_all(content.as_bytes())?;
            file.set_len(content.len() as u64)
        })
    }
}

/// Replaces the file atomically, so that neither a concurrent reader nor a crash can see or leave a partly written
/// file.
fn replace(path: &Path, content: &str) -> io::Result<()> {
    let old = fs::metadata(path)?;
    let mut new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    davit_os::copy_owner(&old, new.as_file())?;
    new.as_file().set_permissions(old.permissions())?;
    new.write_all(content.as_bytes())?;
    new.as_file().sync_all()?;
    new.persist(path).map(drop).map_err(|failure| failure.error)
}

/// The kubeconfig with one token set. Where the old one can be swapped in the text, comments and layout stay.
fn with_token(content: &str, user: &str, field: &str, token: &str) -> Option<String> {
    let mut wanted = davit_yaml::to_json_documents(content).ok()?;
    let position = items(&wanted.first()?["users"]).iter().position(|entry| text(&entry["name"]) == user)?;
    let settings = wanted[0].pointer_mut(&format!("/users/{position}/user/auth-provider/config"))?.as_object_mut()?;
    let old = settings.insert(field.into(), token.into()).unwrap_or_default();
    let swap = |(start, old): (usize, &str)| [&content[..start], token, &content[start + old.len()..]].concat();
    let is_right = |edited: &String| davit_yaml::to_json_documents(edited).is_ok_and(|read| read == wanted);
    content.match_indices(text(&old)).take(MOST_PLACES).map(swap).find(is_right).or_else(|| match &wanted[..] {
        [only] if content.trim_start().starts_with('{') => Some(format!("{only:#}\n")),
        all => {
            let write = |document: &Value| davit_yaml::from_json(document, Dialect::Standard).ok();
            Some(all.iter().map(write).collect::<Option<Vec<_>>>()?.join("---\n"))
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_one_token_changes() {
        let file = |first: &str, second: &str| {
            let user = |name, config| format!("- name: {name}\r\n  user: {{auth-provider: {{config: {config}}}}}\r\n");
            format!("# old\r\nmine: 1\r\nusers:\r\n{}{}", user("a", first), user("b", second))
        };
        let (old, new) = ("{id-token: old}", "{id-token: new}");
        assert_eq!(with_token(&file(old, old), "b", "id-token", "new"), Some(file(old, new)));
        for (first, second) in [(old, "{}"), ("&shared {id-token: old}", "*shared")] {
            let edited = with_token(&file(first, second), "b", "id-token", "new").unwrap();
            assert_eq!(davit_yaml::to_json(&edited), davit_yaml::to_json(&file(old, new)));
        }
        assert_eq!(with_token(&file(old, old), "c", "id-token", "new"), None);
    }
}
