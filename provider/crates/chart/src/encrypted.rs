//! Recognizes cipher text that nothing would decrypt. Installed as it is, it would become a password.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use davit_template::{Map, Value};
use memchr::memmem;

use crate::Error;
use crate::error::line_at;

/// A program that encrypts values or files.
#[derive(Debug, PartialEq)]
pub(crate) struct Tool {
    name: &'static str,
    /// What its cipher text starts with.
    mark: &'static str,
    decrypt: &'static str,
    /// Whether a workload that has the key could decrypt the text by itself.
    is_self_contained: bool,
}

pub(crate) const SOPS: Tool =
    Tool { name: "SOPS", mark: "ENC[AES256_GCM,data:", decrypt: "sops decrypt", is_self_contained: false };
const AGE: Tool =
    Tool { name: "age", mark: "age-encryption.org/v1\n", decrypt: "age --decrypt", is_self_contained: true };
static TOOLS: [Tool; 5] = [
    SOPS,
    AGE,
    Tool { mark: "-----BEGIN AGE ENCRYPTED FILE-----", ..AGE },
    Tool {
        name: "Ansible Vault",
        mark: "$ANSIBLE_VAULT;1.",
        decrypt: "ansible-vault decrypt",
        is_self_contained: true,
    },
    Tool { name: "git-crypt", mark: "\0GITCRYPT", decrypt: "git-crypt unlock", is_self_contained: false },
];

/// What the base64 of each tool's cipher text starts with.
static ENCODED_MARKS: LazyLock<Vec<String>> =
    LazyLock::new(|| TOOLS.iter().map(|tool| BASE64_STANDARD.encode(&tool.mark[..tool.mark.len() / 3 * 3])).collect());

/// The way to pass values that were encrypted.
pub(crate) const PASS_VALUES: &str = "pass the result as `sensitiveValues`, or to `davit template` with `--values -`";
/// The way to pass an object that was encrypted.
pub(crate) const PASS_OBJECT: &str = "use the result, or leave the object to an operator that decrypts it";

impl Tool {
    /// The tool of which all of `text` is the cipher text.
    fn of(text: &[u8]) -> Option<&'static Self> {
        let is_in_token = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=,:_[]".contains(byte);
        let tool = TOOLS.iter().find(|tool| text.starts_with(tool.mark.as_bytes()))?;
        (*tool != SOPS || (text.ends_with(b"]") && text.iter().all(is_in_token))).then_some(tool)
    }

    pub fn problem(&self, subject: &str, way: &str) -> String {
        let Self { name, decrypt, .. } = self;
        format!(
            "{subject} is encrypted with {name}, and davit does not decrypt. Decrypt it first, as with `{decrypt}`, and {way}"
        )
    }
}

/// Fails for a file that is encrypted as a whole.
pub(crate) fn refuse_file(file: &str, bytes: &[u8], way: &str) -> Result<(), Error> {
    let text = davit_yaml::decode(bytes);
    match Tool::of(text.as_ref().map_or(bytes, |text| text.as_bytes()).trim_ascii()) {
        Some(tool) => Err(Error::at_line(file, 1, tool.problem("this file", way))),
        None => Ok(()),
    }
}

/// A quick test that spares most texts the search of [`find`].
pub(crate) fn may_be_in(text: &[u8]) -> bool {
    let marks = TOOLS.iter().map(|tool| tool.mark.trim_end()).chain(ENCODED_MARKS.iter().map(String::as_str));
    marks.into_iter().any(|mark| memmem::find(text, mark.as_bytes()).is_some())
}

/// One string that is cipher text, or the base64 of it.
pub(crate) struct Cipher {
    pub tool: &'static Tool,
    /// Without the base64.
    pub text: Vec<u8>,
    pub path: String,
    /// Whether it stands where something in the cluster decrypts it: in an operator's resource such as a SopsSecret, or
    /// as a whole file under a file's name.
    pub has_reader: bool,
}

impl Cipher {
    /// The line of `text` that holds this.
    pub fn line_in(&self, text: &str) -> Option<usize> {
        let longest = self.text.split(|byte| *byte == b'\n').max_by_key(|line| line.len())?;
        let find = |wanted: &[u8]| memmem::find(text.as_bytes(), wanted);
        let offset = find(longest).or_else(|| find(BASE64_STANDARD.encode(&self.text).as_bytes()))?;
        Some(line_at(text.as_bytes(), offset))
    }
}

/// All cipher text in `value`. The notes of SOPS come last, since a user's own key says more in a message.
pub(crate) fn find(value: &Value) -> Vec<Cipher> {
    let mut found = Vec::new();
    walk(value, &mut Vec::new(), false, &mut found);
    found.sort_by_key(|cipher| cipher.path.split('.').any(|step| step == "sops"));
    found
}

fn walk(value: &Value, path: &mut Vec<Value>, has_operator: bool, found: &mut Vec<Cipher>) {
    let mut descend = |step: Value, item: &Value, has_operator: bool| {
        path.push(step);
        walk(item, path, has_operator, found);
        path.pop();
    };
    match value {
        Value::List(list) => (0..).zip(list.iter()).for_each(|(at, item)| descend(Value::int(at), item, has_operator)),
        Value::Map(map) => {
            let has_operator = has_operator || is_for_operator(map);
            map.borrow().iter().for_each(|(key, item)| descend(key.clone().into(), item, has_operator));
        }
        Value::Str(text) => {
            let text = text.trim_ascii();
            let is_encoded = ENCODED_MARKS.iter().any(|mark| text.starts_with(mark.as_bytes()));
            let decoded = is_encoded.then(|| BASE64_STANDARD.decode(text).ok()).flatten();
            let text = decoded.as_deref().map_or(text, <[u8]>::trim_ascii);
            let Some(tool) = Tool::of(text) else { return };
            let is_file = path.last().and_then(Value::as_str).is_some_and(|key| key.contains(&b'.'));
            let has_reader = has_operator || (is_file && tool.is_self_contained);
            found.push(Cipher { tool, text: text.to_vec(), path: spelt(path), has_reader });
        }
        _ => {}
    }
}

fn spelt(path: &[Value]) -> String {
    let step = |step: &Value| match step {
        Value::Str(key) => format!(".{}", key.redacted()),
        Value::Int(index, ..) => format!("[{index}]"),
        _ => String::new(),
    };
    path.iter().map(step).collect::<String>().trim_start_matches('.').to_owned()
}

/// Whether `map` is a custom resource that is meant to reach the cluster encrypted by SOPS.
fn is_for_operator(map: &Map) -> bool {
    let text = |key: &str| map.get(key).and_then(|value| Some(value.as_str()?.lossy().into_owned()));
    let has_notes = || map.get("sops").is_some_and(|notes| notes.as_map().is_some());
    text("apiVersion").is_some_and(|api| crate::api::is_custom(&api))
        && text("kind").is_some_and(|kind| kind.contains("Sops") || has_notes())
}
