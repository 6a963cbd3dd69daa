//! Counts the memory in strings, lists and maps. Values never leave their thread, so each thread counts for itself.

use std::cell::Cell;

use crate::Fault;
use crate::limits::{MAX_BUILT_SIZE, MAX_HELD_SIZE};

thread_local! {
    static HELD: Cell<usize> = const { Cell::new(0) };
    static BUILT: Cell<u64> = const { Cell::new(0) };
    /// Whether a decoder has given up, and freed what it had built, since the last check.
    static RAN_OUT: Cell<bool> = const { Cell::new(false) };
}

/// Bytes that count as held until this is dropped.
#[derive(Default)]
pub(crate) struct Held(Cell<usize>);

impl Held {
    /// For a value that has just been built.
    #[inline]
    pub fn new(bytes: usize) -> Self {
        BUILT.set(BUILT.get() + bytes as u64);
        Self::existing(bytes)
    }

    /// For memory that took no work to come by.
    #[inline]
    pub fn existing(bytes: usize) -> Self {
        let held = Self::default();
        held.resize(bytes);
        held
    }

    #[inline]
    pub fn resize(&self, bytes: usize) {
        HELD.set(HELD.get() + bytes - self.0.replace(bytes));
    }
}

impl Drop for Held {
    #[inline]
    fn drop(&mut self) {
        self.resize(0);
    }
}

/// Whether a decoder must give up, with `loose` values that are in no list or map yet. The next check then fails,
/// although a template sees a decoder's other errors as data.
pub(crate) fn runs_out(loose: usize) -> bool {
    // The vector that holds them doubles as it grows.
    let is_over = HELD.get() + 2 * loose * size_of::<crate::Value>() > MAX_HELD_SIZE;
    RAN_OUT.set(RAN_OUT.get() || is_over);
    is_over
}

#[inline]
pub(crate) fn check_held() -> Result<(), Fault> {
    if RAN_OUT.take() || HELD.get() > MAX_HELD_SIZE {
        let limit = MAX_HELD_SIZE >> 20;
        return Err(Fault::safe(format!("the size of all strings, lists and maps exceeds the limit of {limit} MiB")));
    }
    Ok(())
}

/// What one engine may build, counted from when it was made.
pub(crate) struct Budget {
    end: u64,
}

impl Default for Budget {
    fn default() -> Self {
        RAN_OUT.set(false);
        Self { end: BUILT.get() + MAX_BUILT_SIZE }
    }
}

impl Budget {
    #[inline]
    pub fn check(&self) -> Result<(), Fault> {
        if BUILT.get() > self.end {
            return Err(Fault::safe(format!(
                "copying strings, lists and maps exceeds the limit of {} GiB in one render; \
                 a function such as `append` copies its whole list in each call",
                MAX_BUILT_SIZE >> 30
            )));
        }
        check_held()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Engine, Offline, Value};

    /// Renders with only a few megabytes left of each limit.
    fn complaint(source: &str) -> String {
        let mut engine = Engine::new();
        engine.add("main", source).unwrap();
        let _ballast = Held::existing(MAX_HELD_SIZE - (1 << 20));
        BUILT.set(BUILT.get() + MAX_BUILT_SIZE - (8 << 20));
        engine.render("main", &Value::Nil, &Offline::default()).err().map(|error| error.message).unwrap_or_default()
    }

    #[test]
    fn what_is_held_and_what_is_copied_are_both_bounded() {
        for (body, expected) in [
            ("$l = append $l (repeat 9000 `a`)", "the size of all"),
            ("$_ := set $m (toString .) (until 500)", "the size of all"),
            ("$m = dict `a` (deepCopy $m) `b` (deepCopy $m)", "the size of all"),
            ("$_ := printf `a: [%s1]` (repeat 9000 `{a: 1},`) | fromYaml", "the size of all"),
            ("$_ := printf `[%s1]` (repeat 90000 `1,`) | fromYamlArray", "the size of all"),
            ("$_ := printf `[%s1]` (repeat 90000 `1,`) | fromJsonArray", "the size of all"),
            ("$l = append $l .", "copying"),
            ("$l = prepend $l .", "copying"),
            ("$l = concat $l (list .)", "copying"),
            ("$l = list (repeat 2000 `a`)", ""),
        ] {
            let found = complaint(&format!(
                "{{{{ $l := list }}}}{{{{ $m := dict }}}}{{{{ range 2000 }}}}{{{{ {body} }}}}{{{{ end }}}}"
            ));
            assert!(found.contains(expected) && found.is_empty() == expected.is_empty(), "{body}: {found}");
        }
    }
}
