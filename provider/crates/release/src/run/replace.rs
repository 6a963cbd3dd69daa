//! A replacement that the engine asks for although the plan needs none.

use davit_plan::model::action::{Change, Replacement};
use davit_plan::model::error::{ErrorKind, Result};
use davit_plan::model::input::Input;
use davit_plan::plan::change::{Immutable, Subject};
use davit_plan::plan::deletion::Cause;

use super::Run;
use crate::live::dependents::read_dependents;
use crate::live::read;

impl Run {
    /// Has [`Self::apply`] delete the object and make it anew. Fails if the rules of deletion keep it.
    pub async fn request_replacement(&self, index: usize) -> Result<()> {
        let planned = self.plan_replacement(index).await;
        planned.map_err(|error| self.plan.scrubber.error(error))
    }

    async fn plan_replacement(&self, index: usize) -> Result<()> {
        if matches!(self.change(index).await?, Change::Create | Change::Replace(_)) {
            return Ok(());
        }
        let (planner, state) = (self.plan.planner(), self.object_state(index));
        let (object, rules) = (self.object(index, &state), &planner.rules);
        let live = read::read(&self.cluster, object).await?;
        let scaling = self.plan.objects[index].terms.tolerance.scaling;
        let mut subject = Subject { live: live.as_ref(), ..planner.subject(object, scaling) };
        subject.tolerance.ignored = self.ignored(object, &state);
        let noted = self.state().guards.get(&self.plan.revision.objects[index].key).copied();
        subject.guard = noted.unwrap_or(subject.guard);
        let change = match &live {
            // This is a Job that has finished and was collected.
            None => Change::Create,
            Some(live) => {
                let dependents = read_dependents(&self.cluster, vec![&object.key]).await?;
                let cause = Cause::Replaced { lost_template: None, orphans: false };
                if let Some(reason) = rules.reason_to_keep(&subject, live, cause, &dependents) {
                    let key = object.public_key(self.plan.digest_key());
                    let way_out = match reason.consent() {
                        Some(_) => format!("add \"{}/{}\" to `{}`", key.kind, key.name, Input::DeleteData),
                        None => "delete it yourself, and run again".into(),
                    };
                    return Err(ErrorKind::Input.error(format_args!(
                        "{} is not replaced, as {reason}. To replace it, {way_out}",
                        key.title()
                    )));
                }
                let asked = Immutable { fields: Vec::new(), message: "a replacement was asked for".into() };
                match rules.replacement(&subject, live, &asked, &dependents)? {
                    Change::Replace(replacement) => {
                        Change::Replace(Replacement { reason: asked.message, ..replacement })
                    }
                    other => other,
                }
            }
        };
        let terms = rules.terms(&subject, &change);
        let mut all = self.state();
        let state = all.objects.entry(index).or_default();
        (state.requested, state.terms, state.is_current) = (Some(change), Some(terms.into()), false);
        Ok(())
    }
}
