//! Which servers to trust, and which certificate to show them. Go accepts some certificates that rustls does not.

use std::sync::{Arc, OnceLock};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kube::config::AuthInfo;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use x509_parser::parse_x509_certificate;

use crate::Error;

/// A configuration that trusts `roots`, or else the system's, and shows the user's certificate if there is one.
pub(crate) fn config(roots: Option<Vec<Vec<u8>>>, insecure: bool, user: &AuthInfo) -> Result<ClientConfig, Error> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let identity = identity(user, &provider)?;
    let trust = Trust { provider: provider.clone(), roots, insecure, system: OnceLock::new() };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|cause| Error::Config(format!("cannot set up TLS: {cause}")))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(trust));
    Ok(match identity {
        Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))),
        None => builder.with_no_client_auth(),
    })
}

/// The DER certificates in a kubeconfig's base64 `data`, or else in its `file`.
pub(crate) fn certificates(what: &str, data: Option<&str>, file: Option<&str>) -> Result<Option<Vec<Vec<u8>>>, Error> {
    let Some(pem) = pem(what, data, file)? else { return Ok(None) };
    let all: Vec<_> = CertificateDer::pem_slice_iter(&pem).flatten().map(|it| it.to_vec()).collect();
    if all.is_empty() {
        return Err(Error::Config(format!("the {what} holds no PEM certificate")));
    }
    Ok(Some(all))
}

fn pem(what: &str, data: Option<&str>, file: Option<&str>) -> Result<Option<Vec<u8>>, Error> {
    let bytes = match (data, file) {
        (Some(data), _) => STANDARD.decode(data).map_err(|_| Error::Config(format!("the {what} is not base64")))?,
        (None, Some(file)) => std::fs::read(file).map_err(|problem| {
            // A key may have been put in the field that takes its path.
            let path = if file.len() > 200 || file.contains('\n') { "its file" } else { file };
            Error::Config(format!("cannot read the {what} from {path}: {problem}"))
        })?,
        (None, None) => return Ok(None),
    };
    // Text from a program's source is often indented.
    Ok(Some(bytes.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).collect::<Vec<_>>().join(&b'\n')))
}

/// rustls would compare the key with the certificate itself, but it cannot parse one of X.509 version 1.
fn identity(user: &AuthInfo, provider: &CryptoProvider) -> Result<Option<CertifiedKey>, Error> {
    let invalid = |problem: &str| Error::Config(format!("the client key {problem}"));
    let (data, file) = (user.client_certificate_data.as_deref(), user.client_certificate.as_deref());
    let Some(chain) = certificates("client certificate", data, file)? else { return Ok(None) };
    // kube hides the key's text, except from serde.
    let fields = serde_json::json!(user);
    let key = pem("client key", fields["client-key-data"].as_str(), user.client_key.as_deref())?;
    let key = PrivateKeyDer::from_pem_slice(&key.ok_or_else(|| invalid("is missing"))?);
    let key = provider.key_provider.load_private_key(key.map_err(|_| invalid("is no unencrypted PEM key"))?);
    let key = key.map_err(|_| invalid("is not an ECDSA key, an Ed25519 key or an RSA key of 2048 bits or more"))?;
    if let (Ok((_, leaf)), Some(public)) = (parse_x509_certificate(&chain[0]), key.public_key())
        && !public.as_ref().ends_with(&leaf.public_key().subject_public_key.data)
    {
        return Err(invalid("does not belong to the client certificate"));
    }
    Ok(Some(CertifiedKey::new(chain.into_iter().map(CertificateDer::from).collect(), key)))
}

#[derive(Debug)]
struct Trust {
    provider: Arc<CryptoProvider>,
    roots: Option<Vec<Vec<u8>>>,
    insecure: bool,
    /// Made on first use, so that plain HTTP works on a machine without root certificates.
    system: OnceLock<Result<rustls_platform_verifier::Verifier, rustls::Error>>,
}

/// A certificate that is itself trusted needs no issuer, but it must be in date and meant for a server.
fn verify_trusted(certificate: &[u8], now: UnixTime) -> Result<(), CertificateError> {
    let (_, parsed) = parse_x509_certificate(certificate).map_err(|_| CertificateError::BadEncoding)?;
    let now = i64::try_from(now.as_secs()).unwrap_or(i64::MAX);
    if now < parsed.validity().not_before.timestamp() {
        return Err(CertificateError::NotValidYet);
    }
    if now > parsed.validity().not_after.timestamp() {
        return Err(CertificateError::Expired);
    }
    match parsed.extended_key_usage().map_err(|_| CertificateError::BadEncoding)? {
        Some(usage) if !usage.value.any && !usage.value.server_auth => Err(CertificateError::InvalidPurpose),
        _ => Ok(()),
    }
}

impl Trust {
    /// Whether the certificate is marked as a CA, as `openssl req -x509` does by default, and `root` has signed it.
    /// Go lets a server use such a certificate, and webpki does not.
    fn is_authority_under(&self, certificate: &[u8], root: &[u8], now: UnixTime) -> bool {
        let (Ok((_, leaf)), Ok((_, issuer))) = (parse_x509_certificate(certificate), parse_x509_certificate(root))
        else {
            return false;
        };
        let (key, signed) = (&issuer.public_key().subject_public_key.data, leaf.tbs_certificate.as_ref());
        let algorithms = self.provider.signature_verification_algorithms.all;
        leaf.is_ca()
            && issuer.is_ca()
            && leaf.issuer().as_raw() == issuer.subject().as_raw()
            && matches!(issuer.name_constraints(), Ok(None))
            && verify_trusted(root, now).is_ok()
            && algorithms.iter().any(|it| it.verify_signature(key, signed, &leaf.signature_value.data).is_ok())
    }
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.insecure {
            return Ok(ServerCertVerified::assertion());
        }
        let Some(roots) = &self.roots else {
            let system = self.system.get_or_init(|| rustls_platform_verifier::Verifier::new(self.provider.clone()));
            return system.as_ref().map_err(Clone::clone)?.verify_server_cert(
                certificate,
                intermediates,
                name,
                ocsp,
                now,
            );
        };
        let parsed = ParsedCertificate::try_from(certificate)?;
        if roots
            .iter()
            .any(|root| root.as_slice() == certificate.as_ref() || self.is_authority_under(certificate, root, now))
        {
            verify_trusted(certificate, now)?;
        } else {
            let mut anchors = RootCertStore::empty();
            anchors.add_parsable_certificates(roots.iter().map(|root| CertificateDer::from(root.as_slice())));
            let algorithms = self.provider.signature_verification_algorithms.all;
            verify_server_cert_signed_by_trust_anchor(&parsed, &anchors, intermediates, now, algorithms)?;
        }
        verify_server_name(&parsed, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if self.insecure {
            return Ok(HandshakeSignatureValid::assertion());
        }
        verify_tls12_signature(message, certificate, signature, &self.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if self.insecure {
            return Ok(HandshakeSignatureValid::assertion());
        }
        verify_tls13_signature(message, certificate, signature, &self.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
