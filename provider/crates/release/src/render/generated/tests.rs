mod edits;
mod release;

use std::collections::BTreeSet;

use serde_json::json;

use self::release::{Release, secret};
use super::MAX_IDLE_AGE;

const RANDOM: &str = "{{ randAlphaNum 16 }}";
const HELPER: &str = r#"{{ define "pw" }}{{ randAlphaNum 24 }}{{ end }}"#;

fn pods(annotation: &str) -> String {
    let template = format!("template:\n    metadata:\n      annotations:\n        mark: {annotation}");
    format!("---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: web}}\nspec:\n  {template}\n")
}

#[test]
fn a_field_keeps_its_value_whatever_happens_to_its_template() {
    let looked_up = r#"{{ (lookup "v1" "Secret" "n" "db").data | default (randAlphaNum 16) }}"#;
    let pipelines = [
        RANDOM,
        looked_up,
        "{{ $pw := randAlphaNum 16 }}{{ $pw | quote }}",
        r#"{{ include "pw" . }}"#,
        r#"{{ tpl "{{ uuidv4 }}" . }}"#,
        "{{ randAlphaNum 16 | sha256sum | trunc 60 | quote }}",
        "{{ randAlpha 1 }}{{ randAlphaNum 15 | lower }}",
        "{{ randBytes 12 | quote }}",
        "{{ randNumeric 8 }}{{ randAlpha 8 }}",
        "{{ print (randAlpha 8) (randNumeric 8) | shuffle | quote }}",
    ];
    for (first, second) in pipelines.iter().flat_map(|first| pipelines.iter().map(move |second| (first, second))) {
        for is_of_format_1 in [false, true] {
            let mut release = Release::default();
            let chart = |file, pipeline: &str| [(file, secret("db", &[("pw", pipeline)])), ("_h.tpl", HELPER.into())];
            let before = release.up_files(&chart("a.yaml", first));
            if is_of_format_1 {
                release.forget_fields();
            }
            assert_eq!(release.up_files(&chart("b.yaml", second)), before, "{first} to {second}");
            assert_eq!(release.up_files(&chart("c.yaml", first)), before, "{second} back to {first}");
        }
    }
}

#[test]
fn each_user_keeps_a_password_and_a_new_one_gets_nobodys() {
    let each = |body: &str| format!("{{{{ range .Values.users }}}}{body}{{{{ end }}}}");
    let file = |body: &str| secret("all", &[("file", &format!("|{}", each(&body.replace('\n', "\n    "))))]);
    let layouts = [
        each(&secret("db-{{ .username }}", &[("pw", "<{{ .username }}={{ randAlphaNum 16 }}>")])),
        each(&secret("db-{{ .who }}", &[("pw", "<{{ .who }}={{ uuidv4 | sha1sum }}>")])),
        secret("all", &[]) + &each("  {{ .username }}: <{{ .username }}={{ randAlphaNum 16 }}>\n"),
        file("\n<{{ .username }}={{ randAlphaNum 16 }}>"),
        file("\n{{ $pw := randAlphaNum 16 }}- password: {{ $pw }}\n  <{{ .username }}={{ $pw | sha1sum }}>"),
        "apiVersion: a.io/v1\nkind: Db\nmetadata: {name: all}\nspec:\n  users:".to_owned()
            + &each("\n  - password: <{{ .who }}={{ randAlphaNum 16 }}>\n    username: {{ .who }}"),
    ];
    for (index, layout) in layouts.iter().enumerate() {
        // Format 1 does not say whose a value is that cannot be seen beside its user's name.
        for is_of_format_1 in [false, true].into_iter().filter(|old| !old || ![1, 4].contains(&index)) {
            let (mut release, mut seen) = (Release::default(), std::collections::BTreeMap::new());
            for (round, names) in ["abc", "dbc", "cb", "ecb", "f", "gb"].into_iter().enumerate() {
                let users: Vec<_> =
                    names.chars().map(|name| json!({"username": name, "who": name, "n": round})).collect();
                release.inputs = json!({"values": {"users": users}});
                let passwords = release::tagged(&release.up(layout));
                assert_eq!(passwords.len(), names.len());
                for (user, password) in passwords {
                    assert_eq!(*seen.entry(user).or_insert(password.clone()), password, "{names}: {layout}");
                }
                assert_eq!(seen.values().collect::<BTreeSet<_>>().len(), seen.len(), "{names}: {layout}");
                if is_of_format_1 && round == 0 {
                    release.forget_fields();
                }
            }
        }
    }
}

