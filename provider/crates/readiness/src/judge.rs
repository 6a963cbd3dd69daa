//! One wait: the verdicts on successive states of an object, and what depends on the time between them.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::Value;

use crate::builtin::Family;
use crate::custom::STATUS_GRACE;
use crate::evaluation::Evaluation;
use crate::fields::{is_terminating, items, lags, text, uid_of};
use crate::pod::{self, Obstacle};
use crate::restarts::Restarts;
use crate::stability::Stability;
use crate::{Basis, Context, Rule, Verdict};

/// How long an object must be stuck to count as stalled.
const STALL: Duration = Duration::from_secs(20);

/// The same for a workload whose pods may not be read, and may only be pulling their images.
const BLIND_STALL: Duration = Duration::from_secs(60);

/// How likely an unready object is to be the cause of a failure, rather than one more that suffers from it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Suspicion {
    /// Its pods run or are on their way, and may be waiting for another object.
    Low,
    /// Nothing tells.
    #[default]
    Unclear,
    /// A pod crashes or cannot start, or no pod has been made.
    High,
}

/// The outcome of one look at an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assessment {
    /// Where the object stands.
    pub verdict: Verdict,
    /// Whether it is stuck in a way that a post hook might end.
    pub stalled: bool,
    /// Whether it is likely to be what holds a release up.
    pub suspicion: Suspicion,
    /// What davit went by, if this is its own reading of a custom resource that is not ready.
    pub basis: Option<Basis>,
    /// When the outcome may change even if nothing else does, counted from the start of the wait.
    pub recheck_at: Option<Duration>,
}

/// Judges one object over the course of one wait. Times are the caller's, never those of a node.
#[derive(Clone, Debug)]
pub struct Judge {
    rule: Rule,
    installing: bool,
    /// The object when the wait began.
    first: Value,
    /// The latest status, and when it first read so.
    status_since: (String, Duration),
    /// By pod uid: since when the pod has been stuck.
    stuck_since: HashMap<String, Duration>,
    stability: Stability,
    restarts: Restarts,
}

impl Evaluation<'_> {
    fn suspicion(&self) -> Suspicion {
        if !Family::of(self.object).runs_pods() {
            return Suspicion::Unclear;
        }
        match self.laggards().first().map(|worst| worst.trouble.obstacle) {
            Some(Obstacle::Running) => Suspicion::Low,
            Some(Obstacle::InTransit) => Suspicion::Unclear,
            None if !self.context.pods.as_ref().is_some_and(Vec::is_empty) => Suspicion::Unclear,
            _ => Suspicion::High,
        }
    }

    fn verdict(&self) -> Verdict {
        let (object, rule) = (self.object, self.rule);
        let by_kind = self.by_kind();
        let family = Family::of(object);
        // The TTL controller deletes a Job the moment it ends; its outcome stands.
        let is_over = !by_kind.is_waiting() && has_run(object);
        if is_terminating(object) && !is_over {
            let finalizers: Vec<_> = items(&object["metadata"]["finalizers"]).iter().map(text).collect();
            return Verdict::waiting(match finalizers.join(", ") {
                names if names.is_empty() => "being deleted".into(),
                names => format!("being deleted, held by {names}"),
            });
        }
        if rule.success.is_empty() && rule.failure.is_empty() {
            return by_kind;
        }
        if let Some(fault) = rule.failure.iter().chain(&rule.success).find_map(|predicate| predicate.fault(object)) {
            return Verdict::failed(fault);
        }
        let is_outdated = (self.context.has_status_subresource && lags(&object["status"], object))
            || (family == Family::Custom && self.may_be_outdated() && self.is_within(STATUS_GRACE));
        if let Some(predicate) = rule.failure.iter().find(|predicate| !is_outdated && predicate.holds(object)) {
            return Verdict::failed(format!("it meets the failure rule {}", predicate.describe(object)));
        }
        if rule.success.is_empty() {
            return by_kind;
        }
        match rule.success.iter().find(|predicate| !predicate.holds(object)) {
            None if is_outdated => Verdict::waiting("waiting for its controller to see the change"),
            None => Verdict::READY,
            // A user's rule for a custom resource overrides our reading of its status in full.
            Some(_) if by_kind.is_failed() && family != Family::Custom => by_kind,
            Some(unmet) => Verdict::waiting(format!("waiting for {}", unmet.describe(object))),
        }
    }
}

/// Whether the object is a Job or Pod that has run to its end.
pub fn has_run(object: &Value) -> bool {
    match Family::of(object) {
        Family::Job => ["Complete", "Failed"].iter().any(|kind| crate::fields::true_condition(object, kind).is_some()),
        Family::Pod => matches!(pod::phase(object), "Succeeded" | "Failed"),
        _ => false,
    }
}

