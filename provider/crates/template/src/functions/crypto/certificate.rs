//! X.509 certificates with the fields and extensions that Sprig gives them.

use std::net::IpAddr;

use aws_lc_rs::digest::{SHA256, digest};
use jiff::{SignedDuration, Timestamp};

use super::der::{self, Reader, element, sequence};
use super::keys::PrivateKey;
use crate::functions::random;
use crate::generated::Expiry;
use crate::{Fault, Value};

const COMMON_NAME: &[u8] = b"\x55\x04\x03";
const SUBJECT_KEY_ID: &[u8] = b"\x55\x1D\x0E";
const KEY_USAGE: &[u8] = b"\x55\x1D\x0F";
const ALTERNATIVE_NAMES: &[u8] = b"\x55\x1D\x11";
const BASIC_CONSTRAINTS: &[u8] = b"\x55\x1D\x13";
const AUTHORITY_KEY_ID: &[u8] = b"\x55\x1D\x23";
const EXTENDED_KEY_USAGE: &[u8] = b"\x55\x1D\x25";
const SERVER_AUTH: &[u8] = b"\x2B\x06\x01\x05\x05\x07\x03\x01";
const CLIENT_AUTH: &[u8] = b"\x2B\x06\x01\x05\x05\x07\x03\x02";

// Bit strings: the count of unused bits, then the bits.
const SIGNS_AND_ENCIPHERS: &[u8] = &[5, 0b1010_0000];
const ALSO_SIGNS_CERTIFICATES: &[u8] = &[2, 0b1010_0100];

/// What a template asks for.
pub(super) struct Request<'a> {
    pub name: &'a [u8],
    pub addresses: &'a [Value],
    pub hosts: &'a [Value],
    pub days: i64,
    pub is_authority: bool,
}

/// A certificate that signs others.
pub(super) struct Issuer {
    subject: Subject,
    key: PrivateKey,
}

/// Whom a certificate is about.
struct Subject {
    name: Vec<u8>,
    public_key_info: Vec<u8>,
    key_id: Option<Vec<u8>>,
}

pub(super) fn check(pem: &[u8]) -> Result<(), Fault> {
    Subject::from_pem(pem).map(drop)
}

impl Issuer {
    pub(super) fn parse(certificate: &[u8], key: &[u8]) -> Result<Self, Fault> {
        let (subject, key) = (Subject::from_pem(certificate)?, PrivateKey::from_pem(key)?);
        if !subject.public_key_info.ends_with(key.public_key()) {
            return Err(Fault::safe("error creating certificate: the CA's private key does not match its certificate"));
        }
        Ok(Self { subject, key })
    }
}

impl Subject {
    fn from_pem(pem: &[u8]) -> Result<Self, Fault> {
        let (_, certificate) = der::from_pem(pem).ok_or_else(|| Fault::safe("unable to decode certificate"))?;
        Self::from_der(&certificate).ok_or_else(|| Fault::safe("error parsing certificate: malformed certificate"))
    }

    fn from_der(certificate: &[u8]) -> Option<Self> {
        let mut fields = Reader(certificate).take(der::SEQUENCE)?.take(der::SEQUENCE)?;
        // The version, if it is not 1; then the serial number, the algorithm, the issuer and the validity.
        fields.take(der::explicit(0));
        for tag in [der::INTEGER, der::SEQUENCE, der::SEQUENCE, der::SEQUENCE] {
            fields.take(tag)?;
        }
        let name = element(der::SEQUENCE, fields.take(der::SEQUENCE)?.0);
        let public_key_info = fields.take(der::SEQUENCE)?.0.to_vec();
        Some(Self { name, public_key_info, key_id: find_key_id(fields).map(<[u8]>::to_vec) })
    }
}

fn find_key_id(mut fields: Reader<'_>) -> Option<&[u8]> {
    let mut extensions = fields.take(der::explicit(3))?.take(der::SEQUENCE)?;
    loop {
        let mut extension = extensions.take(der::SEQUENCE)?;
        if extension.take(der::OID)?.0 == SUBJECT_KEY_ID {
            return Some(extension.take(der::OCTET_STRING)?.take(der::OCTET_STRING)?.0);
        }
    }
}

