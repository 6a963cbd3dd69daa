//! Tells from successive looks at a release when a run begins and when it ends.

use std::time::Duration;

use davit_release::Lease;

/// An apply with nothing to do leaves no trace in the cluster, so the wait for one has to end.
const START_TIMEOUT: Duration = Duration::from_secs(60);

/// One apply may run its releases one after another, with other resources between them.
const FURTHER_TIMEOUT: Duration = Duration::from_secs(30);

/// How long a watch waits while no run is going. `None` is without limit.
pub fn idle_limit(start_timeout: Option<Duration>, has_seen_run: bool, has_release: bool) -> Option<Duration> {
    start_timeout.or(if has_seen_run { Some(FURTHER_TIMEOUT) } else { has_release.then_some(START_TIMEOUT) })
}

/// What one look at a release has shown.
#[derive(Clone, PartialEq)]
pub struct Sight {
    pub write: String,
    pub renewal: Option<String>,
    pub is_unfinished: bool,
    pub timeout: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    /// No run has shown a sign of life yet.
    Wait,
    Follow,
    Ended,
    /// The run no longer renews its lock.
    Died,
    NeverBegan,
}

#[derive(Default)]
pub struct Follower {
    start_timeout: Option<Duration>,
    /// The last look, and when it first showed this.
    last: Option<(Option<Sight>, Duration)>,
    has_begun: bool,
    was_locked: bool,
}

impl Follower {
    pub fn new(start_timeout: Option<Duration>) -> Self {
        Self { start_timeout, ..Self::default() }
    }

    /// A follower for the run after this look, which says [`Next::NeverBegan`] whenever none can be going.
    pub fn after(sight: Option<Sight>, now: Duration) -> Self {
        Self { last: Some((sight, now)), ..Self::new(Some(Duration::ZERO)) }
    }

    /// `sight` is `None` if there is no release, and `now` is the time since the first look.
    pub fn see(&mut self, sight: Option<Sight>, now: Duration) -> Next {
        // A lock alone proves no run, as a dead one leaves its lock behind. Any change does.
        let since = match &self.last {
            Some((last, since)) if *last == sight => *since,
            last => {
                self.has_begun |= last.is_some();
                now
            }
        };
        self.last = Some((sight.clone(), since));
        let (is_locked, quiet) = (sight.as_ref().is_some_and(|sight| sight.renewal.is_some()), now - since);
        self.was_locked |= is_locked;
        if !self.has_begun {
            let limit = idle_limit(self.start_timeout, false, sight.is_some());
            let may_be_going = is_locked && quiet <= Lease::DURATION;
            return if !may_be_going && limit.is_some_and(|limit| now >= limit) {
                Next::NeverBegan
            } else {
                Next::Wait
            };
        }
        let patience = match sight {
            _ if is_locked => Lease::DURATION,
            // Without the right to Leases only the record tells of the run.
            Some(sight) if sight.is_unfinished && !self.was_locked => sight.timeout,
            _ => return Next::Ended,
        };
        if quiet > patience { Next::Died } else { Next::Follow }
    }
}

#[cfg(test)]
mod tests {
    use super::Next::*;
    use super::*;

    /// `-` is no release. Otherwise the letters are the write, `p` if the release is pending, and the lock's renewal.
    fn sight(code: &str) -> Option<Sight> {
        let (write, is_unfinished) = (code[..1].into(), code.get(1..2)? == "p");
        let renewal = Some(code[2..].to_owned()).filter(|renewal| !renewal.is_empty());
        Some(Sight { write, renewal, is_unfinished, timeout: Duration::from_secs(100) })
    }

    #[test]
    fn a_watch_ends_when_the_run_does() {
        type Looks = &'static [(u64, &'static str, Next)];
        let cases: [(&str, Looks); 9] = [
            ("an install", &[(0, "-", Wait), (900, "-", Wait), (901, "ap1", Follow), (902, "b.", Ended)]),
            ("a run between two looks", &[(0, "a.", Wait), (1, "b.", Ended)]),
            ("a run that is going", &[(0, "ap1", Wait), (2, "ap2", Follow), (3, "b.2", Follow), (4, "b.", Ended)]),
            ("no run", &[(0, "a.", Wait), (59, "a.", Wait), (60, "a.", NeverBegan)]),
            ("a killed run", &[(0, "ap1", Wait), (2, "ap2", Follow), (17, "ap2", Follow), (18, "ap2", Died)]),
            ("an old lock", &[(0, "ap1", Wait), (30, "ap1", Wait), (31, "bp2", Follow)]),
            ("a destroy", &[(0, "a.", Wait), (1, "bp1", Follow), (2, "-", Ended)]),
            ("a failed destroy", &[(0, "a.", Wait), (1, "bp1", Follow), (2, "cp", Ended)]),
            ("a run without a lock", &[(0, "a.", Wait), (1, "bp", Follow), (50, "bp", Follow), (51, "c.", Ended)]),
        ];
        for (name, looks) in cases {
            let mut follower = Follower::new(None);
            for (second, code, expected) in looks {
                assert_eq!(follower.see(sight(code), Duration::from_secs(*second)), *expected, "{name} at {second} s");
            }
        }
    }
}
