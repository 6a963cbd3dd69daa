use std::os::unix::fs::PermissionsExt;

use super::index_of;
use super::support::{archive, load_with, login, named, web, write};
use crate::Request;
use crate::settings::Settings;

const PROGRAM: &str = r#"#!/bin/sh
[ "$1 $# $HELM_PLUGIN_NAME" = "get 5 buckets" ] || exit 2
[ "$HELM_PLUGIN_PASSWORD" = hunter2 ] || { echo "no access to $5" >&2; exit 1; }
cat "$HELM_PLUGIN_DIR/${5#*://bucket/}"
"#;

#[tokio::test]
async fn plugins_of_helm_3_and_4_download_indexes_and_archives() {
    let folder = tempfile::tempdir().unwrap();
    let plugin = folder.path().join("buckets");
    write(&folder.path().join("broken/plugin.yaml"), "[");
    write(&plugin.join("index.yaml"), &index_of(&["1.0.0"], ""));
    write(&plugin.join("bin/run"), PROGRAM);
    std::fs::set_permissions(plugin.join("bin/run"), PermissionsExt::from_mode(0o755)).unwrap();
    std::fs::write(plugin.join("web-1.0.0.tgz"), archive("1.0.0")).unwrap();
    let settings = Settings { plugins: vec![folder.path().into()], ..Settings::default() };
    let error = async |chart: &str| load_with(&settings, &named(chart)).await.unwrap_err().to_string();

    for declaration in [
        "downloaders: [{command: bin/run get, protocols: [gs, s3]}]",
        "type: getter/v1\nruntime: subprocess\nconfig: {protocols: [s3]}\nruntimeConfig: {protocolCommands: [{protocols: \
         [s3], platformCommand: [{os: plan9, command: other}, {command: '${HELM_PLUGIN_DIR}/bin/run', args: [get]}]}]}",
    ] {
        write(&plugin.join("plugin.yaml"), &format!("name: buckets\n{declaration}"));
        for request in [web("s3://bucket", "^1"), named("s3://bucket/web-1.0.0.tgz")] {
            assert_eq!(load_with(&settings, &Request { auth: login(), ..request }).await.unwrap().version(), "1.0.0");
        }
        let message = error("s3://user:s3cret@bucket/a.tgz?sig=s3cret2").await;
        assert!(message.contains("no access to s3://") && !message.contains("s3cret"), "{message}");
    }
    assert!(error("ftp://host/a.tgz").await.contains("no Helm plugin downloads ftp://"));
    write(&plugin.join("plugin.yaml"), "{type: getter/v1, runtime: extism/v1, config: {protocols: [s3]}}");
    assert!(error("s3://bucket/a.tgz").await.contains("extism/v1"));
}