impl Judge {
    /// Begins a wait for `first`, the API server's answer to an apply. On an install, crashing pods can stall.
    pub fn new(rule: Rule, installing: bool, first: &Value) -> Judge {
        // A spec can be large, and no rule compares it with an earlier one.
        let first = serde_json::json!({
            "metadata": { "generation": first["metadata"]["generation"] },
            "status": first["status"],
        });
        let (status_since, stuck_since, stability, restarts) = Default::default();
        Judge { rule, installing, first, status_since, stuck_since, stability, restarts }
    }

    /// Judges the object's latest state, `now` after the wait began.
    pub fn assess(&mut self, object: &Value, context: &Context, now: Duration) -> Assessment {
        let evaluation = Evaluation::new(object, &self.first, context, &self.rule, now);
        let verdict = self.stability.review(&evaluation, self.installing, evaluation.verdict());
        let verdict = match self.restarts.hopeless(&evaluation, self.installing) {
            Some(reason) if verdict.is_waiting() => Verdict::failed(reason),
            _ => verdict,
        };
        let stalled = match &verdict {
            // An object that only has to stay as it is waits for no hook.
            Verdict::Waiting { status } if !self.stability.is_on_probation() => {
                if self.status_since.0 != *status {
                    self.status_since = (status.clone(), now);
                }
                stalls_at(&evaluation, self.installing, self.status_since.1, &mut self.stuck_since)
                    .is_some_and(|deadline| !evaluation.is_within(deadline))
            }
            _ => {
                self.status_since = Default::default();
                self.stuck_since.clear();
                false
            }
        };
        let suspicion = if verdict.is_ready() { Suspicion::Unclear } else { evaluation.suspicion() };
        let basis = evaluation.basis().filter(|_| self.rule.success.is_empty());
        Assessment { verdict, stalled, suspicion, basis, recheck_at: evaluation.recheck_at() }
    }

    /// Judges an object that has been as it is for longer than any grace.
    pub fn at_rest(rule: &Rule, object: &Value, context: &Context) -> Assessment {
        const LONG_AFTER: Duration = Duration::from_secs(24 * 60 * 60);
        Judge::new(Rule { stable_for: Duration::ZERO, ..rule.clone() }, false, object)
            .assess(object, context, LONG_AFTER)
    }

    /// Whether the object's status has changed since the wait began.
    pub fn has_heard(&self, object: &Value) -> bool {
        object["status"] != self.first["status"]
    }

    /// Judges an object that does not exist yet.
    pub fn assess_absent(&self, now: Duration) -> Assessment {
        let verdict = Verdict::waiting("waiting for it to exist");
        Assessment {
            verdict,
            stalled: now >= STALL,
            suspicion: Suspicion::Unclear,
            basis: None,
            recheck_at: (now < STALL).then_some(STALL),
        }
    }

    /// Judges an object that has been deleted, from the last state seen. Only a finished Job or Pod can pass.
    pub fn assess_deleted(&mut self, last: &Value, now: Duration) -> Assessment {
        self.rule.stable_for = Duration::ZERO;
        let verdict = match self.assess(last, &Context::default(), now).verdict {
            outcome if has_run(last) && !outcome.is_waiting() => outcome,
            _ => Verdict::failed("it was deleted during the wait"),
        };
        Assessment { verdict, stalled: false, suspicion: Suspicion::Unclear, basis: None, recheck_at: None }
    }
}

/// When a waiting object will have stalled if it stays as it is.
fn stalls_at(
    evaluation: &Evaluation,
    installing: bool,
    unchanged_since: Duration,
    stuck_since: &mut HashMap<String, Duration>,
) -> Option<Duration> {
    let family = Family::of(evaluation.object);
    if !family.runs_pods() {
        return Some(unchanged_since + STALL);
    }
    if family != Family::Pod && evaluation.context.pods.is_none() {
        return Some(unchanged_since + BLIND_STALL);
    }
    let earlier = std::mem::take(stuck_since);
    let mut deadlines = Vec::new();
    for laggard in evaluation.laggards().iter().filter(|laggard| laggard.counts) {
        let is_stuck = match laggard.trouble.obstacle {
            Obstacle::Running | Obstacle::MissingSource => true,
            Obstacle::Crashing => installing,
            Obstacle::InTransit | Obstacle::CannotStart | Obstacle::Fatal => false,
        };
        deadlines.push(is_stuck.then(|| {
            let uid = uid_of(laggard.pod);
            let since = earlier.get(uid).copied().unwrap_or(evaluation.now);
            stuck_since.insert(uid.into(), since);
            since + STALL + pod::probe_delay(laggard.pod)
        }));
    }
    if deadlines.is_empty() {
        // A crash loop that looks ready for a moment keeps its time.
        *stuck_since = earlier;
        let only_rule_is_unmet = !evaluation.rule.success.is_empty() && evaluation.by_kind().is_ready();
        return only_rule_is_unmet.then_some(unchanged_since + STALL);
    }
    deadlines.into_iter().collect::<Option<Vec<_>>>()?.into_iter().max()
}
