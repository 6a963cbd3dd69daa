//! Checks a chart's provenance file, as `helm verify` does.
//!
//! The file is a clearsigned OpenPGP message of two YAML documents: the chart's metadata, then the digests of its
//! archives by file name.

mod keyring;
#[cfg(test)]
mod tests;

use std::path::Path;

use pgp::composed::CleartextSignedMessage;

use crate::cache::Digest;
use keyring::Keyring;

const MESSAGE_START: &str = "-----BEGIN PGP SIGNED MESSAGE-----";
const MESSAGE_END: &str = "-----END PGP SIGNATURE-----";

/// Checks that a key of `keyring` signed `provenance`, and that it gives the digest of `archive` under `file_name`.
/// Returns the signer's name and fingerprint.
///
/// The keyring is binary or armored. A revoked or expired key is refused, whenever it made the signature.
pub fn verify(archive: &[u8], file_name: &str, provenance: &[u8], keyring: &Path) -> Result<String, String> {
    let keyring = Keyring::read(keyring)?;
    let message = parse_message(provenance)?;
    let text = message.signed_text();
    let signer = keyring.signer(message.signatures(), text.as_bytes())?;

    let signed = signed_digest(&text, file_name)?;
    let found = Digest::of(archive).to_string();
    if signed != found {
        return Err(format!(
            "{file_name} is not the file that was signed: its digest is {found}, but the provenance file gives {signed}"
        ));
    }
    Ok(signer)
}

/// Like Helm, takes the first signed message and ignores the text around it.
fn parse_message(provenance: &[u8]) -> Result<CleartextSignedMessage, String> {
    let text = String::from_utf8_lossy(provenance);
    let start = text.find(MESSAGE_START).ok_or("the provenance file holds no signed message")?;
    let (message, _) = text[start..]
        .split_once(&format!("\n{MESSAGE_END}"))
        .ok_or("the provenance file ends before its signature does")?;
    CleartextSignedMessage::from_string(&format!("{message}\n{MESSAGE_END}\n"))
        .map(|(message, _headers)| message)
        // The parser's errors quote their input as lists of bytes, which help nobody.
        .map_err(|_| "the provenance file is not a well-formed signed message".to_owned())
}

fn signed_digest(signed_text: &str, file_name: &str) -> Result<String, String> {
    let digests = signed_text.split("\r\n...\r\n").nth(1).ok_or("the provenance file lists no digests")?;
    let digests = davit_yaml::to_json(digests)
        .map_err(|error| format!("cannot read the digests in the provenance file: {error}"))?;
    digests["files"][file_name]
        .as_str()
        .map(str::to_owned)
        .ok_or_else(|| format!("the provenance file has no digest for a file named {file_name}"))
}
