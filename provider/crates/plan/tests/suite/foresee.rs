//! One table for each check. Each doomed run stands beside look-alikes, of which the check must say nothing.

use davit_plan::model::key::Key;
use davit_plan::plan::foresee::{Facts, Question, foresee};
use serde_json::{Value, json};

use super::world::{CLAIM, World, annotated, database, hook, object, with_spec};

/// The risks of a run, in a cluster that holds the world's objects, unless `tell` answers first.
fn risks_told(world: &World, chart: &[Value], tell: impl Fn(&Question) -> Option<Value>) -> String {
    let (plan, mut facts) = (world.plan(chart), Facts::default());
    let answer = |question: &Question| match question {
        Question::Object { key, .. } if key.kind == "Namespace" && key.name == "shop" => json!({}),
        Question::Object { key, .. } => world.snapshot.live(key).cloned().unwrap_or_default(),
        Question::List { kind, .. } => {
            world.snapshot.live.iter().filter(|(key, _)| key.kind == *kind).map(|(_, it)| Value::clone(it)).collect()
        }
        Question::Pod(_) => Value::Null,
        Question::Right { .. } => true.into(),
    };
    loop {
        let (risks, questions) = (foresee(&plan, &world.snapshot, &facts), facts.take_questions());
        if questions.is_empty() {
            return risks.iter().map(|risk| format!("{risk}\n")).collect();
        }
        for question in questions {
            let answer = tell(&question).unwrap_or_else(|| answer(&question));
            facts.answer(question, Some(answer.into()));
        }
    }
}

/// Each case is a name, the deployed chart, others' objects, the new chart, and a part of its only risk.
type Case<'a> = (&'a str, Vec<Value>, Vec<Value>, Vec<Value>, &'a str);

fn holds(cases: Vec<Case<'_>>) {
    for (name, deployed, others, chart, expected) in cases {
        let mut world = if deployed.is_empty() { World::new() } else { World::with(&deployed) };
        others.into_iter().for_each(|other| world.put(other));
        assert_only(name, &risks_told(&world, &chart, |_| None), expected);
    }
}

fn assert_only(name: &str, found: &str, expected: &str) {
    assert!(found.contains(expected) && found.lines().count() == usize::from(!expected.is_empty()), "{name}: {found}");
}

fn with(mut object: Value, field: &str, value: Value) -> Value {
    object[field] = value;
    object
}

fn workload(kind: &str, name: &str, container: Value, pod: Value) -> Value {
    let pod = with(pod, "containers", json!([with(container, "name", "c".into())]));
    with_spec(object(kind, name), json!({"template": {"metadata": {"labels": {"app": name}}, "spec": pod}}))
}

fn web(container: Value) -> Value {
    workload("Deployment", "web", container, json!({}))
}

fn spec(mut workload: Value, field: &str, value: Value) -> Value {
    workload["spec"][field] = value;
    workload
}

fn variable(source: &str, name: &str, key: &str) -> Value {
    json!({"env": [{"name": "X", "valueFrom": {source: {"name": name, "key": key}}}]})
}

fn settings(key: &str, value: &str) -> Value {
    with(object("ConfigMap", "settings"), "data", json!({key: value}))
}

fn login() -> Value {
    with(object("Secret", "login"), "data", json!({"password": "eA=="}))
}

/// A StatefulSet with a claim template `data`, and with a volume of this name in its pods.
fn set_with_volume(name: &str) -> Value {
    let mut set = database("db", 1, "whenDeleted");
    set["spec"]["template"]["spec"]["volumes"] = json!([{"name": name, "persistentVolumeClaim": {"claimName": "x"}}]);
    set
}