#[test]
fn values_in_one_text_are_told_apart_by_what_leads_up_to_them() {
    let section =
        |name: &str, host: &str| format!("\n    [{name}]\n    host = {host}\n    password = {RANDOM} <{name}=");
    let text = |sections: &[(&str, &str)]| {
        let sections: String = sections.iter().map(|(name, host)| section(name, host)).collect();
        secret("all", &[("file", &format!("|\n    # Generated.{sections}"))])
    };
    let mut release = Release::default();
    let mut passwords = |sections: &[(&str, &str)]| {
        let file = release.up(&text(sections)).into_values().next().unwrap();
        let lines = file.lines().filter_map(|line| line.strip_prefix("password = ")?.split_once(' '));
        lines.map(|(password, name)| (name.to_owned(), password.to_owned())).collect::<BTreeSet<_>>()
    };
    let first = passwords(&[("a", "h"), ("b", "h")]);
    assert_eq!(passwords(&[("a", "one"), ("b", "two")]), first);
    assert_eq!(passwords(&[("a", "h"), ("b", "h")]), first);
    assert!(passwords(&[("z", "h"), ("b", "h"), ("a", "h")]).is_superset(&first));
}

#[test]
fn a_value_follows_a_rename_and_no_removal() {
    let variable =
        |name: &str, key: &str| format!("{{{{ $pw := {} }}}}\n{}", "randAlpha 16", secret(name, &[(key, "{{ $pw }}")]));
    let inline = |name: &str, key: &str| secret(name, &[(key, RANDOM)]);
    let cases = [
        (vec![inline("a", "pw"), inline("b", "pw")], true),
        (vec![variable("a", "pw"), variable("b", "password")], true),
        (vec![inline("a", "admin"), inline("a", "guest")], false),
        (vec![inline("a", "pw"), secret("other", &[]), inline("b", "pw")], false),
        (vec![inline("a", "pw"), secret("other", &[]), inline("a", "pw")], true),
    ];
    for (charts, is_kept) in cases {
        let mut release = Release::default();
        let values: Vec<_> = charts.iter().filter_map(|chart| release.up(chart).into_values().next()).collect();
        assert_eq!(values[0] == values[1], is_kept, "{charts:?}");
    }
}

#[test]
fn a_value_that_follows_a_rename_leaves_no_idle_copy() {
    let (mut release, chart) = (Release::default(), secret("db-{{ .Release.Revision }}", &[("pw", RANDOM)]));
    for round in 0..3 {
        release.inputs = json!({"values": {"round": round}});
        release.up(&chart);
        assert_eq!(release.stored_values(), 1);
    }
}

