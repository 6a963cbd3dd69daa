//! Keeps a chart from a git repository from reading files outside its checkout.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::Error;

/// The real path, which must lie in the checkout.
pub(crate) fn inside(path: &Path, root: &Path) -> Result<PathBuf, Error> {
    let real = path.canonicalize().map_err(|cause| Error::Unavailable(format!("{}: {cause}", path.display())))?;
    if !real.starts_with(root) {
        return Err(Error::Invalid(format!("{} leads out of the git repository", path.display())));
    }
    Ok(real)
}

/// Fails if the chart, or a link in it, leads out of the checkout, where it could read any of the user's files.
pub(crate) fn confine(chart: &Path, root: &Path) -> Result<(), Error> {
    let (mut waiting, mut seen) = (vec![inside(chart, root)?], HashSet::new());
    while let Some(folder) = waiting.pop() {
        if folder.is_dir() && seen.insert(folder.clone()) {
            let unreadable = |cause| Error::Unavailable(format!("{}: {cause}", folder.display()));
            for entry in std::fs::read_dir(&folder).map_err(unreadable)? {
                let path = entry.map_err(unreadable)?.path();
                // A link that leads nowhere reads nothing, and `.helmignore` may pass over it.
                if path.exists() {
                    waiting.push(inside(&path, root)?);
                }
            }
        }
    }
    Ok(())
}
