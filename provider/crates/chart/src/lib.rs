//! Loads a Helm chart and renders it to manifests, byte for byte as Helm 4.2.0 does.
//!
//! ```no_run
//! use davit_chart::{Capabilities, Chart, Generated, Release, Request};
//!
//! let chart = Chart::load("charts/web".as_ref())?;
//! let rendered = chart.render(&Request {
//!     release: &Release { name: "web".into(), namespace: "shop".into(), revision: 1, is_install: true },
//!     values: &[],
//!     capabilities: &Capabilities::default(),
//!     own_crds_are_served: true,
//!     now: jiff::Timestamp::now(),
//!     clock: jiff::Timestamp::now(),
//!     generated: &Generated::default(),
//!     lookup: None,
//! })?;
//! for manifest in rendered.manifests()? {
//!     println!("{}: {}", manifest.source, manifest.object.value["kind"]);
//! }
//! # Ok::<(), davit_chart::Error>(())
//! ```
//!
//! The crate never touches the network: the cluster, the clock and generated values come with the [`Request`].

mod archive;
mod capabilities;
mod chart;
mod coalesce;
mod context;
mod dependencies;
mod documents;
mod error;
mod files;
mod folder;
mod glob;
mod hook;
mod ignore;
mod manifest;
mod metadata;
mod order;
mod post_render;
mod print;
mod record;
mod render;
mod schema;
mod set;
mod split;
mod values;
mod version;

pub use capabilities::Capabilities;
pub use chart::Chart;
pub use davit_template::generated::{Entry as GeneratedEntry, Generated};
pub use error::Error;
pub use hook::{DeletePolicy, Event, Hook};
pub use manifest::{Manifest, parse_manifest};
pub use metadata::Dependency;
pub use order::kind_rank;
pub use print::{Printed, Selection};
pub use render::{Lookup, Release, Rendered, Request};
pub use set::SetKind;
pub use values::ValuesLayer;