#[test]
fn a_template_that_fills_a_new_field_in_each_revision_loses_only_its_own_oldest_values() {
    // Each item of a loop has its own value, so a Secret that is named after the item gets a new one.
    let renamed = secret("{{ . }}", &[("pw", RANDOM)]);
    let chart = [
        ("token.yaml", format!("{{{{ range list .Values.name }}}}{renamed}{{{{ end }}}}")),
        ("db.yaml", format!("{{{{ if .Values.db }}}}{}{{{{ end }}}}", secret("db", &[("pw", RANDOM)]))),
    ];
    let up = |release: &mut Release, round: usize, has_db: bool| {
        release.inputs = json!({"values": {"name": format!("token-{round}"), "db": has_db}});
        release.up_files(&chart)
    };
    let (mut release, limit) = (Release::default(), MAX_IDLE_AGE as usize);
    let mut rounds = vec![up(&mut release, 0, true)];
    for round in 1..=limit + 5 {
        rounds.push(up(&mut release, round, false));
        // The token in use and the database's password are stored beside the idle tokens.
        assert_eq!(release.stored_values(), 2 + round.min(limit));
    }
    for (round, is_kept) in [(4, false), (5, true), (limit + 4, true)] {
        let (fields, token) = (up(&mut release.clone(), round, true), format!("token-{round}/pw"));
        assert_eq!(fields[&token] == rounds[round][&token], is_kept, "{token}");
        assert_eq!(fields["db/pw"], rounds[0]["db/pw"]);
    }
}

#[test]
fn all_values_that_one_revision_removes_can_come_back() {
    let chart =
        format!("{{{{ range until (int .Values.users) }}}}{}{{{{ end }}}}", secret("user-{{ . }}", &[("pw", RANDOM)]));
    let mut release = Release::default();
    let rounds = [2 * MAX_IDLE_AGE, 1, 0, 2 * MAX_IDLE_AGE].map(|users| {
        release.inputs = json!({"values": {"users": users}});
        release.up(&chart)
    });
    assert_eq!(rounds[3], rounds[0]);
}

#[test]
fn fields_keep_their_values_when_calls_are_merged_or_split() {
    let apart = secret("db", &[("a", RANDOM), ("b", RANDOM)]);
    let shared = format!("{{{{ $pw := randAlpha 16 }}}}\n{}", secret("db", &[("a", "{{ $pw }}"), ("b", "{{ $pw }}")]));
    for (first, second) in [(&apart, &shared), (&shared, &apart)] {
        let mut release = Release::default();
        let before = release.up(first);
        assert_eq!(release.up(second), before);
        assert_eq!(release.up(&format!("{second}\n# Edited.")), before);
    }
}

#[test]
fn what_derives_from_a_kept_password_follows_the_chart() {
    let chart = |password: &str, host: &str, hash: &str| {
        let (url, hash) = (format!("db://app:{{{{ $pw }}}}@{host}"), format!("{{{{ $pw | {hash} | quote }}}}"));
        format!("{{{{ $pw := {password} }}}}\n{}", secret("db", &[("pw", "{{ $pw }}"), ("url", &url), ("sum", &hash)]))
    };
    let mut release = Release::default();
    let password = release.up(&chart("randAlpha 16", "one", "sha1sum"))["db/pw"].clone();
    assert_eq!(release.up(&chart("randAlpha 16", "one", "sha256sum"))["db/sum"].len(), 64);
    for host in ["two", "three"] {
        let fields = release.up(&chart("randAlpha 16 | b64enc | trunc 12", host, "sha256sum"));
        assert_eq!([&fields["db/pw"], &fields["db/url"]], [&password, &format!("db://app:{password}@{host}")]);
    }
}

#[test]
fn only_a_new_regenerate_renews() {
    let (mut release, chart) = (Release::default(), secret("db", &[("pw", RANDOM)]));
    let mut password = release.up(&chart);
    let runs = [
        (json!(""), false),
        (json!("march"), true),
        (json!(null), false),
        (json!(" "), false),
        (json!("march"), false),
        (json!("april"), true),
        (json!("march"), false),
        (json!("may"), true),
    ];
    for (regenerate, renews) in runs {
        let number = release.number();
        release.inputs = json!({"regenerate": regenerate});
        let before = std::mem::replace(&mut password, release.up(&chart));
        assert_eq!([password != before, release.number() != number], [renews; 2], "{regenerate}");
        assert_eq!(release.warned_of(&["renewed", "`regenerate` is new", "/data/pw of Secret n/db"]), renews);
    }
}

