//! The steps that send an object, and what they do about each way in which the server may refuse it.

use std::time::Duration;

use davit_cluster::Refusal;
use davit_plan::model::action::Action;
use davit_plan::model::digest;
use davit_plan::model::drift::Baseline;
use davit_plan::model::error::{Error, ErrorKind, Result};
use davit_plan::model::key::{is_terminating, uid};
use davit_plan::model::kinds::Group;
use davit_plan::model::object::Object;
use davit_plan::model::ownership::Holder;
use davit_plan::model::report::Report;
use davit_plan::plan::change::{ApplyOptions, Change, Replacement};
use davit_plan::plan::journal::Note;
use davit_plan::plan::losses::dropped_ordinals;
use davit_plan::plan::references::Wanted;
use davit_plan::plan::steps::Op;
use davit_plan::plan::successors::predecessors;
use futures::FutureExt;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{Executor, Outcome};
use crate::live::address::Addressed;
use crate::live::apply::{Applier, Body, is_condition_checked, is_removed_version};
use crate::live::during::During;
use crate::live::read::{read, read_all};
use crate::live::trial::shortage;
use crate::live::ttl;

const FIRST_RETRY: Duration = Duration::from_millis(100);
const SLOWEST_RETRY: Duration = Duration::from_secs(2);
/// How long a quota gets to count a deletion, before a further predecessor is deleted.
const QUOTA_DELAY: Duration = Duration::from_secs(5);

/// One write, and what the plan allows it.
pub(super) struct Write<'a> {
    pub object: &'a Object,
    pub digest: &'a str,
    pub options: &'a ApplyOptions,
    /// The object that was found to be the release's to write to, whatever its marks. `None` if there was none.
    pub examined: Option<&'a Value>,
    /// Whether to give up if the name is taken. Applying over a Job that has ended would pass for running it.
    pub must_be_new: bool,
    pub replacement: Option<&'a Replacement>,
    /// Whether to give up, and not try again, if one of the release's own webhooks is down.
    pub may_park: bool,
}

impl Executor {
    /// Has the object's step delete it and make it anew. Fails if the plan has no permit for that.
    pub fn request_replacement(&self, index: usize) -> Result<()> {
        let planned = &self.plan.objects[index];
        match &planned.on_request {
            _ if planned.before.is_none() || planned.change.replacement().is_some() => {}
            Some(Ok(_)) => {}
            Some(Err(refusal)) => return Err(self.scrubber.error(refusal.clone())),
            None => {
                return Err(ErrorKind::Input.error(
                    "the plan does not foresee this replacement, so nothing was deleted. Ask for it with `--replace`",
                ));
            }
        }
        self.state().requested.insert(index);
        Ok(())
    }

    /// Whether the object's step writes it. A new owner stamps its token on each object.
    pub fn is_due(&self, index: usize) -> bool {
        let (planned, state) = (&self.plan.objects[index], self.state());
        let is_owner_new = self.owner().zip(self.plan.opening.owner.as_deref()).is_some_and(|(new, old)| new != old);
        planned.change.writes()
            || state.disturbed.contains(&index)
            || state.requested.contains(&index)
            || (planned.change == Change::None && planned.before.is_some() && is_owner_new)
    }

    fn replacement(&self, index: usize) -> Option<&Replacement> {
        let planned = &self.plan.objects[index];
        let requested = planned.on_request.as_ref().filter(|_| self.state().requested.contains(&index));
        planned.change.replacement().or_else(|| requested?.as_deref().ok())
    }

    pub(super) async fn recheck(&self) -> Result<()> {
        let (plan, session) = (&self.plan, self.held()?);
        let is_unchanged =
            |index: &usize| plan.objects[*index].change == Change::None && plan.objects[*index].before.is_some();
        // A CRD is large, and has had its turn.
        let unchanged: Vec<_> =
            (0..plan.objects.len()).filter(is_unchanged).filter(|it| !plan.object(*it).key.is_crd()).collect();
        let live = read_all(&self.cluster, unchanged.iter().map(|index| plan.object(*index)).collect()).await?;
        let record = session.writer.record();
        let is_disturbed = |index: &usize| {
            let (object, options) = (plan.object(*index), &plan.objects[*index].options);
            let entry = record.inventory.get(&object.key);
            entry
                .is_some_and(|entry| options.is_disturbed(object, live.get(&object.key), entry, &plan.rules.digest_key))
        };
        let disturbed = unchanged.into_iter().filter(is_disturbed).collect();
        self.state().disturbed = disturbed;
        Ok(())
    }

