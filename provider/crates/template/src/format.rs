//! Go's `fmt`, and the writing half of its `strconv`. Results have exactly the marks of what went into each part.

mod printf;
mod scalars;
mod strconv;

use davit_marks::Marks;
pub use printf::sprintf;
use scalars::Spec;
pub(crate) use strconv::write_quoted;
pub use strconv::{float, quote};

use crate::{Fault, IntKind, Object, Str, Text, Value};

/// What `%v` prints. Fails only on a value that exceeds a limit.
pub fn display(value: &Value) -> Result<Str, Fault> {
    if let Value::Str(text) = value {
        return Ok(text.clone());
    }
    let mut output = Text::new();
    write(&mut output, value)?;
    Ok(output.into())
}

/// Sprig's `toString`: like [`display`], but a `[]byte` is its text.
pub fn to_text(value: &Value) -> Result<Str, Fault> {
    if let Value::Bytes(text) = value { Ok(text.clone()) } else { display(value) }
}

/// Go's `fmt.Sprint`, which puts a space between two operands when neither is a string.
pub(crate) fn sprint(values: &[Value]) -> Result<Str, Fault> {
    let mut output = Text::new();
    for (index, value) in values.iter().enumerate() {
        if index > 0 && value.as_str().is_none() && values[index - 1].as_str().is_none() {
            output.push(" ");
        }
        write(&mut output, value)?;
    }
    Ok(output.into())
}

/// Appends what `%v` prints.
pub(crate) fn write(output: &mut Text, value: &Value) -> Result<(), Fault> {
    Printer { output, spec: Spec::default() }.value(value, 'v', 0)
}

/// Appends what an action prints, for which a pointer is what it points to.
pub(crate) fn write_result(output: &mut Text, value: &Value) -> Result<(), Fault> {
    let Value::Object(object) = value else { return write(output, value) };
    match object.printed() {
        Some(text) => output.append(&text.with_marks(object.marks())),
        None if object.integer().is_some() => write(output, value)?,
        None => Printer { output, spec: Spec::default() }.structure(&**object, 'v', 0)?,
    }
    Ok(())
}

/// Prints values under one set of flags.
struct Printer<'a> {
    output: &'a mut Text,
    spec: Spec,
}

