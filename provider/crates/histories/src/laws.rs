//! Plays a history, and checks the laws after each of its runs. A fault starts with the name of the law that it breaks.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::chart::{Chart, Knob, PLANTED, claim_spec, claims_of_set, object};
use crate::event::{Event, History, Run, Trouble};
use crate::{Level, Outcome};

const CLAIM: &str = "PersistentVolumeClaim";
const LOGIN: &str = "Secret login";
/// The record's head, a deployed revision, three earlier ones, an attempt, and one that a killed run has just stored.
const MOST_RECORD_SECRETS: usize = 7;
/// The start of the planted passwords in base64.
const ENCODED: &str = "cGxhbnRlZC1";

type Verdict = Result<(), String>;

fn require(holds: bool, fault: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(fault()) }
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

fn title(object: &Value) -> String {
    format!("{} {}", object["kind"].as_str().unwrap_or_default(), name(object))
}

/// The objects that are not being deleted, by title.
type Objects = BTreeMap<String, Value>;

/// Fails with the first law that `history` breaks at `level`.
pub fn check(level: &mut impl Level, history: &History) -> Verdict {
    let mut judge = Judge::new(level);
    history.events.iter().try_for_each(|event| judge.play(event).map_err(|fault| format!("{fault}\nat {event:?}")))?;
    let outcome = judge.up(&Run { has_consent: true, ..Run::default() })?;
    require(outcome.error.is_none(), || format!("a sound chart gets back to a success: {outcome:#?}"))?;
    let outcome = judge.destroy(Trouble::None)?;
    require(outcome.error.is_none(), || format!("a destroy succeeds: {outcome:#?}"))?;
    let mut left = judge.objects();
    left.retain(|title, live| !judge.others.contains_key(title) && (live["kind"] == CLAIM || live["kind"] == "Secret"));
    require(left.is_empty(), || format!("consent leaves nothing: {:?}\n{outcome:#?}", left.keys()))
}

struct Judge<'a, L> {
    level: &'a mut L,
    chart: Chart,
    /// The chart of the last run, if that was a success.
    deployed: Option<Chart>,
    /// The uids of the claims that have been in use and that nobody has given up, by title.
    data: BTreeMap<String, Value>,
    /// Whether the record may hold the consent of an earlier run.
    may_have_consent: bool,
    password: Option<Password>,
    /// The counts that a person has given to workloads whose chart sets none, by title.
    counts: BTreeMap<String, Value>,
    /// The objects of another release, by title.
    others: Objects,
    /// How many Secrets the record had when it last held no attempt.
    settled_secrets: usize,
}

/// The password that is live, or that was when a destroy kept its data.
struct Password {
    value: Value,
    /// Whether the chart has drawn it, and nothing has asked for another since.
    is_steady: bool,
    /// Whether a run that did not get to write the Secret has said that the password changes.
    is_doomed: bool,
}

impl<'a, L: Level> Judge<'a, L> {
    fn new(level: &'a mut L) -> Self {
        // This claim's name starts like that of a claim of the StatefulSet `db`.
        let (mut claim, mut settings) = (object("v1", CLAIM, "data-db-other-0"), object("v1", "ConfigMap", "other"));
        claim["spec"] = claim_spec("fast", "1Gi");
        for other in [&mut claim, &mut settings] {
            other["metadata"]["namespace"] = level.namespace().into();
            other["metadata"]["annotations"] =
                json!({"meta.helm.sh/release-name": "other", "meta.helm.sh/release-namespace": level.namespace()});
            level.create(other.clone());
        }
        let (chart, deployed, data, counts, others) = Default::default();
        let (may_have_consent, password, settled_secrets) = (false, None, 1);
        let mut judge =
            Self { level, chart, deployed, data, may_have_consent, password, counts, others, settled_secrets };
        judge.others = judge.objects();
        judge.others.retain(|_, live| name(live).contains("other"));
        judge
    }

    fn objects(&mut self) -> Objects {
        let staying = self.level.objects().into_iter().filter(|live| live["metadata"]["deletionTimestamp"].is_null());
        staying.map(|live| (title(&live), live)).collect()
    }

    /// The release's ordinary objects of this kind.
    fn own(&mut self, kind: &str) -> Vec<Value> {
        let is_own = |live: &Value| live["metadata"]["annotations"]["davit.dev/owner"].is_string();
        self.objects().into_values().filter(|live| live["kind"] == kind && is_own(live)).collect()
    }

