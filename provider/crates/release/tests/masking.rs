//! A secret that is planted in Terraform's inputs reaches no output, whatever its shape and whatever the chart does to it.

use std::path::Path;
use std::sync::{Arc, Mutex};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use davit_release::{Engine, Purpose, Report, Spec, expand, hook_manifests, prepare};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

/// Texts whose syntax says that `§` is a secret, even if it reads as a word.
const NAMED: [&str; 10] = [
    "postgres://app:§@db:5432/app",
    "Server=db;User Id=app;Pwd=§;",
    "host=db password=§ dbname=app",
    "--password=§",
    "Authorization: Bearer §",
    r#"{"user": "app", "apiToken": "§"}"#,
    "db:\n  host: db\n  password: §\n",
    "[db]\nhost = db\nsecret_key = \"§\"\n",
    "- name: DB_PASSWORD\n  value: §\n",
    "https://example.com/feed?token=§&page=2",
];
/// Texts in which only its look gives a secret away.
const UNNAMED: [&str; 5] =
    ["§", "sk_live_§", "https://example.com/hooks/§", "mode = fast\nlicence = §\n", "run --with § --fast"];
const TRANSFORMS: [&str; 16] = [
    "toYaml $all",
    "toJson $all",
    "toToml $all",
    "toJson $all | b64enc",
    "toJson $all | upper",
    "toJson $all | urlquery",
    "toYaml $all | sha256sum",
    "toYaml $all | quote",
    "printf \"is %v.\" $all",
    "tpl (toYaml $all) $",
    "toJson $all | splitList \":\" | join \" \"",
    "toJson $all | replace \":\" \"\"",
    "toJson $all | b64enc | b64dec",
    "toJson $all | fromJson | toPrettyJson",
    "toJson $all | swapcase",
    "regexReplaceAll \"[^A-Za-z0-9]\" (toJson $all) \"\"",
];
const OBJECTS: &str = r#"{{ $all := .Values.app }}
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  readable: {{ .Values.mode }}
  made: {{ § | quote }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: hook, annotations: {helm.sh/hook: pre-install}}
data:
  made: {{ § | quote }}
"#;

fn write_chart(folder: &Path, objects: &str, notes: &str) {
    std::fs::create_dir_all(folder.join("templates")).unwrap();
    std::fs::write(folder.join("Chart.yaml"), "apiVersion: v2\nname: app\nversion: 1.0.0\n").unwrap();
    std::fs::write(folder.join("templates/objects.yaml"), objects).unwrap();
    std::fs::write(folder.join("templates/NOTES.txt"), notes).unwrap();
}

/// All that a plan and the data source show or say, and the data source's sensitive manifests.
fn outputs(folder: &Path, input: &str, values: Value) -> (String, String) {
    let mut inputs = json!({"chart": folder, "name": "rel", "values": {"mode": "nothing-to-hide"}});
    match input {
        "valuesFiles" => {
            std::fs::write(folder.join("given.yaml"), values.to_string()).unwrap();
            std::fs::write(folder.join(".helmignore"), "given.yaml").unwrap();
            inputs[input] = json!([folder.join("given.yaml")]);
        }
        _ => inputs[input]["app"] = values["app"].clone(),
    }
    let said = Arc::new(Mutex::new(Vec::new()));
    let heard = said.clone();
    let report = Report::new(move |_, text| heard.lock().unwrap().push(text.to_owned()));
    let render = async {
        let spec = Spec::parse(inputs.into(), Engine::Terraform)?;
        let expansion = expand(None, &spec, &report).await?;
        let plan = prepare(None, spec, Purpose::StablePreview, &report).await?;
        let hooks: Vec<_> = hook_manifests(&plan).into_values().map(|hook| hook.manifest).collect();
        let shown = json!([plan.shown_objects(), hooks, plan.shown_notes(), expansion.shown, expansion.notes]);
        Ok::<_, davit_release::Error>((shown.to_string(), json!(expansion.secret).to_string()))
    };
    let result = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(render);
    let (shown, whole) = result.unwrap_or_else(|error| (error.to_string(), String::new()));
    (shown + &said.lock().unwrap().join("\n"), whole)
}

fn shown(objects: &str, app: Value) -> String {
    let folder = tempfile::tempdir().unwrap();
    write_chart(folder.path(), objects, "");
    outputs(folder.path(), "values", json!({"app": app})).0
}