impl Printer<'_> {
    fn value(&mut self, value: &Value, verb: char, depth: usize) -> Result<(), Fault> {
        Fault::check_depth(depth)?;
        Fault::check_size(self.output.len())?;
        let spec = self.spec;
        let formatted = match value {
            Value::Nil if verb == 'T' => Some(spec.padded(b"<nil>")),
            _ if verb == 'T' => Some(spec.padded(spec.truncated(value.type_name().as_bytes()))),
            Value::Nil if depth > 0 => {
                self.output.push(if spec.go_syntax { "interface {}(nil)" } else { "<nil>" });
                return Ok(());
            }
            Value::Nil => (verb == 'v').then(|| spec.padded(b"<nil>")),
            Value::Bool(truth, _) => matches!(verb, 'v' | 't').then(|| spec.padded(truth.to_string().as_bytes())),
            Value::Int(number, IntKind::Input, _) if "eEfFgG".contains(verb) => spec.float(*number as f64, verb),
            Value::Int(bits, kind, _) => spec.integer(*bits, *kind, verb),
            Value::Float(number, _) => spec.float(*number, verb),
            Value::Str(text) => return self.string(text, value, verb),
            Value::Bytes(text) if "sqxX".contains(verb) => return self.string(text, value, verb),
            Value::Bytes(text) => {
                let marks = text.marks();
                let bytes: Vec<_> = text.iter().map(|byte| Value::Int((*byte).into(), IntKind::Uint8, marks)).collect();
                return self.collection("[]byte", "[", false, bytes.iter().map(|byte| (None, byte)), verb, depth);
            }
            Value::List(list) => {
                let items = list.iter().map(|item| (None, item));
                return self.collection(value.type_name(), "[", list.is_nil(), items, verb, depth);
            }
            Value::Map(map) => {
                let entries = map.borrow();
                let entries = entries.iter().map(|(key, item)| (Some(key), item));
                return self.collection(value.type_name(), "map[", map.is_nil(), entries, verb, depth);
            }
            Value::Object(object) => return self.object(&**object, value, verb, depth),
        };
        self.formatted(formatted, value, verb)
    }

    /// Writes a scalar, or Go's complaint if the verb does not suit it.
    fn formatted(&mut self, formatted: Option<Vec<u8>>, value: &Value, verb: char) -> Result<(), Fault> {
        match formatted {
            Some(bytes) if verb == 'T' && !value.is_unknown() => self.output.push(bytes),
            Some(bytes) => self.output.push_marked(bytes, value.own_marks()),
            // The stand-in is a string, but the value may well suit the verb.
            None if value.is_unknown() => self.output.push_marked(crate::UNKNOWN_STAND_IN, value.own_marks()),
            None if value.is_nil() => self.output.push(format!("%!{verb}(<nil>)")),
            None => {
                self.output.push(format!("%!{verb}({}=", value.type_name()));
                self.value(value, 'v', 0)?;
                self.output.push(")");
            }
        }
        Ok(())
    }

    fn string(&mut self, text: &Str, value: &Value, verb: char) -> Result<(), Fault> {
        let spec = self.spec;
        let is_quoted = verb == 'q' || (verb == 'v' && spec.go_syntax);
        if spec.width.is_none() && spec.precision.is_none() {
            if is_quoted && !spec.sharp && !spec.plus {
                write_quoted(self.output, text);
                return Ok(());
            } else if !is_quoted && matches!(verb, 's' | 'v') {
                self.output.append(text);
                return Ok(());
            }
        }
        self.formatted(spec.string(text, if is_quoted { 'q' } else { verb }), value, verb)
    }

    fn collection<'v>(
        &mut self,
        type_name: &str,
        opening: &str,
        is_nil: bool,
        entries: impl Iterator<Item = (Option<&'v Str>, &'v Value)>,
        verb: char,
        depth: usize,
    ) -> Result<(), Fault> {
        let (opening, separator, closing) = match self.spec.go_syntax {
            true if is_nil => ("(nil", "", ")"),
            true => ("{", ", ", "}"),
            false => (opening, " ", "]"),
        };
        if self.spec.go_syntax {
            self.output.push(type_name);
        }
        self.output.push(opening);
        for (index, (key, item)) in entries.enumerate() {
            self.output.push(if index > 0 { separator } else { "" });
            if let Some(key) = key {
                self.value(&key.clone().into(), verb, depth + 1)?;
                self.output.push(":");
            }
            self.value(item, verb, depth + 1)?;
        }
        self.output.push(closing);
        Ok(())
    }

    fn object(&mut self, object: &dyn Object, value: &Value, verb: char, depth: usize) -> Result<(), Fault> {
        if "vsqxX".contains(verb)
            && !self.spec.go_syntax
            && let Some(text) = object.display()
        {
            let text = text.with_marks(object.marks());
            return self.string(&text, &text.clone().into(), verb);
        }
        if let Some((bits, kind)) = object.integer() {
            let formatted = self.spec.integer(bits, kind, verb);
            return self.formatted(formatted, value, verb);
        }
        // Go prints a nested pointer as its address, which no chart can rely on.
        if object.type_name().starts_with('*') {
            self.output.push("&");
        }
        self.structure(object, verb, depth)
    }

    fn structure(&mut self, object: &dyn Object, verb: char, depth: usize) -> Result<(), Fault> {
        let (spec, marks): (Spec, Marks) = (self.spec, object.marks());
        if spec.go_syntax {
            self.output.push(object.type_name().trim_start_matches('*'));
        }
        self.output.push("{");
        for (index, (name, field)) in object.fields().into_iter().enumerate() {
            if index > 0 {
                self.output.push(if spec.go_syntax { ", " } else { " " });
            }
            if spec.go_syntax || spec.field_names {
                self.output.push(format!("{name}:"));
            }
            self.value(&field.with_marks(marks), verb, depth + 1)?;
        }
        self.output.push("}");
        Ok(())
    }
}
