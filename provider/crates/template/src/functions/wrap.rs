//! Sprig's functions that shorten and wrap text. Like the Go library behind them, they count bytes.

use crate::{Call, Fault, Function, Outcome, Type};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("abbrev", &[Type::Int, Type::String], |call| Ok(abbreviated(call.str(1), 0, call.int(0)).into())),
    Function::new("abbrevboth", &[Type::Int, Type::Int, Type::String], |call| {
        Ok(abbreviated(call.str(2), call.int(0), call.int(1)).into())
    }),
    Function::new("initials", &[Type::String], initials),
    Function::new("nospace", &[Type::String], nospace),
    Function::new("wrap", &[Type::Int, Type::String], |call| wrapped(call.str(1), call.int(0), b"\n", false)),
    Function::new("wrapWith", &[Type::Int, Type::String, Type::String], |call| {
        wrapped(call.str(2), call.int(0), if call.str(1).is_empty() { b"\n" } else { call.str(1) }, true)
    }),
];

/// At most `width` bytes that include the one at `offset`, with `...` for what is left out on either side.
fn abbreviated(text: &[u8], offset: i64, width: i64) -> Vec<u8> {
    const DOTS: &[u8] = b"...";
    if width < if offset > 0 { 7 } else { 4 } || text.len() as i64 <= width {
        return text.to_vec();
    }
    let room = width as usize - DOTS.len();
    let start = (offset.max(0) as usize).min(text.len() - room);
    if start <= 4 {
        [&text[..room], DOTS].concat()
    } else if start + room < text.len() {
        [DOTS, &text[start..start + room - DOTS.len()], DOTS].concat()
    } else {
        [DOTS, &text[start..]].concat()
    }
}

// These two read each byte as a Latin-1 character, which garbles other text exactly as Helm does.

fn is_space(byte: &u8) -> bool {
    char::from(*byte).is_whitespace()
}

fn initials(call: &Call<'_>) -> Outcome {
    Ok(call.str(0).split(is_space).filter_map(<[u8]>::first).map(|byte| char::from(*byte)).collect::<String>().into())
}

fn nospace(call: &Call<'_>) -> Outcome {
    let text = call.str(0);
    if !text.iter().any(is_space) {
        return Ok(text.clone().into());
    }
    Ok(text.iter().filter(|byte| !is_space(byte)).map(|byte| char::from(*byte)).collect::<String>().into())
}

fn wrapped(mut text: &[u8], width: i64, line_end: &[u8], breaks_words: bool) -> Outcome {
    let (width, mut output) = (width.max(1) as usize, Vec::with_capacity(text.len()));
    while text.len() > width {
        let (line, rest) = match memchr::memrchr(b' ', &text[..=width]) {
            _ if text[0] == b' ' => {
                text = &text[1..];
                continue;
            }
            None if breaks_words => text.split_at(width),
            space => match space.or_else(|| memchr::memchr(b' ', text)) {
                Some(space) => (&text[..space], &text[space + 1..]),
                None => break,
            },
        };
        output.extend_from_slice(line);
        output.extend_from_slice(line_end);
        Fault::check_size(output.len())?;
        text = rest;
    }
    output.extend_from_slice(text);
    Ok(output.into())
}
