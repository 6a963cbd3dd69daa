//! Helm's functions that convert and round durations. All but `mustToDuration` take what is no duration for zero.

use super::duration::{Duration, HOUR, MICROSECOND, MILLISECOND, MINUTE, SECOND};
use crate::{Call, Fault, Function, Outcome, Type, Value, numbers};

const ONE: &[Type] = &[Type::Any];
const TWO: &[Type] = &[Type::Any, Type::Any];

pub(in crate::functions) static FUNCTIONS: &[Function] = &[
    Function::new("mustToDuration", ONE, must_to_duration),
    Function::new("durationNanoseconds", ONE, |call| Ok(Value::int64(at(call, 0).0))),
    Function::new("durationMicroseconds", ONE, |call| Ok(Value::int64(at(call, 0).0 / MICROSECOND))),
    Function::new("durationMilliseconds", ONE, |call| Ok(Value::int64(at(call, 0).0 / MILLISECOND))),
    Function::new("durationSeconds", ONE, |call| Ok(at(call, 0).in_units(SECOND).into())),
    Function::new("durationMinutes", ONE, |call| Ok(at(call, 0).in_units(MINUTE).into())),
    Function::new("durationHours", ONE, |call| Ok(at(call, 0).in_units(HOUR).into())),
    Function::new("durationDays", ONE, |call| Ok((at(call, 0).in_units(HOUR) / 24.0).into())),
    Function::new("durationWeeks", ONE, |call| Ok((at(call, 0).in_units(HOUR) / 24.0 / 7.0).into())),
    Function::new("durationRoundTo", TWO, |call| Ok(Value::object(at(call, 0).round(at(call, 1).0)))),
    Function::new("durationTruncateTo", TWO, |call| Ok(Value::object(at(call, 0).truncate(at(call, 1).0)))),
];

fn at(call: &Call<'_>, index: usize) -> Duration {
    read(call.arg(index)).unwrap_or_default()
}

fn must_to_duration(call: &Call<'_>) -> Outcome {
    let duration = read(call.arg(0)).or_else(|| call.arg(0).is_unknown().then(Duration::default));
    let problem = "expected a duration such as 1h30m, or a number of seconds, of at most 292 years";
    duration.map(Value::object).ok_or_else(|| Fault::safe(problem))
}

/// A number counts seconds, also when it is written as text.
fn read(value: &Value) -> Option<Duration> {
    let whole = |seconds: i128| i64::try_from(seconds * i128::from(SECOND)).ok().map(Duration);
    let fractional = |seconds: f64| {
        let nanoseconds = seconds * SECOND as f64;
        (nanoseconds.abs() <= i64::MAX as f64).then_some(Duration(nanoseconds as i64))
    };
    match value {
        Value::Int(bits, kind, _) => whole(kind.widen(*bits)),
        Value::Float(seconds, _) => fractional(*seconds),
        Value::Str(text) => {
            let text = text.lossy();
            Duration::parse(text.trim()).or_else(|| fractional(numbers::parse_float(text.trim().as_bytes())?))
        }
        Value::Object(object) => value.downcast().copied().or_else(|| whole(object.integer()?.0.into())),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use crate::{Engine, Offline, Value};

    #[test]
    fn durations_convert_and_round() {
        for (action, expected) in [
            ("mustToDuration ` 90m `", Some("1h30m0s")),
            ("mustToDuration `1.5`", Some("1.5s")),
            ("(mustToDuration 90).Minutes", Some("1.5")),
            ("mustToDuration `1d`", None),
            ("mustToDuration ``", None),
            ("mustToDuration `NaN`", None),
            ("mustToDuration true", None),
            ("mustToDuration 9223372037", None),
            ("durationNanoseconds 2.5", Some("2500000000")),
            ("durationMicroseconds `-1500ns`", Some("-1")),
            ("durationMilliseconds `1h`", Some("3600000")),
            ("durationSeconds `720h`", Some("2.592e+06")),
            ("durationSeconds `soon`", Some("0")),
            ("durationMinutes (mustToDuration `90s`)", Some("1.5")),
            ("durationHours 5400", Some("1.5")),
            ("durationDays `36h`", Some("1.5")),
            ("durationWeeks `84h`", Some("0.5")),
            ("durationRoundTo `1m30s` `1m`", Some("2m0s")),
            ("durationRoundTo `1m30s` `soon`", Some("1m30s")),
            ("durationTruncateTo `-1m50s` 60", Some("-1m0s")),
            ("durationTruncateTo `soon` 60", Some("0s")),
        ] {
            let mut engine = Engine::new();
            engine.add("main", format!("{{{{ {action} }}}}").as_str()).unwrap();
            let text = engine.render("main", &Value::Nil, &Offline::default()).ok();
            assert_eq!(text.as_ref().map(|text| text.lossy()).as_deref(), expected, "{action}");
        }
    }
}
