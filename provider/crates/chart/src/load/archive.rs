//! Reads a `.tgz` into memory. Nothing is written to disk, and the files share one buffer.

use std::io::{Cursor, Read};
use std::sync::Arc;

use super::files::{Budget, File, MAX_CHART_BYTES};
use crate::Error;

/// Room for tar's own headers and padding, on top of the limit on content.
const MAX_HEADER_BYTES: u64 = 28 << 20;
/// Deflate cannot do better than this, which bounds how far an archive's own size claim is believed.
const BEST_RATIO: usize = 1032;

/// The files of an archive in its own order, named relative to its top folder.
pub(crate) fn read(origin: &str, bytes: &[u8], budget: &mut Budget) -> Result<Vec<File>, Error> {
    if !bytes.starts_with(b"\x1f\x8b") {
        return Err(Error::in_file(origin, "is not a chart archive (a gzipped tar file)"));
    }
    let damaged = |cause: std::io::Error| Error::in_file(origin, format!("the archive is damaged: {cause}"));
    let limit = MAX_CHART_BYTES + MAX_HEADER_BYTES;
    let buffer = Arc::new(unzip(bytes, limit).map_err(damaged)?);
    budget.spend_unpacked(origin, buffer.len() as u64, limit)?;

    let (mut files, mut total) = (Vec::new(), 0);
    let mut archive = tar::Archive::new(Cursor::new(buffer.as_slice()));
    for entry in archive.entries_with_seek().map_err(damaged)? {
        let entry = entry.map_err(damaged)?;
        let (kind, path) = (entry.header().entry_type(), entry.path_bytes());
        if kind.is_dir() || kind.is_pax_global_extensions() || path.ends_with(b"/") {
            continue;
        }
        let path = String::from_utf8_lossy(&path);
        let name = relative_name(&path).map_err(|problem| Error::in_file(origin, format!("{path:?} {problem}")))?;
        super::files::add_size(origin, entry.size(), &mut total)?;
        let start = entry.raw_file_position() as usize;
        let range = start..start + entry.size() as usize;
        if range.end > buffer.len() || kind.is_gnu_sparse() {
            return Err(Error::in_file(origin, format!("the archive is damaged: {name} is incomplete")));
        }
        files.push(File::new(name, &buffer, range));
    }
    Ok(files)
}

/// Gives at most one byte more than `limit`.
fn unzip(bytes: &[u8], limit: u64) -> std::io::Result<Vec<u8>> {
    let claimed = bytes.last_chunk().map_or(0, |size| u32::from_le_bytes(*size) as usize);
    let mut buffer = Vec::with_capacity(claimed.min(bytes.len().saturating_mul(BEST_RATIO)).min(limit as usize) + 1);
    let mut rest = bytes;
    // A gzip file may have several members. Like tar, we ignore padding after the last.
    while rest.starts_with(b"\x1f\x8b") && buffer.len() as u64 <= limit {
        let room = limit + 1 - buffer.len() as u64;
        flate2::bufread::GzDecoder::new(&mut rest).take(room).read_to_end(&mut buffer)?;
    }
    Ok(buffer)
}

fn relative_name(path: &str) -> Result<String, &'static str> {
    let mut segments = path.split(['/', '\\']).peekable();
    segments.next();
    if segments.peek().is_some_and(|first| first.is_empty() || (first.len() == 2 && first.ends_with(':'))) {
        return Err("is an absolute path");
    }
    let mut kept = Vec::new();
    for segment in segments {
        match segment {
            "" | "." => {}
            ".." => drop(kept.pop().ok_or("reaches outside the chart")?),
            _ => kept.push(segment),
        }
    }
    if kept.is_empty() { Err("is not inside the chart's folder") } else { Ok(kept.join("/")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_cannot_leave_the_chart() {
        assert_eq!(relative_name("c/./a/../templates//x.yaml").unwrap(), "templates/x.yaml");
        assert_eq!(relative_name(r"c\templates\x.yaml").unwrap(), "templates/x.yaml");
        for path in ["c/../x", "c/a/../../x", "c//etc/x", r"c\C:\x", "Chart.yaml", "c/."] {
            assert!(relative_name(path).is_err(), "{path}");
        }
    }
}