    /// Makes the cluster hold the object, without waiting for it to be ready.
    pub(super) async fn apply(&self, index: usize, may_park: bool, report: &Report) -> Result<Outcome> {
        let may_park = may_park && self.plan.object(index).group > Group::Namespaces;
        if may_park && self.needs_parked_object(index) {
            return Ok(Outcome::Parked);
        }
        match self.unless_another_fails(self.send_object(index, may_park, report).boxed()).await {
            // A rollback restores all that it can.
            Err(refusal)
                if self.plan.action == Action::Rollback
                    && matches!(refusal.kind, ErrorKind::Input | ErrorKind::Cluster) =>
            {
                self.state().unrestored.insert(index, refusal);
                Ok(Outcome::Done)
            }
            sent => sent,
        }
    }

    /// Pods that start before their new settings are in place would keep the old ones. Only the webhook's own must.
    fn needs_parked_object(&self, index: usize) -> bool {
        let (plan, object) = (&self.plan, self.plan.object(index));
        let parked = self.state().parked.clone().into_iter().filter_map(|id| match plan.op(id) {
            Op::Apply { object, .. } => Some(plan.object(object)),
            _ => None,
        });
        let wanted = Wanted::among(parked.map(|parked| (&parked.key, &parked.manifest.value)));
        !plan.objects[index].serves_webhook && !wanted.by(&object.key, &object.manifest.value).is_empty()
    }

    async fn send_object(&self, index: usize, may_park: bool, report: &Report) -> Result<Outcome> {
        let (plan, planned, object) = (&self.plan, &self.plan.objects[index], self.plan.object(index));
        let (watched, replacement) = (self.watch(index, report).await?, self.replacement(index));
        // Nothing else tells the next run that a repair did not turn ready, or what an unplanned replacement took away.
        if (plan.action == Action::Keep && watched.is_some()) || replacement != planned.change.replacement() {
            self.save(Note::Applying(index)).await?;
        }
        let (options, digest) = (&planned.options, digest::keyed(&plan.rules.digest_key, &object.manifest.value));
        let withheld =
            ttl::withheld(object).filter(|_| !options.tolerance.ignored.iter().any(|path| path.covers(ttl::POINTER)));
        let (sent, examined) = (withheld.as_ref().unwrap_or(object), planned.before.as_deref());
        let write =
            Write { object: sent, digest: &digest, options, examined, must_be_new: false, replacement, may_park };
        let Some(mut live) = self.send(write, report).await? else { return Ok(Outcome::Parked) };
        if withheld.is_some() {
            // With the TTL in the baseline, a Job that an interrupted run leaves without one has drifted.
            live["spec"]["ttlSecondsAfterFinished"] = json!(ttl::of(object));
            self.state().lacking_ttl.insert(index);
        }
        let mut baseline = Baseline::of(&object.manifest.value, &live, &plan.rules.digest_key);
        let is_sent = |entry: &Value| options.appended.iter().any(|appended| appended.holds(entry));
        baseline.note_admitted(&object.manifest.value, &live, &plan.rules.digest_key, is_sent);
        let goes_unseen = watched.is_none() && live["spec"].get("ttlSecondsAfterFinished").is_some();
        self.note(Note::Applied { index, uid: uid(&live), digest, baseline, goes_unseen });
        report.status("applied");
        self.state().sent.insert(index);
        self.follow(index, watched, &live);
        Ok(Outcome::Done)
    }

