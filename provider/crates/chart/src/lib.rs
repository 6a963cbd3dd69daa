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
//!     skips_schema: false,
//!     adds_subchart_notes: false,
//!     has_post_renderer: false,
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
//!
//! Its layers are `load`, `values`, `output`, `plain` and `render`. Each imports only those before it.

mod api;
mod encrypted;
mod error;
mod findings;
mod glob;
mod load;
mod outline;
mod output;
mod plain;
mod render;
mod split;
mod values;
mod version;

pub use davit_template::generated::{self, Generated};
pub use error::Error;
pub use load::chart::Chart;
pub use load::metadata::Dependency;
pub use outline::Outline;
pub use output::hook::{DeletePolicy, Event, Hook};
pub use output::manifest::{Manifest, parse_manifest};
pub use output::order::kind_rank;
pub use output::print::{Printed, Selection};
pub use output::rendered::Rendered;
pub use plain::Layout;
pub use render::capabilities::Capabilities;
pub use render::request::{Lookup, Release, Request};
pub use render::unused::UnusedValue;
pub use values::layers::ValuesLayer;
pub use values::set::SetKind;
