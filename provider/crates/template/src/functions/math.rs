//! Sprig's conversions, integer arithmetic, rounding and sequences. Integers wrap around, as in Go.

use crate::numbers::{to_float, to_int};
use crate::{Call, Fault, Function, List, Outcome, Shape, Type, Value, format};

const ONE: &[Type] = &[Type::Any];
const TWO: &[Type] = &[Type::Any, Type::Any];

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("int", ONE, |call| Ok(Value::int(to_int(call.arg(0))))),
    Function::new("int64", ONE, |call| Ok(Value::int64(to_int(call.arg(0))))),
    Function::new("float64", ONE, |call| Ok(to_float(call.arg(0)).into())),
    Function::new("atoi", &[Type::String], atoi),
    Function::new("toDecimal", ONE, to_decimal),
    Function::new("add1", ONE, |call| Ok(Value::int64(to_int(call.arg(0)).wrapping_add(1)))),
    Function::new("add", &[], |call| integers(call, i64::wrapping_add)).variadic(Type::Any),
    Function::new("sub", TWO, |call| integers(call, i64::wrapping_sub)),
    Function::new("mul", ONE, |call| integers(call, i64::wrapping_mul)).variadic(Type::Any),
    Function::new("div", TWO, |call| divide(call, i64::wrapping_div)),
    Function::new("mod", TWO, |call| divide(call, i64::wrapping_rem)),
    Function::new("max", ONE, |call| integers(call, i64::max)).variadic(Type::Any),
    Function::new("biggest", ONE, |call| integers(call, i64::max)).variadic(Type::Any),
    Function::new("min", ONE, |call| integers(call, i64::min)).variadic(Type::Any),
    Function::new("maxf", ONE, |call| floats(call, f64::max)).variadic(Type::Any),
    Function::new("minf", ONE, |call| floats(call, f64::min)).variadic(Type::Any),
    Function::new("floor", ONE, |call| Ok(to_float(call.arg(0)).floor().into())),
    Function::new("ceil", ONE, |call| Ok(to_float(call.arg(0)).ceil().into())),
    Function::new("round", &[Type::Any, Type::Int], round).variadic(Type::Float),
    Function::new("until", &[Type::Int], |call| int_list(steps(0, call.int(0), call.int(0).signum())?)),
    Function::new("untilStep", &[Type::Int; 3], |call| int_list(steps(call.int(0), call.int(1), call.int(2))?)),
    Function::new("seq", &[], seq).variadic(Type::Int),
];

/// Sprig ignores Go's error, and so keeps the nearest integer to one that is out of range.
fn atoi(call: &Call<'_>) -> Outcome {
    Ok(Value::int(call.str(0).lossy().parse().unwrap_or_else(|error: std::num::ParseIntError| match error.kind() {
        std::num::IntErrorKind::PosOverflow => i64::MAX,
        std::num::IntErrorKind::NegOverflow => i64::MIN,
        _ => 0,
    })))
}

fn to_decimal(call: &Call<'_>) -> Outcome {
    Ok(Value::int64(i64::from_str_radix(&format::display(call.arg(0))?.lossy(), 8).unwrap_or(0)))
}

fn integers(call: &Call<'_>, combine: fn(i64, i64) -> i64) -> Outcome {
    Ok(Value::int64(call.args().iter().map(to_int).reduce(combine).unwrap_or(0)))
}

fn divide(call: &Call<'_>, combine: fn(i64, i64) -> i64) -> Outcome {
    if to_int(call.arg(1)) == 0 { Err(Fault::safe("integer divide by zero")) } else { integers(call, combine) }
}

fn floats(call: &Call<'_>, combine: fn(f64, f64) -> f64) -> Outcome {
    let keeping_nan =
        |left: f64, right: f64| if left.is_nan() || right.is_nan() { f64::NAN } else { combine(left, right) };
    Ok(call.args().iter().map(to_float).reduce(keeping_nan).unwrap_or(0.0).into())
}

/// Sprig compares the signed fraction with the threshold, so a negative number always rounds down.
fn round(call: &Call<'_>) -> Outcome {
    let threshold = if call.args().len() > 2 { call.float(2) } else { 0.5 };
    let scale = 10f64.powi(call.int(1).clamp(-1000, 1000) as i32);
    let scaled = scale * to_float(call.arg(0));
    Ok((if scaled.fract() >= threshold { scaled.ceil() } else { scaled.floor() } / scale).into())
}

/// From `start` up or down to just before `stop`. Empty if `step` leads away.
fn steps(start: i64, stop: i64, step: i64) -> Result<impl Iterator<Item = i64>, Fault> {
    let leads_there = step != 0 && (stop < start) == (step < 0);
    let count = if leads_there { start.abs_diff(stop).div_ceil(step.unsigned_abs()) } else { 0 };
    Fault::check_items(count as usize)?;
    Ok((0..count as i64).map(move |index| start.wrapping_add(index.wrapping_mul(step))))
}

fn int_list(numbers: impl Iterator<Item = i64>) -> Outcome {
    Ok(List::new(Shape::INT_LIST, numbers.map(Value::int).collect()).into())
}

fn seq(call: &Call<'_>) -> Outcome {
    let (start, step, end) = match call.args().len() {
        1 => (1, None, call.int(0)),
        2 => (call.int(0), None, call.int(1)),
        3 => (call.int(0), Some(call.int(1)), call.int(2)),
        _ => return Ok("".into()),
    };
    let direction = if end < start { -1 } else { 1 };
    let numbers = steps(start, end.saturating_add(direction), step.unwrap_or(direction))?;
    Ok(numbers.map(|number| number.to_string()).collect::<Vec<_>>().join(" ").into())
}
