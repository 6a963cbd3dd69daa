//! Errors. None of them quotes the text, which may be secret.

/// Why a text is not YAML that Helm would read. Prints as `line 3, column 7: did not find expected key`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {problem}")]
pub struct Error {
    /// What is wrong, in go-yaml's words where it has some.
    pub problem: &'static str,
    /// The byte offset of the fault.
    pub offset: usize,
    /// The line, from 1.
    pub line: usize,
    /// The column in characters, from 1.
    pub column: usize,
    /// The likely cause, where it is hard to see or go-yaml's words do not name it.
    pub hint: Option<&'static str>,
    stage: Stage,
}

impl Error {
    pub(crate) fn new(text: &str, fault: Fault) -> Self {
        let before = &text[..text.floor_char_boundary(fault.offset)];
        let line = before.matches(['\n', '\r']).count() - before.matches("\r\n").count() + 1;
        let column = before.chars().rev().take_while(|c| !matches!(c, '\n' | '\r')).count() + 1;
        let hint = matches!(fault.stage, Stage::Token | Stage::Structure).then(|| hint(text, before.len())).flatten();
        Self { problem: fault.problem, offset: fault.offset, line, column, hint, stage: fault.stage }
    }

    /// The message as go-yaml words it, for the `Error` key that `fromYaml` hands to a template.
    pub fn go_message(&self) -> String {
        let Self { problem, line, .. } = *self;
        match self.stage {
            Stage::Token if line > 1 => format!("yaml: line {line}: {problem}"),
            // go-yaml counts these lines from 0.
            Stage::Structure if line > 1 => format!("yaml: line {}: {problem}", line - 1),
            Stage::Json => problem.to_owned(),
            _ => format!("yaml: {problem}"),
        }
    }
}

fn hint(text: &str, offset: usize) -> Option<&'static str> {
    let (before, after) = text.split_at(offset);
    // A key whose colon has no plain space after it is read as text, which fails only on the next line.
    let has_false_space = |line: &str| line.contains(":\u{a0}") || line.trim_start_matches(' ').starts_with('\u{a0}');
    if after.starts_with('\t') {
        Some("indent with spaces, not tabs")
    } else if after.starts_with("```") {
        Some("remove the Markdown code fence")
    } else if before.rsplit('\n').take(2).any(has_false_space) {
        Some("this line or the one before has a no-break space, U+00A0, in place of a space")
    } else {
        None
    }
}

/// The step of reading that failed, which decides how go-yaml words the error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Token,
    Structure,
    Content,
    Json,
}

/// An error whose line and column are not yet counted.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fault {
    pub stage: Stage,
    pub problem: &'static str,
    pub offset: usize,
}

/// Boxed, so that the parser's results stay small.
pub(crate) type Parsed<T> = Result<T, Box<Fault>>;

impl Stage {
    #[cold]
    pub(crate) fn fail<T>(self, offset: usize, problem: &'static str) -> Parsed<T> {
        Err(Box::new(Fault { stage: self, problem, offset }))
    }
}

/// Why a value cannot be written. Helm's `toYaml` fails on the same values, apart from the limit on depth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EmitError {
    #[error("json: unsupported value: NaN or infinity")]
    NotFinite,
    #[error("yaml: control characters are not allowed")]
    ControlCharacter,
    #[error("yaml: a key is longer than 1024 characters or holds a next-line character")]
    UnsupportedKey,
    #[error("yaml: the value is nested more than {} levels deep, or contains itself", crate::MAX_DEPTH)]
    TooDeep,
}
