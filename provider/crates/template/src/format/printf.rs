//! Reads a format string.

use super::{Printer, Spec, write};
use crate::{Fault, Str, Text, Value, runes};

/// Go refuses a larger width, precision or argument index.
const LARGEST_NUMBER: usize = 1_000_000;

/// Go's `fmt.Sprintf`. Mistakes in the format show in the result, as they do in Go.
pub fn sprintf(format: &Str, args: &[Value]) -> Result<Str, Fault> {
    let mut output = Text::with_capacity(format.len() + 32 * args.len());
    let mut reader = Reader { format, position: 0, args, next: 0, reordered: false, bad_index: false };
    while let Some(length) = memchr::memchr(b'%', &format[reader.position..]) {
        let start = reader.position + length;
        output.append_range(format, reader.position..start);
        reader.position = start + 1;
        if format.is_marked() {
            // What a secret directive prints would give the directive away.
            let mut part = Text::new();
            reader.directive(&mut part)?;
            output.append(&Str::from(part).with_marks(format.marks_in(start..reader.position)));
        } else {
            reader.directive(&mut output)?;
        }
    }
    output.append_range(format, reader.position..format.len());
    if !reader.reordered && reader.next < args.len() {
        output.push("%!(EXTRA ");
        for (index, extra) in args[reader.next..].iter().enumerate() {
            output.push(if index > 0 { ", " } else { "" });
            if !extra.is_nil() {
                output.push(format!("{}=", extra.type_name()));
            }
            write(&mut output, extra)?;
        }
        output.push(")");
    }
    Ok(output.into())
}

struct Reader<'a> {
    format: &'a [u8],
    position: usize,
    args: &'a [Value],
    next: usize,
    /// Whether the latest directive named an argument by its index.
    reordered: bool,
    bad_index: bool,
}

impl Reader<'_> {
    fn accept(&mut self, byte: u8) -> bool {
        let found = self.format.get(self.position) == Some(&byte);
        self.position += usize::from(found);
        found
    }

    /// Reads and carries out what follows a `%`.
    fn directive(&mut self, output: &mut Text) -> Result<(), Fault> {
        self.bad_index = false;
        let mut spec = self.flags();
        let mut follows_index = self.index();
        if self.accept(b'*') {
            let width = self.number_argument();
            output.push(if width.is_none() { "%!(BADWIDTH)" } else { "" });
            spec.width = width.map(|width| width.unsigned_abs() as usize);
            spec.minus |= width.is_some_and(|width| width < 0);
            follows_index = false;
        } else {
            spec.width = self.number();
            self.bad_index |= follows_index && spec.width.is_some();
        }
        if self.position + 1 < self.format.len() && self.accept(b'.') {
            self.bad_index |= follows_index;
            follows_index = self.index();
            if self.accept(b'*') {
                spec.precision = self.number_argument().and_then(|precision| precision.try_into().ok());
                output.push(if spec.precision.is_none() { "%!(BADPREC)" } else { "" });
                follows_index = false;
            } else {
                spec.precision = self.number().or(Some(0));
            }
        }
        if !follows_index {
            self.index();
        }
        let Some((verb, width)) = runes::first(&self.format[self.position..]) else {
            output.push("%!(NOVERB)");
            return Ok(());
        };
        self.position += width;
        match self.args.get(self.next) {
            _ if verb == '%' => output.push("%"),
            _ if self.bad_index => output.push(format!("%!{verb}(BADINDEX)")),
            None => output.push(format!("%!{verb}(MISSING)")),
            Some(value) => {
                self.next += 1;
                if verb == 'v' {
                    spec.go_syntax = std::mem::take(&mut spec.sharp);
                    spec.field_names = std::mem::take(&mut spec.plus);
                }
                Printer { output, spec }.value(value, verb, 0)?;
            }
        }
        Ok(())
    }

    fn flags(&mut self) -> Spec {
        let mut spec = Spec::default();
        loop {
            match self.format.get(self.position) {
                Some(b'#') => spec.sharp = true,
                Some(b'0') => spec.zero = true,
                Some(b'+') => spec.plus = true,
                Some(b'-') => spec.minus = true,
                Some(b' ') => spec.space = true,
                _ => return spec,
            }
            self.position += 1;
        }
    }

    fn number(&mut self) -> Option<usize> {
        let mut number = None;
        while let Some(digit) = self.format.get(self.position).filter(|byte| byte.is_ascii_digit()) {
            if number > Some(LARGEST_NUMBER) {
                self.position = self.format.len();
                return None;
            }
            number = Some(number.unwrap_or(0) * 10 + usize::from(digit - b'0'));
            self.position += 1;
        }
        number
    }

    /// Takes the argument of a `*`.
    fn number_argument(&mut self) -> Option<i64> {
        let value = self.args.get(self.next)?;
        self.next += 1;
        let Value::Int(number, ..) = value else { return None };
        Some(*number).filter(|number| number.unsigned_abs() <= LARGEST_NUMBER as u64)
    }

    /// Reads a `[2]` if there is one, and tells whether it held a number.
    fn index(&mut self) -> bool {
        if !self.accept(b'[') {
            return false;
        }
        self.reordered = true;
        let rest = &self.format[self.position..];
        let Some(length) = memchr::memchr(b']', rest).filter(|_| rest.len() >= 2) else {
            self.bad_index = true;
            return false;
        };
        let end = self.position + length;
        let index = self.number().filter(|_| self.position == end);
        self.position = end + 1;
        match index {
            Some(index) if (1..=self.args.len()).contains(&index) => self.next = index - 1,
            _ => self.bad_index = true,
        }
        index.is_some()
    }
}
