//! `bcrypt`, `htpasswd`, `derivePassword`, `encryptAES` and `decryptAES`.

use aws_lc_rs::cipher::{AES_256, DecryptingKey, DecryptionContext, EncryptionContext};
use aws_lc_rs::cipher::{PaddedBlockEncryptingKey, UnboundCipherKey};
use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, Engine as _};

use crate::functions::random;
use crate::{Call, Fault, Outcome, Str, Text, generated};

pub(super) fn bcrypt(call: &Call<'_>) -> Outcome {
    Ok(hash(call, "bcrypt", call.str(0))?.into())
}

pub(super) fn htpasswd(call: &Call<'_>) -> Outcome {
    let (user, password) = (call.str(0), call.str(1));
    let mut line = Text::new();
    if user.contains(&b':') {
        line.push("invalid username: ");
        line.append(user);
    } else {
        line.append(user);
        line.push(":");
        line.append(&hash(call, "htpasswd", password)?.with_marks(password.marks()));
    }
    Ok(line.into())
}

/// Hashes with Go's cost and prefix. Sprig returns the refusal of a long password as if it were the hash.
fn hash(call: &Call<'_>, function: &str, password: &[u8]) -> Result<Str, Fault> {
    const COST: u32 = 10;
    const LONGEST_PASSWORD: usize = 72;
    if password.len() > LONGEST_PASSWORD {
        return Ok("failed to encrypt string with bcrypt: bcrypt: password length exceeds 72 bytes".into());
    }
    generated::text(call, function, |_| {
        let parts = ::bcrypt::hash_with_salt(password, COST, random::array()?);
        Ok(parts.map_err(|_| Fault::safe("bcrypt refused the password"))?.format_for_version(::bcrypt::Version::TwoA))
    })
}

/// The Master Password algorithm, version 3.
pub(super) fn derive(call: &Call<'_>) -> Outcome {
    const SCOPE: &[u8] = b"com.lyndir.masterpassword";
    let Some(patterns) = patterns(call.str(1)) else {
        return Ok([b"cannot find password template ", call.str(1).as_bytes()].concat().into());
    };
    let scoped = |name: &[u8]| [SCOPE, &(name.len() as u32).to_be_bytes(), name].concat();
    let mut key = [0; 64];
    let derived = scrypt::Params::new(15, 8, 2)
        .is_ok_and(|cost| scrypt::scrypt(call.str(2), &scoped(call.str(3)), &cost, &mut key).is_ok());
    if !derived {
        return Err(Fault::safe("failed to derive password"));
    }
    let message = [scoped(call.str(4)), (call.int(0) as u32).to_be_bytes().to_vec()].concat();
    let seed = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), &message);
    let seed = seed.as_ref();

    let patterns: Vec<&str> = patterns.split_ascii_whitespace().collect();
    let pattern = patterns[usize::from(seed[0]) % patterns.len()];
    let pick = |(class, &byte): (u8, &u8)| alphabet(class)[usize::from(byte) % alphabet(class).len()];
    Ok(pattern.bytes().zip(&seed[1..]).map(pick).collect::<Vec<u8>>().into())
}

/// The algorithm's patterns for a type of password. Each letter names an [`alphabet`].
fn patterns(kind: &[u8]) -> Option<&'static str> {
    Some(match kind {
        b"maximum" => "anoxxxxxxxxxxxxxxxxx axxxxxxxxxxxxxxxxxno",
        b"long" => {
            "CvcvnoCvcvCvcv CvcvCvcvnoCvcv CvcvCvcvCvcvno CvccnoCvcvCvcv CvccCvcvnoCvcv CvccCvcvCvcvno CvcvnoCvccCvcv
             CvcvCvccnoCvcv CvcvCvccCvcvno CvcvnoCvcvCvcc CvcvCvcvnoCvcc CvcvCvcvCvccno CvccnoCvccCvcv CvccCvccnoCvcv
             CvccCvccCvcvno CvcvnoCvccCvcc CvcvCvccnoCvcc CvcvCvccCvccno CvccnoCvcvCvcc CvccCvcvnoCvcc CvccCvcvCvccno"
        }
        b"medium" => "CvcnoCvc CvcCvcno",
        b"short" => "Cvcn",
        b"basic" => "aaanaaan aannaaan aaannaaa",
        b"pin" => "nnnn",
        _ => return None,
    })
}

fn alphabet(class: u8) -> &'static [u8] {
    match class {
        b'C' => b"BCDFGHJKLMNPQRSTVWXYZ",
        b'c' => b"bcdfghjklmnpqrstvwxyz",
        b'v' => b"aeiou",
        b'a' => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz",
        b'n' => b"0123456789",
        b'o' => b"@&%?,=[]_:-+*$#!'^~;()/.",
        _ => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz0123456789!@#$%^&*()",
    }
}

/// Sprig's key is the password itself, cut or padded with zeros.
fn aes_key(password: &[u8]) -> Result<UnboundCipherKey, Fault> {
    let key: [u8; 32] = std::array::from_fn(|index| password.get(index).copied().unwrap_or(0));
    Ok(UnboundCipherKey::new(&AES_256, &key)?)
}

/// AES-256 in CBC mode, as base64 of the initialization vector and the blocks.
pub(super) fn encrypt(call: &Call<'_>) -> Outcome {
    if call.str(1).is_empty() {
        return Ok("".into());
    }
    let make = |_| {
        let (vector, mut blocks) = (random::array::<16>()?, call.str(1).to_vec());
        let key = PaddedBlockEncryptingKey::cbc_pkcs7(aes_key(call.str(0))?)?;
        key.less_safe_encrypt(&mut blocks, EncryptionContext::Iv128(vector.into()))?;
        Ok(BASE64_STANDARD.encode([&vector[..], &blocks].concat()))
    };
    Ok(generated::text(call, "encryptAES", make)?.into())
}

/// Like Sprig, this trusts the last byte to count the padding, so a wrong password can give noise.
pub(super) fn decrypt(call: &Call<'_>) -> Outcome {
    if call.str(1).is_empty() {
        return Ok("".into());
    }
    let refusal = || Fault::safe("the text is not what encryptAES gives for this password");
    let mut sealed = super::decode_base64(call.str(1)).ok_or_else(refusal)?;
    let (vector, blocks) = sealed.split_first_chunk_mut::<16>().ok_or_else(refusal)?;
    let key = DecryptingKey::cbc(aes_key(call.str(0))?)?;
    let padded = key.decrypt(blocks, DecryptionContext::Iv128((*vector).into())).map_err(|_| refusal())?;
    let length = padded.last().and_then(|&padding| padded.len().checked_sub(padding.into())).ok_or_else(refusal)?;
    Ok(padded[..length].into())
}
