//! Helm's functions that reach the template set or the world.

use davit_marks::Marks;

use crate::{Call, Fault, Function, Outcome, Str, Type, Value};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("include", &[Type::String, Type::Any], |call| {
        Ok(call.frame.include(call.str(0), call.arg(1))?.into())
    })
    .tracks_marks(),
    Function::new("tpl", &[Type::String, Type::Any], |call| Ok(call.frame.tpl(call.str(0), call.arg(1))?.into()))
        .tracks_marks(),
    Function::new("required", &[Type::String, Type::Any], required).tracks_marks(),
    Function::new("fail", &[Type::String], |call| refuse(call, Str::default().into())),
    Function::new("lookup", &[Type::String; 4], lookup).tracks_marks(),
    // Helm resolves names only when asked to, and a render here never touches the network.
    Function::new("getHostByName", &[Type::String], |_| Ok("".into())),
];

/// Fails with the chart's message, unless a stand-in may have led here. The render with the real values decides then.
fn refuse(call: &Call<'_>, otherwise: Value) -> Outcome {
    if call.frame.engine.has_guessed_branch() { Ok(otherwise) } else { Err(Fault::refused(call.str(0))) }
}

fn required(call: &Call<'_>) -> Outcome {
    let value = call.arg(1);
    let is_missing = value.is_nil() || value.as_str().is_some_and(|text| text.is_empty());
    if is_missing && !value.is_unknown() { refuse(call, Value::unknown()) } else { Ok(value.clone()) }
}

fn lookup(call: &Call<'_>) -> Outcome {
    if call.marks().has(Marks::UNKNOWN) {
        return Ok(Value::unknown());
    }
    let [api_version, kind, namespace, name] = [0, 1, 2, 3].map(|index| call.str(index).lossy());
    let found = call.host().lookup(&api_version, &kind, &namespace, &name)?;
    // The object repeats its name and namespace.
    if let Some(metadata) = found.as_map().and_then(|object| object.get("metadata")).as_ref().and_then(Value::as_map) {
        for (key, given) in [("namespace", call.str(2)), ("name", call.str(3))] {
            if let Some(value) = metadata.get(key).filter(|_| given.is_marked()) {
                metadata.insert(key, value.with_marks(given.marks()));
            }
        }
    }
    Ok(found)
}
