use std::net::SocketAddr;
use std::sync::Arc;

use hyper_util::rt::TokioIo;
use rcgen::{BasicConstraints, Certificate, CertificateParams, IsCa, KeyPair, PKCS_ECDSA_P521_SHA512};
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, RootCertStore};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::task::JoinHandle;
use tokio_rustls::TlsConnector;
use tonic::transport::Endpoint;

use super::*;
use crate::proto::plugin::grpc_controller_client::GrpcControllerClient;

/// Like go-plugin's: P-521, self-signed, and an authority.
fn client_identity() -> (Certificate, KeyPair) {
    let key = KeyPair::generate_for(&PKCS_ECDSA_P521_SHA512).unwrap();
    let mut params = CertificateParams::new(["localhost".to_owned()]).unwrap();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    (params.self_signed(&key).unwrap(), key)
}

struct Plugin {
    address: SocketAddr,
    certificate: CertificateDer<'static>,
    server: JoinHandle<Result<(), Error>>,
}

impl Plugin {
    async fn start(client: &Certificate) -> Self {
        let tls = Tls::new(&client.pem()).unwrap();
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let (address, certificate) = (listener.local_addr().unwrap(), tls.certificate.clone());
        Self {
            address,
            certificate,
            server: tokio::spawn(serve_until_shutdown(Routes::default(), tls, listener, Default::default())),
        }
    }

    /// Whether a call of Shutdown by this client is answered.
    async fn serves(&self, identity: Option<(&Certificate, &KeyPair)>) -> bool {
        let mut roots = RootCertStore::empty();
        roots.add(self.certificate.clone()).unwrap();
        let config = ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()));
        let config = config.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
        let config = match identity {
            None => config.with_no_client_auth(),
            Some((certificate, key)) => {
                let key = aws_lc_rs::sign::any_supported_type(&PrivatePkcs8KeyDer::from(key.serialize_der()).into());
                let identity = CertifiedKey::new(vec![certificate.der().clone()], key.unwrap());
                config.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
            }
        };
        let (connector, address) = (TlsConnector::from(Arc::new(config)), self.address);
        let connect = tower::service_fn(move |_| {
            let connector = connector.clone();
            async move {
                let stream = TcpStream::connect(address).await?;
                connector.connect("localhost".try_into().unwrap(), stream).await.map(TokioIo::new)
            }
        });
        let channel = Endpoint::from_static("http://localhost").connect_with_connector_lazy(connect);
        GrpcControllerClient::new(channel).shutdown(Empty {}).await.is_ok()
    }
}

#[tokio::test]
async fn only_the_holder_of_the_pinned_certificate_is_served() {
    let ((pinned, pinned_key), (other, other_key)) = (client_identity(), client_identity());
    let plugin = Plugin::start(&pinned).await;
    assert!(!plugin.serves(None).await);
    assert!(!plugin.serves(Some((&other, &other_key))).await);
    assert!(!plugin.serves(Some((&pinned, &other_key))).await);
    assert!(!plugin.server.is_finished());
    assert!(plugin.serves(Some((&pinned, &pinned_key))).await);
    plugin.server.await.unwrap().unwrap();
}

#[tokio::test]
async fn a_stalled_or_failed_handshake_holds_up_neither_the_client_nor_the_end() {
    let (certificate, key) = client_identity();
    let plugin = Plugin::start(&certificate).await;
    let _stalled = TcpStream::connect(plugin.address).await.unwrap();
    let mut plaintext = TcpStream::connect(plugin.address).await.unwrap();
    plaintext.write_all(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n").await.unwrap();
    assert!(plugin.serves(Some((&certificate, &key))).await);
    plugin.server.await.unwrap().unwrap();
}

#[test]
fn the_handshake_needs_the_cookie_the_protocol_and_a_certificate() {
    let check = |cookie: &str, versions: &str, certificate: &str| {
        check_environment(|name| match name {
            "TF_PLUGIN_MAGIC_COOKIE" => Some(cookie.to_owned()),
            "PLUGIN_PROTOCOL_VERSIONS" => Some(versions.to_owned()),
            "PLUGIN_CLIENT_CERT" => Some(certificate.to_owned()),
            _ => None,
        })
    };
    assert_eq!(check(MAGIC_COOKIE, "5,6", "pem").unwrap(), "pem");
    assert!(matches!(check("", "5,6", "pem"), Err(Error::NotStartedByCli)));
    assert!(matches!(check(MAGIC_COOKIE, "5,16", "pem"), Err(Error::Protocol(_))));
    assert!(matches!(check(MAGIC_COOKIE, "6", ""), Err(Error::NoClientCertificate)));
    assert!(matches!(Tls::new("pem"), Err(tls::Error::ClientCertificate(_))));
}