    fn play(&mut self, event: &Event) -> Verdict {
        match *event {
            Event::Edit(knob, setting) => drop(self.chart.0.insert(knob, setting)),
            Event::Up(run) => drop(self.up(&run)?),
            Event::Destroy(trouble) => drop(self.destroy(trouble)?),
            Event::GoBack(trouble) => self.go_back(trouble)?,
            Event::ScaleUp(kind) => {
                for live in self.own(kind) {
                    self.level.patch(&live, json!({"spec": {"replicas": 3}}));
                    if self.deployed.as_ref().is_some_and(|chart| self.leaves_count_alone(chart, &title(&live))) {
                        self.counts.insert(title(&live), 3.into());
                    }
                }
            }
            Event::Delete(kind) => {
                for live in self.own(kind) {
                    self.level.delete(&live);
                    self.counts.remove(&title(&live));
                }
            }
            Event::EditSettings => {
                for live in self.own("ConfigMap").iter().filter(|live| live["immutable"] != true) {
                    self.level.patch(live, json!({"data": {"colour": "green"}}));
                }
            }
            Event::RotatePassword => {
                for live in self.own("Secret").iter().filter(|live| name(live) == "login") {
                    let value = json!(format!("{ENCODED}IYW5k"));
                    self.level.patch(live, json!({"data": {"password": value}}));
                    self.password = Some(Password { value, is_steady: false, is_doomed: false });
                }
            }
            Event::LoseState => self.level.lose_state(),
            Event::UninstallCopy => {
                let (before, outcome, after) = (self.objects(), self.level.uninstall_copy(), self.objects());
                self.check_any_run(&outcome, &after)?;
                let is_own = |live: &Value| live["metadata"]["annotations"]["davit.dev/owner"].is_string();
                let lost = before.iter().find(|(title, live)| is_own(live) && !after.contains_key(*title));
                require(lost.is_none(), || format!("a copy acts on nothing of the original's: {lost:?}"))?;
            }
        }
        Ok(())
    }

    fn leaves_count_alone(&self, chart: &Chart, workload: &str) -> bool {
        let objects = chart.objects(self.level.namespace());
        let manifest = objects.iter().find(|manifest| title(manifest) == workload);
        manifest.is_some_and(|it| it["spec"]["replicas"].is_null()) && chart.setting(Knob::Autoscaler) == 0
    }

    fn up(&mut self, run: &Run) -> Result<Outcome, String> {
        let counts = std::mem::take(&mut self.counts).into_iter();
        self.counts = counts.filter(|(workload, _)| self.leaves_count_alone(&self.chart, workload)).collect();
        self.data.retain(|_, _| !run.has_consent);
        let (before, outcome, after) = (self.objects(), self.level.up(&self.chart, run), self.objects());
        let manifests = self.chart.objects(self.level.namespace());
        self.check_any_run(&outcome, &after)?;
        self.check_password(&outcome, &before, &after)?;
        self.may_have_consent = run.has_consent || (self.may_have_consent && outcome.error.is_some());
        if let Trouble::Denial(kind @ ("Deployment" | "StatefulSet")) = run.trouble {
            let [was, is] = [&before, &after].map(|all| all.values().any(|live| live["kind"] == kind));
            let is_wanted = manifests.iter().any(|manifest| manifest["kind"] == kind) && !run.rolls_back;
            require(is || !was || !is_wanted, || {
                format!("nothing goes for a successor that is refused: {outcome:#?}")
            })?;
        }
        self.deployed = outcome.error.is_none().then(|| self.chart.clone());
        if outcome.error.is_none() {
            self.check_success(&manifests, &after)?;
            let left = self.level.work_left(&self.chart, run);
            require(left.is_none(), || {
                format!("after a success the next plan is empty: {}", left.unwrap_or_default())
            })?;
        }
        Ok(outcome)
    }

    fn destroy(&mut self, trouble: Trouble) -> Result<Outcome, String> {
        (self.deployed, self.counts) = Default::default();
        self.data.retain(|_, _| !self.may_have_consent);
        self.password.take_if(|_| self.data.is_empty());
        let (outcome, after) = (self.level.destroy(trouble), self.objects());
        self.check_any_run(&outcome, &after)?;
        Ok(outcome)
    }

    fn go_back(&mut self, trouble: Trouble) -> Verdict {
        let password = |all: &Objects| all.get(LOGIN).map(|secret| secret["data"]["password"].clone());
        let (before, outcome, after) = (self.objects(), self.level.go_back(trouble), self.objects());
        let Some(outcome) = outcome else { return Ok(()) };
        (self.deployed, self.counts) = Default::default();
        self.check_any_run(&outcome, &after)?;
        if password(&before) != password(&after) {
            let is_flagged = outcome.output.lines().any(|line| line.contains("! ") && line.contains("password"));
            let is_change = password(&before).is_some() && password(&after).is_some();
            require(is_flagged || !is_change, || format!("a password changes only under a `!`: {outcome:#?}"))?;
            self.password = password(&after).map(|value| Password { value, is_steady: false, is_doomed: false });
        }
        Ok(())
    }

