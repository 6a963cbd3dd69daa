//! Scalars and aliases, which are read before it is known whether they are keys or values.

use super::Reader;
use super::cursor::Token;
use super::properties::Properties;
use super::scalars::RawScalar;
use crate::error::{Parsed, Stage};
use crate::resolve::{self, Tag};
use crate::{Scalar, Sink, Span};

pub(super) enum Leaf<'a> {
    Scalar(RawScalar),
    Alias(&'a str, usize),
}

/// What a key does with its value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum KeyKind {
    Ordinary,
    Merge,
}

impl<'a, S: Sink> Reader<'_, 'a, S> {
    /// Reads a scalar or an alias. After properties the scalar may be omitted.
    #[inline]
    pub(super) fn leaf(&mut self, indent: isize, has_properties: bool) -> Parsed<Leaf<'a>> {
        let start = self.cursor.pos;
        Ok(Leaf::Scalar(match self.cursor.token() {
            Token::Plain => self.cursor.plain(indent)?,
            Token::Quoted => self.cursor.quoted()?,
            Token::BlockScalar => self.cursor.block_scalar(indent)?,
            Token::Alias => return Ok(Leaf::Alias(self.cursor.anchor_name()?, start)),
            _ if has_properties => RawScalar::empty(start),
            _ => return self.unexpected(indent, "did not find expected node content"),
        }))
    }

    pub(super) fn send_empty(&mut self, properties: Properties<'a>) -> Parsed<()> {
        self.send_value(Leaf::Scalar(RawScalar::empty(self.cursor.pos)), properties)
    }

    #[inline]
    pub(super) fn send_value(&mut self, leaf: Leaf<'a>, properties: Properties<'a>) -> Parsed<()> {
        match leaf {
            Leaf::Scalar(raw) => self.send_scalar(raw, properties, false),
            Leaf::Alias(name, offset) if properties.is_empty() => self.relay.alias(name, offset),
            Leaf::Alias(_, offset) => Stage::Structure.fail(offset, "found an anchor or tag on an alias"),
        }
    }

    #[inline]
    pub(super) fn send_key(&mut self, leaf: Leaf<'a>, properties: Properties<'a>) -> Parsed<KeyKind> {
        match leaf {
            Leaf::Scalar(raw) => {
                let can_merge = properties.tag.map_or(raw.plain, |tag| tag == Tag::Merge);
                if can_merge && self.cursor.content(&raw) == "<<" {
                    return Ok(KeyKind::Merge);
                }
                self.send_scalar(raw, properties, true)?;
            }
            Leaf::Alias(_, offset) => {
                let held = self.relay.hold();
                self.send_value(leaf, properties)?;
                self.relay.release_as_key(held, offset)?;
            }
        }
        Ok(KeyKind::Ordinary)
    }

    /// Runs `read` for the value of a key.
    #[inline]
    pub(super) fn entry_value(&mut self, kind: KeyKind, read: impl FnOnce(&mut Self) -> Parsed<()>) -> Parsed<()> {
        let offset = self.cursor.pos;
        let held = (kind == KeyKind::Merge).then(|| self.relay.hold());
        read(self)?;
        held.map_or(Ok(()), |held| self.relay.release_as_merge(held, offset))
    }

    #[inline]
    fn send_scalar(&mut self, raw: RawScalar, properties: Properties<'a>, as_key: bool) -> Parsed<()> {
        let text = self.cursor.content(&raw);
        let decoded;
        let value = match properties.tag {
            None if raw.plain => resolve::plain(text),
            None => Scalar::Str(text),
            Some(Tag::Binary) => {
                decoded = located(resolve::binary(text), &raw.span)?;
                Scalar::Str(&decoded)
            }
            Some(tag) => located(resolve::tagged(text, tag), &raw.span)?,
        };
        if let Some(name) = properties.anchor {
            self.relay.anchor_scalar(name, value, raw.span.clone());
        }
        if as_key { self.relay.key(value, raw.span) } else { self.relay.scalar(value, raw.span) }
    }
}

fn located<T>(result: Result<T, &'static str>, span: &Span) -> Parsed<T> {
    result.or_else(|problem| Stage::Content.fail(span.start, problem))
}
