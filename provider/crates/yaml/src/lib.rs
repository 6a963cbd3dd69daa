//! The YAML dialect that Helm reads and writes.
