//! A recursive-descent parser. This file reads streams and documents; its modules read what is inside them.

mod block;
mod cursor;
mod flow;
mod leaf;
mod properties;
mod relay;
mod scalars;

use self::cursor::{Cursor, Token};
use self::properties::TagHandles;
use self::relay::{AliasBudget, Relay};
use crate::encoding::Survey;
use crate::error::{Parsed, Stage};
use crate::sink::Assembler;
use crate::{Builder, Error, Scalar, Sink};

/// Reads the documents of a stream one by one.
pub struct Parser<'a> {
    cursor: Cursor<'a>,
    forbidden: Option<usize>,
    budget: AliasBudget,
    started: bool,
    failed: bool,
}

impl<'a> Parser<'a> {
    /// Starts at the top of `text`, after its byte order mark if it has one.
    pub fn new(text: &'a str) -> Self {
        let survey = Survey::of(text);
        Self {
            cursor: Cursor::new(text, survey.unusual_breaks),
            forbidden: survey.forbidden,
            budget: AliasBudget::default(),
            started: false,
            failed: false,
        }
    }

    /// Sends the next document to `sink`, and tells whether there was one. There is none after an error.
    pub fn next_document(&mut self, sink: &mut impl Sink) -> Result<bool, Error> {
        if self.failed {
            return Ok(false);
        }
        let first = !std::mem::replace(&mut self.started, true);
        let mut reader = Reader {
            cursor: &mut self.cursor,
            relay: Relay::new(sink, &mut self.budget),
            handles: TagHandles::default(),
        };
        let mut result = reader.document(first);
        // go-yaml checks characters a block ahead of where it parses.
        if let Some(offset) = self.forbidden.filter(|&offset| offset < (self.cursor.pos + 1).next_multiple_of(512)) {
            result = Stage::Content.fail(offset, "control characters are not allowed");
        }
        self.failed = result.is_err();
        result.map_err(|fault| Error::new(self.cursor.text, *fault))
    }

    /// Builds the next document, or gives `None` at the end of the stream.
    pub fn build_next<B: Builder>(&mut self, builder: &mut B) -> Result<Option<B::Value>, Error> {
        let mut assembler = Assembler::new(builder);
        self.next_document(&mut assembler)?;
        Ok(assembler.finish())
    }
}

/// The state of reading one document. Between nodes the cursor always rests on a token.
struct Reader<'r, 'a, S> {
    cursor: &'r mut Cursor<'a>,
    relay: Relay<'r, 'a, S>,
    handles: TagHandles<'a>,
}

impl<S: Sink> Reader<'_, '_, S> {
    fn document(&mut self, first: bool) -> Parsed<bool> {
        self.cursor.skip_to_token();
        while !first && self.cursor.token() == Token::DocumentEnd {
            self.cursor.step(3, false);
        }
        match self.cursor.token() {
            Token::End => return Ok(false),
            Token::DocumentEnd => return self.unexpected(-1, "did not find expected node content"),
            Token::Directive | Token::DocumentStart => self.document_header()?,
            _ if first => {}
            _ => return self.unexpected(-1, "did not find expected <document start>"),
        }
        let start = self.cursor.pos;
        if self.cursor.token().ends_document() {
            self.relay.scalar(Scalar::Null, self.cursor.here())?;
        } else {
            self.block_node(-1, false)?;
        }
        self.cursor.clone().check_leftovers(start)?;
        Ok(true)
    }

    fn document_header(&mut self) -> Parsed<()> {
        while self.cursor.token() == Token::Directive {
            self.handles.read_directive(self.cursor)?;
        }
        if self.cursor.token() != Token::DocumentStart {
            return self.unexpected(-1, "did not find expected <document start>");
        }
        self.cursor.step(3, false);
        Ok(())
    }

    /// Refuses the token at the cursor: with its own fault if it is malformed, otherwise with `problem`.
    #[cold]
    fn unexpected<T>(&mut self, indent: isize, problem: &'static str) -> Parsed<T> {
        let offset = self.cursor.pos;
        self.cursor.check_token(indent)?;
        Stage::Structure.fail(offset, problem)
    }
}