#[test]
fn a_certificate_is_renewed_for_other_names_and_not_for_another_lifetime() {
    let chart = |host: &str, days: u32| {
        let key = r#"{{ $key := genPrivateKey "ecdsa" }}{{ $ca := genCAWithKey "ca" 900 $key }}"#;
        let leaf = format!(r#"{{{{ $leaf := genSignedCertWithKey "web" nil (list "{host}") {days} $ca $key }}}}"#);
        format!("{key}{leaf}\n{}", secret("tls", &[("ca", "{{ quote $ca.Cert }}"), ("crt", "{{ quote $leaf.Cert }}")]))
    };
    let mut release = Release::default();
    let first = release.up(&chart("one", 100));
    assert_eq!(release.up_files(&[("moved.yaml", chart("one", 200))]), first);
    assert!(release.warned_of(&["stay as they are", "/data/crt"]));

    let renamed = release.up(&chart("two", 200));
    assert!(renamed["tls/ca"] == first["tls/ca"] && renamed["tls/crt"] != first["tls/crt"]);
    assert!(release.warned_of(&["renewed", "names", "/data/crt"]) && !release.warned_of(&["/data/ca"]));
}

#[test]
fn another_length_is_mentioned_once() {
    let mut release = Release::default();
    for (round, (length, is_mentioned)) in [(16, false), (32, true), (32, false)].into_iter().enumerate() {
        release.up(&format!("# {round}\n{}", secret("db", &[("pw", &format!("{{{{ randAlpha {length} }}}}"))])));
        assert_eq!(release.warned_of(&["another length", "/data/pw of Secret n/db"]), is_mentioned);
    }
}

#[test]
fn a_value_that_only_restarts_or_reruns_is_new_in_each_revision() {
    let job = "apiVersion: batch/v1\nkind: Job\nmetadata:\n  name: seed-{{ uuidv4 | trunc 8 }}\nspec: {a: b}";
    let password = secret("db", &[("pw", "{{ $pw }}")]);
    let cases = [
        (pods("{{ randAlphaNum 8 | quote }}"), true),
        (pods("at-{{ randInt 0 1000000000 }}"), true),
        (job.into(), true),
        (format!("{{{{ $pw := randAlpha 9 }}}}\n{password}{}", pods("{{ $pw }}")), false),
        (
            format!("{{{{ define \"s\" }}}}pw: {RANDOM}{{{{ end }}}}\n{}", pods("x{{ include \"s\" . | sha256sum }}")),
            false,
        ),
    ];
    for (chart, rolls) in cases {
        let mut release = Release::default();
        let first = release.up(&chart);
        release.inputs = json!({"values": {"unrelated": 1}});
        let (previewed, applied) = (release.clone().up(&chart), release.up(&chart));
        assert_eq!(previewed, applied);
        assert_eq!(applied != first, rolls, "{chart}");
        assert!(!release.warned_of(&["renewed"]));
    }
}

#[test]
fn regenerate_fields_renews_the_named_value_wherever_it_lands_and_no_other() {
    let fields =
        [("password", "{{ $password }}"), ("url", "db://app:{{ $password }}@db"), ("key", "{{ randAlpha 20 }}")];
    let chart = format!("{{{{ $password := randAlpha 16 }}}}{}", secret("db", &fields));
    let mut release = Release::default();
    let first = release.up(&chart);
    release.inputs = json!({"regenerate": "1", "regenerateFields": {"Secret/db": ["data.password"]}});
    let second = release.up(&chart);
    assert_ne!(second["db/password"], first["db/password"]);
    assert_eq!(second["db/url"], format!("db://app:{}@db", second["db/password"]));
    assert_eq!(second["db/key"], first["db/key"]);

    release.inputs = json!({"trigger": "1"});
    assert_eq!(release.up(&chart), second);
}
