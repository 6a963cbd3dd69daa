//! A chart's files in memory, and the limits on their size.

use std::ops::Range;
use std::sync::Arc;

use davit_template::Str;

use crate::Error;

/// Helm's limit on the content of one chart folder or archive.
pub(crate) const MAX_CHART_BYTES: u64 = 100 << 20;
/// Helm gives each nested archive a fresh allowance; we also bound their sum.
const MAX_UNPACKED_BYTES: u64 = 512 << 20;

/// A file of a chart. Cloning does not copy its content.
#[derive(Clone)]
pub(crate) struct File {
    /// Relative to the chart's folder, with `/` as the separator.
    pub name: String,
    buffer: Arc<Vec<u8>>,
    range: Range<usize>,
}

impl File {
    /// The file at `range` of `buffer`, without a UTF-8 byte order mark.
    pub fn new(name: String, buffer: &Arc<Vec<u8>>, mut range: Range<usize>) -> Self {
        if buffer[range.clone()].starts_with("\u{feff}".as_bytes()) {
            range.start += '\u{feff}'.len_utf8();
        }
        Self { name, buffer: Arc::clone(buffer), range }
    }

    pub fn data(&self) -> &[u8] {
        &self.buffer[self.range.clone()]
    }

    /// The content as templates see it.
    pub fn text(&self) -> Str {
        Str::shared(self.clone())
    }
}

impl AsRef<[u8]> for File {
    fn as_ref(&self) -> &[u8] {
        self.data()
    }
}

/// How much has been unpacked for one chart and all its nested archives.
#[derive(Default)]
pub(crate) struct Budget(u64);

impl Budget {
    pub fn spend_unpacked(&mut self, origin: &str, bytes: u64, limit: u64) -> Result<(), Error> {
        self.0 += bytes;
        if bytes > limit {
            return Err(too_large(origin));
        }
        if self.0 > MAX_UNPACKED_BYTES {
            let problem = format!("the chart's archives unpack to more than {} MiB", MAX_UNPACKED_BYTES >> 20);
            return Err(Error::in_file(origin, problem));
        }
        Ok(())
    }
}

/// Adds a file's size to the `total` of its chart, before it is read.
pub(crate) fn add_size(origin: &str, size: u64, total: &mut u64) -> Result<(), Error> {
    *total = total.saturating_add(size);
    if *total > MAX_CHART_BYTES { Err(too_large(origin)) } else { Ok(()) }
}

fn too_large(origin: &str) -> Error {
    Error::in_file(origin, format!("is larger than the limit of {} MiB for an unpacked chart", MAX_CHART_BYTES >> 20))
}

pub(crate) fn base_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

pub(crate) fn is_manifest_name(name: &str) -> bool {
    let end = name.rsplit_once('.').map_or("", |(_, end)| end);
    ["yaml", "yml", "json"].iter().any(|known| end.eq_ignore_ascii_case(known))
}
