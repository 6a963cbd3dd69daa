//! Anchors, tags and the directives that define tag handles.

use std::collections::HashMap;

use super::Reader;
use super::cursor::{Cursor, Token};
use crate::Sink;
use crate::error::{Parsed, Stage};
use crate::resolve::Tag;

/// The anchor and the tag written before a node.
#[derive(Clone, Copy, Default)]
pub(super) struct Properties<'a> {
    pub anchor: Option<&'a str>,
    pub tag: Option<Tag>,
}

impl Properties<'_> {
    pub(super) fn is_empty(self) -> bool {
        self.anchor.is_none() && self.tag.is_none()
    }

    /// Joins two runs of properties, unless that gives a node two anchors or two tags.
    pub(super) fn join(self, other: Self, offset: usize) -> Parsed<Self> {
        if self.anchor.and(other.anchor).is_some() || self.tag.and(other.tag).is_some() {
            return Stage::Structure.fail(offset, "found a second anchor or tag on one node");
        }
        Ok(Self { anchor: self.anchor.or(other.anchor), tag: self.tag.or(other.tag) })
    }
}

/// The directives of one document.
#[derive(Default)]
pub(super) struct TagHandles<'a> {
    prefixes: HashMap<&'a str, String>,
    has_version: bool,
}

impl<'a> TagHandles<'a> {
    pub(super) fn read_directive(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        let (start, end) = (cursor.pos, cursor.line_end());
        let line = cursor.text[start..end].split('#').next().unwrap_or_default();
        let words: Vec<&str> = line.split_ascii_whitespace().collect();
        let problem = match words[..] {
            ["%YAML", _] if self.has_version => "found duplicate %YAML directive",
            ["%YAML", "1.1"] => {
                self.has_version = true;
                cursor.step(end - start, false);
                return Ok(());
            }
            ["%YAML", ..] => "found incompatible YAML document",
            ["%TAG", handle, _] if self.prefixes.contains_key(handle) => "found duplicate %TAG directive",
            ["%TAG", handle, prefix] if handle.starts_with('!') && handle.ends_with('!') => {
                self.prefixes.insert(handle, prefix.to_owned());
                cursor.step(end - start, false);
                return Ok(());
            }
            ["%TAG", ..] => "did not find expected tag handle and prefix",
            _ => return Stage::Token.fail(start, "found unknown directive name"),
        };
        Stage::Structure.fail(start, problem)
    }

    fn prefix(&self, handle: &str) -> Option<&str> {
        self.prefixes.get(handle).map(String::as_str).or(match handle {
            "!" => Some("!"),
            "!!" => Some(Tag::PREFIX),
            _ => None,
        })
    }
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')
}

impl<'a> Cursor<'a> {
    /// Reads `&name` or `*name` and moves to the next token.
    pub(super) fn anchor_name(&mut self) -> Parsed<&'a str> {
        self.pos += 1;
        let name = self.take_while(is_name_byte);
        if name.is_empty() || !(self.is_gap(self.pos) || b"?:,]}%@`".contains(&self.peek())) {
            return Stage::Token.fail(self.pos, "did not find expected alphabetic or numeric character");
        }
        self.step(0, false);
        Ok(name)
    }

    fn tag_uri(&mut self) -> Parsed<&'a str> {
        let uri = self.take_while(|byte| is_name_byte(byte) || b";/?:@&=+$,.!~*'()[]%".contains(&byte));
        let is_octet = |rest: &str| rest.get(..2).is_some_and(|hex| hex.bytes().all(|byte| byte.is_ascii_hexdigit()));
        if !uri.split('%').skip(1).all(is_octet) {
            return Stage::Token.fail(self.pos, "did not find URI escaped octet");
        }
        Ok(uri)
    }

    fn tag(&mut self, handles: &TagHandles) -> Parsed<Tag> {
        let start = self.pos;
        self.pos += 1;
        let (prefix, suffix, may_be_empty);
        if self.peek() == b'<' {
            self.pos += 1;
            (prefix, suffix, may_be_empty) = (Some(""), self.tag_uri()?, false);
            if self.peek() != b'>' {
                return Stage::Token.fail(self.pos, "did not find the expected '>'");
            }
            self.pos += 1;
        } else {
            self.take_while(is_name_byte);
            may_be_empty = self.peek() != b'!';
            self.pos = if may_be_empty { start + 1 } else { self.pos + 1 };
            prefix = handles.prefix(&self.text[start..self.pos]);
            suffix = self.tag_uri()?;
        }
        if suffix.is_empty() && !may_be_empty {
            return Stage::Token.fail(self.pos, "did not find expected tag URI");
        }
        if !self.is_gap(self.pos) {
            return Stage::Token.fail(self.pos, "did not find expected whitespace or line break");
        }
        let Some(prefix) = prefix else {
            return Stage::Structure.fail(start, "found undefined tag handle");
        };
        self.step(0, false);
        Ok(Tag::named(&[prefix, suffix].concat()))
    }
}

impl<'a, S: Sink> Reader<'_, 'a, S> {
    /// Reads the properties at the cursor. In a block it stops at the end of the line, since those on the line of a
    /// key belong to the key and earlier ones to its mapping.
    #[inline]
    pub(super) fn properties(&mut self) -> Parsed<Properties<'a>> {
        let start = self.cursor.pos;
        let mut found = Properties::default();
        while self.cursor.token() == Token::Property && (self.cursor.in_flow || self.cursor.line_start <= start) {
            let offset = self.cursor.pos;
            let next = match self.cursor.peek() {
                b'&' => Properties { anchor: Some(self.cursor.anchor_name()?), tag: None },
                _ => Properties { anchor: None, tag: Some(self.cursor.tag(&self.handles)?) },
            };
            found = found.join(next, offset)?;
        }
        Ok(found)
    }
}
