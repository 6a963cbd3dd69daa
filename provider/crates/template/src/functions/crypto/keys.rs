//! Private keys in the PEM forms that Sprig reads and writes.

use aws_lc_rs::encoding::{AsDer, EcPrivateKeyRfc5915Der, Pkcs8V1Der};
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{self, EcdsaKeyPair, EcdsaSigningAlgorithm, Ed25519KeyPair, KeyPair, RsaKeyPair};
use rand_core::OsRng;

use super::der::{self, Reader};
use crate::Fault;

const RSA_WITH_SHA256: &[u8] = b"\x2A\x86\x48\x86\xF7\x0D\x01\x01\x0B";
const ECDSA_WITH_SHA256: &[u8] = b"\x2A\x86\x48\xCE\x3D\x04\x03\x02";
const ECDSA_WITH_SHA384: &[u8] = b"\x2A\x86\x48\xCE\x3D\x04\x03\x03";
const ECDSA_WITH_SHA512: &[u8] = b"\x2A\x86\x48\xCE\x3D\x04\x03\x04";
const ED25519: &[u8] = b"\x2B\x65\x70";

/// Each curve with the hash that Go pairs it with.
static CURVES: [(&EcdsaSigningAlgorithm, &[u8]); 3] = [
    (&signature::ECDSA_P256_SHA256_ASN1_SIGNING, ECDSA_WITH_SHA256),
    (&signature::ECDSA_P384_SHA384_ASN1_SIGNING, ECDSA_WITH_SHA384),
    (&signature::ECDSA_P521_SHA512_ASN1_SIGNING, ECDSA_WITH_SHA512),
];

/// A key that can sign a certificate.
pub(super) enum PrivateKey {
    Rsa(RsaKeyPair),
    /// With the object identifier of its signatures.
    Ecdsa(EcdsaKeyPair, &'static [u8]),
    Ed25519(Ed25519KeyPair),
}

/// Checks that `pem` has the form of a private key, even of a kind that [`PrivateKey`] cannot sign with.
pub(super) fn check(pem: &[u8]) -> Result<Vec<u8>, Fault> {
    let invalid = |why| Fault::safe(format!("error parsing private key: {why}"));
    let (label, key) = der::from_pem(pem).ok_or_else(|| invalid("no PEM data in input"))?;
    if !matches!(label.strip_suffix("PRIVATE KEY"), Some("" | "RSA " | "EC " | "DSA ")) {
        return Err(invalid("the first PEM block is not an unencrypted private key"));
    }
    let version = Reader(&key).take(der::SEQUENCE).and_then(|mut fields| fields.take(der::INTEGER));
    version.ok_or_else(|| invalid("malformed key"))?;
    Ok(key)
}

/// A 2048-bit DSA key with a 256-bit subgroup, in OpenSSL's form. Go signs no certificate with such a key.
pub(super) fn generate_dsa() -> String {
    let key = dsa::SigningKey::generate(&mut OsRng, dsa::Components::generate(&mut OsRng, dsa::KeySize::DSA_2048_256));
    let (public, version) = (key.verifying_key(), dsa::BigUint::default());
    let group = public.components();
    let fields = [&version, group.p(), group.q(), group.g(), public.y(), key.x()];
    der::to_pem("DSA PRIVATE KEY", &der::sequence(&fields.map(|number| der::unsigned(&number.to_bytes_be()))))
}

impl PrivateKey {
    pub(super) fn generate_ecdsa() -> Result<Self, Fault> {
        let (curve, signature) = CURVES[0];
        Ok(Self::Ecdsa(EcdsaKeyPair::generate(curve)?, signature))
    }

    pub(super) fn generate_ed25519() -> Result<Self, Fault> {
        Ok(Self::Ed25519(Ed25519KeyPair::generate()?))
    }

