//! Sprig's lists. Items pass through with their own marks. A `must` form differs only in how Go reports its error.

use std::borrow::Cow;
use std::hash::{BuildHasher, Hash, Hasher};

use davit_marks::Marks;
use foldhash::HashMap;

use super::compare::deep_equal;
use super::unknown_in;
use crate::{Call, Fault, Function, IntKind, List, Outcome, Shape, Type, Value, numbers};

const ONE: &[Type] = &[Type::Any];
const TWO: &[Type] = &[Type::Any, Type::Any];
const MAX_HASHED_VALUES: usize = 1_000;

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("list", &[], list).variadic(Type::Any).tracks_marks(),
    Function::new("tuple", &[], list).variadic(Type::Any).tracks_marks(),
    Function::new("concat", &[], concat).variadic(Type::Any).tracks_marks(),
    Function::new("append", TWO, append).tracks_marks(),
    Function::new("mustAppend", TWO, append).tracks_marks(),
    Function::new("push", TWO, append).tracks_marks(),
    Function::new("mustPush", TWO, append).tracks_marks(),
    Function::new("prepend", TWO, prepend).tracks_marks(),
    Function::new("mustPrepend", TWO, prepend).tracks_marks(),
    Function::new("first", ONE, first).tracks_marks(),
    Function::new("mustFirst", ONE, first).tracks_marks(),
    Function::new("last", ONE, last).tracks_marks(),
    Function::new("mustLast", ONE, last).tracks_marks(),
    Function::new("rest", ONE, rest).tracks_marks(),
    Function::new("mustRest", ONE, rest).tracks_marks(),
    Function::new("initial", ONE, initial).tracks_marks(),
    Function::new("mustInitial", ONE, initial).tracks_marks(),
    Function::new("reverse", ONE, reverse).tracks_marks(),
    Function::new("mustReverse", ONE, reverse).tracks_marks(),
    Function::new("compact", ONE, compact).tracks_marks(),
    Function::new("mustCompact", ONE, compact).tracks_marks(),
    Function::new("uniq", ONE, uniq).tracks_marks(),
    Function::new("mustUniq", ONE, uniq).tracks_marks(),
    Function::new("without", ONE, without).variadic(Type::Any).tracks_marks(),
    Function::new("mustWithout", ONE, without).variadic(Type::Any).tracks_marks(),
    Function::new("slice", ONE, slice).variadic(Type::Any).tracks_marks(),
    Function::new("mustSlice", ONE, slice).variadic(Type::Any).tracks_marks(),
    Function::new("chunk", &[Type::Int, Type::Any], chunk).tracks_marks(),
    Function::new("mustChunk", &[Type::Int, Type::Any], chunk).tracks_marks(),
    Function::new("has", TWO, has),
    Function::new("mustHas", TWO, has),
];

/// The items of any kind of slice.
pub(super) fn items(value: &Value) -> Option<Cow<'_, [Value]>> {
    match value {
        Value::List(list) => Some(Cow::Borrowed(list)),
        Value::Bytes(bytes) => {
            let marks = bytes.marks();
            Some(bytes.iter().map(|byte| Value::Int((*byte).into(), IntKind::Uint8, marks)).collect())
        }
        _ => None,
    }
}

fn list_at<'a>(call: &Call<'a>, index: usize) -> Result<Cow<'a, [Value]>, Fault> {
    let value = call.arg(index);
    items(value).ok_or_else(|| Fault::safe(format!("expected a list; got {}", value.type_name())))
}

fn list(call: &Call<'_>) -> Outcome {
    Ok(call.args().to_vec().into())
}

fn concat(call: &Call<'_>) -> Outcome {
    let mut all = Vec::new();
    for index in 0..call.args().len() {
        all.extend_from_slice(&list_at(call, index)?);
        Fault::check_items(all.len())?;
    }
    Ok(if all.is_empty() { List::nil(Shape::LIST).into() } else { all.into() })
}

fn append(call: &Call<'_>) -> Outcome {
    Ok([&list_at(call, 0)?, &call.args()[1..]].concat().into())
}

fn prepend(call: &Call<'_>) -> Outcome {
    Ok([&call.args()[1..], &list_at(call, 0)?].concat().into())
}

fn first(call: &Call<'_>) -> Outcome {
    Ok(list_at(call, 0)?.first().cloned().unwrap_or_default())
}

fn last(call: &Call<'_>) -> Outcome {
    Ok(list_at(call, 0)?.last().cloned().unwrap_or_default())
}

