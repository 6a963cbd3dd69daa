//! Modes, owners and names of files.

use std::ffi::OsStr;
use std::fs::{File, Metadata, Permissions};
use std::io;
use std::path::PathBuf;

/// `None` on Windows, where a new file takes the access rules of its folder.
#[cfg_attr(windows, expect(unused_variables))]
pub fn permissions(mode: u32) -> Option<Permissions> {
    #[cfg(unix)]
    return Some(std::os::unix::fs::PermissionsExt::from_mode(mode));
    #[cfg(windows)]
    None
}

/// Whether it is a file that its owner may run.
pub fn is_executable(found: &Metadata) -> bool {
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(found) & 0o100 == 0 {
        return false;
    }
    found.is_file()
}

/// Gives a new file the owner of an old one. On Windows this fails, as the old one's access rules would be lost.
#[cfg_attr(windows, expect(unused_variables))]
pub fn copy_owner(old: &Metadata, new: &File) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};

        fchown(new, Some(old.uid()), Some(old.gid()))
    }
    #[cfg(windows)]
    Err(io::ErrorKind::Unsupported.into())
}

/// What to give `Command::new` for a program's name. On Windows it would pass over `.cmd` and `.bat` files by itself.
pub fn program(name: impl AsRef<OsStr>) -> PathBuf {
    #[cfg(windows)]
    if let Ok(found) = which::which(&name) {
        return found;
    }
    name.as_ref().into()
}

/// The path in what follows `file://`. On Windows, `file:///C:/charts` has a slash that is no part of it.
pub fn file_url_path(rest: &str) -> &str {
    if cfg!(windows) { without_slash_before_drive(rest) } else { rest }
}

fn without_slash_before_drive(path: &str) -> &str {
    match path.as_bytes() {
        [b'/', drive, b':', ..] if drive.is_ascii_alphabetic() => &path[1..],
        _ => path,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_slash_before_a_drive_goes() {
        for (given, path) in [("/C:/a", "C:/a"), ("C:/a", "C:/a"), ("/c/a", "/c/a"), ("/1:/a", "/1:/a"), ("/", "/")] {
            assert_eq!(without_slash_before_drive(given), path);
        }
    }
}
