//! Sprig's keys, certificates, password hashes and encryption. Whatever is random is replayed; see [`crate::generated`].

mod certificate;
mod der;
mod keys;
mod password;
mod rsa_pool;
#[cfg(test)]
mod tests;

use aws_lc_rs::error::Unspecified;
use base64::Engine as _;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};

use self::certificate::{Issuer, Request};
use self::keys::PrivateKey;
use self::rsa_pool::Size;
use crate::generated::{self, Made, Supplies};
use crate::{Call, Fault, Function, Object, Outcome, Str, Type, Value};

const STRING: Type = Type::String;
const CERTIFICATE: Type = Type::Named("sprig.certificate");

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("genPrivateKey", &[STRING], gen_private_key),
    Function::new("genCA", &[STRING, Type::Int], |call| authority(call, "genCA")),
    Function::new("genCAWithKey", &[STRING, Type::Int, STRING], |call| authority(call, "genCAWithKey")),
    Function::new("genSelfSignedCert", &[STRING, Type::List, Type::List, Type::Int], |call| {
        leaf(call, "genSelfSignedCert")
    }),
    Function::new("genSelfSignedCertWithKey", &[STRING, Type::List, Type::List, Type::Int, STRING], |call| {
        leaf(call, "genSelfSignedCertWithKey")
    }),
    Function::new("genSignedCert", &[STRING, Type::List, Type::List, Type::Int, CERTIFICATE], |call| {
        leaf(call, "genSignedCert")
    }),
    Function::new("genSignedCertWithKey", &[STRING, Type::List, Type::List, Type::Int, CERTIFICATE, STRING], |call| {
        leaf(call, "genSignedCertWithKey")
    }),
    Function::new("buildCustomCert", &[STRING, STRING], build_custom_cert).tracks_marks(),
    Function::new("bcrypt", &[STRING], password::bcrypt),
    Function::new("htpasswd", &[STRING, STRING], password::htpasswd).tracks_marks(),
    Function::new("derivePassword", &[Type::Uint32, STRING, STRING, STRING, STRING], password::derive),
    Function::new("encryptAES", &[STRING, STRING], password::encrypt),
    Function::new("decryptAES", &[STRING, STRING], password::decrypt),
];

impl From<Unspecified> for Fault {
    fn from(_: Unspecified) -> Self {
        Self::safe("the cryptographic operation failed")
    }
}

/// A certificate and its key, both in PEM.
struct Certificate {
    cert: Str,
    key: Str,
}

impl Object for Certificate {
    fn type_name(&self) -> &'static str {
        CERTIFICATE.name()
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        vec![("Cert", self.cert.clone().into()), ("Key", self.key.clone().into())]
    }
}

fn gen_private_key(call: &Call<'_>) -> Outcome {
    let generate: fn() -> Result<String, Fault> = match call.str(0).as_bytes() {
        b"" | b"rsa" => || PrivateKey::Rsa(rsa_pool::take(Size::Bits4096)?).to_pem(),
        b"ecdsa" => || PrivateKey::generate_ecdsa()?.to_pem(),
        b"ed25519" => || PrivateKey::generate_ed25519()?.to_pem(),
        b"dsa" => || Ok(keys::generate_dsa()),
        other => return Ok([b"Unknown type ", other].concat().into()),
    };
    Ok(generated::text(call, "genPrivateKey", |_| generate())?.into())
}

fn authority(call: &Call<'_>, function: &str) -> Outcome {
    let request = Request { name: call.str(0), addresses: &[], hosts: &[], days: call.int(1), is_authority: true };
    issue(call, function, &request, &call.args()[2..])
}

fn leaf(call: &Call<'_>, function: &str) -> Outcome {
    let (addresses, hosts) = (call.list(1), call.list(2));
    let request = Request { name: call.str(0), addresses, hosts, days: call.int(3), is_authority: false };
    issue(call, function, &request, &call.args()[4..])
}

/// `rest` holds the signing certificate, the key to certify, both or neither.
fn issue(call: &Call<'_>, function: &str, request: &Request<'_>, rest: &[Value]) -> Outcome {
    let [cert, key] = generated::replay_or_make(call, function, |Supplies { now, .. }| {
        let signer = rest.first().and_then(Value::downcast::<Certificate>);
        let issuer = signer.map(|signer| Issuer::parse(&signer.cert, &signer.key)).transpose()?;
        let key = match rest.last().and_then(Value::as_str) {
            Some(pem) => PrivateKey::from_pem(pem)?,
            None => PrivateKey::Rsa(rsa_pool::take(Size::Bits2048)?),
        };
        let (cert, expiry) = request.issue(&key, issuer.as_ref(), now)?;
        Ok(Made { parts: [cert, key.to_pem()?], expiry: Some(expiry) })
    })?;
    Ok(Value::object(Certificate { cert, key }))
}

fn build_custom_cert(call: &Call<'_>) -> Outcome {
    let decode = |index, what| {
        let text: &Str = call.str(index);
        let decoded = decode_base64(text).ok_or_else(|| Fault::safe(format!("unable to decode base64 {what}")))?;
        Ok::<_, Fault>(Str::marked(decoded, text.marks()))
    };
    let (cert, key) = (decode(0, "certificate")?, decode(1, "private key")?);
    certificate::check(&cert)?;
    keys::check(&key)?;
    Ok(Value::object(Certificate { cert, key }))
}

/// Decodes as Go does, which skips line breaks and ignores spare bits.
fn decode_base64(text: &[u8]) -> Option<Vec<u8>> {
    const LENIENT: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
    );
    let joined: Vec<u8> = text.iter().copied().filter(|byte| !matches!(byte, b'\r' | b'\n')).collect();
    LENIENT.decode(joined).ok()
}
