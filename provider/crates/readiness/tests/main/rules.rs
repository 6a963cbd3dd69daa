//! The user's own tests.

use davit_readiness::{Context, Predicate, Rule};
use serde_json::json;

use crate::{conditions, judge, object};

#[test]
fn tests_read_like_those_of_kubectl_wait() {
    let status = json!({
        "phase": "Running", "count": 3, "done": false, "empty": [], "pair": "a=b", "a.b/c": "dotted",
        "hosts": [{ "ip": "192.0.2.1", "port": 80 }, { "name": "x]y", "port": 443 }],
        "conditions": [
            { "type": "Ready", "status": "True" },
            { "type": "Synced", "status": "False" },
            { "type": "Old", "status": "True", "observedGeneration": 1 },
        ],
    });
    let subject = object("example.com/v1", "Widget", json!({ "count": 3 }), status);
    let table = [
        ("condition=Ready", true),
        ("condition=ready=true", true),
        ("condition=Synced", false),
        ("condition=Synced=False", true),
        ("condition=Absent=False", false),
        ("condition=Old", false),
        ("jsonpath={.status.phase}=Running", true),
        ("jsonpath='{.status.phase}'=\"Running\"", true),
        ("jsonpath=status.phase=Pending", false),
        ("jsonpath={$.status.count}=3", true),
        ("jsonpath={.status.done}=false", true),
        ("jsonpath={.status.pair}=a=b", true),
        ("jsonpath={.status.hosts}", true),
        ("jsonpath={.status.empty}", false),
        ("jsonpath={.status.absent.deeper}", false),
        (r"jsonpath={.status.a\.b/c}=dotted", true),
        ("jsonpath={.status['a.b/c']}=dotted", true),
        ("jsonpath={.status.hosts[*].ip}", true),
        ("jsonpath={.status.hosts[-1].port}=443", true),
        ("jsonpath={.status.hosts[-9].port}", false),
        ("jsonpath={.status.hosts[:1].port}=443", false),
        ("jsonpath={.status.hosts[0,1].port}=443", true),
        ("jsonpath={..ip}=192.0.2.1", true),
        ("jsonpath={.status.hosts[?(@.port>80)].ip}", false),
        ("jsonpath={.status.hosts[?(@.ip)].port}=80", true),
        ("jsonpath={.status.hosts[?(@.name == 'x]y')].port}=443", true),
        (r#"jsonpath={.status.conditions[?(@.type=="Synced")].status}=False"#, true),
        (r#"["condition=Ready", "jsonpath={.status.count}=3"]"#, true),
        (r#"["condition=Ready", "condition=Synced"]"#, false),
        ("cel=status.count == spec.count && status.count - 1 > 1.5", true),
        ("cel=self.status.hosts.exists(host, host.port == 443) && object.kind.lowerAscii() == 'widget'", true),
        ("cel=status.conditions.filter(c, c.type == 'Synced').all(c, c.status == 'True')", false),
        ("cel=status.absent == 1", false),
        ("cel=!has(status.absent) && status.?absent.orValue(1) == 1", true),
    ];
    for (text, expected) in table {
        assert_eq!(text.parse::<Predicate>().unwrap().holds(&subject), expected, "{text}");
    }
}

#[test]
fn bad_tests_are_refused_with_a_reason() {
    let nested = format!("jsonpath={{.a{}{}}}", "[?(@.a".repeat(500), ")]".repeat(500));
    let table = [
        ("Ready", "expected condition="),
        ("condition=", "expected condition=TYPE"),
        ("jsonpath={}", "the path is empty"),
        ("jsonpath={.a", "expected }"),
        ("jsonpath={.a}==b", "one ="),
        ("jsonpath={.a.}", "missing"),
        ("jsonpath={.a[0}", "not closed"),
        ("jsonpath={.a[::0]}", "not an index"),
        ("jsonpath={.a[?(@.b==é)]}", "in quotes"),
        ("jsonpath={.a[?(@.b==1 && @.c==2)]}", "one comparison"),
        ("cel=status.phase ==", "at line 1, column"),
        ("cel=", "cannot wait for"),
        (&format!("cel={}true{}", "(".repeat(500), ")".repeat(500)), "cannot wait for"),
        (&format!("cel=['a']{}", ".map(x, x + x)".repeat(40)), "4 times at most"),
        (&format!("cel={}true", "true && ".repeat(1000)), "4096 bytes"),
        ("[]", "empty"),
        (&nested, "too deeply"),
    ];
    for (text, expected) in table {
        // Without optimization the parser of CEL needs more stack than a test's thread has.
        let (thread, text) = (std::thread::Builder::new().stack_size(8 << 20), text.to_owned());
        let error = thread.spawn(move || text.parse::<Predicate>().unwrap_err().to_string()).unwrap().join().unwrap();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_rule_replaces_success_and_adds_failure() {
    let rule = |success: &[&str], failure: &[&str]| Rule {
        success: success.iter().map(|text| text.parse().unwrap()).collect(),
        failure: failure.iter().map(|text| text.parse().unwrap()).collect(),
        ..Default::default()
    };
    let widget = object("example.com/v1", "Widget", json!({}), conditions(&[("Ready", "False"), ("Synced", "True")]));
    let failed_job = object("batch/v1", "Job", json!({}), conditions(&[("Failed", "True")]));
    let stale = object("apps/v1", "Deployment", json!({}), json!({ "observedGeneration": 1, "readyReplicas": 1 }));
    let secret = json!({ "apiVersion": "v1", "kind": "Secret", "data": { "key": "aHVudGVyMg==" } });
    let table = [
        (&widget, rule(&["condition=Synced"], &[]), "ready"),
        (
            &widget,
            rule(&["condition=Synced", "condition=Ready"], &[]),
            "waiting: waiting for condition=Ready (now Ready=False)",
        ),
        (
            &widget,
            rule(&[], &["condition=Synced"]),
            "failed: it meets the failure rule condition=Synced (now Synced=True)",
        ),
        (&widget, rule(&[], &["condition=Broken"]), "waiting: Ready=False"),
        (&failed_job, rule(&["condition=Complete"], &[]), "failed: the Job failed"),
        (&failed_job, rule(&["condition=Failed"], &[]), "ready"),
        (
            &stale,
            rule(&["jsonpath={.status.readyReplicas}=1"], &[]),
            "waiting: waiting for its controller to see the change",
        ),
        (&secret, rule(&["jsonpath={.data.key}=x"], &[]), "waiting: waiting for jsonpath={.data.key}=x"),
    ];
    let context = Context { has_status_subresource: true, ..Default::default() };
    for (object, rule, expected) in table {
        assert_eq!(judge(object, &rule, &context, 10), expected);
    }
}

#[test]
fn an_expression_waits_for_what_is_missing_and_fails_for_its_own_faults_without_quoting_the_object() {
    let secret = json!({ "apiVersion": "v1", "kind": "Secret", "data": { "key": "hunter2" }, "all": vec![0; 100] });
    let table = [
        ("status.phase == 'Up'", "waiting: waiting for cel=status.phase == 'Up' (now there is no field phase)"),
        ("stauts.up", "the object has no top-level field stauts"),
        ("data[data.key] == ''", "a key is missing"),
        ("int(data.key) > 1", "waiting"),
        ("data.key", "failed: cannot evaluate cel=data.key: it must give true or false"),
        ("data.key > 1", "failed: cannot evaluate"),
        ("data.key.shout()", "there is no function shout"),
        ("all.all(a, all.all(b, all.all(c, true)))", "more than 100000 iterations"),
    ];
    for (expression, expected) in table {
        let rule = Rule { success: vec![format!("cel={expression}").parse().unwrap()], ..Rule::default() };
        let found = judge(&secret, &rule, &Context::default(), 0);
        assert!(found.contains(expected) && !found.contains("hunter2"), "{found}");
    }
}
