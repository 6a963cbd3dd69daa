//! Sprig's dictionaries. Keys and values pass through with their own marks.

use super::unknown_in;
use crate::{Call, Fault, Function, List, Map, Outcome, Shape, Str, Type, Value, format};

const MAP: &[Type] = &[Type::Map];
const MAP_AND_KEY: &[Type] = &[Type::Map, Type::String];

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("dict", &[], dict).variadic(Type::Any).tracks_marks(),
    Function::new("get", MAP_AND_KEY, get).tracks_marks(),
    Function::new("set", &[Type::Map, Type::String, Type::Any], set).tracks_marks(),
    Function::new("unset", MAP_AND_KEY, unset).tracks_marks(),
    Function::new("hasKey", MAP_AND_KEY, |call| {
        Ok(Value::Bool(call.map(0).contains(call.str(1)), call.str(1).marks()))
    })
    .tracks_marks(),
    Function::new("pluck", &[Type::String], pluck).variadic(Type::Map).tracks_marks(),
    Function::new("keys", &[], keys).variadic(Type::Map).tracks_marks(),
    Function::new("values", MAP, |call| Ok(List::from_iter(call.map(0).borrow().values().cloned()).into()))
        .tracks_marks(),
    Function::new("pick", MAP, pick).variadic(Type::String).tracks_marks(),
    Function::new("omit", MAP, omit).variadic(Type::String).tracks_marks(),
    Function::new("dig", &[], dig).variadic(Type::Any).tracks_marks(),
    Function::new("merge", MAP, |call| merge(call, false)).variadic(Type::Map).tracks_marks(),
    Function::new("mustMerge", MAP, |call| merge(call, false)).variadic(Type::Map).tracks_marks(),
    Function::new("mergeOverwrite", MAP, |call| merge(call, true)).variadic(Type::Map).tracks_marks(),
    Function::new("mustMergeOverwrite", MAP, |call| merge(call, true)).variadic(Type::Map).tracks_marks(),
    Function::new("deepCopy", &[Type::Any], deep_copy).tracks_marks(),
    Function::new("mustDeepCopy", &[Type::Any], deep_copy).tracks_marks(),
];

fn dict(call: &Call<'_>) -> Outcome {
    let map = Map::new();
    for pair in call.args().chunks(2) {
        map.insert(format::to_text(&pair[0])?, pair.get(1).cloned().unwrap_or_else(|| Str::default().into()));
    }
    Ok(map.into())
}

fn get(call: &Call<'_>) -> Outcome {
    if call.arg(1).is_unknown() {
        return Ok(Value::unknown());
    }
    Ok(call.map(0).get(call.str(1)).unwrap_or_else(|| Str::default().into()))
}

fn set(call: &Call<'_>) -> Outcome {
    let map = call.map(0);
    if map.is_nil() {
        return Err(Fault::safe("assignment to entry in nil map"));
    }
    map.insert(call.str(1).clone(), call.arg(2).clone());
    Ok(map.into())
}

fn unset(call: &Call<'_>) -> Outcome {
    let map = call.map(0);
    map.remove(call.str(1));
    Ok(call.frame.chosen_by(unknown_in(call), map.into()))
}

fn pluck(call: &Call<'_>) -> Outcome {
    if call.arg(0).is_unknown() {
        return Ok(Value::unknown());
    }
    Ok(List::from_iter((1..call.args().len()).filter_map(|index| call.map(index).get(call.str(0)))).into())
}

/// In sorted order within each map, which is one of the orders that Go may give.
fn keys(call: &Call<'_>) -> Outcome {
    Ok(List::strings(call.args().iter().filter_map(Value::as_map).flat_map(Map::entries).map(|(key, _)| key)).into())
}

