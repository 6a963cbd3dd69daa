//! The functions of Go's `text/template` itself, other than comparisons. The executor has `and` and `or`.

use std::fmt::Write;

use super::urls;
use crate::exec::NO_VALUE;
use crate::{Call, Fault, Function, IntKind, Outcome, Str, Text, Type, Value, format, runes};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("not", &[Type::Any], |call| Ok(Value::Bool(!call.arg(0).is_true(), call.arg(0).own_marks())))
        .tracks_marks(),
    Function::new("len", &[Type::Any], len).tracks_marks(),
    Function::new("index", &[Type::Any], index).variadic(Type::Any).tracks_marks(),
    Function::new("print", &[], |call| Ok(format::sprint(call.args())?.into())).variadic(Type::Any).tracks_marks(),
    Function::new("println", &[], println).variadic(Type::Any).tracks_marks(),
    Function::new("printf", &[Type::String], |call| Ok(format::sprintf(call.str(0), &call.args()[1..])?.into()))
        .variadic(Type::Any)
        .tracks_marks(),
    Function::new("html", &[], html).variadic(Type::Any),
    Function::new("js", &[], js).variadic(Type::Any),
    Function::new("urlquery", &[], |call| Ok(urls::escape(&joined(call)?, urls::Part::Query).into()))
        .variadic(Type::Any),
    // No value in a chart's reach is a function.
    Function::new("call", &[Type::Any], |call| {
        Err(Fault::safe(format!("non-function of type {}", call.arg(0).type_name())))
    })
    .variadic(Type::Any),
];

fn len(call: &Call<'_>) -> Outcome {
    let length = match call.arg(0) {
        Value::Str(text) | Value::Bytes(text) => text.len(),
        Value::List(list) => list.len(),
        Value::Map(map) => map.len(),
        Value::Nil => return Err(Fault::safe("len of nil pointer")),
        other => return Err(Fault::safe(format!("len of type {}", other.type_name()))),
    };
    Ok(Value::Int(length as i64, IntKind::Int, call.arg(0).own_marks()))
}

fn index(call: &Call<'_>) -> Outcome {
    let mut item = call.arg(0).clone();
    if item.is_nil() {
        return Err(Fault::safe("index of untyped nil"));
    }
    for key in &call.args()[1..] {
        item = match (&item, key) {
            _ if item.is_unknown() || key.is_unknown() => return Ok(Value::unknown().with_marks(item.own_marks())),
            (Value::Map(map), Value::Str(key)) => map.get(key).unwrap_or_else(|| map.shape().item.zero()),
            (Value::Map(_), _) => {
                return Err(Fault::safe(format!("value has type {}; should be string", key.type_name())));
            }
            (Value::List(list), _) => list[position(key, list.len())?].clone(),
            (Value::Str(text) | Value::Bytes(text), _) => {
                let at = position(key, text.len())?;
                Value::Int(text[at].into(), IntKind::Uint8, text.marks_in(at..at + 1))
            }
            (Value::Nil, _) => return Err(Fault::safe("index of nil pointer")),
            _ => return Err(Fault::safe(format!("can't index item of type {}", item.type_name()))),
        };
    }
    Ok(item)
}

fn position(key: &Value, length: usize) -> Result<usize, Fault> {
    let Value::Int(number, _, marks) = key else {
        return Err(Fault::safe(format!("cannot index slice/array with type {}", key.type_name())));
    };
    let shown = || crate::Str::marked(number.to_string(), *marks).redacted();
    let position = usize::try_from(*number).ok().filter(|position| *position < length);
    position.ok_or_else(|| Fault::safe(format!("index out of range: {}", shown())))
}

fn println(call: &Call<'_>) -> Outcome {
    let mut output = Text::new();
    for (index, value) in call.args().iter().enumerate() {
        output.push(if index > 0 { " " } else { "" });
        format::write(&mut output, value)?;
    }
    output.push("\n");
    Ok(output.into())
}

/// The text that the escaping functions work on.
fn joined(call: &Call<'_>) -> Result<Str, Fault> {
    let printable = |arg: &Value| if arg.is_nil() { NO_VALUE.into() } else { arg.clone() };
    format::sprint(&call.args().iter().map(printable).collect::<Vec<_>>())
}

fn html(call: &Call<'_>) -> Outcome {
    let mut output = Text::new();
    for byte in joined(call)?.iter() {
        match byte {
            0 => output.push("\u{fffd}"),
            b'"' => output.push("&#34;"),
            b'\'' => output.push("&#39;"),
            b'&' => output.push("&amp;"),
            b'<' => output.push("&lt;"),
            b'>' => output.push("&gt;"),
            _ => output.push([*byte]),
        }
    }
    Ok(output.into())
}

fn js(call: &Call<'_>) -> Outcome {
    let (text, mut output) = (joined(call)?, Text::new());
    for (rune, bytes) in runes::indexed(&text) {
        let is_special =
            matches!(rune, '<' | '>' | '&' | '=' | ..' ') || !(rune.is_ascii() || runes::is_printable(rune));
        if is_special {
            write!(output, "\\u{:04X}", u32::from(rune)).map_err(|error| error.to_string())?;
        } else {
            output.push(if matches!(rune, '\\' | '\'' | '"') { "\\" } else { "" });
            output.push(&text[bytes]);
        }
    }
    Ok(output.into())
}
