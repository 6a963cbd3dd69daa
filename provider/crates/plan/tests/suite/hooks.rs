use davit_chart::Event;
use davit_plan::plan::steps::{Op, Plan};
use serde_json::Value;

use super::world::*;

#[test]
fn a_stall_starts_a_post_upgrade_hook_only_if_the_install_may_have_needed_it() {
    for (events, needed, expected) in [
        ("post-upgrade", Some(true), false),
        ("post-upgrade", None, false),
        ("post-install,post-upgrade", Some(false), false),
        ("post-install,post-upgrade", Some(true), true),
        ("post-install,post-upgrade", None, true),
    ] {
        let mut world = World::with(&[]);
        world.record().install_needed_hooks = needed;
        let plan = world.plan(&[hook("post-upgrade", object("ServiceAccount", "a")), hook(events, object("Job", "b"))]);
        let starts: Vec<_> = plan.hooks_at(Event::PostUpgrade).iter().map(|step| step.start.on_stall).collect();
        assert_eq!(starts, [expected; 2], "{events} {needed:?}");
    }
    let install = World::new().plan(&[hook("post-install", object("Job", "b"))]);
    assert!(install.hooks_at(Event::PostInstall)[0].start.on_stall);
}

#[test]
fn the_plan_says_what_each_hook_deletes() {
    let hooked = |kind, policy: Option<&str>| {
        let object = hook("pre-upgrade", object(kind, "a"));
        policy.into_iter().fold(object, with_policy)
    };
    // The ordinary object of the revision before, the hook, and whether it is deleted before, on success and on failure.
    let cases: [(Option<Value>, Value, [bool; 3]); 7] = [
        (None, hooked("Job", Some("hook-failed")), [true, false, true]),
        (None, hooked("Secret", None), [true, false, false]),
        (None, hooked("Secret", Some("hook-failed")), [false, false, true]),
        (None, hooked(CLAIM, None), [false; 3]),
        (None, hooked(CLAIM, Some("before-hook-creation,hook-succeeded")), [true, true, false]),
        (Some(object(CLAIM, "a")), hooked(CLAIM, Some("before-hook-creation,hook-succeeded")), [false; 3]),
        (None, hooked(CRD, Some("before-hook-creation,hook-succeeded")), [false; 3]),
    ];
    for (earlier, hook, expected) in cases {
        let plan = World::with(earlier.as_slice()).plan(std::slice::from_ref(&hook));
        let step = plan.hooks_at(Event::PreUpgrade)[0];
        assert_eq!(
            [&step.renews, &step.cleans_on_success, &step.cleans_on_failure].map(Option::is_some),
            expected,
            "{hook}"
        );
    }
}

fn in_wave(wave: &str, object: Value) -> Value {
    if wave.is_empty() { object } else { annotated(object, "davit.dev/wave", wave) }
}

/// A canary, the application, a post hook, and the tests `a` and `b` in these waves.
fn with_tests(waves: [&str; 2]) -> Vec<Value> {
    let tests = ["a", "b"].into_iter().zip(waves).map(|(name, wave)| in_wave(wave, hook("test", object("Job", name))));
    let (canary, seed) = (in_wave("-1", object("Deployment", "canary")), hook("post-install", object("Job", "seed")));
    [canary, object("Deployment", "app"), seed].into_iter().chain(tests).collect()
}

/// Each stage with its hooks that have yet to run, and `end` where the tests end.
fn stages(plan: &Plan) -> String {
    let word = |op| match op {
        Op::Hook(turn) if plan.hooks[turn].is_pending => format!(":{}", plan.hook_object(&plan.hooks[turn]).key.name),
        Op::EndHooks(Event::Test) => ":end".into(),
        _ => String::new(),
    };
    let stages = plan.stages.iter().map(|it| it.steps().fold(it.name.clone(), |text, step| text + &word(step.op)));
    stages.collect::<Vec<_>>().join(" ")
}

#[test]
fn a_test_with_a_wave_runs_before_the_later_waves() {
    for (waves, expected) in [
        (["", ""], "workloads workloads-2 post-hooks:seed test-hooks:a:b:end"),
        (["", "-1"], "workloads test-hooks-1:b workloads-2 post-hooks:seed test-hooks:a:end"),
        (["-1", "-1"], "workloads test-hooks-1:a:b:end workloads-2 post-hooks:seed"),
        (["-1", "-2"], "test-hooks-0:b workloads test-hooks-1:a:end workloads-2 post-hooks:seed"),
        (["", "0"], "workloads workloads-2 post-hooks:seed test-hooks:b:a:end"),
    ] {
        let mut world = World::new();
        assert_eq!(stages(&world.plan(&with_tests(waves))), "begin workloads workloads-2 post-hooks:seed done");
        world.inputs["runTests"] = true.into();
        assert_eq!(stages(&world.plan(&with_tests(waves))), format!("begin {expected} done"), "{waves:?}");
    }
}

#[test]
fn a_test_between_waves_keeps_its_stage_and_a_resumed_run_does_not_repeat_it() {
    let (mut world, chart) = (World::new(), with_tests(["", "-1"]));
    world.inputs["runTests"] = true.into();
    world.run(&world.plan(&chart), false);
    world.record().progress.forget(Event::Test);
    world.record().progress.finish(Event::Test, &key("Job", "b"));
    assert_eq!(
        stages(&world.plan(&chart)),
        "begin workloads test-hooks-1 workloads-2 post-hooks test-hooks:a:end done"
    );
    world.up(&chart);
    assert_eq!(stages(&world.plan(&chart)), "begin workloads test-hooks-1 workloads-2 post-hooks test-hooks done");
}
