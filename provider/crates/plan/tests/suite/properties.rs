//! Seeded histories of upgrades, failures and rollbacks, over charts that are drawn from a pool of objects.

use davit_plan::model::action::Action;
use davit_plan::model::key::Key;
use davit_plan::plan::steps::Plan;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::world::*;

const KINDS: [&str; 10] = [
    "ConfigMap",
    "Secret",
    CLAIM,
    "PersistentVolume",
    "Namespace",
    CRD,
    "Deployment",
    "StatefulSet",
    "Job",
    "Database",
];

#[derive(Clone, Debug)]
struct Step {
    chart: Vec<Value>,
    consent: Vec<&'static str>,
    succeeds: bool,
    rolls_back: bool,
    /// The kind whose object an operator gives a claim afterwards.
    gains_claim: &'static str,
}

fn step() -> impl Strategy<Value = Step> {
    let variant = (0..6, select(vec!["secretName", "claimName", "configMapRef", "colour"]));
    let chart = (subsequence(KINDS.to_vec(), 0..=KINDS.len()), prop::collection::vec(variant, KINDS.len()));
    let chart = chart.prop_map(|(kinds, variants)| {
        let build = |(kind, (role, field)): (&str, (u8, &str))| {
            let object = with_spec(object(kind, "a"), json!({field: "a"}));
            match role {
                0 => hook("pre-install,pre-upgrade", object),
                1 => hook("post-install", object),
                _ => object,
            }
        };
        kinds.into_iter().zip(variants.into_iter().map(|(role, field)| (role as u8, field))).map(build).collect()
    });
    let flags = (prop::bool::weighted(0.7), any::<bool>(), select(KINDS.to_vec()));
    (chart, subsequence(KINDS.to_vec(), 0..=2), flags).prop_map(
        |(chart, consent, (succeeds, rolls_back, gains_claim))| Step {
            chart,
            consent,
            succeeds,
            rolls_back,
            gains_claim,
        },
    )
}

/// The objects that exist and that the plan deletes, in whichever way.
fn deleted(plan: &Plan) -> Vec<&Key> {
    let removed = plan.removals.iter().filter(|removal| removal.deletes()).map(|removal| &removal.key);
    let objects = plan.revision.objects.iter().zip(&plan.objects);
    let replaced = objects.filter(|(_, it)| it.change.replacement().is_some()).map(|(object, _)| &object.key);
    let hooks =
        plan.due_hooks().filter(|(_, step)| step.before.is_some() && (step.is_renewed || step.is_deleted_on_success));
    removed.chain(replaced).chain(hooks.map(|(_, step)| &plan.hook_object(step).key)).collect()
}

fn assert_loses_no_data(world: &World, plan: &Plan, consent: &[&str]) {
    for key in deleted(plan) {
        let owns_claim = !world.snapshot.dependents.claims_of(world.snapshot.live(key).unwrap()).is_empty();
        assert!(!(key.holds_data() || owns_claim) || consent.contains(&&*key.kind), "{key} goes in {plan:#?}");
    }
}

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(12), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_plan_deletes_data_without_consent_and_a_plan_for_what_was_applied_is_empty(steps in prop::collection::vec(step(), 1..7)) {
        let mut world = World::new();
        for Step { chart, consent, succeeds, rolls_back, gains_claim } in steps {
            world.consent(&consent);
            let plan = world.plan(&chart);
            assert_loses_no_data(&world, &plan, &consent);
            world.run(&plan, succeeds);
            if succeeds {
                let again = world.plan(&chart);
                prop_assert!(!again.writes(), "{again:#?}");
                prop_assert_eq!(world.warnings(&again), [""; 0]);
                prop_assert_eq!(&again.revision.kept, &plan.revision.kept);
            } else if rolls_back && plan.action == Action::Upgrade {
                let rollback = world.plan_rollback();
                assert_loses_no_data(&world, &rollback, &consent);
                world.run(&rollback, true);
            }
            let owner = key(gains_claim, "a");
            if world.snapshot.live(&owner).is_some() {
                world.hang_claim(&format!("of-{}", gains_claim.to_lowercase()), &owner);
            }
        }
    }
}
