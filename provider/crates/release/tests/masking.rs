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

/// Texts that hold a secret at `§`.
const TEXTS: [&str; 9] = [
    "§",
    "postgres://app:§@db:5432/app",
    "--password=§",
    "run --with § --fast",
    r#"{"user": "app", "note": "§"}"#,
    "db:\n  host: db\n  wifi: §\n",
    "[db]\nhost = db\nname = \"§\"\n",
    "it's \"§\" \\ #",
    "  §  ",
];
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
  readable: nothing-to-hide
  made: {{ § | quote }}
  block: |
    before
    {{- § | nindent 4 }}
  {{ § | sha1sum }}: x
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
    outputs_with(folder, input, values, json!([]))
}

fn outputs_with(folder: &Path, input: &str, values: Value, public: Value) -> (String, String) {
    let mut inputs = json!({"chart": folder, "name": "rel", "values": {}, "publicValues": public});
    match input {
        "valuesFiles" => {
            std::fs::write(folder.join("given.yaml"), values.to_string()).unwrap();
            std::fs::write(folder.join(".helmignore"), "given.yaml").unwrap();
            inputs[input] = json!([folder.join("given.yaml")]);
        }
        "texts" => inputs["values"] = json!([values.to_string()]),
        _ => inputs[input]["app"] = values["app"].clone(),
    }
    let said = Arc::new(Mutex::new(Vec::new()));
    let heard = said.clone();
    let report = Report::new(move |_, text| heard.lock().unwrap().push(text.to_owned()));
    let render = async {
        let spec = Spec::parse(inputs.into(), Engine::Terraform)?;
        let expansion = expand(None, &spec, &report).await?;
        let plan = prepare(None, spec, Purpose::StablePreview, &report).await?.dry_run(None, &report).await?;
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
    let random = prop_oneof!["[A-Za-z0-9]{20,40}", "[0-9a-f]{32}", "[1-9][0-9]{9}"];
    let words = "(correct|purple|monkey)[- ]?(horse|dishwasher|staple)([- ](battery|window))?";
    (prop_oneof![random, words], select(&TEXTS[..]), select(&["x", "name", "host", "image", "password"][..]), 0..4)
        .prop_map(|(secret, shape, key, nesting)| {
            let text = shape.replace('§', &secret);
            let text = text.parse::<i64>().map_or_else(|_| json!(text), Value::from);
            let values = [
                json!({key: text}),
                json!({key: [1, text]}),
                json!({"x": [{"y": {key: text}}]}),
                json!({"a.b": {key: text}}),
            ];
            (secret, values[nesting as usize].clone())
        })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(13), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_planted_secret_reaches_no_output(
        (secret, app) in planted(),
        input in select(&["values", "valuesFiles", "texts", "sensitiveValues"][..]),
        transform in select(&TRANSFORMS[..]),
        fails in prop::bool::weighted(0.2),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let notes = if fails { "{{ fail (§) }}" } else { "Made: {{ § }}" }.replace('§', transform);
        write_chart(folder.path(), &OBJECTS.replace('§', transform), &format!("{{{{ $all := .Values.app }}}}{notes}"));

        let (shown, whole) = outputs(folder.path(), input, json!({"app": app}));

        prop_assert!(shown.contains(if fails { "NOTES.txt" } else if input == "sensitiveValues" { "settings" } else { "nothing-to-hide" }), "{shown}");
        prop_assert!(fails || (whole.contains("made") && !whole.contains("(values") && !whole.contains("(sensitive")), "{shown}");
        // Base64 spells a text in one of three ways, by where it starts.
        let encoded = (0..3).map(|skip| STANDARD.encode(&secret[skip..skip + 6]));
        for part in encoded.chain((0..secret.len() - 7).map(|at| secret[at..at + 8].to_owned())) {
            prop_assert!(!shown.to_lowercase().contains(&part.to_lowercase()), "{part} is in {shown}");
        }
    }
}

#[test]
fn text_from_the_values_is_replaced_by_its_source_and_the_charts_text_stays() {
    let app = json!({"zone": "Z1", "port": 5432, "on": true, "list": ["it's"], "a.b": "x", "file": "a: 1\nb: 2\n", "tpl": "{{ .Release.Name }}-x"});
    for (template, expected) in [
        ("{{ .zone }}", "(values.app.zone)"),
        ("db:{{ .port }}/{{ .on }}", "db:(values.app.port)/true"),
        (r#"{{ printf "--zone=%s" .zone | quote }}"#, "--zone=(values.app.zone)"),
        ("{{ first .list | toJson }}", "(values.app.list[0])"),
        (r#"{{ index . "a.b" | upper }}"#, r#"(values.app["a.b"])"#),
        (r#"{{ pick . "zone" "port" | toYaml | quote }}"#, "port: (values.app.port)\nzone: (values.app.zone)"),
        (r#"{{ pick . "zone" "port" | toJson | b64enc }}"#, "(values)"),
        ("|\n    first\n    {{- .file | nindent 4 }}\n    last", "first\n(values.app.file)    \nlast\n"),
        ("{{ tpl .tpl $ }}", "rel(values.app.tpl)"),
    ] {
        let objects = format!(
            "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\ndata:\n{{{{- with .Values.app }}}}\n  it: {template}\n{{{{- end }}}}"
        );
        let shown = shown(&objects, app.clone());
        let expected = json!(json!({"it": expected}).to_string()).to_string();
        assert!(shown.contains(expected.trim_matches('"')), "{template}: {shown}");
    }
}

const WORKLOAD: &str = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: '{{ .Values.app.name }}'}, spec: \
    {replicas: {{ .Values.app.count }}, template: {spec: {containers: [{image: '{{ .Values.app.image }}', \
    env: [{name: LEVEL, value: '{{ .Values.app.level }}'}], resources: {{ toJson .Values.app.resources }} }]}}}}";

#[test]
fn public_fields_show_and_so_do_public_values() {
    let app = json!({"name": "shop-7f9c", "count": 731, "image": "web:4e1", "level": "chatty", "resources": {"limits": {"cpu": "250m"}}});
    for (input, public, level) in [
        ("values", json!([]), "(values.app.level)"),
        ("valuesFiles", json!(["app.other"]), "(values.app.level in given.yaml)"),
        ("values", json!(["app.level"]), "chatty"),
        ("texts", json!(["app"]), "chatty"),
        ("valuesFiles", json!(["*"]), "chatty"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        write_chart(folder.path(), WORKLOAD, "");
        let (shown, _) = outputs_with(folder.path(), input, json!({"app": app}), public);
        for part in ["Deployment.apps/default/shop-7f9c", "731", "web:4e1", "250m", level] {
            assert!(shown.contains(part), "{part} is not in {shown}");
        }
    }
}

#[test]
fn a_secrets_data_and_sensitive_values_are_never_public() {
    let objects = "{apiVersion: v1, kind: §, metadata: {name: a}, data: {a: '{{ .Values.app }}'}}";
    for (input, kind) in [("values", "Secret"), ("sensitiveValues", "ConfigMap")] {
        let folder = tempfile::tempdir().unwrap();
        write_chart(folder.path(), &objects.replace('§', kind), "");
        let (shown, _) = outputs_with(folder.path(), input, json!({"app": "marlin"}), json!(["*"]));
        assert!(shown.contains("(sensitive)") && !shown.contains("marlin"), "{shown}");
    }
}

#[test]
fn a_key_that_is_made_from_a_value_is_masked_and_a_key_within_yaml_text_is_not() {
    let objects = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, labels: { {{ .Values.app.label }}: x}}\ndata:\n  \
                   {{ .Values.app.id | upper }}.conf: x\n  {{- .Values.app.more | nindent 2 }}";
    let shown = shown(objects, json!({"id": "marlin", "label": "team", "more": "wifi: swordfish"})).to_lowercase();
    assert!(["(values.app.id).conf", "team", "wifi"].iter().all(|part| shown.contains(part)), "{shown}");
    assert!(!shown.contains("marlin") && !shown.contains("swordfish"), "{shown}");
}

#[test]
fn an_error_names_the_value_and_does_not_quote_it() {
    for (template, expected) in [
        (r#"{{ fail (printf "no mode %s" .Values.app) }}"#, "no mode (values.app)"),
        (r#"{{ semverCompare ">1" .Values.app }}"#, "emantic"),
        (r#"{{ mustToDate "2006" .Values.app }}"#, "may quote (values.app)"),
        ("a: b: {{ .Values.app }}", "a: b: (values.app)"),
    ] {
        let shown = shown(template, json!("horse"));
        assert!(shown.contains(expected) && !shown.contains("horse"), "{shown}");
    }
}

#[test]
fn a_placeholder_is_refused_in_each_input() {
    for input in ["values", "valuesFiles", "sensitiveValues", "sensitiveValuesWo"] {
        for (text, is_refused) in
            [("db://app:(sensitive)@db", true), ("(values.db.url)", true), ("max(values.a)", false)]
        {
            let folder = tempfile::tempdir().unwrap();
            write_chart(folder.path(), "", "");
            let (error, _) = outputs(folder.path(), input, json!({"app": {"urls": [text]}}));
            assert_eq!(error.contains("app.urls[0] holds"), is_refused, "{error}");
        }
    }
}
