//! Splits msgpack into tokens, without copying and without trusting the lengths that it states.

use rmp::Marker;

use super::Error;

/// A scalar, or the start of a collection with its number of items or entries.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Token<'a> {
    Null,
    /// cty takes every extension for an unknown: 0 is a plain one, and 12 one with refinements.
    Unknown,
    Bool(bool),
    Signed(i64),
    Unsigned(u64),
    Float(f64),
    /// A string or binary data.
    Bytes(&'a [u8]),
    Array(usize),
    Map(usize),
}

/// The input that is still to be read.
pub(crate) struct Reader<'a>(pub(crate) &'a [u8]);

impl<'a> Reader<'a> {
    pub(crate) fn token(&mut self) -> Result<Token<'a>, Error> {
        let [marker] = self.fixed()?;
        Ok(match Marker::from_u8(marker) {
            Marker::Null => Token::Null,
            Marker::True => Token::Bool(true),
            Marker::False => Token::Bool(false),
            Marker::FixPos(number) => Token::Unsigned(number.into()),
            Marker::U8 => Token::Unsigned(u8::from_be_bytes(self.fixed()?).into()),
            Marker::U16 => Token::Unsigned(u16::from_be_bytes(self.fixed()?).into()),
            Marker::U32 => Token::Unsigned(u32::from_be_bytes(self.fixed()?).into()),
            Marker::U64 => Token::Unsigned(u64::from_be_bytes(self.fixed()?)),
            Marker::FixNeg(number) => Token::Signed(number.into()),
            Marker::I8 => Token::Signed(i8::from_be_bytes(self.fixed()?).into()),
            Marker::I16 => Token::Signed(i16::from_be_bytes(self.fixed()?).into()),
            Marker::I32 => Token::Signed(i32::from_be_bytes(self.fixed()?).into()),
            Marker::I64 => Token::Signed(i64::from_be_bytes(self.fixed()?)),
            Marker::F32 => Token::Float(f32::from_be_bytes(self.fixed()?).into()),
            Marker::F64 => Token::Float(f64::from_be_bytes(self.fixed()?)),
            Marker::FixStr(length) => Token::Bytes(self.take(length.into())?),
            Marker::Str8 | Marker::Bin8 => Token::Bytes(self.sized(1)?),
            Marker::Str16 | Marker::Bin16 => Token::Bytes(self.sized(2)?),
            Marker::Str32 | Marker::Bin32 => Token::Bytes(self.sized(4)?),
            Marker::FixArray(length) => Token::Array(length.into()),
            Marker::Array16 => Token::Array(self.length(2)?),
            Marker::Array32 => Token::Array(self.length(4)?),
            Marker::FixMap(length) => Token::Map(length.into()),
            Marker::Map16 => Token::Map(self.length(2)?),
            Marker::Map32 => Token::Map(self.length(4)?),
            Marker::FixExt1 => self.extension(1)?,
            Marker::FixExt2 => self.extension(2)?,
            Marker::FixExt4 => self.extension(4)?,
            Marker::FixExt8 => self.extension(8)?,
            Marker::FixExt16 => self.extension(16)?,
            Marker::Ext8 => self.length(1).and_then(|length| self.extension(length))?,
            Marker::Ext16 => self.length(2).and_then(|length| self.extension(length))?,
            Marker::Ext32 => self.length(4).and_then(|length| self.extension(length))?,
            Marker::Reserved => return Err(Error::Malformed),
        })
    }

    /// Reads a token that must be a string.
    pub(crate) fn text(&mut self) -> Result<&'a str, Error> {
        match self.token()? {
            Token::Bytes(bytes) => str::from_utf8(bytes).map_err(|_| Error::Malformed),
            _ => Err(Error::Malformed),
        }
    }

    /// Passes over one whole value and returns its bytes.
    pub(crate) fn raw_value(&mut self) -> Result<&'a [u8], Error> {
        let start = self.0;
        let mut pending = 1_usize;
        while pending > 0 {
            let inside = match self.token()? {
                Token::Array(items) => items,
                Token::Map(entries) => entries.saturating_mul(2),
                _ => 0,
            };
            pending = (pending - 1).saturating_add(inside);
        }
        Ok(&start[..start.len() - self.0.len()])
    }

    fn extension(&mut self, length: usize) -> Result<Token<'a>, Error> {
        let [_kind] = self.fixed()?;
        self.take(length).map(|_| Token::Unknown)
    }

    fn sized(&mut self, width: usize) -> Result<&'a [u8], Error> {
        let length = self.length(width)?;
        self.take(length)
    }

    fn length(&mut self, width: usize) -> Result<usize, Error> {
        Ok(self.take(width)?.iter().fold(0, |length, &byte| length << 8 | usize::from(byte)))
    }

    fn fixed<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        self.take(N)?.try_into().map_err(|_| Error::Malformed)
    }

    fn take(&mut self, length: usize) -> Result<&'a [u8], Error> {
        self.0.split_off(..length).ok_or(Error::Malformed)
    }
}

/// Whether any part of an encoded value is unknown.
pub(crate) fn has_unknown(bytes: &[u8]) -> bool {
    let mut reader = Reader(bytes);
    std::iter::from_fn(|| reader.token().ok()).any(|token| token == Token::Unknown)
}
