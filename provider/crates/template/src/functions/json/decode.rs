//! Reads JSON as Go's `encoding/json` does, with its error messages, since templates get to see them. Each scalar takes
//! the marks of its own text.

use std::collections::BTreeMap;

use super::go_string;
use crate::limits::MAX_VALUE_DEPTH;
use crate::{Map, Str, Value, format, memory};

pub(super) fn decode(source: &Str) -> Result<Value, String> {
    let mut decoder = Decoder { source, pos: 0, depth: 0, loose: 0 };
    let value = decoder.value()?;
    match decoder.next_token() {
        None => Ok(value),
        Some(_) => decoder.unexpected("after top-level value"),
    }
}

struct Decoder<'a> {
    source: &'a Str,
    pos: usize,
    depth: usize,
    /// How many values the open arrays and objects hold.
    loose: usize,
}

impl Decoder<'_> {
    fn peek(&self) -> Option<u8> {
        self.source.get(self.pos).copied()
    }

    fn eat(&mut self, wanted: &[u8]) -> bool {
        let found = self.peek().is_some_and(|byte| wanted.contains(&byte));
        self.pos += usize::from(found);
        found
    }

    fn next_token(&mut self) -> Option<u8> {
        while self.eat(b" \t\r\n") {}
        self.peek()
    }

    fn eat_token(&mut self, wanted: u8) -> bool {
        self.next_token();
        self.eat(&[wanted])
    }

    fn unexpected<T>(&self, context: &str) -> Result<T, String> {
        match self.peek() {
            Some(_) => self.invalid(context),
            None => Err("unexpected end of JSON input".to_owned()),
        }
    }

    /// Inside a literal, a number or an escape, Go reports the end of the input as a space.
    fn invalid<T>(&self, context: &str) -> Result<T, String> {
        let shown = match self.peek().unwrap_or(b' ') {
            b'\'' => "\\'".to_owned(),
            b'"' => "\"".to_owned(),
            byte => format::quote(char::from(byte).to_string().as_bytes()).trim_matches('"').to_owned(),
        };
        Err(format!("invalid character '{shown}' {context}"))
    }

    fn value(&mut self) -> Result<Value, String> {
        let token = self.next_token();
        let start = self.pos;
        let scalar = match token {
            Some(b'{') => return self.object(),
            Some(b'[') => return self.array(),
            Some(b'"') => return self.string().map(Value::Str),
            Some(b'-' | b'0'..=b'9') => self.number()?.into(),
            Some(b't') => self.literal("true", true.into())?,
            Some(b'f') => self.literal("false", false.into())?,
            Some(b'n') => self.literal("null", Value::Nil)?,
            _ => return self.unexpected("looking for beginning of value"),
        };
        Ok(scalar.with_marks(self.source.marks_in(start..self.pos)))
    }

    fn object(&mut self) -> Result<Value, String> {
        let mut entries = BTreeMap::new();
        self.items(b'}', "after object key:value pair", |decoder| {
            if decoder.next_token() != Some(b'"') {
                return decoder.unexpected("looking for beginning of object key string");
            }
            let key = decoder.string()?;
            if !decoder.eat_token(b':') {
                return decoder.unexpected("after object key");
            }
            entries.insert(key, decoder.value()?);
            Ok(())
        })?;
        Ok(Map::from(entries).into())
    }

    fn array(&mut self) -> Result<Value, String> {
        let mut items = Vec::new();
        self.items(b']', "after array element", |decoder| decoder.value().map(|item| items.push(item)))?;
        Ok(items.into())
    }

    fn items(
        &mut self,
        close: u8,
        context: &str,
        mut read: impl FnMut(&mut Self) -> Result<(), String>,
    ) -> Result<(), String> {
        self.depth += 1;
        if self.depth > MAX_VALUE_DEPTH {
            return self.invalid("exceeded max depth");
        }
        self.pos += 1;
        let outer = self.loose;
        if !self.eat_token(close) {
            read(self)?;
            while self.eat_token(b',') {
                self.loose += 1;
                if memory::runs_out(self.loose) {
                    return Err("the document is too large".to_owned());
                }
                read(self)?;
            }
            if !self.eat_token(close) {
                return self.unexpected(context);
            }
        }
        self.depth -= 1;
        self.loose = outer;
        Ok(())
    }

    fn literal(&mut self, word: &str, value: Value) -> Result<Value, String> {
        match word.bytes().find(|&letter| !self.eat(&[letter])) {
            Some(letter) => self.invalid(&format!("in literal {word} (expecting '{}')", char::from(letter))),
            None => Ok(value),
        }
    }

    fn number(&mut self) -> Result<f64, String> {
        let start = self.pos;
        self.eat(b"-");
        if !self.eat(b"0") {
            self.digits("in numeric literal")?;
        }
        if self.eat(b".") {
            self.digits("after decimal point in numeric literal")?;
        }
        if self.eat(b"eE") {
            self.eat(b"+-");
            self.digits("in exponent of numeric literal")?;
        }
        let text = go_string(&self.source[start..self.pos]);
        let number = text.parse().ok().filter(|number: &f64| number.is_finite());
        number.ok_or_else(|| format!("json: cannot unmarshal number {text} into Go value of type float64"))
    }

    fn digits(&mut self, context: &str) -> Result<(), String> {
        let count = self.source[self.pos..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.pos += count;
        if count == 0 { self.invalid(context) } else { Ok(()) }
    }

    fn string(&mut self) -> Result<Str, String> {
        let start = self.pos;
        self.pos += 1;
        let mut text = String::new();
        loop {
            let rest = &self.source[self.pos..];
            let length = rest.iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | ..b' ')).count();
            text.push_str(&go_string(&rest[..length]));
            self.pos += length;
            if self.eat(b"\"") {
                return Ok(Str::marked(text, self.source.marks_in(start..self.pos)));
            }
            if !self.eat(b"\\") {
                return self.unexpected("in string literal");
            }
            text.push(self.escape()?);
        }
    }

    fn escape(&mut self) -> Result<char, String> {
        let character = match self.peek() {
            Some(b'u') => return self.code_point(),
            Some(same @ (b'"' | b'\\' | b'/')) => char::from(same),
            Some(b'b') => '\x08',
            Some(b'f') => '\x0C',
            Some(b'n') => '\n',
            Some(b'r') => '\r',
            Some(b't') => '\t',
            _ => return self.invalid("in string escape code"),
        };
        self.pos += 1;
        Ok(character)
    }

    /// Reads `uXXXX`, and a second escape if the two are a surrogate pair. A lone surrogate becomes U+FFFD.
    fn code_point(&mut self) -> Result<char, String> {
        let first = self.code_unit()?;
        if let Some(character) = char::from_u32(first.into()) {
            return Ok(character);
        }
        let after_first = self.pos;
        if self.eat(b"\\")
            && self.peek() == Some(b'u')
            && let Some(Ok(character)) = char::decode_utf16([first, self.code_unit()?]).next()
        {
            return Ok(character);
        }
        self.pos = after_first;
        Ok(char::REPLACEMENT_CHARACTER)
    }

    fn code_unit(&mut self) -> Result<u16, String> {
        let mut unit = 0;
        self.pos += 1;
        for _ in 0..4 {
            let Some(digit) = self.peek().and_then(|byte| char::from(byte).to_digit(16)) else {
                return self.invalid("in \\u hexadecimal character escape");
            };
            unit = unit << 4 | digit as u16;
            self.pos += 1;
        }
        Ok(unit)
    }
}
