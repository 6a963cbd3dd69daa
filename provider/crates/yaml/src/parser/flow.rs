//! Collections in brackets and braces. `indent` is the column of the block collection around them.

use super::Reader;
use super::cursor::Token;
use super::leaf::Leaf;
use super::properties::Properties;
use super::relay::{Collection, collection_as_key};
use crate::Sink;
use crate::error::Parsed;

impl<'a, S: Sink> Reader<'_, 'a, S> {
    pub(super) fn flow_collection(&mut self, indent: isize, properties: Properties<'a>) -> Parsed<()> {
        let (kind, close, problem) = match self.cursor.peek() {
            b'[' => (Collection::Sequence, b']', "did not find expected ',' or ']'"),
            _ => (Collection::Mapping, b'}', "did not find expected ',' or '}'"),
        };
        let opened = self.relay.begin(kind, properties.anchor, self.cursor.pos)?;
        let was_in_flow = std::mem::replace(&mut self.cursor.in_flow, true);
        self.cursor.step(1, true);
        while self.cursor.peek() != close {
            self.flow_entry(indent, kind)?;
            match self.cursor.peek() {
                b',' => self.cursor.step(1, true),
                byte if byte == close => {}
                _ => return self.unexpected(indent, problem),
            }
        }
        self.cursor.in_flow = was_in_flow;
        self.cursor.step(1, false);
        self.relay.end(opened, self.cursor.pos)
    }

    fn flow_entry(&mut self, indent: isize, within: Collection) -> Parsed<()> {
        let start = self.cursor.pos;
        let explicit = self.cursor.token() == Token::Key;
        if explicit {
            self.cursor.step(1, false);
        }
        let needs_key = explicit || within == Collection::Mapping;
        let properties = self.properties()?;
        if self.cursor.token() == Token::Open {
            if needs_key {
                return collection_as_key(start);
            }
            self.flow_collection(indent, properties)?;
            return if self.cursor.ends_key(start) { collection_as_key(start) } else { Ok(()) };
        }
        let leaf = self.leaf(indent, !properties.is_empty())?;
        let has_value = if explicit { self.cursor.token() == Token::Value } else { self.cursor.ends_key(start) };
        match within {
            Collection::Mapping => self.flow_pair(indent, leaf, properties, has_value),
            // `[a: b]` is a list of one mapping.
            Collection::Sequence if needs_key || has_value => {
                let opened = self.relay.begin(Collection::Mapping, None, start)?;
                self.flow_pair(indent, leaf, properties, has_value)?;
                self.relay.end(opened, start)
            }
            Collection::Sequence => self.send_value(leaf, properties),
        }
    }

    fn flow_pair(&mut self, indent: isize, key: Leaf<'a>, properties: Properties<'a>, has_value: bool) -> Parsed<()> {
        let kind = self.send_key(key, properties)?;
        if has_value {
            self.cursor.step(1, false);
        }
        self.entry_value(kind, |reader| {
            if !has_value || reader.cursor.token() == Token::Separator {
                return reader.send_empty(Properties::default());
            }
            let properties = reader.properties()?;
            if reader.cursor.token() == Token::Open {
                return reader.flow_collection(indent, properties);
            }
            let leaf = reader.leaf(indent, !properties.is_empty())?;
            reader.send_value(leaf, properties)
        })
    }
}
