//! Sprig's paths. The `os` forms follow Unix, so that a chart renders alike everywhere.

use crate::{Call, Function, Outcome, Type};

const PATH: &[Type] = &[Type::String];

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("base", PATH, base),
    Function::new("osBase", PATH, base),
    Function::new("dir", PATH, dir),
    Function::new("osDir", PATH, dir),
    Function::new("clean", PATH, clean),
    Function::new("osClean", PATH, clean),
    Function::new("ext", PATH, ext),
    Function::new("osExt", PATH, ext),
    Function::new("isAbs", PATH, is_abs),
    Function::new("osIsAbs", PATH, is_abs),
];

fn segments(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    path.split(|byte| *byte == b'/').filter(|segment| !segment.is_empty())
}

/// The path up to and including its last slash, and the rest.
fn split_last(path: &[u8]) -> (&[u8], &[u8]) {
    path.split_at(memchr::memrchr(b'/', path).map_or(0, |at| at + 1))
}

fn cleaned(path: &[u8]) -> Vec<u8> {
    let (is_rooted, mut kept) = (path.starts_with(b"/"), Vec::<&[u8]>::new());
    for segment in segments(path) {
        match segment {
            b"." => {}
            b".." if is_rooted || kept.last().is_some_and(|last| *last != b"..") => drop(kept.pop()),
            _ => kept.push(segment),
        }
    }
    let start: &[u8] = if is_rooted {
        b"/"
    } else if kept.is_empty() {
        b"."
    } else {
        b""
    };
    [start, &kept.join(&b'/')].concat()
}

fn base(call: &Call<'_>) -> Outcome {
    let path = call.str(0);
    Ok(segments(path).next_back().unwrap_or(if path.is_empty() { b"." } else { b"/" }).into())
}

fn dir(call: &Call<'_>) -> Outcome {
    Ok(cleaned(split_last(call.str(0)).0).into())
}

fn clean(call: &Call<'_>) -> Outcome {
    Ok(cleaned(call.str(0)).into())
}

fn ext(call: &Call<'_>) -> Outcome {
    let name = split_last(call.str(0)).1;
    Ok(name[memchr::memrchr(b'.', name).unwrap_or(name.len())..].into())
}

fn is_abs(call: &Call<'_>) -> Outcome {
    Ok(call.str(0).starts_with(b"/").into())
}
