//! Reads an unpacked chart, or a folder of manifests, into memory.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::files::{File, add_size, base_name, is_manifest_name};
use super::ignore::Ignore;
use crate::Error;

/// Links can make a small tree look endless without forming a loop.
const MAX_ENTRIES: usize = 200_000;
const MAX_DEPTH: usize = 128;

/// The files below `root` that its `.helmignore` lets through, in the order of a sorted walk. Links are followed.
pub(crate) fn read(root: &Path) -> Result<Vec<File>, Error> {
    // Checked first, so that a wrong path does not start reading somebody's home folder.
    if !root.join("Chart.yaml").exists() {
        return Err(Error::in_file(root.display(), "Chart.yaml is missing"));
    }
    walk(root, false)
}

/// The same for the manifests alone, without hidden files and folders.
pub(crate) fn read_manifests(root: &Path) -> Result<Vec<File>, Error> {
    walk(root, true)
}

fn walk(root: &Path, is_plain: bool) -> Result<Vec<File>, Error> {
    let ignore_file = root.join(".helmignore");
    let rules =
        if ignore_file.is_file() { fs::read(&ignore_file).map_err(Error::io(&ignore_file))? } else { Vec::new() };
    let ignore = Ignore::parse(&ignore_file.to_string_lossy(), &String::from_utf8_lossy(&rules))?;
    let mut walk = Walk {
        origin: root.display().to_string(),
        ignore,
        is_plain,
        files: Vec::new(),
        bytes: 0,
        entries: 0,
        open: Vec::new(),
    };
    walk.folder(root, "")?;
    Ok(walk.files)
}

struct Walk {
    origin: String,
    ignore: Ignore,
    is_plain: bool,
    files: Vec<File>,
    bytes: u64,
    entries: usize,
    /// The real paths of the folders that the walk is in.
    open: Vec<PathBuf>,
}

impl Walk {
    fn folder(&mut self, folder: &Path, prefix: &str) -> Result<(), Error> {
        let real = folder.canonicalize().map_err(Error::io(folder))?;
        if self.open.contains(&real) {
            return Err(Error::in_file(folder.display(), "is a link to a folder that contains it"));
        }
        let names = fs::read_dir(folder).and_then(|list| list.map(|entry| Ok(entry?.file_name())).collect());
        let mut names: Vec<_> = names.map_err(Error::io(folder))?;
        self.entries += names.len();
        if self.entries > MAX_ENTRIES || self.open.len() == MAX_DEPTH {
            let problem = format!("has more than {MAX_ENTRIES} files or {MAX_DEPTH} levels of folders");
            return Err(Error::in_file(&self.origin, problem));
        }
        names.sort_unstable();
        self.open.push(real);
        for name in names {
            self.entry(&folder.join(&name), format!("{prefix}{}", name.to_string_lossy()))?;
        }
        self.open.pop();
        Ok(())
    }

    fn entry(&mut self, path: &Path, name: String) -> Result<(), Error> {
        let metadata = fs::metadata(path);
        let (is_folder, base) = (metadata.as_ref().is_ok_and(fs::Metadata::is_dir), base_name(&name));
        // A link that leads nowhere may be a folder of manifests, so it is an error and is not passed over.
        let is_other_file = metadata.is_ok() && !is_folder && !is_manifest_name(base) && base != "Kustomization";
        if self.ignore.ignores(&name, is_folder) || (self.is_plain && (base.starts_with('.') || is_other_file)) {
            return Ok(());
        }
        let metadata = metadata.map_err(Error::io(path))?;
        if metadata.is_dir() {
            return self.folder(path, &format!("{name}/"));
        }
        if !metadata.is_file() {
            return Err(Error::in_file(path.display(), "is not a regular file"));
        }
        add_size(&self.origin, metadata.len(), &mut self.bytes)?;
        let data = Arc::new(fs::read(path).map_err(Error::io(path))?);
        self.files.push(File::new(name, &data, 0..data.len()));
        Ok(())
    }
}
