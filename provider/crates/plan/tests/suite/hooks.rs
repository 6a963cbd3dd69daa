use davit_chart::Event;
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
