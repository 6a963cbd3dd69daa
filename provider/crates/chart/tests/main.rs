//! The crate through its public interface. The outputs of real Helm in `golden/` are checked by `davit template`'s tests.

mod encrypted;
mod loading;
mod manifests;
mod marks;
mod options;
mod plain;
mod set;
mod unused;
mod values;

use std::path::Path;

use davit_chart::{Capabilities, Chart, Error, Generated, Release, Rendered, Request, ValuesLayer};

const CHART_YAML: (&str, &str) = ("Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n");
/// The start of a valid object, four lines long.
const HEAD: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: app\n";

/// Packs files under the names given, however odd.
fn archive<D: AsRef<[u8]>>(files: &[(&str, D)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for (name, data) in files {
        let (name, mut header) = (format!("app/{name}"), tar::Header::new_old());
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(data.as_ref().len() as u64);
        header.set_cksum();
        tar.append(&header, data.as_ref()).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}

/// A chart of `files`, which may bring their own `Chart.yaml`.
fn chart(files: &[(&str, &str)]) -> Result<Chart, Error> {
    Chart::from_archive("app.tgz", &archive(&[&[CHART_YAML], files].concat()))
}

/// A chart of one ConfigMap that goes on with `rest`.
fn config_map(rest: &str) -> Chart {
    chart(&[("templates/a.yaml", &format!("{HEAD}{rest}"))]).unwrap()
}

fn golden_chart(name: &str) -> Chart {
    Chart::load(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden/charts").join(name)).unwrap()
}

fn with_request<T>(run: impl FnOnce(Request) -> T) -> T {
    let now = "2030-01-02T03:04:05Z".parse().unwrap();
    run(Request {
        release: &Release { name: "rel".into(), namespace: "ns".into(), revision: 1, is_install: true },
        values: &[],
        capabilities: &Capabilities::default(),
        own_crds_are_served: false,
        skips_schema: false,
        adds_subchart_notes: false,
        has_post_renderer: false,
        now,
        clock: now,
        generated: &Generated::default(),
        lookup: None,
    })
}

fn render(chart: &Chart, values: &[ValuesLayer]) -> Result<Rendered, Error> {
    with_request(|request| chart.render(&Request { values, ..request }))
}

fn only_object(rendered: &Rendered) -> davit_marks::Marked {
    let [manifest] = <[_; 1]>::try_from(rendered.manifests().unwrap()).unwrap();
    manifest.object
}
