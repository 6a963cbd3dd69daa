//! Limits, far above what any real chart needs, that turn a runaway template into a quick error.

/// A fuzzer gets smaller limits on size and work, so that a slow or large run shows a path that no limit guards.
const DIVISOR: usize = if cfg!(fuzzing) { 1_000 } else { 1 };

/// The stack that a thread needs to parse and render within the other limits. Only the part in use costs memory.
pub const STACK_SIZE: usize = 256 << 20;

/// How deep control structures and parentheses may nest in one template's source.
pub const MAX_SYNTAX_DEPTH: usize = 1_000;

/// How many calls of `include` with one name may be open when another begins. This is Helm's limit.
pub const MAX_INCLUDE_DEPTH: usize = 1_000;

/// How deep execution may nest, counting templates, control structures and parentheses together.
pub const MAX_EXECUTION_DEPTH: usize = 15_000;

/// How deep lists and maps may nest in a value that is printed, copied, merged or compared. A map that contains
/// itself exceeds this.
pub const MAX_VALUE_DEPTH: usize = 2_000;

/// The most items in a list that a function makes from a count, such as `until` and `seq`.
pub const MAX_ITEMS: usize = 5_000_000 / DIVISOR;

/// The most bytes in one string or in the output of one template.
pub const MAX_TEXT_SIZE: usize = (128 << 20) / DIVISOR;

/// The most loop iterations and template calls of one [`Engine`](crate::Engine).
pub const MAX_STEPS: usize = 50_000_000 / DIVISOR;

/// The most bytes in all the strings, lists and maps that exist at one time.
pub const MAX_HELD_SIZE: usize = (768 << 20) / DIVISOR;

/// The most bytes in all the strings, lists and maps that one [`Engine`](crate::Engine) ever builds. This ends a loop
/// that copies a growing value in each turn.
pub const MAX_BUILT_SIZE: u64 = (6 << 30) / DIVISOR as u64;
