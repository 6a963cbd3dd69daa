//! Sprig's defaults and reflection.

use davit_marks::Marks;

use super::unknown_in;
use crate::{Call, Function, Outcome, Str, Type, Value};

const NAME_AND_VALUE: &[Type] = &[Type::String, Type::Any];

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("default", &[Type::Any], default).variadic(Type::Any).tracks_marks(),
    Function::new("coalesce", &[], coalesce).variadic(Type::Any).tracks_marks(),
    Function::new("ternary", &[Type::Any, Type::Any, Type::Bool], ternary).tracks_marks(),
    Function::new("empty", &[Type::Any], |call| test(call, !call.arg(0).is_true())).tracks_marks(),
    Function::new("all", &[], |call| test(call, call.args().iter().all(Value::is_true)))
        .variadic(Type::Any)
        .tracks_marks(),
    Function::new("any", &[], |call| test(call, call.args().iter().any(Value::is_true)))
        .variadic(Type::Any)
        .tracks_marks(),
    Function::new("typeOf", &[Type::Any], |call| name(call, call.arg(0).type_name())).tracks_marks(),
    Function::new("kindOf", &[Type::Any], |call| name(call, call.arg(0).kind_name())).tracks_marks(),
    Function::new("typeIs", NAME_AND_VALUE, |call| is_named(call, &[call.arg(1).type_name()])).tracks_marks(),
    Function::new("kindIs", NAME_AND_VALUE, |call| is_named(call, &[call.arg(1).kind_name()])).tracks_marks(),
    Function::new("typeIsLike", NAME_AND_VALUE, type_is_like).tracks_marks(),
];

fn default(call: &Call<'_>) -> Outcome {
    let given = call.arg(1);
    Ok(if given.is_true() || given.is_unknown() { given } else { call.arg(0) }.clone())
}

fn coalesce(call: &Call<'_>) -> Outcome {
    Ok(call.args().iter().find(|value| value.is_true() || value.is_unknown()).cloned().unwrap_or_default())
}

fn ternary(call: &Call<'_>) -> Outcome {
    Ok(call.frame.chosen_by(call.arg(2).own_marks(), call.arg(usize::from(!call.bool(2))).clone()))
}

/// A fact about the arguments that does not depend on what a list or map holds.
fn test(call: &Call<'_>, truth: bool) -> Outcome {
    Ok(Value::Bool(truth, call.args().iter().fold(Marks::NONE, |all, arg| all | arg.own_marks())))
}

// The type of a secret is no secret, but the type of an unknown is unknown.

fn name(call: &Call<'_>, name: &str) -> Outcome {
    Ok(Str::marked(name, unknown_in(call)).into())
}

fn is_named(call: &Call<'_>, names: &[&str]) -> Outcome {
    Ok(Value::Bool(names.iter().any(|name| name.as_bytes() == call.str(0).as_bytes()), unknown_in(call)))
}

fn type_is_like(call: &Call<'_>) -> Outcome {
    let name = call.arg(1).type_name();
    is_named(call, &[name, name.trim_start_matches('*')])
}
