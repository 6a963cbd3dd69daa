//! The steps that delete. Each leaves its object if the permit objects to what has changed since the plan.

use std::sync::Arc;
use std::time::Duration;

use davit_plan::model::error::{ErrorKind, Result};
use davit_plan::model::keep::KeepReason;
use davit_plan::model::kinds::Group;
use davit_plan::model::report::Report;
use davit_plan::model::snapshot::Dependents;
use davit_plan::plan::change::Replacement;
use davit_plan::plan::deletion::{Consent, Permit, Target};
use davit_plan::plan::journal::Note;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::Executor;
use crate::live::address::Versioned;
use crate::live::apply::is_condition_checked;
use crate::live::dependents::{read_claims, read_dependents};
use crate::live::during::During;
use crate::live::remove;

/// The deletions that start within this time share one list of the claims.
const SHARED_LIST: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct RecentClaims(Mutex<Option<(Instant, Arc<Dependents>)>>);

impl Executor {
    /// Has [`Self::finish`] carry out a deletion that the engine asks for now.
    pub fn postpone(&self, removal: usize) {
        self.state().postponed.insert(removal);
    }

    /// Carries out the removal at `index` and waits until the object is gone. Returns whether there was one to delete.
    pub(super) async fn delete(&self, index: usize, report: &Report) -> Result<bool> {
        let removal = &self.plan.removals[index];
        let delete = async {
            let Some(permit) = removal.permit() else { return Ok(false) };
            let waiting = || report.status(format!("waiting for {} to go", removal.public_key.title()));
            // What a CRD or a namespace holds takes long to list, and is listed for the object as it is now.
            let is_plain = permit.target() == Target::Examined
                && !permit.detaches()
                && !matches!(Group::of(permit.key()), Group::Crds | Group::Namespaces);
            if let Some(seen) =
                removal.before.as_deref().filter(|it| is_plain && is_condition_checked(&removal.key, Some(it)))
                && self.objection(permit, seen).await?.is_none()
            {
                waiting();
                if remove::delete_unchanged(&self.held()?.cluster, permit, seen, Some(self.timeout())).await? {
                    return Ok(true);
                }
            }
            // The claims are listed meanwhile. If that fails, `objection` meets the fault again.
            let claims = async { permit.target() == Target::Examined && self.recent_claims().await.is_ok() };
            let Some(live) = tokio::join!(self.find(permit), claims).0? else { return Ok(false) };
            if let Some(reason) = self.objection(permit, &live).await? {
                report.warning(format!("{} is kept, as {reason}", removal.public_key.title()));
                self.note(Note::Spared(&removal.key, &reason));
                return Ok(false);
            }
            if permit.detaches() {
                self.detach_claims(&live).await?;
            }
            waiting();
            remove::delete(&self.held()?.cluster, permit, &live, Some(self.timeout())).await.map(|()| true)
        };
        self.deletions[index].get_or_init(|| delete).await.clone()
    }

    /// Deletes `old` so that its successor can be made.
    pub(super) async fn delete_replaced(&self, replacement: &Replacement, old: &Value, report: &Report) -> Result<()> {
        let Replacement { permit, reason } = replacement;
        if let Some(objection) = self.objection(permit, old).await? {
            let title = permit.key().title();
            return Err(
                ErrorKind::Input.error(format_args!("{title} is not replaced, as by now {objection}. Preview again"))
            );
        }
        report.info(format!("replacing it: {reason}"));
        report.status("waiting for the old object to go");
        remove::delete(&self.held()?.cluster, permit, old, Some(self.timeout())).await
    }

    /// The object that the permit is for, if it exists.
    pub(super) async fn find(&self, permit: &Permit) -> Result<Option<Value>> {
        let (key, session) = (permit.key(), self.held()?);
        let live =
            session.cluster.get(&key.at(permit.api_version())).await.during(|| format!("delete {}", key.title()))?;
        Ok(live.filter(|live| permit.is_for(live, &session.claimant)))
    }

    async fn objection(&self, permit: &Permit, live: &Value) -> Result<Option<KeepReason>> {
        let dependents = match Group::of(permit.key()) {
            _ if permit.target() != Target::Examined => Arc::default(),
            Group::Crds | Group::Namespaces => {
                read_dependents(&self.cluster, vec![(permit.key(), live)], &Consent::all()).await?.into()
            }
            _ => self.recent_claims().await?,
        };
        Ok(permit.objection(live, &self.held()?.claimant, &dependents))
    }

    async fn recent_claims(&self) -> Result<Arc<Dependents>> {
        let mut recent = self.claims.0.lock().await;
        if let Some((_, claims)) = recent.as_ref().filter(|(at, _)| at.elapsed() < SHARED_LIST) {
            return Ok(Arc::clone(claims));
        }
        let keys = self.plan.permits().map(Permit::key).collect();
        let claims = Arc::new(read_claims(&self.cluster, keys).await?);
        Ok(Arc::clone(&recent.insert((Instant::now(), claims)).1))
    }
}