    pub(super) fn from_pem(pem: &[u8]) -> Result<Self, Fault> {
        let key = check(pem)?;
        let ecdsa = |&(curve, signature)| {
            EcdsaKeyPair::from_private_key_der(curve, &key).ok().map(|pair| Self::Ecdsa(pair, signature))
        };
        let rsa = RsaKeyPair::from_der(&key).or_else(|_| RsaKeyPair::from_pkcs8(&key)).ok().map(Self::Rsa);
        rsa.or_else(|| CURVES.iter().find_map(ecdsa))
            .or_else(|| Ed25519KeyPair::from_pkcs8_maybe_unchecked(&key).ok().map(Self::Ed25519))
            .ok_or_else(|| {
                Fault::safe(
                    "error parsing private key: it must be RSA of 2048 to 8192 bits, P-256, P-384, P-521 or Ed25519",
                )
            })
    }

    /// PKCS #1 for RSA, SEC 1 for ECDSA and PKCS #8 for Ed25519.
    pub(super) fn to_pem(&self) -> Result<String, Fault> {
        Ok(match self {
            Self::Rsa(pair) => {
                let pkcs8: Pkcs8V1Der<'_> = pair.as_der()?;
                der::to_pem("RSA PRIVATE KEY", unwrap_pkcs8(pkcs8.as_ref()).ok_or(aws_lc_rs::error::Unspecified)?)
            }
            Self::Ecdsa(pair, _) => {
                let sec1: EcPrivateKeyRfc5915Der<'_> = pair.private_key().as_der()?;
                der::to_pem("EC PRIVATE KEY", sec1.as_ref())
            }
            Self::Ed25519(pair) => der::to_pem("PRIVATE KEY", pair.to_pkcs8v1()?.as_ref()),
        })
    }

    /// The bare public key.
    pub(super) fn public_key(&self) -> &[u8] {
        match self {
            Self::Rsa(pair) => pair.public_key().as_ref(),
            Self::Ecdsa(pair, _) => pair.public_key().as_ref(),
            Self::Ed25519(pair) => pair.public_key().as_ref(),
        }
    }

    /// X.509's `SubjectPublicKeyInfo`.
    pub(super) fn public_key_info(&self) -> Result<Vec<u8>, Fault> {
        let info = match self {
            Self::Rsa(pair) => pair.public_key().as_der()?,
            Self::Ecdsa(pair, _) => pair.public_key().as_der()?,
            Self::Ed25519(pair) => pair.public_key().as_der()?,
        };
        Ok(info.as_ref().to_vec())
    }

    /// X.509's `AlgorithmIdentifier` for what [`PrivateKey::sign`] makes.
    pub(super) fn signature_algorithm(&self) -> Vec<u8> {
        match self {
            Self::Rsa(_) => der::sequence(&[der::element(der::OID, RSA_WITH_SHA256), der::element(der::NULL, &[])]),
            Self::Ecdsa(_, signature) => der::sequence(&[der::element(der::OID, signature)]),
            Self::Ed25519(_) => der::sequence(&[der::element(der::OID, ED25519)]),
        }
    }

    pub(super) fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Fault> {
        Ok(match self {
            Self::Rsa(pair) => {
                let mut signed = vec![0; pair.public_modulus_len()];
                pair.sign(&signature::RSA_PKCS1_SHA256, &SystemRandom::new(), message, &mut signed)?;
                signed
            }
            Self::Ecdsa(pair, _) => pair.sign(&SystemRandom::new(), message)?.as_ref().to_vec(),
            Self::Ed25519(pair) => pair.sign(message).as_ref().to_vec(),
        })
    }
}

fn unwrap_pkcs8(pkcs8: &[u8]) -> Option<&[u8]> {
    let mut fields = Reader(pkcs8).take(der::SEQUENCE)?;
    fields.take(der::INTEGER)?;
    fields.take(der::SEQUENCE)?;
    Some(fields.take(der::OCTET_STRING)?.0)
}
