//! Downloads by their SHA-256, and pins that say which download a name and version stand for.
//!
//! Files are written by rename and checked when read, so runs need no lock. Any error counts as a cache miss.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::{Error, blocking};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// A file's time of change is when it was last used.
const KEPT_DAYS: u32 = 30;

/// A SHA-256 in lower-case hex, which makes it safe in a path or a URL.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Digest(String);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        let hash = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, bytes);
        Self(hash.as_ref().iter().map(|byte| format!("{byte:02x}")).collect())
    }

    /// Reads 64 hex digits, with or without `sha256:`.
    pub fn parse(text: &str) -> Option<Self> {
        let hex = text.strip_prefix("sha256:").unwrap_or(text);
        (hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| Self(hex.to_ascii_lowercase()))
    }

    pub fn check(&self, bytes: &[u8], what: &str) -> Result<(), Error> {
        match Self::of(bytes) {
            found if found == *self => Ok(()),
            found => Err(Error::Verification(format!("the digest of {what} is {found}, but must be {self}"))),
        }
    }
}

impl std::fmt::Display for Digest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "sha256:{}", self.0)
    }
}

/// A downloaded chart.
#[derive(Clone)]
pub(crate) struct Package {
    pub archive: Vec<u8>,
    /// The name under which the provenance lists the archive. A registry keeps none.
    pub file_name: Option<String>,
    pub provenance: Option<Vec<u8>>,
}

#[derive(Deserialize, Serialize)]
struct Pin {
    archive: String,
    file_name: Option<String>,
    provenance: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Cache {
    pub folder: Option<PathBuf>,
}

impl Cache {
    pub async fn blob(&self, digest: &Digest) -> Option<Vec<u8>> {
        let (folder, digest) = (self.folder.clone()?, digest.clone());
        blocking(move || read_blob(&folder, &digest)).await.ok()?
    }

    pub async fn pinned(&self, key: &str) -> Option<Package> {
        let folder = self.folder.clone()?;
        let path = pin_path(&folder, key);
        let read = move || {
            let pin: Pin = serde_json::from_slice(&read_used(&path)?).ok()?;
            let blob = |digest: String| read_blob(&folder, &Digest::parse(&digest)?);
            let provenance = pin.provenance.and_then(blob);
            Some(Package { archive: blob(pin.archive)?, file_name: pin.file_name, provenance })
        };
        blocking(read).await.ok()?
    }

    /// The last index from a URL, and its `ETag`.
    pub async fn index(&self, url: &str) -> Option<(String, Vec<u8>)> {
        let path = index_path(self.folder.as_ref()?, url);
        let read = move || {
            let bytes = read_used(&path)?;
            let mut parts = bytes.splitn(3, |byte| *byte == b'\n');
            let (tag, digest, index) = (parts.next()?, parts.next()?, parts.next()?);
            (Digest::of(index).0.as_bytes() == digest).then(|| (String::from_utf8_lossy(tag).into(), index.to_vec()))
        };
        blocking(read).await.ok()?
    }

    pub async fn store_index(&self, url: &str, tag: String, index: Vec<u8>) {
        let Some(path) = self.folder.as_ref().map(|folder| index_path(folder, url)) else { return };
        let _ = blocking(move || write(&path, &[tag.as_bytes(), Digest::of(&index).0.as_bytes(), &index].join(&b'\n')))
            .await;
    }

    /// Keeps the package, and pins it if there is a `key`.
    pub async fn store(&self, key: Option<&str>, package: Package) {
        let Some(folder) = self.folder.clone() else { return };
        let path = key.map(|key| pin_path(&folder, key));
        let store = move || {
            let pin = Pin {
                archive: write_blob(&folder, &package.archive)?,
                file_name: package.file_name,
                provenance: package.provenance.map(|bytes| write_blob(&folder, &bytes)).transpose()?,
            };
            path.map_or(Ok(()), |path| write(&path, &serde_json::to_vec(&pin)?))?;
            evict(&folder)
        };
        // A read-only or full disk only costs another download.
        let _ = blocking(store).await;
    }
}

/// The key is hashed, since a URL's query may be secret.
fn pin_path(folder: &Path, key: &str) -> PathBuf {
    folder.join("pins").join(Digest::of(key.as_bytes()).0)
}

fn index_path(folder: &Path, url: &str) -> PathBuf {
    folder.join("indexes").join(Digest::of(url.as_bytes()).0)
}

fn is_older(path: &Path, age: Duration) -> bool {
    path.metadata().and_then(|found| found.modified()).is_ok_and(|time| time.elapsed().is_ok_and(|passed| passed > age))
}

fn read_used(path: &Path) -> Option<Vec<u8>> {
    if is_older(path, DAY) {
        let _ = std::fs::File::options().write(true).open(path).and_then(|file| file.set_modified(SystemTime::now()));
    }
    std::fs::read(path).ok()
}

/// Deletes what has long been unused. It goes by davit's own file names, as the user may have chosen a shared folder.
fn evict(folder: &Path) -> std::io::Result<()> {
    for part in ["sha256", "pins", "indexes"] {
        for entry in std::fs::read_dir(folder.join(part)).into_iter().flatten().flatten() {
            let is_ours =
                entry.file_name().to_str().is_some_and(|it| Digest::parse(it).is_some() || it.starts_with(".tmp"));
            if is_ours && is_older(&entry.path(), DAY * KEPT_DAYS) {
                std::fs::remove_file(entry.path())?;
            }
        }
    }
    Ok(())
}

fn blob_path(folder: &Path, digest: &Digest) -> PathBuf {
    folder.join("sha256").join(&digest.0)
}

fn read_blob(folder: &Path, digest: &Digest) -> Option<Vec<u8>> {
    read_used(&blob_path(folder, digest)).filter(|bytes| Digest::of(bytes) == *digest)
}

fn write_blob(folder: &Path, bytes: &[u8]) -> std::io::Result<String> {
    let digest = Digest::of(bytes);
    if read_blob(folder, &digest).is_none() {
        write(&blob_path(folder, &digest), bytes)?;
    }
    Ok(digest.0)
}

/// The file is readable by its owner alone, as the chart may be private.
fn write(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
