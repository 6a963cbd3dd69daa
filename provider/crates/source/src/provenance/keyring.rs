//! The keys that a user trusts, and which of them may vouch for a signature today.

use std::path::{Path, PathBuf};

use pgp::composed::{PublicOrSecret, SignedPublicKey, SignedPublicSubKey};
use pgp::crypto::hash::HashAlgorithm;
use pgp::packet::{PublicKey, Signature, SignatureType};
use pgp::types::{ExpirationDuration, KeyDetails, SignedUser, Tag, Timestamp};

const ARMOR_START: &str = "-----BEGIN PGP ";
const KEYBOX_MAGIC: &[u8] = b"KBXf";

pub(super) struct Keyring {
    path: PathBuf,
    keys: Vec<SignedPublicKey>,
}

impl Keyring {
    pub(super) fn read(path: &Path) -> Result<Self, String> {
        let shown = path.display();
        let export = "write one with `gpg --export > FILE`";
        let bytes =
            std::fs::read(path).map_err(|error| format!("cannot read the keyring {shown}: {error}; {export}"))?;
        if bytes.get(8..12) == Some(KEYBOX_MAGIC) {
            return Err(format!("{shown} is a GnuPG keybox, not an OpenPGP keyring; {export}"));
        }
        let keys: Vec<_> = match std::str::from_utf8(&bytes) {
            // Exports that were appended to one file each have their own armor.
            Ok(text) => text.match_indices(ARMOR_START).flat_map(|(start, _)| parse_keys(&bytes[start..])).collect(),
            Err(_) => parse_keys(&bytes),
        };
        if keys.is_empty() {
            return Err(format!("the keyring {shown} holds no usable OpenPGP key; {export}"));
        }
        let path = path.to_owned();
        Ok(Self { path, keys })
    }

    /// Names the owner of the first key that made one of `signatures` over `text` and is valid for signing.
    pub(super) fn signer(&self, signatures: &[Signature], text: &[u8]) -> Result<String, String> {
        let mut refusal = None;
        for signature in signatures {
            match self.check(signature, text) {
                Some(Ok(signer)) => return Ok(signer),
                Some(Err(reason)) => refusal = refusal.or(Some(reason)),
                None => {}
            }
        }
        Err(refusal.unwrap_or_else(|| {
            let issuer = signatures.iter().find_map(issuer);
            format!(
                "the chart was signed by the key {}, which is not in the keyring {}",
                issuer.as_deref().unwrap_or("of an unnamed signer"),
                self.path.display()
            )
        }))
    }

    /// `None` if the keyring lacks the signature's key. If it has several copies, all must agree, so that an old
    /// export cannot undo a revocation.
    fn check(&self, signature: &Signature, text: &[u8]) -> Option<Result<String, String>> {
        self.keys
            .iter()
            .filter_map(|key| {
                let subkey = key.public_subkeys.iter().find(|subkey| is_issuer(&subkey.key, signature));
                if subkey.is_none() && !is_issuer(&key.primary_key, signature) {
                    return None;
                }
                let signer = describe(key);
                Some(match check_signature(key, subkey, signature, text) {
                    Ok(()) => Ok(signer),
                    Err(reason) => Err(format!("the signature by {signer} is refused: {reason}")),
                })
            })
            .reduce(Result::and)
    }
}

/// Skips keys that cannot be read: a real keyring often has some of an obsolete kind.
fn parse_keys(bytes: &[u8]) -> Vec<SignedPublicKey> {
    let Ok((keys, _headers)) = PublicOrSecret::from_reader_many(bytes) else {
        return Vec::new();
    };
    // Damaged armor can yield errors without end; each real entry takes at least a byte.
    keys.take(bytes.len())
        .flatten()
        .map(|key| match key {
            PublicOrSecret::Public(key) => key,
            PublicOrSecret::Secret(key) => key.to_public_key(),
        })
        .collect()
}

fn is_issuer(key: &impl KeyDetails, signature: &Signature) -> bool {
    signature.issuer_fingerprint().contains(&&key.fingerprint())
        || signature.issuer_key_id().contains(&&key.legacy_key_id())
}

fn issuer(signature: &Signature) -> Option<String> {
    let name = match signature.issuer_fingerprint().first() {
        Some(fingerprint) => fingerprint.to_string(),
        None => signature.issuer_key_id().first()?.to_string(),
    };
    Some(name.to_uppercase())
}

