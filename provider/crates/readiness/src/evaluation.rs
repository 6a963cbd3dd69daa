//! One look at an object. The modules of the kinds add their rules to it as methods.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use serde_json::Value;

use crate::{Basis, Context, Rule};

/// Everything that the rules of the kinds may look at.
pub(crate) struct Evaluation<'a> {
    pub(crate) object: &'a Value,
    pub(crate) first: &'a Value,
    pub(crate) context: &'a Context<'a>,
    pub(crate) rule: &'a Rule,
    pub(crate) now: Duration,
    recheck_at: Cell<Option<Duration>>,
    basis: RefCell<Option<Basis>>,
}

impl<'a> Evaluation<'a> {
    pub(crate) fn new(
        object: &'a Value,
        first: &'a Value,
        context: &'a Context<'a>,
        rule: &'a Rule,
        now: Duration,
    ) -> Self {
        Evaluation { object, first, context, rule, now, recheck_at: Cell::new(None), basis: RefCell::new(None) }
    }

    /// Whether the wait is younger than `deadline`. If so, asks for another look at that time.
    pub(crate) fn is_within(&self, deadline: Duration) -> bool {
        if self.now < deadline {
            self.recheck_at.set(Some(self.recheck_at.get().map_or(deadline, |earlier| earlier.min(deadline))));
        }
        self.now < deadline
    }

    /// Notes which field the kind's verdict rests on.
    pub(crate) fn go_by(&self, basis: Basis) {
        self.basis.replace(Some(basis));
    }

    pub(crate) fn basis(&self) -> Option<Basis> {
        self.basis.borrow().clone()
    }

    /// The earliest deadline that a rule has asked about and that is still to come.
    pub(crate) fn recheck_at(&self) -> Option<Duration> {
        self.recheck_at.get()
    }
}
