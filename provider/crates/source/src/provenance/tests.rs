//! `helm package --sign` made the archive and its provenance file. `gpg --clearsign` signed the same text with other
//! keys for the other `.prov` files, and `helm verify` accepts and refuses the same ones as these tests.

use std::fs;
use std::path::{Path, PathBuf};

use super::verify;

const ARCHIVE: &str = "app-1.0.0.tgz";
const PROVENANCE: &str = "app-1.0.0.tgz.prov";
const SIGNER: &str = "Test signer (7C8E2B4D00BE78854E56F1F19019176EF690F402)";

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src/provenance/fixtures").join(name)
}

fn read(name: &str) -> Vec<u8> {
    fs::read(fixture(name)).unwrap()
}

fn check(provenance: &[u8], keyring: &[u8]) -> Result<String, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, keyring).unwrap();
    verify(&read(ARCHIVE), ARCHIVE, provenance, file.path())
}

fn check_edited(edit: impl Fn(String) -> String) -> Result<String, String> {
    let text = String::from_utf8(read(PROVENANCE)).unwrap();
    check(edit(text).as_bytes(), &read("keyring.gpg"))
}

#[track_caller]
fn assert_refused(result: Result<String, String>, reason: &str) {
    let error = result.unwrap_err();
    assert!(error.contains(reason), "{error:?} lacks {reason:?}");
}

#[test]
fn helms_signature_verifies_with_binary_armored_and_joined_keyrings() {
    let joined = [read("subkey.asc"), read("signer.asc")].concat();
    for keyring in [read("keyring.gpg"), read("signer.asc"), joined] {
        assert_eq!(check(&read(PROVENANCE), &keyring).unwrap(), SIGNER);
    }
}

#[test]
fn a_subkey_signs_for_its_owner() {
    let signer = check(&read("subkey.prov"), &read("subkey.asc")).unwrap();
    assert_eq!(signer, "Test subkey (1F1DD7BB07F30C8D9592E6DB2C93AB4A41DAC837)");
}

#[test]
fn line_ends_and_text_around_the_message_do_not_matter() {
    let signer = check_edited(|text| format!("before\n{text}\nafter\n").replace('\n', "\r\n"));
    assert_eq!(signer.unwrap(), SIGNER);
}

#[test]
fn what_is_revoked_or_expired_is_refused() {
    for (provenance, reason) in [
        ("revoked.prov", "the key is revoked"),
        ("revoked-subkey.prov", "the subkey is revoked"),
        ("expired.prov", "the key has expired"),
        ("expired-subkey.prov", "the subkey has expired"),
        ("expired-signature.prov", "it has expired"),
    ] {
        assert_refused(check(&read(provenance), &read("keyring.gpg")), reason);
    }
}

#[test]
fn an_unknown_signer_is_named() {
    assert_refused(
        check(&read(PROVENANCE), &read("subkey.asc")),
        "7C8E2B4D00BE78854E56F1F19019176EF690F402, which is not in the keyring",
    );
}

#[test]
fn an_edited_message_is_refused() {
    assert_refused(check_edited(|text| text.replace("name: app", "name: other")), "does not match the text");
}

#[test]
fn another_archive_or_file_name_is_refused() {
    let (provenance, keyring) = (read(PROVENANCE), fixture("keyring.gpg"));
    assert_refused(verify(b"other", ARCHIVE, &provenance, &keyring), "app-1.0.0.tgz is not the file that was signed");
    assert_refused(
        verify(&read(ARCHIVE), "app-2.0.0.tgz", &provenance, &keyring),
        "no digest for a file named app-2.0.0.tgz",
    );
}

#[test]
fn a_file_that_is_no_provenance_is_refused() {
    assert_refused(check_edited(|_| "<html>".into()), "no signed message");
    assert_refused(check_edited(|text| text[..400].into()), "ends before");
    assert_refused(check_edited(|text| text.replace("Hash: SHA512", "Hash: none such")), "not a well-formed");
}

#[test]
fn a_file_that_is_no_keyring_is_explained() {
    let provenance = read(PROVENANCE);
    let keybox = b"\0\0\0\x20\x01\x01\0\x02KBXf\0\0\0\0";
    assert_refused(check(&provenance, keybox), "GnuPG keybox");
    let (binary, armored) = (read("keyring.gpg"), read("signer.asc"));
    for keyring in [&b""[..], b"text", &[0xff; 64], &binary[..99], &armored[..99]] {
        assert_refused(check(&provenance, keyring), "no usable OpenPGP key");
    }
    assert_refused(verify(b"", ARCHIVE, &provenance, &fixture("absent.gpg")), "cannot read the keyring");
}