fn describe(key: &SignedPublicKey) -> String {
    let fingerprint = key.fingerprint().to_string().to_uppercase();
    match primary_user(key) {
        Some((user, _)) => format!("{} ({fingerprint})", String::from_utf8_lossy(user.id.id())),
        None => fingerprint,
    }
}

fn check_signature(
    key: &SignedPublicKey,
    subkey: Option<&SignedPublicSubKey>,
    signature: &Signature,
    text: &[u8],
) -> Result<(), &'static str> {
    let of_a_document = matches!(signature.typ(), Some(SignatureType::Text | SignatureType::Binary));
    let verified = match subkey {
        Some(subkey) => signature.verify(&subkey.key, text),
        None => signature.verify(&key.primary_key, text),
    };
    if !of_a_document || verified.is_err() {
        return Err("it does not match the text of the provenance file");
    }
    if signature.hash_alg() == Some(HashAlgorithm::Md5) {
        return Err("it uses MD5");
    }

    let mut terms = primary_terms(key)?;
    if let Some(subkey) = subkey {
        terms = subkey_terms(&key.primary_key, subkey)?;
    }
    if !terms.key_flags().sign() {
        return Err("the key is not meant for signing");
    }
    if has_lapsed(signature) {
        return Err("it has expired");
    }
    Ok(())
}

/// The self-signature that says what the primary key is for, if that key is in force.
fn primary_terms(key: &SignedPublicKey) -> Result<&Signature, &'static str> {
    let by_itself = |signature: &&Signature| signature.verify_key(&key.primary_key).is_ok();
    let mut revocations = key.details.revocation_signatures.iter();
    if revocations.any(|signature| by_itself(&signature)) {
        return Err("the key is revoked");
    }
    let direct = newest(key.details.direct_signatures.iter().filter(by_itself));
    let certification = primary_user(key).map(|(_, signature)| signature);
    let current = || certification.into_iter().chain(direct);
    if current().any(|terms| has_ended(&key.primary_key, terms)) {
        return Err("the key has expired");
    }
    current()
        .find(|terms| terms.key_flags().sign())
        .or(current().next())
        .ok_or("the key has no valid self-signature, or all of its names are revoked")
}

/// The name that the key goes by, with its latest self-signature.
fn primary_user(key: &SignedPublicKey) -> Option<(&SignedUser, &Signature)> {
    key.details
        .users
        .iter()
        .filter_map(|user| {
            let latest =
                newest(user.signatures.iter().filter(|signature| {
                    signature.verify_certification(&key.primary_key, Tag::UserId, &user.id).is_ok()
                }))?;
            (latest.typ() != Some(SignatureType::CertRevocation)).then_some((user, latest))
        })
        .max_by_key(|(_, signature)| (signature.is_primary(), signature.created()))
}

/// The signature that binds a signing subkey to its primary key, if the subkey is in force.
fn subkey_terms<'a>(primary: &PublicKey, subkey: &'a SignedPublicSubKey) -> Result<&'a Signature, &'static str> {
    let of_type = |wanted| {
        subkey.signatures.iter().filter(move |signature| {
            signature.typ() == Some(wanted) && signature.verify_subkey_binding(primary, &subkey.key).is_ok()
        })
    };
    if of_type(SignatureType::SubkeyRevocation).next().is_some() {
        return Err("the subkey is revoked");
    }
    // The binding must also be signed by the subkey, because otherwise anyone could attach another person's subkey to
    // their own key.
    let binding = newest(of_type(SignatureType::SubkeyBinding))
        .filter(|binding| {
            binding
                .embedded_signature()
                .is_some_and(|back| back.verify_primary_key_binding(&subkey.key, primary).is_ok())
        })
        .ok_or("the subkey is not bound to the key for signing")?;
    if has_ended(&subkey.key, binding) {
        return Err("the subkey has expired");
    }
    Ok(binding)
}

fn newest<'a>(signatures: impl Iterator<Item = &'a Signature>) -> Option<&'a Signature> {
    signatures.max_by_key(|signature| signature.created())
}

fn has_ended(key: &impl KeyDetails, terms: &Signature) -> bool {
    is_over(key.created_at(), terms.key_expiration_time()) || has_lapsed(terms)
}

fn has_lapsed(signature: &Signature) -> bool {
    let created = signature.created().unwrap_or_default();
    is_over(created, signature.signature_expiration_time())
}

fn is_over(start: Timestamp, lifetime: Option<ExpirationDuration>) -> bool {
    lifetime
        .and_then(ExpirationDuration::as_secs)
        .is_some_and(|seconds| start.as_secs().saturating_add(seconds) < Timestamp::now().as_secs())
}
