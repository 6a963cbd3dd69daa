//! Seeded histories against the cluster in memory. Its runs can be killed at any write.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use davit_histories::chart::Chart;
use davit_histories::event::{Run, Trouble};
use davit_histories::{Level, Outcome, check_many};
use davit_plan::model::action::Action;
use davit_plan::model::key::Key;
use davit_plan::plan::steps::Plan;
use serde_json::{Value, json};

use super::simulation::Halt;
use super::world::*;

#[test]
fn the_laws_hold_in_seeded_histories() {
    check_many("PURE", 300, 2, |_| World::new());
}

impl World {
    fn plan_checked(&mut self, chart: &Chart, run: &Run) -> Result<Plan, String> {
        self.consent(if run.has_consent { &["*"] } else { &[] });
        let mut manifests = chart.objects("shop");
        // The model has no renderer.
        for secret in manifests.iter_mut().filter(|manifest| manifest["kind"] == "Secret") {
            let password = if chart.draws_password() { "drawn" } else { chart.given_password() };
            secret["data"]["password"] = STANDARD.encode(password).into();
        }
        let plan = self.try_plan(&manifests).and_then(|plan| self.dry_run(plan));
        plan.map_err(|refusal| refusal.message)
    }

    fn carry_out(&mut self, plan: &Plan, trouble: Trouble, outcome: &mut Outcome) -> Result<(), Halt> {
        let summary = self.summary(plan);
        outcome.output += &format!("{summary}\n{}\n", self.warnings(plan).join("\n"));
        self.execute(plan, trouble, |_| true).inspect_err(|halt| outcome.error = Some(format!("{halt:?}")))
    }
}

impl Level for World {
    fn namespace(&self) -> &str {
        "shop"
    }

    fn objects(&mut self) -> Vec<Value> {
        self.snapshot.live.values().map(|live| (**live).clone()).collect()
    }

    fn up(&mut self, chart: &Chart, run: &Run) -> Outcome {
        let mut outcome = Outcome::default();
        match self.plan_checked(chart, run) {
            Err(refusal) => outcome.error = Some(refusal),
            Ok(plan) => {
                let has_failed = self.carry_out(&plan, run.trouble, &mut outcome) == Err(Halt::Refused);
                if has_failed && run.rolls_back && plan.action == Action::Upgrade {
                    let rollback = self.dry_run(self.plan_rollback()).unwrap();
                    let _ = self.carry_out(&rollback, run.trouble, &mut outcome);
                }
            }
        }
        outcome
    }

    fn destroy(&mut self, trouble: Trouble) -> Outcome {
        let mut outcome = Outcome::default();
        if self.snapshot.record().is_some() && !self.snapshot.history.is_leftover() {
            let _ = self.carry_out(&self.plan_destroy(), trouble, &mut outcome);
        }
        outcome
    }

    fn work_left(&mut self, chart: &Chart, run: &Run) -> Option<String> {
        match self.plan_checked(chart, run) {
            Ok(plan) => plan.writes().then(|| format!("{:?}\n{:?}", plan.objects, plan.removals)),
            Err(refusal) => Some(refusal),
        }
    }

    // The model has no engine and only one namespace, so these two are left to the API server.
    fn lose_state(&mut self) {}

    fn uninstall_copy(&mut self) -> Outcome {
        Outcome::default()
    }

    fn create(&mut self, object: Value) {
        self.put(object);
    }

    fn patch(&mut self, live: &Value, patch: Value) {
        match patch["spec"]["replicas"].as_i64() {
            Some(count) => self.scale(&Key::of(live), count),
            None => self.edit(&Key::of(live), |live| live["data"] = json!(patch["data"])),
        }
    }

    fn delete(&mut self, live: &Value) {
        self.remove(&Key::of(live), false);
    }
}
