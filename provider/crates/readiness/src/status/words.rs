//! The sense of the words in which controllers name conditions and states.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sense {
    Good,
    /// It has run to a good end.
    Done,
    /// Work is under way.
    Busy,
    /// Something has gone wrong.
    Bad,
    /// Something is absent or negated, as in `NotReady`. That is bad as a state, but as a reason it may be harmless.
    Lacking,
    /// It is switched off, or was not asked for.
    Idle,
}

/// Words that say of an object that it is ready. They count wherever they stand alone.
pub(super) const READY: &str = "ready available healthy synced synchronized reconciled uptodate valid accepted \
    programmed applied established compliant";
const GOOD: &str = "ok okay good green up online operational running serving active live stable normal connected \
    bound deployed installed provisioned created configured initialized initialised admitted approved issued \
    resolved registered published enforced attached promoted updated current passed passing verified validated \
    reachable loaded satisfied joined";
/// Good words for what comes before the work itself.
pub(super) const FIRST_STEPS: &str =
    "initialized initialised launched registered created scheduled admitted accepted approved validated";
const DONE: &str = "succeeded success successful successfully complete completed done finished";
const BUSY: &str = "pending progressing reconciling waiting awaiting creating updating upgrading deleting terminating \
    provisioning initializing initialising installing deploying starting restarting stopping scaling resizing rolling \
    issuing migrating restoring syncing processing applying configuring preparing building bootstrapping recovering \
    retrying remediating queued submitted init new yellow outdated stale";
const BAD: &str = "error errors errored err fail failed failing failure failures fatal fault faulted degraded \
    stalled terminal broken crash crashed crashing backoff red down offline lost missing rejected denied refused \
    forbidden unauthorized expired exceeded aborted abandoned timeout timedout conflict conflicted blocked stuck \
    unable mismatch misconfigured critical unrecoverable unschedulable orphaned rolledback violation violations \
    quarantined evicted killed corrupt corrupted exhausted revoked panic panicked cancelled canceled inconclusive \
    insufficient exception fallback";
const IDLE: &str = "paused suspended hibernated hibernating hibernation stopped halted disabled inactive idle skipped \
    unmanaged";
const NEGATIONS: &str = "not no non never cannot partially partial";
/// After a negation these say that there is nothing to do.
const WANTED: &str = "required needed requested applicable enabled used managed specified change changes warning \
    warnings op drift deprecations";
/// Pairs and triples that are one word in meaning.
const COMPOUNDS: [(&str, &str); 8] = [
    (" up to date ", " uptodate "),
    (" in sync ", " synced "),
    (" out of sync ", " outdated "),
    (" out of date ", " outdated "),
    (" in progress ", " progressing "),
    (" timed out ", " timedout "),
    (" back off ", " backoff "),
    (" rolled back ", " rolledback "),
];

pub(super) fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

/// The words of a name in any style, in lower case.
pub(super) fn words(phrase: &str) -> Vec<String> {
    let mut spaced = String::from(" ");
    let letters: Vec<char> = phrase.chars().take(200).collect();
    for (at, letter) in letters.iter().enumerate() {
        let follows_lower = at > 0 && letters[at - 1].is_lowercase();
        let opens_word = follows_lower || letters.get(at + 1).is_some_and(|next| next.is_lowercase());
        if (!letter.is_alphanumeric() || (letter.is_uppercase() && opens_word)) && !spaced.ends_with(' ') {
            spaced.push(' ');
        }
        spaced.extend(letter.to_lowercase().filter(|letter| letter.is_alphanumeric()));
    }
    spaced.push(' ');
    for (apart, together) in COMPOUNDS {
        if spaced.contains(apart) {
            spaced = spaced.replace(apart, together);
        }
    }
    spaced.split_whitespace().map(String::from).collect()
}

