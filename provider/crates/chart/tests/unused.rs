//! Values that a chart does not use.

use davit_marks::{Marked, Marks};
use serde_json::json;

use super::*;

const PARENT: &str = "apiVersion: v2\nname: app\nversion: 1.0.0\ndependencies:\n\
    - {name: db, version: 1.0.0, alias: store, condition: 'store.active,useStore', tags: [backend], \
       import-values: [{child: shared, parent: imported}]}";
const DEFAULTS: &str = "web: {replicas: 1, probe: {enabled: false}, labels: {}}\nstore: {active: false}\nglobal: {}";
const SCHEMA: &str = r##"{"properties": {"web": {"$ref": "#/$defs/web"}},
    "$defs": {"web": {"allOf": [{"properties": {"zone": {}, "next": {"$ref": "#/$defs/web"}}}]}}}"##;

/// The messages for a chart whose one template ends in `template`, without the words that all have in common.
fn unused(template: &str, values: ValuesLayer) -> String {
    let chart = chart(&[
        ("Chart.yaml", PARENT),
        ("values.yaml", DEFAULTS),
        ("values.schema.json", SCHEMA),
        ("templates/a.yaml", &format!("{HEAD}data: |\n  {{{{ .Values.web.replicas }}}} {template}")),
        (
            "templates/_a.tpl",
            "{{ define `port` }}{{ .of.port }}{{ end }}{{ define `web` }}{{ toYaml .Values.web }}{{ end }}",
        ),
        ("charts/db/Chart.yaml", "apiVersion: v2\nname: db\nversion: 1.0.0"),
        ("charts/db/values.yaml", "size: 1\nshared: {host: a}\nglobal: {region: x}"),
        ("charts/db/templates/a.yaml", "# {{ .Values.user }} {{ .Values.global.domain }}"),
    ]);
    let (chart, values) = (chart.unwrap(), [values]);
    let rendered = render(&chart, &values).unwrap_or_else(|error| panic!("{template}: {error}"));
    let found =
        with_request(|it| chart.unused_values(&Request { values: &values, generated: &rendered.generated, ..it }));
    assert!(found.is_empty() || rendered.has_undeclared_values, "{template}");
    let lines: Vec<_> = found.iter().map(|it| it.to_string().replace(": the chart does not use it.", "")).collect();
    lines.join(", ").replace("values.", "").replace("Did you mean ", "")
}

#[test]
fn a_key_is_unused_if_the_chart_neither_knows_nor_reads_it() {
    for (template, values, expected) in [
        // Mistakes, and what was meant.
        ("", "web: {replcas: 2}", "web.replcas web.replicas?"),
        ("", "Web: {replicas: 2, other: 1}", "Web web?"),
        ("", "replicas: 2", "replicas web.replicas?"),
        ("", "web: {probe: {replicas: 2}}", "web.probe.replicas web.replicas?"),
        ("", "web: {a.b: null}\nnothing: {}", "nothing, web[\"a.b\"]"),
        ("{{ randAlpha 9 }} {{ now }} {{ uuidv4 }}", "other: 1", "other"),
        // Defaults and schemas.
        ("", "web: {probe: null, labels: {any: 1}, zone: a, next: {next: {zone: b}}}", ""),
        ("", "web: {next: {zoen: b}}", "web.next.zoen web.next.zone?"),
        // Subcharts, whether they are enabled or not.
        ("", "store: {size: 2, user: a}\nuseStore: false\ntags: {backend: false}\nimported: {host: b}", ""),
        ("", "store: {activ: true}\ntags: {backnd: true}", "store.activ store.active?, tags.backnd tags.backend?"),
        ("", "store: {active: true, sise: 2}\ndb: {size: 2}", "db, store.sise store.size?"),
        ("", "global: {region: a, domain: b}\nstore: {global: {domain: c}}", ""),
        ("", "global: {domian: b}", "global.domian global.domain?"),
        // What a template names counts where it does not run, but only at that place.
        ("{{ if false }}{{ with .Values.web }}{{ .a }}{{ end }}{{ end }}", "web: {a: 1}\na: 1", "a web.a?"),
        ("{{ if false }}{{ $w := .Values.web }}{{ index $w `a` }}{{ get $w `b` }}{{ end }}", "web: {a: 1, b: 1}", ""),
        ("{{ if false }}{{ hasKey .Values `a` }}{{ dig `b` `c` 1 .Values.AsMap }}{{ end }}", "a: 1\nb: {c: 1}", ""),
        ("{{ if false }}{{ include `port` (dict `of` .Values.web) }}{{ end }}", "web: {port: 1, b: 1}", "web.b"),
        ("{{ if false }}{{ (merge (deepCopy .Values.web) dict).a }}{{ end }}", "web: {a: 1, b: 1}", "web.b"),
        ("{{ if false }}{{ (include `web` . | fromYaml).a }}{{ end }}", "web: {a: 1, b: 1}", "web.b"),
        ("{{ if false }}{{ tpl .Values.text . }}{{ end }}", "text: '{{ .Values.a }}'\na: 1", ""),
        // Whole branches.
        ("{{ if false }}{{ toYaml .Values.web }}{{ end }}", "web: {a: 1, probe: {b: 1}}", ""),
        ("{{ if false }}{{ range $k, $_ := .Values.web }}{{ $k }}{{ end }}{{ end }}", "web: {a: 1}", ""),
        ("{{ toJson .Values.web }}", "web: {replcas: null}", ""),
        ("{{ keys .Values | len }}", "a: 1", ""),
        ("{{ toJson .Values }}", "a: 1\nweb: {b: false}", ""),
        (
            "{{ with .Values.web.probe }}{{ if .enabled }}{{ toJson . }}{{ end }}{{ end }}",
            "web: {probe: {enabld: true, path: /}}",
            "web.probe.enabld web.probe.enabled?",
        ),
        // Only a render shows a computed key, which may switch something off.
        (
            "{{ range splitList `,` `a,b,c` }}{{ if get $.Values . }}on{{ end }}{{ end }}",
            "{a: false, b: null, c: {}, d: 1}",
            "d",
        ),
        // Checksums.
        ("{{ toYaml .Values | sha256sum }}", "web: {replcas: 2}", "web.replcas web.replicas?"),
        (
            "{{ include (print `po` `rt`) (dict `of` .) | sha1sum }}{{ toYaml .Values.web | sha1sum }}",
            "web: {replcas: 2}",
            "",
        ),
        ("{{ toYaml .Values.web | sha256sum }}", "web: {restart: 2}", ""),
    ] {
        let file = ValuesLayer::File { name: "given.yaml".into(), bytes: values.into() };
        assert_eq!(unused(template, file), expected, "{template} with {values}");
    }
}

#[test]
fn nothing_is_said_while_an_unknown_decides_the_structure() {
    let mut values = Marked::from(json!({"a": null, "other": 1}));
    values.mark("/a", Marks::UNKNOWN);
    assert_eq!(unused("{{ if .Values.a }}on{{ end }}", ValuesLayer::Typed(values.clone())), "");
    assert_eq!(unused("{{ .Values.a }}", ValuesLayer::Typed(values)), "other");
}