    /// Tries until the server takes the object, and returns it as stored. `None` if the write is parked or given up.
    pub(super) async fn send(&self, write: Write<'_>, report: &Report) -> Result<Option<Value>> {
        let (Write { object, digest, options, .. }, session) = (&write, self.held()?);
        let applier = Applier { cluster: &session.cluster, claimant: &session.claimant, options, report };
        let (deadline, mut pause) = (Instant::now() + self.timeout(), FIRST_RETRY);
        let (mut deleted, mut made_room_at) = (None, None::<Instant>);
        let mut may_presume = write.replacement.is_none() && is_condition_checked(&object.key, write.examined);
        loop {
            // The first try saves a read: it is made for the examined object, and the server takes it for no other.
            let is_presumed = std::mem::take(&mut may_presume);
            let live = if is_presumed { write.examined.cloned() } else { read(&session.cluster, object).await? };
            if let Some(live) = &live {
                if write.must_be_new {
                    return Ok(None);
                }
                self.check_holder(&write, live)?;
                if is_terminating(live) {
                    report.status("waiting for the old object to go");
                    let gone =
                        session.cluster.wait_gone(&object.reference(), uid(live), deadline - Instant::now()).await;
                    gone.during(|| format!("delete the old {}", object.key.title()))?;
                    continue;
                }
            }
            let mut body = applier.body(object, live.as_ref().or(deleted.as_ref()), digest);
            body.is_conditional = is_presumed;
            if let Some((live, examined)) = live.as_ref().zip(write.examined) {
                check_ordinals(object, examined, live, &body.whole)?;
            }
            let is_doomed = |(replacement, live): &(&Replacement, &Value)| {
                deleted.is_none() && replacement.permit.is_for(live, &session.claimant)
            };
            let doomed = write.replacement.zip(live.as_ref()).filter(is_doomed);
            let refusal = match doomed {
                None => match applier.apply(object, &body, live.as_ref()).await {
                    Ok(applied) => return Ok(Some(applied)),
                    Err(stale) if is_presumed && is_out_of_date(&stale) => continue,
                    Err(refusal) => refusal,
                },
                Some((replacement, old)) => match applier.refusal_without(object, &body, None, &[old]).await {
                    Some(refusal) => refusal,
                    None => {
                        self.delete_replaced(replacement, old, report).await?;
                        deleted = live;
                        continue;
                    }
                },
            };
            body.is_conditional = false;
            let may_delete = made_room_at.is_none_or(|at| at.elapsed() > QUOTA_DELAY);
            let room =
                self.make_room(applier, object, &body, (live.as_ref(), doomed.is_some()), &refusal, may_delete).await?;
            made_room_at = if room == Some(true) { Some(Instant::now()) } else { made_room_at };
            // A quota counts a deletion a moment after it.
            let is_quota_behind = deleted.is_some() && matches!(refusal.refusal(), Some(Refusal::OverQuota(_)));
            let is_passing = match refusal.refusal() {
                Some(Refusal::WebhookDown(name)) if write.may_park && self.plan.own_webhooks.contains(&name) => {
                    report.info(format!("it is applied later, as the release's own webhook {name} does not answer"));
                    return Ok(None);
                }
                Some(Refusal::Immutable(_)) => return Err(unplanned_replacement(object, &refusal)),
                Some(Refusal::Premature | Refusal::WebhookDown(_) | Refusal::Conflict | Refusal::NameTaken) => true,
                _ => room.is_some() || is_quota_behind,
            };
            if !is_passing || is_removed_version(&refusal) || Instant::now() >= deadline {
                return Err(refusal).during(|| format!("apply {} ({})", object.key.title(), object.source));
            }
            report.status(format!("trying again: {refusal}"));
            sleep(pause).await;
            pause = (pause * 2).min(SLOWEST_RETRY);
        }
    }

