//! Collections that are laid out by indentation. `indent` is the column of the enclosing one, or -1 at the top.

use super::Reader;
use super::cursor::Token;
use super::leaf::Leaf;
use super::properties::Properties;
use super::relay::{Collection, collection_as_key};
use crate::Sink;
use crate::error::{Parsed, Stage};

const NO_COLON: &str = "could not find expected ':'";

impl<'a, S: Sink> Reader<'_, 'a, S> {
    /// Reads one node, which may be omitted. A mapping's lists may stand at the mapping's own column.
    pub(super) fn block_node(&mut self, indent: isize, in_mapping: bool) -> Parsed<()> {
        let mut outer = Properties::default();
        loop {
            let (start, column, token) = (self.cursor.pos, self.cursor.column(), self.cursor.token());
            let may_be_level = token == Token::BlockScalar || (token == Token::Item && in_mapping);
            if token.ends_document() || column < indent || (column == indent && !may_be_level) {
                return self.send_empty(outer);
            }
            let may_be_entry = self.cursor.entry_allowed;
            match token {
                Token::Item if may_be_entry => return self.block_sequence(column, column == indent, outer),
                Token::Key if may_be_entry => return self.block_mapping(column, outer, None),
                Token::Value if may_be_entry => return Stage::Structure.fail(start, "did not find expected key"),
                _ => {}
            }
            let own = self.properties()?;
            if self.cursor.line_start > start {
                outer = outer.join(own, start)?;
                continue;
            }
            if self.cursor.token() == Token::Open {
                self.flow_collection(indent, outer.join(own, start)?)?;
                return if may_be_entry && self.cursor.ends_key(start) { collection_as_key(start) } else { Ok(()) };
            }
            let leaf = self.leaf(indent, !own.is_empty() || !outer.is_empty())?;
            if may_be_entry && self.cursor.ends_key(start) {
                return self.block_mapping(column, outer, Some((leaf, own)));
            }
            return self.send_value(leaf, outer.join(own, start)?);
        }
    }

    /// `level` means that the list stands at its mapping's column, so the mapping's next key ends it.
    fn block_sequence(&mut self, column: isize, level: bool, properties: Properties<'a>) -> Parsed<()> {
        let opened = self.relay.begin(Collection::Sequence, properties.anchor, self.cursor.pos)?;
        while self.at_entry(column) && self.cursor.token() == Token::Item {
            self.cursor.step(1, true);
            self.block_node(column, false)?;
        }
        if !level && !self.has_left(column) {
            return self.unexpected(column, "did not find expected '-' indicator");
        }
        self.relay.end(opened, self.cursor.pos)
    }

    /// Reads a mapping. The cursor is on the `:` after `first_key`, or else on a `?`.
    fn block_mapping(
        &mut self,
        column: isize,
        properties: Properties<'a>,
        first_key: Option<(Leaf<'a>, Properties<'a>)>,
    ) -> Parsed<()> {
        let opened = self.relay.begin(Collection::Mapping, properties.anchor, self.cursor.pos)?;
        let mut next_key = first_key;
        loop {
            if let Some((leaf, properties)) = next_key {
                let kind = self.send_key(leaf, properties)?;
                self.cursor.step(1, false);
                self.entry_value(kind, |reader| reader.block_node(column, true))?;
            } else {
                self.explicit_entry(column)?;
            }
            if self.has_left(column) {
                return self.relay.end(opened, self.cursor.pos);
            }
            next_key = self.block_key(column)?;
        }
    }

    /// Reads a mapping's next key up to its `:`, or gives `None` at a `?`.
    #[inline]
    fn block_key(&mut self, column: isize) -> Parsed<Option<(Leaf<'a>, Properties<'a>)>> {
        let start = self.cursor.pos;
        let token = self.cursor.token();
        let misfit = matches!(token, Token::Item | Token::Value | Token::Separator | Token::BlockScalar);
        if misfit || !self.at_entry(column) {
            return self.unexpected(column, "did not find expected key");
        }
        if token == Token::Key {
            return Ok(None);
        }
        let properties = self.properties()?;
        if self.cursor.token() == Token::Open {
            self.flow_collection(column, properties)?;
            if self.cursor.ends_key(start) {
                return collection_as_key(start);
            }
            return Stage::Token.fail(self.cursor.pos, NO_COLON);
        }
        let leaf = self.leaf(column, !properties.is_empty())?;
        if !self.cursor.ends_key(start) {
            return Stage::Token.fail(self.cursor.pos, NO_COLON);
        }
        Ok(Some((leaf, properties)))
    }

    /// Reads `? key` and, if it follows, `: value`.
    fn explicit_entry(&mut self, column: isize) -> Parsed<()> {
        let start = self.cursor.pos;
        self.cursor.step(1, true);
        let held = self.relay.hold();
        self.block_node(column, true)?;
        self.relay.release_as_key(held, start)?;
        if self.at_entry(column) && self.cursor.token() == Token::Value {
            self.cursor.step(1, true);
            return self.block_node(column, true);
        }
        self.send_empty(Properties::default())
    }

    #[inline]
    fn at_entry(&self, column: isize) -> bool {
        self.cursor.column() == column && self.cursor.entry_allowed
    }

    /// Whether the collection at `column` is over.
    #[inline]
    fn has_left(&self, column: isize) -> bool {
        self.cursor.column() < column || self.cursor.token().ends_document()
    }
}