fn rest(call: &Call<'_>) -> Outcome {
    Ok(list_at(call, 0)?.split_first().map_or(List::nil(Shape::LIST), |(_, rest)| rest.to_vec().into()).into())
}

fn initial(call: &Call<'_>) -> Outcome {
    Ok(list_at(call, 0)?.split_last().map_or(List::nil(Shape::LIST), |(_, rest)| rest.to_vec().into()).into())
}

fn reverse(call: &Call<'_>) -> Outcome {
    Ok(List::from_iter(list_at(call, 0)?.iter().rev().cloned()).into())
}

fn compact(call: &Call<'_>) -> Outcome {
    Ok(List::from_iter(list_at(call, 0)?.iter().filter(|item| item.is_true() || item.is_unknown()).cloned()).into())
}

fn contains(list: &[Value], wanted: &Value) -> Result<bool, Fault> {
    list.iter().map(|item| deep_equal(item, wanted, 0)).find(|equal| !matches!(equal, Ok(false))).unwrap_or(Ok(false))
}

fn uniq(call: &Call<'_>) -> Outcome {
    let (mut kept, mut alike) = (Vec::new(), HashMap::<u64, Vec<Value>>::default());
    for item in list_at(call, 0)?.iter() {
        // Two unknowns have the same stand-in but need not be equal.
        if !item.is_unknown() && !item.marks().has(Marks::UNKNOWN) {
            let mut hasher = alike.hasher().build_hasher();
            hash(item, &mut hasher, &mut { MAX_HASHED_VALUES });
            let earlier = alike.entry(hasher.finish()).or_insert_with(|| Vec::with_capacity(1));
            if contains(earlier, item)? {
                continue;
            }
            earlier.push(item.clone());
        }
        kept.push(item.clone());
    }
    Ok(kept.into())
}

/// Hashes values alike that are deeply equal. Only `left` more are looked at, since a map may contain itself.
fn hash(value: &Value, hasher: &mut impl Hasher, left: &mut usize) {
    let Some(rest) = left.checked_sub(1) else { return };
    *left = rest;
    match value {
        Value::Nil => {}
        Value::Bool(truth, _) => truth.hash(hasher),
        // A whole number may equal a float, and adding zero makes the two zeros one.
        Value::Int(..) | Value::Float(..) => (numbers::to_float(value) + 0.0).to_bits().hash(hasher),
        Value::Str(text) | Value::Bytes(text) => text.as_bytes().hash(hasher),
        Value::List(list) => list.iter().take(rest).for_each(|item| hash(item, hasher, left)),
        Value::Map(map) => {
            for (key, item) in map.borrow().iter().take(rest) {
                key.as_bytes().hash(hasher);
                hash(item, hasher, left);
            }
        }
        Value::Object(object) => object.display().as_ref().map(|text| text.as_bytes()).hash(hasher),
    }
}

fn without(call: &Call<'_>) -> Outcome {
    let mut kept = Vec::new();
    for item in list_at(call, 0)?.iter() {
        if !contains(&call.args()[1..], item)? {
            kept.push(item.clone());
        }
    }
    Ok(call.frame.chosen_by(unknown_in(call), kept.into()))
}

fn has(call: &Call<'_>) -> Outcome {
    Ok((!call.arg(1).is_nil() && contains(&list_at(call, 1)?, call.arg(0))?).into())
}

fn slice(call: &Call<'_>) -> Outcome {
    let list = list_at(call, 0)?;
    if list.is_empty() {
        return Ok(Value::Nil);
    }
    let bound =
        |index: usize, default: usize| call.args().get(index).map_or(default, |arg| numbers::to_int(arg) as usize);
    let range = bound(1, 0)..bound(2, list.len());
    let part = list.get(range.clone()).ok_or_else(|| Fault::safe("slice index out of bounds"))?;
    let part = match call.arg(0) {
        Value::List(whole) => List::new(whole.shape(), part.to_vec()).into(),
        _ => Value::Bytes(call.str(0).slice(range)),
    };
    Ok(call.frame.chosen_by(unknown_in(call), part))
}

fn chunk(call: &Call<'_>) -> Outcome {
    static CHUNKS: Shape = Shape::new("[][]interface {}", Type::List);
    let size = usize::try_from(call.int(0))
        .ok()
        .filter(|size| *size > 0)
        .ok_or_else(|| Fault::safe("size must be positive"))?;
    let chunks = list_at(call, 1)?.chunks(size).map(|chunk| chunk.to_vec().into()).collect();
    Ok(call.frame.chosen_by(unknown_in(call), List::new(&CHUNKS, chunks).into()))
}