impl Request<'_> {
    /// Certifies `key` from `now` on and returns the PEM. Without an issuer the key signs for itself.
    pub(super) fn issue(
        &self,
        key: &PrivateKey,
        issuer: Option<&Issuer>,
        now: Timestamp,
    ) -> Result<(String, Expiry), Fault> {
        let expiry = self.expiry(now).ok_or_else(|| Fault::safe("the certificate's validity is out of range"))?;
        let name = self.distinguished_name()?;
        let (issuer_name, signer) = issuer.map_or((&name, key), |issuer| (&issuer.subject.name, &issuer.key));
        let issuer_key_id = issuer.filter(|_| *issuer_name != name).and_then(|issuer| issuer.subject.key_id.as_deref());
        let content = sequence(&[
            element(der::explicit(0), &der::unsigned(&[2])),
            der::unsigned(&random::array::<16>()?),
            signer.signature_algorithm(),
            issuer_name.clone(),
            sequence(&[time(expiry.issued), time(expiry.expires)]),
            name.clone(),
            key.public_key_info()?,
            element(der::explicit(3), &self.extensions(key, issuer_key_id)?),
        ]);
        let signature = element(der::BIT_STRING, &[vec![0], signer.sign(&content)?].concat());
        Ok((der::to_pem("CERTIFICATE", &sequence(&[content, signer.signature_algorithm(), signature])), expiry))
    }

    fn expiry(&self, now: Timestamp) -> Option<Expiry> {
        let issued = Timestamp::from_second(now.as_second()).ok()?;
        let life = SignedDuration::from_secs(self.days.checked_mul(24 * 60 * 60)?);
        Some(Expiry { issued, expires: issued.checked_add(life).ok()? })
    }

    fn distinguished_name(&self) -> Result<Vec<u8>, Fault> {
        if self.name.is_empty() {
            return Ok(sequence(&[]));
        }
        std::str::from_utf8(self.name).map_err(|_| Fault::safe("the common name is not UTF-8"))?;
        let is_printable = self.name.iter().all(|byte| byte.is_ascii_alphanumeric() || b" '()+,-./:=?".contains(byte));
        let text = element(if is_printable { der::PRINTABLE_STRING } else { der::UTF8_STRING }, self.name);
        Ok(sequence(&[element(der::SET, &sequence(&[element(der::OID, COMMON_NAME), text]))]))
    }

    fn extensions(&self, key: &PrivateKey, issuer_key_id: Option<&[u8]>) -> Result<Vec<u8>, Fault> {
        let usage = if self.is_authority { ALSO_SIGNS_CERTIFICATES } else { SIGNS_AND_ENCIPHERS };
        let purposes = [SERVER_AUTH, CLIENT_AUTH].map(|purpose| element(der::OID, purpose));
        let mut extensions = vec![
            extension(KEY_USAGE, true, &element(der::BIT_STRING, usage)),
            extension(EXTENDED_KEY_USAGE, false, &sequence(&purposes)),
            extension(BASIC_CONSTRAINTS, true, &sequence(&[flag(self.is_authority)])),
        ];
        if self.is_authority {
            // The first method of RFC 7093.
            let hash = digest(&SHA256, key.public_key());
            extensions.push(extension(SUBJECT_KEY_ID, false, &element(der::OCTET_STRING, &hash.as_ref()[..20])));
        }
        if let Some(id) = issuer_key_id {
            extensions.push(extension(AUTHORITY_KEY_ID, false, &sequence(&[element(der::implicit(0), id)])));
        }
        let names: Vec<_> =
            self.hosts.iter().map(host).chain(self.addresses.iter().map(address)).collect::<Result<_, _>>()?;
        if !names.is_empty() {
            extensions.push(extension(ALTERNATIVE_NAMES, self.name.is_empty(), &sequence(&names)));
        }
        Ok(sequence(&extensions))
    }
}

/// A boolean whose default, false, is left out.
fn flag(is_set: bool) -> Vec<u8> {
    if is_set { element(der::BOOLEAN, &[0xFF]) } else { Vec::new() }
}

fn extension(id: &[u8], is_critical: bool, content: &[u8]) -> Vec<u8> {
    sequence(&[element(der::OID, id), flag(is_critical), element(der::OCTET_STRING, content)])
}

fn host(name: &Value) -> Result<Vec<u8>, Fault> {
    let text = name.as_str().filter(|text| text.is_ascii());
    let refusal = || Fault::safe(format!("error processing alternate dns name: {name:?} is not an ASCII string"));
    Ok(element(der::implicit(2), text.ok_or_else(refusal)?))
}

fn address(address: &Value) -> Result<Vec<u8>, Fault> {
    match address.as_str().and_then(|text| text.lossy().parse().ok()).map(|ip: IpAddr| ip.to_canonical()) {
        Some(IpAddr::V4(ip)) => Ok(element(der::implicit(7), &ip.octets())),
        Some(IpAddr::V6(ip)) => Ok(element(der::implicit(7), &ip.octets())),
        None => Err(Fault::safe(format!("error parsing ip: {address:?}"))),
    }
}

fn time(moment: Timestamp) -> Vec<u8> {
    let text = moment.strftime("%Y%m%d%H%M%SZ").to_string();
    if ("1950".."2050").contains(&text.as_str()) {
        element(der::UTC_TIME, &text.as_bytes()[2..])
    } else {
        element(der::GENERALIZED_TIME, text.as_bytes())
    }
}