fn sense_of_word(word: &str) -> Option<Sense> {
    let lists = [
        (IDLE, Sense::Idle),
        (BAD, Sense::Bad),
        (BUSY, Sense::Busy),
        (DONE, Sense::Done),
        (READY, Sense::Good),
        (GOOD, Sense::Good),
    ];
    let is_negated_good = |prefix: &&str| {
        word.strip_prefix(prefix).is_some_and(|rest| [READY, GOOD, DONE].iter().any(|list| is_among(rest, list)))
    };
    let listed = lists.iter().find(|(list, _)| is_among(word, list)).map(|(_, sense)| *sense);
    listed.or_else(|| ["un", "in", "dis", "not", "non"].iter().any(is_negated_good).then_some(Sense::Lacking))
}

/// What a phrase says: the worst of its words if one is bad, and otherwise the last that has a sense.
pub(super) fn sense(phrase: &str) -> Option<Sense> {
    let all = words(phrase);
    let (mut senses, mut is_negated) = (Vec::new(), false);
    for (at, word) in all.iter().enumerate() {
        let before = at.checked_sub(1).map_or("", |before| all[before].as_str());
        let found = match sense_of_word(word) {
            _ if is_among(word, NEGATIONS) => {
                is_negated = true;
                continue;
            }
            _ if is_negated && is_among(word, WANTED) => Some(Sense::Idle),
            // That an update is available says nothing of the object.
            _ if word == "available" && is_among(before, "update updates upgrade upgrades version replacement") => None,
            // These have a sense only on their own: not in `ScalingUp`, `NewReplicaSet` or `FailureDomains`.
            _ if is_among(word, "up down new current init fallback") && all.len() > 1 && !is_negated => None,
            _ if word == "failure" && all.last().is_some_and(|last| is_among(last, READY)) => None,
            Some(Sense::Bad) if is_negated && !before.starts_with("partial") => Some(Sense::Good),
            Some(Sense::Good | Sense::Done) if is_negated => Some(Sense::Lacking),
            Some(Sense::Busy | Sense::Idle) if is_negated => Some(Sense::Good),
            found => found,
        };
        is_negated &= found.is_none();
        senses.extend(found);
    }
    senses.extend(is_negated.then_some(Sense::Lacking));
    let is_ongoing = senses.first() == Some(&Sense::Busy)
        && (phrase.contains(' ') || all.first().is_some_and(|first| is_among(first, "waiting awaiting pending")));
    let worst = [Sense::Bad, Sense::Lacking].into_iter().find(|bad| senses.contains(bad));
    worst.or(is_ongoing.then_some(Sense::Busy)).or(senses.last().copied())
}

#[cfg(test)]
mod tests {
    use super::Sense::*;
    use super::*;

    #[test]
    fn phrases_have_the_sense_that_a_reader_gives_them() {
        let table = [
            (
                Some(Good),
                &["Ready", "HEALTH_OK", "Cluster in healthy state", "ResourcesUpToDate", "NoErrors", "in-sync"][..],
            ),
            (Some(Good), &["FailureDomainsReady", "DNSReady", "ScalingActive", "Up"]),
            (Some(Done), &["ProvisioningSucceeded", "UPGRADE_COMPLETE"]),
            (
                Some(Busy),
                &["RolloutInProgress", "Waiting for pods to be ready", "ScalingUp", "OutOfSync", "PendingReady"],
            ),
            (Some(Bad), &["UpdateFailed", "RUNNING_WITH_ERRORS", "PartiallyFailed", "CrashLoopBackOff", "down"]),
            (Some(Bad), &["Quarantined", "OOMKilled"]),
            (Some(Lacking), &["NotReady", "notready", "Unhealthy", "invalid", "NoMatchingInstances", "PartiallyReady"]),
            (Some(Idle), &["ReconciliationPaused", "NotRequired", "NoWarnings", "Inactive"]),
            (None, &["", "AtLatestKnown", "UpdateAvailable", "Failover", "Ünïcode", "ScaleDown"]),
        ];
        for (expected, phrases) in table {
            phrases.iter().for_each(|phrase| assert_eq!(sense(phrase), expected, "{phrase}"));
        }
    }
}