    fn check_password(&mut self, outcome: &Outcome, before: &Objects, after: &Objects) -> Verdict {
        let said = format!("{}\n{}", outcome.output, outcome.error.as_deref().unwrap_or_default());
        let is_flagged = said.lines().any(|line| line.trim_start().starts_with("! ") && line.contains("password"));
        let (old, draws) = (self.password.take(), self.chart.draws_password());
        let Some(value) = after.get(LOGIN).map(|secret| secret["data"]["password"].clone()) else {
            let is_awaited =
                !before.contains_key(LOGIN) && outcome.error.is_some() && self.chart.setting(Knob::Password) < 4;
            self.password = old.filter(|_| is_awaited).map(|it| Password {
                is_steady: it.is_steady && draws,
                is_doomed: it.is_doomed || is_flagged,
                ..it
            });
            return Ok(());
        };
        if let Some(old) = old.as_ref().filter(|old| old.value != value) {
            require(is_flagged || old.is_doomed, || format!("a password changes only under a `!`:\n{said}"))?;
            require(!(old.is_steady && draws), || format!("a generated password stays:\n{said}"))?;
        }
        let is_steady = draws && old.map_or(outcome.error.is_none(), |old| old.is_steady);
        self.password = Some(Password { value, is_steady, is_doomed: false });
        Ok(())
    }

    fn check_any_run(&mut self, outcome: &Outcome, after: &Objects) -> Verdict {
        let said = format!("{}\n{}", outcome.output, outcome.error.as_deref().unwrap_or_default());
        let uid = |title: &str| after.get(title).map(|live| &live["metadata"]["uid"]);
        for (claim, old) in &self.data {
            require(uid(claim) == Some(old), || format!("no data goes without consent: {claim} is gone\n{said}"))?;
        }
        for (title, old) in &self.others {
            let is_marked =
                after.get(title).is_some_and(|it| it["metadata"]["annotations"]["davit.dev/owner"].is_string());
            let is_same = uid(title) == Some(&old["metadata"]["uid"]) && !is_marked;
            require(is_same, || format!("nothing of another release is touched: {title}\n{said}"))?;
        }
        require(outcome.unplanned.is_empty(), || format!("no write is outside the plan: {outcome:#?}"))?;
        let leaks = PLANTED.into_iter().chain([ENCODED]).any(|secret| said.contains(secret));
        require(!leaks, || format!("no output holds a secret: {said}"))?;
        self.check_record(after)
    }

    fn check_record(&mut self, after: &Objects) -> Verdict {
        let record: Vec<_> = after.keys().filter(|title| title.starts_with("Secret davit.")).collect();
        let status = record.iter().find_map(|title| after[*title]["metadata"]["labels"]["davit.dev/status"].as_str());
        if matches!(status, None | Some("deployed" | "uninstalled")) {
            self.settled_secrets = record.len().max(1);
        }
        // Failures leave an attempt, and a revision that a killed run has just stored, however many they are.
        require(record.len() <= MOST_RECORD_SECRETS.min(self.settled_secrets + 2), || {
            format!("the record stays bounded: {record:?}")
        })
    }

    fn check_success(&mut self, manifests: &[Value], after: &Objects) -> Verdict {
        let is_ordinary = |it: &&Value| it["metadata"]["annotations"]["helm.sh/hook"].is_null();
        for manifest in manifests.iter().filter(is_ordinary) {
            let title = title(manifest);
            let live = after.get(&title).ok_or_else(|| format!("after a success all is ready: {title} is missing"))?;
            if manifest["apiVersion"] == "apps/v1" {
                let (count, ready) = (&live["spec"]["replicas"], &live["status"]["readyReplicas"]);
                let is_scaled = self.chart.setting(Knob::Autoscaler) > 0 && manifest["kind"] == "Deployment";
                let written = Some(&manifest["spec"]["replicas"]).filter(|count| !count.is_null() && !is_scaled);
                let is_ready = ready.as_u64() >= count.as_u64() && written.is_none_or(|written| written == count);
                require(is_ready, || format!("after a success all is ready: {title} has {ready} of {count} pods"))?;
                let given = self.counts.get(&title).unwrap_or(count);
                require(given == count, || format!("a count that the chart leaves out stays: {title} has {count}"))?;
            }
            let claims = if manifest["kind"] == CLAIM { vec![name(live).into()] } else { claims_of_set(live) };
            let claims = claims.iter().filter_map(|claim| after.get_key_value(&format!("{CLAIM} {claim}")));
            self.data.extend(claims.map(|(title, claim)| (title.clone(), claim["metadata"]["uid"].clone())));
        }
        Ok(())
    }
}
