//! Go's comparisons and `reflect.DeepEqual`.

use std::cmp::Ordering;

use davit_marks::Marks;

use crate::{Call, Fault, Function, IntKind, Outcome, Type, Value};

const PAIR: &[Type] = &[Type::Any, Type::Any];

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("eq", &[Type::Any], eq).variadic(Type::Any).tracks_marks(),
    Function::new("ne", PAIR, |call| verdict(call, !is_equal(call.arg(0), call.arg(1))?)).tracks_marks(),
    Function::new("lt", PAIR, |call| verdict(call, order(call)? == Some(Ordering::Less))),
    Function::new("le", PAIR, |call| verdict(call, order(call)?.is_some_and(Ordering::is_le))),
    // Go defines these two as negations, so they hold for NaN.
    Function::new("gt", PAIR, |call| verdict(call, !order(call)?.is_some_and(Ordering::is_le))),
    Function::new("ge", PAIR, |call| verdict(call, order(call)? != Some(Ordering::Less))),
    Function::new("deepEqual", PAIR, |call| Ok(deep_equal(call.arg(0), call.arg(1), 0)?.into())),
];

fn verdict(call: &Call<'_>, truth: bool) -> Outcome {
    Ok(Value::Bool(truth, call.args().iter().fold(Marks::NONE, |all, arg| all | arg.own_marks())))
}

/// A value of one of the kinds that Go compares whatever their exact type.
#[derive(PartialEq, PartialOrd)]
enum Basic<'a> {
    Bool(bool),
    Int(i128),
    Float(f64),
    Str(&'a [u8]),
}

fn basic<'a>(value: &'a Value, other: &Value) -> Option<Basic<'a>> {
    Some(match value {
        Value::Bool(truth, _) => Basic::Bool(*truth),
        Value::Int(number, IntKind::Input, _) if matches!(other, Value::Float(..)) => Basic::Float(*number as f64),
        Value::Int(bits, kind, _) => Basic::Int(kind.widen(*bits)),
        Value::Float(number, _) => Basic::Float(*number),
        Value::Str(text) => Basic::Str(text),
        Value::Object(object) => object.integer().map(|(bits, kind)| Basic::Int(kind.widen(bits)))?,
        _ => return None,
    })
}

fn incompatible(left: &Value, right: &Value) -> Fault {
    Fault::safe(format!("incompatible types for comparison: {} and {}", left.type_name(), right.type_name()))
}

fn is_same_kind(left: &Basic<'_>, right: &Basic<'_>) -> bool {
    std::mem::discriminant(left) == std::mem::discriminant(right)
}

fn is_nil(value: &Value) -> bool {
    match value {
        Value::List(list) => list.is_nil(),
        Value::Map(map) => map.is_nil(),
        _ => value.is_nil(),
    }
}

fn eq(call: &Call<'_>) -> Outcome {
    if call.args().len() < 2 {
        return Err(Fault::safe("missing argument for comparison"));
    }
    for other in &call.args()[1..] {
        if is_equal(call.arg(0), other)? {
            return verdict(call, true);
        }
    }
    verdict(call, false)
}

fn is_equal(left: &Value, right: &Value) -> Result<bool, Fault> {
    match (basic(left, right), basic(right, left)) {
        (Some(left), Some(right)) if is_same_kind(&left, &right) => Ok(left == right),
        _ if left.is_nil() || right.is_nil() => Ok(is_nil(left) == is_nil(right)),
        (None, None) if left.kind_name() == right.kind_name() => match (left, right) {
            _ if is_nil(left) || is_nil(right) => Ok(is_nil(left) == is_nil(right)),
            (Value::Object(left), Value::Object(right)) if left.type_name().starts_with('*') => {
                Ok(std::rc::Rc::ptr_eq(left, right))
            }
            (Value::Object(_), _) => deep_equal(left, right, 0),
            _ => Err(Fault::safe(format!("non-comparable type {}", right.type_name()))),
        },
        _ => Err(incompatible(left, right)),
    }
}

fn order(call: &Call<'_>) -> Result<Option<Ordering>, Fault> {
    let (left, right) = (call.arg(0), call.arg(1));
    match (basic(left, right), basic(right, left)) {
        (None, _) | (_, None) | (Some(Basic::Bool(_)), Some(Basic::Bool(_))) => {
            Err(Fault::safe(format!("invalid type for comparison: {} and {}", left.type_name(), right.type_name())))
        }
        (Some(left), Some(right)) if is_same_kind(&left, &right) => Ok(left.partial_cmp(&right)),
        _ => Err(incompatible(left, right)),
    }
}

/// Go's `reflect.DeepEqual`, for which values of different types always differ.
pub(super) fn deep_equal(left: &Value, right: &Value, depth: usize) -> Result<bool, Fault> {
    Fault::check_depth(depth)?;
    let all_equal = |pairs: &mut dyn Iterator<Item = (&Value, &Value)>| {
        pairs
            .map(|(left, right)| deep_equal(left, right, depth + 1))
            .find(|equal| !matches!(equal, Ok(true)))
            .unwrap_or(Ok(true))
    };
    Ok(match (left, right) {
        (Value::Str(left), Value::Str(right)) | (Value::Bytes(left), Value::Bytes(right)) => left == right,
        (Value::Int(whole, IntKind::Input, _), Value::Float(float, _))
        | (Value::Float(float, _), Value::Int(whole, IntKind::Input, _)) => *whole as f64 == *float,
        _ if left.type_name() != right.type_name() || is_nil(left) != is_nil(right) => false,
        (Value::List(left), Value::List(right)) => {
            left.address() == right.address()
                || (left.len() == right.len() && all_equal(&mut left.iter().zip(right.iter()))?)
        }
        (Value::Map(left), Value::Map(right)) if left.is_same(right) => true,
        (Value::Map(left), Value::Map(right)) => {
            let (left, right) = (left.borrow(), right.borrow());
            left.keys().eq(right.keys()) && all_equal(&mut left.values().zip(right.values()))?
        }
        (Value::Object(left), Value::Object(right)) => {
            left.display() == right.display() && deep_equal(&left.to_json(), &right.to_json(), depth + 1)?
        }
        _ => basic(left, right) == basic(right, left),
    })
}
