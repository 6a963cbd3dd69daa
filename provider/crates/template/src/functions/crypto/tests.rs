use std::sync::Arc;
use std::time::Duration;

use num_bigint::BigUint;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::sign::CertifiedKey;

use super::der::{self, Reader};
use crate::{Engine, Error, Offline, Value};

const DAY: u64 = 24 * 60 * 60;

fn render(source: &str) -> Result<String, Error> {
    let mut engine = Engine::new();
    engine.add("test", source)?;
    Ok(engine.render("test", &Value::Nil, &Offline::default())?.lossy().into_owned())
}

#[test]
fn a_tls_library_accepts_signed_certificates_for_their_names_and_days() {
    let chains = [
        r#"{{ $ca := genCA "ca" 36500 }}{{ $leaf := genSignedCert "web" $ips $hosts 2 $ca }}"#,
        r#"{{ $ca := genCAWithKey "çà" 9 (genPrivateKey "ecdsa") }}{{ $ca = buildCustomCert (b64enc $ca.Cert) (b64enc $ca.Key) }}
           {{ $leaf := genSignedCertWithKey "" $ips $hosts 2 $ca (genPrivateKey "ed25519") }}"#,
        r#"{{ $ca := genCAWithKey "ca" 9 (genPrivateKey "ed25519") }}
           {{ $leaf := genSignedCertWithKey "*.web" $ips $hosts 2 $ca (genPrivateKey "ecdsa") }}"#,
        r#"{{ $leaf := genSelfSignedCert "web" $ips $hosts 2 }}{{ $ca := $leaf }}"#,
    ];
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    for chain in chains {
        let names = r#"{{ $ips := list "192.0.2.1" "2001:db8::1" }}{{ $hosts := list "*.example.com" }}"#;
        let pem = render(&[names, chain, "\n{{ $ca.Cert }}{{ $leaf.Cert }}{{ $leaf.Key }}"].concat()).unwrap();
        let certificates: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes()).map(Result::unwrap).collect();
        let key = PrivateKeyDer::from_pem_slice(pem.as_bytes()).unwrap();
        CertifiedKey::from_der(vec![certificates[1].clone()], key, &provider).unwrap().keys_match().unwrap();

        let mut roots = rustls::RootCertStore::empty();
        roots.add(certificates[0].clone()).unwrap();
        let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap();
        let accepts = |name: &str, day: u64| {
            let now = UnixTime::since_unix_epoch(Duration::from_secs(day * DAY));
            verifier.verify_server_cert(&certificates[1], &[], &ServerName::try_from(name).unwrap(), &[], now).is_ok()
        };
        assert!(accepts("a.example.com", 1) && accepts("192.0.2.1", 1) && accepts("2001:db8::1", 1), "{chain}");
        assert!(!accepts("example.org", 1) && !accepts("a.example.com", 3), "{chain}");
    }
}

#[test]
fn an_authority_with_another_key_is_refused() {
    let error = render(
        r#"{{ $key := genPrivateKey "ecdsa" }}{{ $ca := genCAWithKey "ca" 1 (genPrivateKey "ecdsa") }}
           {{ genSignedCertWithKey "a" nil nil 1 (buildCustomCert (b64enc $ca.Cert) (b64enc $key)) $key }}"#,
    );
    assert!(error.unwrap_err().message.contains("does not match"));
}

#[test]
fn bcrypt_hashes_verify() {
    let hash = render(r#"{{ bcrypt "password" }}"#).unwrap();
    assert!(bcrypt::verify("password", &hash).unwrap() && !bcrypt::verify("other", &hash).unwrap());
}

#[test]
#[ignore = "finding a 2048-bit prime is slow without optimization"]
fn a_dsa_key_is_consistent() {
    let (label, key) = der::from_pem(render(r#"{{ genPrivateKey "dsa" }}"#).unwrap().as_bytes()).unwrap();
    let mut fields = Reader(&key).take(der::SEQUENCE).unwrap();
    let [_, p, q, g, y, x] = std::array::from_fn(|_| BigUint::from_bytes_be(fields.take(der::INTEGER).unwrap().0));
    assert_eq!((label.as_str(), p.bits(), q.bits()), ("DSA PRIVATE KEY", 2048, 256));
    assert!(g.bits() > 1 && g.modpow(&q, &p) == BigUint::from(1_u8) && g.modpow(&x, &p) == y);
}
