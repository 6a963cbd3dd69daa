//! The test's own access to the API server, which no trouble touches.

use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use davit_release::{Key, parse_manifest, text};
use reqwest::Method;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tokio_rustls::TlsConnector;

pub struct Server {
    pub runtime: Runtime,
    pub api: Api,
}

#[derive(Clone)]
pub struct Api {
    pub address: String,
    pub token: String,
    pub tls: TlsConnector,
    client: reqwest::Client,
}

impl Server {
    pub fn given() -> Self {
        let path = std::env::var("DAVIT_TEST_KUBECONFIG").expect("DAVIT_TEST_KUBECONFIG names a throwaway cluster");
        let config = parse_manifest(&std::fs::read_to_string(path).unwrap()).unwrap().remove(0);
        let authority = STANDARD.decode(text(&config, "/clusters/0/cluster/certificate-authority-data")).unwrap();
        let mut roots = rustls::RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(&authority).unwrap()).unwrap();
        let tls = rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let tls =
            tls.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots).with_no_client_auth();
        let api = Api {
            address: text(&config, "/clusters/0/cluster/server").trim_start_matches("https://").into(),
            token: text(&config, "/users/0/user/token").into(),
            client: reqwest::Client::builder().no_proxy().tls_backend_preconfigured(tls.clone()).build().unwrap(),
            tls: Arc::new(tls).into(),
        };
        Self { runtime: Runtime::new().unwrap(), api }
    }
}

/// The path of the objects of a kind. Each kind that a history uses has a regular plural.
pub fn collection(api_version: &str, kind: &str, namespace: &str) -> String {
    let root = if api_version == "v1" { "api" } else { "apis" };
    let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{namespace}") };
    format!("/{root}/{api_version}{scope}/{}s", kind.to_lowercase())
}

pub fn path_of(object: &Value) -> String {
    let key = Key::of(object);
    format!("{}/{}", collection(text(object, "/apiVersion"), &key.kind, &key.namespace), key.name)
}

impl Api {
    /// Gives null if there is no such object.
    pub async fn ask(&self, method: Method, path: &str, body: &Value) -> Value {
        let content = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let request = self.client.request(method, format!("https://{}{path}", self.address)).bearer_auth(&self.token);
        // The server names a field's manager after the user agent.
        let request = request.header("content-type", content).header("user-agent", "kubectl");
        let answer = if body.is_null() { request } else { request.body(body.to_string()) }.send().await.unwrap();
        let (status, content) = (answer.status(), answer.text().await.unwrap());
        assert!(status.is_success() || status == 404, "{path}: {content}");
        if status == 404 { Value::Null } else { serde_json::from_str(&content).unwrap() }
    }

    pub async fn list(&self, api_version: &str, kind: &str, namespace: &str) -> Vec<Value> {
        let list = self.ask(Method::GET, &collection(api_version, kind, namespace), &Value::Null).await;
        let mut items = list["items"].as_array().cloned().unwrap_or_default();
        items.iter_mut().for_each(|item| (item["apiVersion"], item["kind"]) = (json!(api_version), json!(kind)));
        items
    }

    pub async fn create(&self, object: &Value) {
        self.ask(Method::POST, path_of(object).rsplit_once('/').unwrap().0, object).await;
    }
}
