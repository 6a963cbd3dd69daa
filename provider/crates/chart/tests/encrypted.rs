//! Cipher text is refused unless something in the cluster decrypts it.

use davit_chart::{Chart, ValuesLayer};
use serde_json::json;

use super::{HEAD, chart, config_map, render};

const TOKEN: &str = "ENC[AES256_GCM,data:Zm9v,iv:YmFy,tag:YmF6,type:str]";
const SOPS_SECRET: &str = "apiVersion: isindir.github.com/v1alpha3\nkind: SopsSecret\nmetadata: {name: a}\n";
const SECRET: &str = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\n";
const VAULT: &str = "$ANSIBLE_VAULT;1.1;AES256\n6162636465666768616263646566676861626364\n";

fn outcome(chart: &Chart, values: impl Into<Vec<u8>>) -> String {
    let layer = ValuesLayer::File { name: "mine.yaml".into(), bytes: values.into() };
    render(chart, &[layer]).err().map(|error| error.to_string()).unwrap_or_default()
}

fn assert_starts(found: &str, expected: &str) {
    assert!(found.starts_with(expected) && found.is_empty() == expected.is_empty(), "{found:?} for {expected:?}");
}

#[test]
fn encrypted_values_are_refused_and_their_look_alikes_pass() {
    let sops = format!("a: 1\nz:\n- '{TOKEN}'\nsops: {{mac: '{}'}}\n", TOKEN.replace("Zm9v", "bWFj"));
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let inside = |object: &str| format!("extra:\n- {}data: {{a: '{TOKEN}'}}", object.replace('\n', "\n  ")).into();
    let cases: [(Vec<u8>, &str); 14] = [
        (sops.clone().into(), "mine.yaml:3: the value z[0] is encrypted with SOPS"),
        (utf16(&sops), "mine.yaml:3: the value z[0] is encrypted with SOPS"),
        (json!({"a": {"b": TOKEN}}).to_string().into(), "mine.yaml:1: the value a.b is encrypted with SOPS"),
        (inside(SECRET), "mine.yaml:5: the value extra[0].data.a is encrypted with SOPS"),
        (VAULT.into(), "mine.yaml:1: this file is encrypted with Ansible Vault"),
        (utf16(&VAULT.replace('\n', "\r\n")), "mine.yaml:1: this file is encrypted with Ansible Vault"),
        (format!("a: !vault |\n  {}", VAULT.replace('\n', "\n  ")).into(), "mine.yaml:3: the value a is encrypted"),
        ("-----BEGIN AGE ENCRYPTED FILE-----\nYQ==\n".into(), "mine.yaml:1: this file is encrypted with age"),
        (b"age-encryption.org/v1\n-> X25519 \xff".into(), "mine.yaml:1: this file is encrypted with age"),
        (b"\0GITCRYPT\0\xff".into(), "mine.yaml:1: this file is encrypted with git-crypt"),
        (inside(SOPS_SECRET), ""),
        ("sops: {enabled: true, version: 3.9.0, mac: a}".into(), ""),
        (format!("# {TOKEN}\na: 'as in {TOKEN}'\nb: ENC[\nc: ENC[AES256_GCM,data:...]").into(), ""),
        (json!({"files": {"vault.yml": VAULT, "app.yaml": sops}}).to_string().into(), ""),
    ];
    for (values, expected) in cases {
        assert_starts(&outcome(&config_map(""), values), expected);
    }
}

#[test]
fn the_output_decides_whether_cipher_text_is_meant() {
    let (given, refused) = (format!("a: {TOKEN}"), "mine.yaml:1: the value a is encrypted with SOPS");
    let (secret, vault) =
        (format!("{SECRET}data: {{a: {{{{ b64enc .Values.a }}}} }}"), json!({"a": VAULT}).to_string());
    for (template, defaults, values, expected) in [
        (format!("{SOPS_SECRET}spec: {{{{ .Values.a }}}}"), "", &*given, ""),
        (format!("{HEAD}data: {{a: {{{{ sha256sum .Values.a }}}} }}"), "", &given, refused),
        ("{{ fail `no` }}".into(), "", &given, refused),
        (secret.clone(), &given, "", "app/templates/a.yaml: a field that this template puts out is encrypted"),
        (secret.clone(), &given, "a: clear", ""),
        (secret.clone(), "", &vault, "mine.yaml:1: the value a is encrypted with Ansible Vault"),
        (secret.replace("{a: {{", "{vault.yml: {{"), "", &vault, ""),
    ] {
        let chart = chart(&[("templates/a.yaml", &template), ("values.yaml", defaults)]).unwrap();
        assert_starts(&outcome(&chart, values), expected);
    }
}

#[test]
fn plain_manifests_follow_the_same_rule() {
    let sealed = "apiVersion: bitnami.com/v1alpha1\nkind: SealedSecret\nmetadata: {name: a}\nspec: {a: AgBy3i4O}";
    for (text, expected) in [
        (format!("{HEAD}---\n{SECRET}stringData:\n  a: {TOKEN}"), "a.yaml:10: this object is encrypted with SOPS"),
        (format!("apiVersion: {TOKEN}\nkind: {TOKEN}"), "a.yaml:1: this object is encrypted with SOPS"),
        (VAULT.into(), "a.yaml:1: this file is encrypted with Ansible Vault"),
        (format!("{SOPS_SECRET}spec: {TOKEN}\nsops:\n  mac: {TOKEN}"), ""),
        (sealed.into(), ""),
    ] {
        let error = Chart::from_manifests("a.yaml", "a.yaml", text.as_bytes()).err();
        assert_starts(&error.map(|error| error.to_string()).unwrap_or_default(), expected);
    }
}
