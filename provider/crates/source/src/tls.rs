//! Which servers to trust, and which certificate to show them.

use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, DigitallySignedStruct, SignatureScheme};

use crate::request::given;
use crate::{Auth, Error};

/// The configuration that shows the client certificate, if there is one, and the one that never does.
pub(crate) fn configs(auth: &Auth) -> Result<(ClientConfig, ClientConfig), Error> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let private_roots = given(&auth.ca_certificate).map(|source| certificates(source, "CA certificate")).transpose()?;
    let trust = Trust {
        provider: provider.clone(),
        private_roots: private_roots.unwrap_or_default(),
        insecure: auth.insecure,
        verifier: OnceLock::new(),
    };
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .map_err(|cause| Error::Invalid(format!("cannot set up TLS: {cause}")))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(trust));
    let identified = match identity(auth, &provider)? {
        Some(identity) => builder.clone().with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))),
        None => builder.clone().with_no_client_auth(),
    };
    Ok((identified, builder.with_no_client_auth()))
}

fn identity(auth: &Auth, provider: &CryptoProvider) -> Result<Option<CertifiedKey>, Error> {
    let (certificate, key) = match (given(&auth.client_certificate), given(&auth.client_key)) {
        (None, None) => return Ok(None),
        (None, Some(_)) => return Err(Error::Invalid("a client key needs a client certificate".into())),
        // One file may hold both.
        (Some(certificate), key) => (certificate, key.unwrap_or(certificate)),
    };
    let chain = certificates(certificate, "client certificate")?;
    let key = PrivateKeyDer::from_pem_slice(&pem(key, "client key")?).ok();
    let key = key.and_then(|key| provider.key_provider.load_private_key(key).ok());
    let key = key.ok_or_else(|| Error::Invalid("the client key is missing, or is no unencrypted PEM key".into()))?;
    Ok(Some(CertifiedKey::new(chain, key)))
}

fn certificates(source: &str, what: &str) -> Result<Vec<CertificateDer<'static>>, Error> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&pem(source, what)?).collect();
    all.ok().filter(|all| !all.is_empty()).ok_or_else(|| Error::Invalid(format!("the {what} is no PEM certificate")))
}

/// An error does not name the path, which may really be a key in some other encoding.
fn pem(source: &str, what: &str) -> Result<Vec<u8>, Error> {
    if source.contains("-----BEGIN") {
        return Ok(source.into());
    }
    std::fs::read(source)
        .map_err(|cause| Error::Unavailable(format!("the {what} is neither PEM text nor a readable file: {cause}")))
}

#[derive(Debug)]
struct Trust {
    provider: Arc<CryptoProvider>,
    private_roots: Vec<CertificateDer<'static>>,
    insecure: bool,
    /// Made on first use, so that plain HTTP works on a machine without root certificates.
    verifier: OnceLock<Result<rustls_platform_verifier::Verifier, rustls::Error>>,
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
        let verifier = self.verifier.get_or_init(|| {
            rustls_platform_verifier::Verifier::new_with_extra_roots(self.private_roots.clone(), self.provider.clone())
        });
        match verifier.as_ref().map_err(Clone::clone)?.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            // `openssl req -x509` marks a self-signed certificate as a CA. Go lets a server use it, and webpki does
            // not, which it says only after it has checked the dates.
            Err(refusal)
                if format!("{refusal:?}").contains("CaUsedAsEndEntity")
                    && self.private_roots.iter().any(|root| root.as_ref() == certificate.as_ref()) =>
            {
                rustls::client::verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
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
