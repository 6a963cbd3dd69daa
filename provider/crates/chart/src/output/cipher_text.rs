//! Refuses a render that would install cipher text.
//!
//! Only the output shows whether encrypted values are meant: a chart may put them into a SopsSecret.

use std::collections::HashSet;

use davit_template::{Map, Value};

use crate::encrypted::{self, Cipher, PASS_VALUES};
use crate::output::documents::{Document, Output};
use crate::values::tree::from_json;
use crate::{Error, ValuesLayer};

/// The cipher text in the user's values that only the chart could hand to something that decrypts it.
pub(crate) struct GivenCiphers<'a> {
    ciphers: Vec<Cipher>,
    layers: &'a [ValuesLayer],
}

impl<'a> GivenCiphers<'a> {
    pub fn new(given: &Map, layers: &'a [ValuesLayer]) -> Self {
        let mut ciphers = encrypted::find(&Value::Map(given.clone()));
        ciphers.retain(|cipher| !cipher.has_reader);
        Self { ciphers, layers }
    }

    /// Fails unless all cipher text of the values and of the output ends up where something decrypts it.
    pub fn check(&self, outputs: &[Output], documents: &[Document]) -> Result<(), Error> {
        let (mut read, mut stray) = (HashSet::new(), None);
        for document in documents {
            let output = &outputs[document.output];
            let text = &output.text[document.range.clone()];
            if !encrypted::may_be_in(text) {
                continue;
            }
            let object = davit_yaml::to_json(&String::from_utf8_lossy(text)).unwrap_or_default();
            for cipher in encrypted::find(&from_json(&object)) {
                if cipher.has_reader {
                    read.insert(cipher.text);
                } else {
                    stray.get_or_insert((&output.source, cipher.tool));
                }
            }
        }
        if let Some(cipher) = self.ciphers.iter().find(|cipher| !read.contains(&cipher.text)) {
            return Err(self.refusal(cipher));
        }
        // The field is not named, since its key may come from a secret.
        stray.map_or(Ok(()), |(source, tool)| {
            Err(Error::in_file(source, tool.problem("a field that this template puts out", PASS_VALUES)))
        })
    }

    /// Puts the cipher text before a render's failure, of which it is the likely cause.
    pub fn explain(&self, failure: Error) -> Error {
        match (self.ciphers.first(), failure) {
            (None, failure) => failure,
            (_, Error::WithoutApis { cause, apis }) => Error::WithoutApis { cause: self.explain(*cause).into(), apis },
            (Some(cipher), failure) => {
                Error::Request(format!("{}\nWith the cipher text, the render fails: {failure}", self.refusal(cipher)))
            }
        }
    }

    fn refusal(&self, cipher: &Cipher) -> Error {
        let problem = cipher.tool.problem(&format!("the value {}", cipher.path), PASS_VALUES);
        let place = self.layers.iter().rev().find_map(|layer| match layer {
            ValuesLayer::File { name, bytes } => Some((name, cipher.line_in(&davit_yaml::decode(bytes).ok()?)?)),
            _ => None,
        });
        match place {
            Some((file, line)) => Error::at_line(file, line, problem),
            None => Error::Request(problem),
        }
    }
}