#[test]
fn references() {
    let uses_login = || variable("secretKeyRef", "login", "password");
    let (app, reader) = (|| web(uses_login()), || web(variable("configMapKeyRef", "settings", "level")));
    let job = |events| hook(events, workload("Job", "migrate", uses_login(), json!({})));
    let pod = |container, pod| vec![workload("Deployment", "web", container, pod)];
    let volume = || json!({"volumes": [{"name": "v", "secret": {"secretName": "login"}}]});
    let claim = |spec| with_spec(object(CLAIM, "data"), spec);
    let maker = workload("Job", "init", json!({"args": ["create secret generic login"]}), json!({}));
    let operand = with_spec(object("Database", "db"), json!({"secretName": "login"}));
    let by_hand = with_spec(object("PersistentVolume", "disk"), json!({"storageClassName": "gp9"}));
    let mut abroad = settings("a", "b");
    abroad["metadata"]["namespace"] = "other".into();
    let none = Vec::new;
    holds(vec![
        ("no Secret", none(), none(), vec![app()], "Deployment web: it needs Secret login, which does not exist"),
        ("another's Secret", none(), vec![login()], vec![app()], ""),
        ("its own Secret", none(), none(), vec![app(), login()], ""),
        ("a hook's Secret", none(), none(), vec![app(), hook("pre-install", login())], ""),
        ("a Job makes it", none(), none(), vec![app(), hook("pre-install", maker)], ""),
        ("an operator makes it", none(), none(), vec![app(), operand], ""),
        ("no pods", none(), none(), vec![spec(app(), "replicas", 0.into())], ""),
        (
            "optional",
            none(),
            none(),
            vec![web(json!({"envFrom": [{"secretRef": {"name": "login", "optional": true}}]}))],
            "",
        ),
        ("mounted", none(), none(), pod(json!({"volumeMounts": [{"name": "v"}]}), volume()), "Secret login"),
        ("not mounted", none(), none(), pod(json!({}), volume()), ""),
        ("no claim", none(), none(), vec![set_with_volume("logs")], "it needs PersistentVolumeClaim x"),
        ("a claim template of that name", none(), none(), vec![set_with_volume("data")], ""),
        ("no key", none(), none(), vec![reader(), settings("lvl", "1")], "the key level of ConfigMap settings"),
        (
            "a key leaves",
            vec![reader(), settings("level", "1")],
            none(),
            vec![reader(), settings("lvl", "1")],
            "the key level",
        ),
        ("a placeholder", none(), none(), vec![reader(), object("ConfigMap", "settings")], ""),
        ("no account", none(), none(), pod(json!({}), json!({"serviceAccountName": "r"})), "ServiceAccount r"),
        ("the default account", none(), none(), pod(json!({}), json!({"serviceAccountName": "default"})), ""),
        ("a pre hook", none(), none(), vec![job("pre-install"), login()], "which the chart applies only later"),
        ("a post hook", none(), none(), vec![job("post-install"), login()], ""),
        ("a pre hook of an upgrade", vec![login()], none(), vec![job("pre-upgrade"), login()], ""),
        ("a hook that is not due", none(), none(), vec![job("pre-upgrade"), login()], ""),
        ("no class", none(), none(), vec![claim(json!({"storageClassName": "gp9"}))], "StorageClass gp9"),
        ("a volume made by hand", none(), vec![by_hand], vec![claim(json!({"storageClassName": "gp9"}))], ""),
        ("no namespace", none(), none(), vec![abroad.clone()], "its namespace other does not exist"),
        ("its own namespace", none(), none(), vec![abroad, object("Namespace", "other")], ""),
    ]);
}

#[test]
fn admission() {
    let refusal = |question: &Question| matches!(question, Question::Pod(_)).then(|| "violates restricted".into());
    let app = || web(json!({"image": "a"}));
    for (name, deployed, chart, expected) in [
        ("new pods", vec![], vec![app()], "would not admit its pods: violates restricted"),
        ("changed pods", vec![app()], vec![web(json!({"image": "b"}))], "violates restricted"),
        ("the same pods", vec![app()], vec![annotated(app(), "a", "b")], ""),
        ("the run changes the policy", vec![], vec![app(), object("LimitRange", "defaults")], ""),
    ] {
        let world = if deployed.is_empty() { World::new() } else { World::with(&deployed) };
        assert_only(name, &risks_told(&world, &chart, refusal), expected);
    }
}

#[test]
fn the_pod_that_is_tried_has_each_volume_once() {
    let names = |question: &Question| {
        let Question::Pod(pod) = question else { return None };
        Some(format!("{} volumes", pod.matches("claimName").count()).into())
    };
    assert_only("the same name", &risks_told(&World::new(), &[set_with_volume("data")], names), "1 volumes");
}

#[test]
fn quotas() {
    let quota = |used: &str| {
        let quota = with_spec(object("ResourceQuota", "budget"), json!({"hard": {"requests.memory": "100Mi"}}));
        vec![with(quota, "status", json!({"used": {"requests.memory": used}}))]
    };
    let app = |image: &str, count: i64| {
        spec(web(json!({"image": image, "resources": {"requests": {"memory": "40Mi"}}})), "replicas", count.into())
    };
    let sized = json!({"resources": {"requests": {"memory": "40Mi"}}});
    let task = hook("pre-install", workload("Job", "migrate", sized, json!({})));
    let disk = with_spec(object("ResourceQuota", "disk"), json!({"hard": {"requests.storage": "2Gi"}}));
    let recreated = |app| spec(app, "strategy", json!({"type": "Recreate"}));
    let scoped = vec![spec(quota("0").remove(0), "scopes", json!(["Terminating"]))];
    holds(vec![
        ("too many", vec![], quota("0"), vec![app("a", 3)], "ResourceQuota budget has no room for its pods"),
        ("few enough", vec![], quota("0"), vec![app("a", 2)], ""),
        ("another's pods", vec![], quota("30Mi"), vec![app("a", 2)], "is at 30Mi of 100Mi"),
        ("its own pods", vec![app("a", 1)], quota("40Mi"), vec![app("a", 2)], ""),
        ("no room to roll", vec![app("a", 2)], quota("80Mi"), vec![app("b", 2)], "the extra pod of its rolling update"),
        ("old pods go first", vec![recreated(app("a", 2))], quota("80Mi"), vec![recreated(app("b", 2))], ""),
        (
            "a hook",
            vec![],
            quota("70Mi"),
            vec![task.clone()],
            "Job migrate: ResourceQuota budget has no room for its pod",
        ),
        ("a hook that fits", vec![], quota("50Mi"), vec![task], ""),
        ("claims", vec![], vec![disk.clone()], vec![database("db", 3, "none")], "no room for its claims"),
        ("claims that exist", vec![], vec![disk, object(CLAIM, "data-db-0")], vec![database("db", 3, "none")], ""),
        ("another scope", vec![], scoped, vec![app("a", 3)], ""),
    ]);
}