    /// Brings one of the plan's deletions forward, if those deletions are all that the object needs.
    ///
    /// Returns whether it has deleted an object just now, or `None` if no deletion of the plan ends `refusal`.
    async fn make_room(
        &self,
        applier: Applier<'_>,
        object: &Object,
        body: &Body,
        (live, is_replaced): (Option<&Value>, bool),
        refusal: &davit_cluster::Error,
        may_delete: bool,
    ) -> Result<Option<bool>> {
        let removals = &self.plan.removals;
        let holders = shortage(refusal).map(|it| predecessors(object, &it, removals)).unwrap_or_default();
        if holders.is_empty() {
            return Ok(None);
        }
        let olds = holders.iter().filter_map(|index| removals[*index].before.as_deref());
        let gone: Vec<_> = olds.chain(live.filter(|_| is_replaced)).collect();
        if let Some(further) = applier.refusal_without(object, body, live.filter(|_| !is_replaced), &gone).await {
            return Err(further).during(|| format!("apply {} ({})", object.key.title(), object.source));
        }
        for holder in holders.into_iter().filter(|index| may_delete && !self.deletions[*index].initialized()) {
            if self.delete(holder, applier.report).await? {
                return Ok(Some(true));
            }
        }
        Ok(Some(false))
    }

    /// Fails unless the server would take the object once the plan's deletions are done.
    pub(super) async fn try_successor(&self, index: usize, is_next: bool, report: &Report) -> Result<()> {
        let (object, planned, session) = (self.plan.object(index), &self.plan.objects[index], self.held()?);
        let applier =
            Applier { cluster: &session.cluster, claimant: &session.claimant, options: &planned.options, report };
        let leaving =
            self.plan.removals.iter().filter(|it| it.deletes() && it.key.is(&object.key.group, &object.key.kind));
        let (leaving, deadline) =
            (leaving.filter_map(|it| it.before.as_deref()).collect::<Vec<_>>(), Instant::now() + self.timeout());
        loop {
            let live = read(&session.cluster, object).await?;
            let (replaced, staying) =
                if self.replacement(index).is_some() { (live.as_ref(), None) } else { (None, live.as_ref()) };
            let (body, gone) = (applier.body(object, live.as_ref(), ""), [&leaving[..], replaced.as_slice()].concat());
            match applier.refusal_without(object, &body, staying, &gone).await {
                Some(refusal) if refusal.is_premature() && !is_next => return Ok(()),
                Some(refusal) if (refusal.is_premature() || refusal.is_conflict()) && Instant::now() < deadline => {
                    report.status(format!("trying again: {refusal}"));
                    sleep(SLOWEST_RETRY).await;
                }
                refusal => {
                    return refusal
                        .map_or(Ok(()), Err)
                        .during(|| format!("apply {} ({})", object.key.title(), object.source));
                }
            }
        }
    }

    /// Refuses an object that another owner has made or taken since the plan. One without any owner may be the work of a
    /// controller, such as a new namespace's default account.
    fn check_holder(&self, write: &Write, live: &Value) -> Result<()> {
        let claimant = &self.held()?.claimant;
        let holder = claimant.holder_given(live, false);
        let is_as_examined = |old: &Value| uid(old) == uid(live) && claimant.holder_given(old, false) == holder;
        match holder {
            Holder::Us | Holder::Nobody => Ok(()),
            _ if self.plan.rules.adopts || write.examined.is_some_and(is_as_examined) => Ok(()),
            _ => Err(holder.refusal(&write.object.key)),
        }
    }
}

fn is_out_of_date(refusal: &davit_cluster::Error) -> bool {
    refusal.is_conflict() || refusal.is_already_exists() || refusal.is_not_found()
}

/// Refuses to scale away the claims that a StatefulSet has gained since the plan examined it.
fn check_ordinals(object: &Object, examined: &Value, live: &Value, sent: &Value) -> Result<()> {
    let dropped = |old| dropped_ordinals(old, sent, sent["spec"]["replicas"].as_i64().unwrap_or(1));
    if dropped(live).all(|ordinal| dropped(examined).any(|planned| planned == ordinal)) {
        return Ok(());
    }
    Err(ErrorKind::Input.error(format_args!(
        "{} has been scaled up since the plan, and applying it would now delete claims. Preview again",
        object.key.title()
    )))
}

fn unplanned_replacement(object: &Object, refusal: &davit_cluster::Error) -> Error {
    ErrorKind::Input.error(format_args!(
        "{} cannot be changed in place: {refusal}. Nothing was deleted, as the plan of this run does not replace it. \
         The next preview shows what the change takes",
        object.key.title()
    ))
}