/// A secret, and the values that hold it.
fn planted() -> impl Strategy<Value = (String, Value)> {
    let random = || prop_oneof!["[A-Za-z0-9]{20,40}", "[0-9a-f]{32}", "[A-Z0-9]{20}", "[a-z0-9]{24}"];
    let any = || prop_oneof![random(), "(sword|cat|gold)fish(monger|cake)[0-9]{0,2}"];
    let texts = prop_oneof![(any(), select(&NAMED[..])), (random(), select(&UNNAMED[..]))];
    let in_text = (texts, 0..3).prop_map(|((secret, shape), nesting)| {
        let text = shape.replace('§', &secret);
        (
            secret,
            [json!({"x": text}), json!({"x": [1, text]}), json!({"x": [{"y": {"z": text}}]})][nesting as usize].clone(),
        )
    });
    let under_name = (any(), 0..5).prop_map(|(secret, shape)| {
        let shapes = [
            json!({"rootPassword": secret, "host": "db"}),
            json!({"DB_PASSWORD_PROD": secret}),
            json!({"env": [{"name": "API_TOKEN", "value": secret}]}),
            json!({"args": ["--password", secret]}),
            json!({"apiKeys": [secret]}),
        ];
        (secret, shapes[shape as usize].clone())
    });
    let as_key = random().prop_map(|secret| (secret.clone(), json!({"clients": {secret: "ann"}})));
    prop_oneof![6 => in_text, 2 => under_name, 1 => as_key]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(13), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_planted_secret_reaches_no_output(
        (secret, app) in planted(),
        input in select(&["values", "valuesFiles", "values", "valuesFiles", "sensitiveValues"][..]),
        transform in select(&TRANSFORMS[..]),
        fails in prop::bool::weighted(0.2),
    ) {
        // The keys of a secret input say where a value goes, and are no secret.
        prop_assume!(input != "sensitiveValues" || app.get("clients").is_none());
        let folder = tempfile::tempdir().unwrap();
        let notes = if fails { "{{ fail (§) }}" } else { "Made: {{ § }}" }.replace('§', transform);
        write_chart(folder.path(), &OBJECTS.replace('§', transform), &format!("{{{{ $all := .Values.app }}}}{notes}"));

        let (shown, whole) = outputs(folder.path(), input, json!({"app": app}));

        prop_assert!(shown.contains(if fails { "NOTES.txt" } else { "nothing-to-hide" }), "{shown}");
        prop_assert!(fails || (shown.contains("(sensitive)") && whole.contains("made") && !whole.contains("(sensitive")), "{shown}");
        // Base64 spells a text in one of three ways, by where it starts.
        let encoded = (0..3).map(|skip| STANDARD.encode(&secret[skip..skip + 6]));
        for part in encoded.chain((0..secret.len() - 7).map(|at| secret[at..at + 8].to_owned())) {
            prop_assert!(!shown.to_lowercase().contains(&part.to_lowercase()), "{part} is in {shown}");
        }
    }
}

#[test]
fn a_configuration_file_stays_readable() {
    let app = json!({"level": "debug", "password": "swordfish", "url": "db://app:marlin@db:5432/app"});
    let shown = shown(&OBJECTS.replace('§', "toYaml $all"), app);
    assert!(shown.contains(r"level: debug\\npassword: (sensitive)\\nurl: db://app:(sensitive)@db:5432/app"), "{shown}");
}

#[test]
fn what_the_chart_holds_shows_unless_its_place_calls_it_a_secret() {
    let objects = OBJECTS.replace('§', "toYaml $all") + "# xQ7wLm2ZpR8vNc4K marlin";
    let shown = shown(&objects, json!({"id": "xQ7wLm2ZpR8vNc4K", "url": "db://app:marlin@db"}));
    assert!(shown.contains("id: xQ7wLm2ZpR8vNc4K") && !shown.contains("marlin"), "{shown}");
}

#[test]
fn names_and_keys_are_masked() {
    let objects = "{apiVersion: v1, kind: ConfigMap, metadata: {name: 'a-{{ .Values.app.id | lower }}'}, \
                   data: { {{ .Values.app.id | upper }}: x, {{ keys .Values.app.map | first }}: x}}";
    let shown = shown(objects, json!({"id": "xQ7wLm2ZpR8vNc4K", "map": {"zK9qPw3XvB7mT2": 1}})).to_lowercase();
    assert!(
        shown.contains("configmap/default/secret-") && !shown.contains("xq7w") && !shown.contains("zk9q"),
        "{shown}"
    );
}

#[test]
fn a_placeholder_is_refused_in_each_input() {
    for input in ["values", "valuesFiles", "sensitiveValues", "sensitiveValuesWo"] {
        let folder = tempfile::tempdir().unwrap();
        write_chart(folder.path(), "", "");
        let (error, _) = outputs(folder.path(), input, json!({"app": {"urls": ["db://app:(sensitive)@db"]}}));
        assert!(
            error.starts_with(&format!("{input}: ")) && error.contains("app.urls[0] holds \"(sensitive)\""),
            "{error}"
        );
    }
}

#[test]
fn a_secret_of_the_charts_own_words_stays_masked_when_it_is_taken_apart() {
    let objects = OBJECTS.replace('§', r#"toJson $all | replace " " "+""#) + "# correct horse battery";
    let shown = shown(&objects, json!({"password": "correct horse battery", "url": "db://app:marlin@db"}));
    assert!(shown.contains("db://app:(sensitive)@db") && !shown.contains("horse"), "{shown}");
}

#[test]
fn a_number_under_a_secrets_name_is_masked() {
    let shown = shown(&OBJECTS.replace('§', "toYaml $all"), json!({"pin": 739_184, "port": 5432}));
    assert!(shown.contains(r"pin: (sensitive)\\nport: 5432"), "{shown}");
}

#[test]
fn the_releases_own_name_and_namespace_show_however_random_they_look() {
    let folder = tempfile::tempdir().unwrap();
    write_chart(folder.path(), "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Values.full }}'}}", "");
    let values = json!({"full": "web-7f9c2b1d", "environment": "pr-7f9c2b1d"});
    let inputs = json!({"chart": folder.path(), "name": "rel", "namespace": "pr-7f9c2b1d", "values": values});
    let spec = Spec::parse(inputs.into(), Engine::Terraform).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let expansion = runtime.block_on(expand(None, &spec, &Report::new(|_, _| {}))).unwrap();
    assert_eq!(expansion.shown.keys().collect::<Vec<_>>(), ["ConfigMap/pr-7f9c2b1d/web-7f9c2b1d"]);
    assert!(expansion.secret.is_empty());
}