#[test]
fn rights() {
    type Role = fn(&str, &Key) -> bool;
    let cases: [(&str, Role, &str); 5] = [
        (
            "all but one kind",
            |_, key| key.kind != "Service",
            "may not create or patch objects of this kind in namespace shop",
        ),
        ("no deletions", |verb, _| verb != "delete", "ConfigMap old: this account may not delete"),
        ("by name", |_, key| key.kind != "Service" || key.name == "front", ""),
        ("a reviewer", |_, _| false, ""),
        ("all that it needs", |_, _| true, ""),
    ];
    let world = World::with(&[object("ConfigMap", "old")]);
    for (name, role, expected) in cases {
        let tell = |question: &Question| match question {
            Question::Right { verb, key, .. } => Some((key.kind != "*" && role(verb, key)).into()),
            _ => None,
        };
        assert_only(name, &risks_told(&world, &[object("Service", "front"), settings("a", "b")], tell), expected);
    }
}

#[test]
fn harm() {
    let reader = |image: &str| web(with(variable("configMapKeyRef", "settings", "level"), "image", image.into()));
    let volume = json!({"volumes": [{"name": "v", "configMap": {"name": "settings"}}]});
    let mounts = |mount| workload("Deployment", "web", json!({"volumeMounts": [mount]}), volume.clone());
    let retuned = |name, [old, new]: [Value; 2], expected| {
        (name, vec![old, settings("level", "1")], vec![], vec![new, settings("level", "2")], expected)
    };
    let both = |app: Value| [app.clone(), app];
    let app = |port: &str| web(json!({"ports": [{"name": port}]}));
    let front = |app: &str| {
        with_spec(object("Service", "front"), json!({"selector": {"app": app}, "ports": [{"targetPort": "http"}]}))
    };
    let numbered = |own: i64, target: i64| {
        vec![web(json!({"ports": [{"containerPort": own}]})), spec(front("web"), "ports", json!([{"port": target}]))]
    };
    let served = || vec![app("http"), front("web")];
    let others_pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p", "labels": {"app": "api"}}});
    let reports = workload("Deployment", "reports", variable("secretKeyRef", "login", "password"), json!({}));
    holds(vec![
        retuned("a variable", both(reader("a")), "read ConfigMap settings only as they start"),
        retuned("the pods restart", [reader("a"), reader("b")], ""),
        retuned("a reloader", both(annotated(reader("a"), "reloader.stakater.com/auto", "true")), ""),
        retuned("a file", both(mounts(json!({"name": "v"}))), ""),
        retuned("a subPath", both(mounts(json!({"name": "v", "subPath": "level"}))), "only as they start"),
        (
            "a selector",
            served(),
            vec![],
            vec![app("http"), front("api")],
            "Service front: its selector will match no pod",
        ),
        ("another's pods", served(), vec![others_pod], vec![app("http"), front("api")], ""),
        ("a port", served(), vec![], vec![app("web"), front("web")], "no port \"http\""),
        ("a number", numbered(80, 80), vec![], numbered(81, 80), "no port 80"),
        ("both move", numbered(80, 80), vec![], numbered(81, 81), ""),
        ("it was never declared", numbered(81, 80), vec![], numbered(82, 80), ""),
        ("it never had pods", vec![front("web")], vec![], vec![front("api")], ""),
        ("needed", vec![login()], vec![reports], vec![front("web")], "Deployment reports outside the release needs it"),
        ("not needed", vec![login()], vec![], vec![front("web")], ""),
    ]);
}

#[test]
fn an_empty_plan_asks_nothing_and_what_cannot_be_read_is_no_risk() {
    let chart = [web(variable("secretKeyRef", "login", "password"))];
    let (world, mut facts) = (World::with(&chart), Facts::default());
    assert!(foresee(&world.plan(&chart), &world.snapshot, &facts).is_empty() && facts.take_questions().is_empty());

    let world = World::new();
    foresee(&world.plan(&chart), &world.snapshot, &facts);
    facts.take_questions().into_iter().for_each(|question| facts.answer(question, None));
    assert_eq!(foresee(&world.plan(&chart), &world.snapshot, &facts), []);
}
