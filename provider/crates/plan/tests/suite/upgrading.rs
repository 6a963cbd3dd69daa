//! What an upgrade has to do besides applying the new manifests.

use davit_plan::model::object::Object;
use davit_plan::model::replicas::Scaling;
use davit_plan::plan::change::Change;
use davit_plan::plan::successors::{Shortage, predecessors};
use serde_json::{Value, json};

use super::world::{CLAIM, World, annotated, key, object, order, with_spec};

fn web(replicas: u32) -> Value {
    with_spec(object("Deployment", "web"), json!({"replicas": replicas}))
}

fn scaler(name: &str) -> Value {
    with_spec(object("HorizontalPodAutoscaler", name), json!({"scaleTargetRef": {"kind": "Deployment", "name": "web"}}))
}

#[test]
fn the_plan_knows_whether_an_autoscaler_will_be_there() {
    let (other, kept) = (object("ConfigMap", "other"), annotated(scaler("a"), "helm.sh/resource-policy", "keep"));
    // The chart before and after, an autoscaler of someone else's, and the Deployment's scaling.
    let table = [
        (vec![web(3)], vec![web(1), scaler("a")], None, Scaling::Autoscaled),
        (vec![web(3), scaler("a")], vec![web(3)], None, Scaling::Reset),
        (vec![web(3), scaler("a")], vec![web(3), scaler("b")], None, Scaling::Autoscaled),
        (vec![web(3), scaler("a")], vec![web(3)], Some(scaler("theirs")), Scaling::Autoscaled),
        (vec![web(3), kept], vec![web(3)], None, Scaling::Autoscaled),
        (vec![web(3)], vec![web(2)], None, Scaling::Reset),
        (vec![web(3)], vec![web(3), other], None, Scaling::Manual),
    ];
    for (before, after, foreign, expected) in table {
        let mut world = World::with(&before);
        foreign.into_iter().for_each(|scaler| world.put(scaler));
        let plan = world.plan(&after);
        assert_eq!(plan.objects[0].options.tolerance.scaling, expected, "{before:?} to {after:?}");
        let mut after_workload = order(&plan).into_iter().skip_while(|step| step != "apply Deployment");
        let is_written = plan.objects[0].change.writes();
        assert!(!is_written || !after_workload.any(|step| step.starts_with("delete")), "{before:?} to {after:?}");
    }
}

#[test]
fn a_service_that_is_no_longer_headless_is_replaced() {
    let service = |spec| with_spec(object("Service", "web"), spec);
    let plan = World::with(&[service(json!({"clusterIP": "None"}))]).plan(&[service(json!({}))]);
    assert!(matches!(plan.objects[0].change, Change::Replace(_)));
}

#[test]
fn only_the_holder_of_what_is_refused_goes_early() {
    let service = |name, port: u32| with_spec(object("Service", name), json!({"ports": [{"nodePort": port}]}));
    let world = World::with(&[service("first", 30001), service("second", 30002), object("ConfigMap", "third")]);
    let (new, plan) =
        (Object::new(service("new", 30002).into(), "t.yaml").unwrap(), world.plan(&[service("new", 30002)]));
    let table = [
        (Shortage::Allocation, &["second"][..]),
        (Shortage::Quota(vec![("services".into(), 1.0)]), &["second", "first"]),
        (Shortage::Denial("the host is already defined in shop/first.".into()), &["first"]),
        (Shortage::Denial("first add a label".into()), &[]),
    ];
    for (refusal, expected) in table {
        let names: Vec<_> = predecessors(&new, &refusal, &plan.removals)
            .iter()
            .map(|it| plan.removals[*it].key.name.as_str())
            .collect();
        assert_eq!(names, expected, "{refusal:?}");
    }
}

#[test]
fn a_rollback_restores_all_of_a_grown_claim_but_its_size() {
    let claim = |size| with_spec(object(CLAIM, "data"), json!({"resources": {"requests": {"storage": size}}}));
    let mut world = World::with(&[claim("1Gi"), web(1)]);
    world.run(&world.plan(&[claim("2Gi"), web(2)]), false);
    let plan = world.plan_rollback();
    assert!(plan.objects.iter().all(|object| object.change.writes()));
    assert!(plan.objects[0].options.tolerance.ignored[0].covers("/spec/resources/requests/storage"));
    let title = key(CLAIM, "data").title();
    assert_eq!(world.warnings(&plan), [format!("{title} was not restored: a claim cannot shrink, so it stays at 2Gi")]);
}