fn pick(call: &Call<'_>) -> Outcome {
    let (from, picked) = (call.map(0), Map::new());
    for key in call.args().iter().filter_map(Value::as_str) {
        if let Some((key, value)) = from.borrow().get_key_value(key) {
            picked.insert(key.clone(), value.clone());
        }
    }
    Ok(call.frame.chosen_by(unknown_in(call), picked.into()))
}

fn omit(call: &Call<'_>) -> Outcome {
    let rest = call.map(0).shallow_copy();
    for key in call.args().iter().filter_map(Value::as_str) {
        rest.remove(key);
    }
    Ok(call.frame.chosen_by(unknown_in(call), rest.into()))
}

fn dig(call: &Call<'_>) -> Outcome {
    let [keys @ .., default, root] = call.args() else { return Err(Fault::safe("dig needs at least three arguments")) };
    if keys.is_empty() {
        return Err(Fault::safe("dig needs at least three arguments"));
    }
    let mismatch = |value: &Value, wanted: Type| {
        Fault::safe(format!("interface conversion: interface {{}} is {}, not {}", value.type_name(), wanted.name()))
    };
    let mut value = root.clone();
    for key in keys {
        if value.is_unknown() || key.is_unknown() {
            return Ok(Value::unknown().with_marks(value.own_marks()));
        }
        // Go asserts the exact type here, so `.Values` itself needs `.AsMap`.
        let map = value
            .as_map()
            .filter(|map| map.shape().name == Shape::MAP.name)
            .ok_or_else(|| mismatch(&value, Type::Map))?;
        match map.get(key.as_str().ok_or_else(|| mismatch(key, Type::String))?) {
            Some(inner) => value = inner,
            None => return Ok(default.clone()),
        }
    }
    Ok(value)
}

fn merge(call: &Call<'_>, overwrites: bool) -> Outcome {
    let mut target = call.map(0);
    for source in call.args()[1..].iter().filter_map(Value::as_map) {
        if target.is_nil() && !source.is_nil() {
            target = Map::new();
        }
        merge_into(&target, source, overwrites, 0)?;
    }
    Ok(target.into())
}

/// As mergo: maps merge in place, and what is taken from `source` is shared with it, not copied. Without `overwrites`
/// an empty value (`false`, `0`, `""`) in the target still gives way, and a nil in the source is passed over.
fn merge_into(target: &Map, source: &Map, overwrites: bool, depth: usize) -> Result<(), Fault> {
    Fault::check_depth(depth)?;
    if target.is_same(source) {
        return Ok(());
    }
    for (key, new) in source.entries() {
        let old = target.get(&key).unwrap_or_default();
        let is_taken = match (&old, &new) {
            (Value::Map(old), Value::Map(new)) if !old.is_nil() => {
                merge_into(old, new, overwrites, depth + 1)?;
                old.is_empty()
            }
            _ => overwrites || !(new.is_nil() || old.is_true() || old.is_unknown()),
        };
        if is_taken {
            target.insert(key, new);
        }
    }
    Ok(())
}

fn deep_copy(call: &Call<'_>) -> Outcome {
    if call.arg(0).is_nil() {
        return Err(Fault::safe("cannot copy nil"));
    }
    copied(call.arg(0), 0, &mut 0)
}

/// `items` counts what has been copied, since parts that are shared many times become that many copies.
fn copied(value: &Value, depth: usize, items: &mut usize) -> Outcome {
    *items += 1;
    Fault::check_depth(depth)?;
    Fault::check_items(*items)?;
    Ok(match value {
        Value::List(list) if !list.is_empty() => {
            let copies = list.iter().map(|item| copied(item, depth + 1, items));
            List::new(list.shape(), copies.collect::<Result<_, _>>()?).into()
        }
        Value::Map(map) if !map.is_nil() => {
            let mut entries = map.borrow().clone();
            for item in entries.values_mut() {
                *item = copied(item, depth + 1, items)?;
            }
            Map::from(entries).with_shape(map.shape()).into()
        }
        _ => value.clone(),
    })
}
