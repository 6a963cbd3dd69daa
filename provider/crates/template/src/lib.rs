//! Go templates with the functions of Sprig and Helm, byte for byte, with marks that follow the data.
//!
//! ```
//! use davit_template::{Engine, Map, Offline};
//!
//! let mut engine = Engine::new();
//! engine.add("greeting", "Hello, {{ .name | upper }}!")?;
//! let data = Map::from_iter([("name", "world")]);
//! let text = engine.render("greeting", &data.into(), &Offline::default())?;
//! assert_eq!(text.as_bytes(), b"Hello, WORLD!");
//! # Ok::<(), davit_template::Error>(())
//! ```
//!
//! The crate does no I/O: the clock and the cluster are behind [`Host`]. Values are reference counted and stay on
//! one thread, which needs a stack of [`limits::STACK_SIZE`].

mod call;
mod engine;
mod error;
mod exec;
pub mod format;
mod functions;
pub mod generated;
pub mod limits;
mod memory;
mod numbers;
mod runes;
pub mod semver;
pub mod survey;
mod syntax;
mod text;
mod value;

pub use call::{Call, CallSite, Function, Outcome, Type};
pub use engine::{Engine, Host, Offline};
pub use error::{Error, ErrorKind, Fault, Location};
pub use functions::{compile_regex, is_regex};
pub use text::{Span, Str, Text};
pub use value::{IntKind, List, Map, Object, Shape, UNKNOWN_STAND_IN, Value};
