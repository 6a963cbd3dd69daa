//! From a folder or an archive to a chart in memory.

mod archive;
pub(crate) mod chart;
pub(crate) mod files;
pub(crate) mod folder;
mod ignore;
pub(crate) mod metadata;
mod vendored;
