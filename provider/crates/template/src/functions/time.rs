//! Sprig's date functions. The clock is the host's, and whatever reads it is volatile.

mod duration;
mod layout;
mod moment;
mod parse;
pub(super) mod units;

use davit_marks::Marks;

use self::duration::{Duration, HOUR, MINUTE, SECOND};
pub(super) use self::moment::{Time, Zone};
use crate::{Call, Fault, Function, IntKind, Outcome, Type, Value};

const TIME: Type = Type::Named("time.Time");
const HTML_DATE: &str = "2006-01-02";

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("now", &[], |call| Ok(Value::object(now(call)).with_marks(Marks::VOLATILE))),
    Function::new("date", &[Type::String, Type::Any], |call| date(call, &call.str(0).lossy(), 1, "Local")),
    Function::new("dateInZone", &[Type::String, Type::Any, Type::String], date_in_zone),
    Function::new("date_in_zone", &[Type::String, Type::Any, Type::String], date_in_zone),
    Function::new("htmlDate", &[Type::Any], |call| date(call, HTML_DATE, 0, "Local")),
    Function::new("htmlDateInZone", &[Type::Any, Type::String], |call| date(call, HTML_DATE, 0, &call.str(1).lossy())),
    Function::new("dateModify", &[Type::String, TIME], date_modify),
    Function::new("date_modify", &[Type::String, TIME], date_modify),
    Function::new("mustDateModify", &[Type::String, TIME], must_date_modify),
    Function::new("must_date_modify", &[Type::String, TIME], must_date_modify),
    Function::new("toDate", &[Type::String, Type::String], |call| {
        Ok(Value::object(to_date(call).unwrap_or_else(|_| Time::zero())))
    }),
    Function::new("mustToDate", &[Type::String, Type::String], |call| to_date(call).map(Value::object)),
    Function::new("unixEpoch", &[TIME], |call| Ok(call.object::<Time>(0)?.unix(SECOND).to_string().into())),
    Function::new("ago", &[Type::Any], ago),
    Function::new("duration", &[Type::Any], seconds_as_duration),
    Function::new("durationRound", &[Type::Any], duration_round),
];

fn now(call: &Call<'_>) -> Time {
    Time::from_clock(call.host().now())
}

/// A time, or whole seconds since 1970. Sprig takes anything else, even a float from a values file, to mean now.
fn given_time(value: &Value) -> Result<Option<Time>, Fault> {
    match value {
        Value::Int(seconds, IntKind::Int | IntKind::Int64, _) => Time::from_unix(*seconds).map(Some),
        _ => Ok(value.downcast().cloned()),
    }
}

fn date(call: &Call<'_>, layout: &str, argument: usize, zone: &str) -> Outcome {
    let given = given_time(call.arg(argument))?;
    let marks = if given.is_some() { Marks::NONE } else { Marks::VOLATILE };
    let time = given.unwrap_or_else(|| now(call)).in_zone(Zone::named(zone));
    Ok(Value::from(time.format(layout)).with_marks(marks))
}

fn date_in_zone(call: &Call<'_>) -> Outcome {
    date(call, &call.str(0).lossy(), 1, &call.str(2).lossy())
}

fn date_modify(call: &Call<'_>) -> Outcome {
    let change = Duration::parse(&call.str(0).lossy()).unwrap_or_default();
    call.object::<Time>(1)?.plus(change).map(Value::object)
}

fn must_date_modify(call: &Call<'_>) -> Outcome {
    let text = call.str(0).lossy();
    let change = Duration::parse(&text).ok_or_else(|| format!("time: invalid duration {text:?}"))?;
    call.object::<Time>(1)?.plus(change).map(Value::object)
}

fn to_date(call: &Call<'_>) -> Result<Time, Fault> {
    let (layout, text) = (call.str(0).lossy(), call.str(1).lossy());
    Ok(parse::parse(&layout, &text)
        .ok_or_else(|| format!("cannot parse {text:?} as a time in the layout {layout:?}"))?)
}

fn ago(call: &Call<'_>) -> Outcome {
    let elapsed = given_time(call.arg(0))?.map(|time| now(call).since(&time)).unwrap_or_default();
    Ok(Value::from(elapsed.round(SECOND).to_string()).with_marks(Marks::VOLATILE))
}

fn seconds_as_duration(call: &Call<'_>) -> Outcome {
    let seconds = match call.arg(0) {
        Value::Str(text) => text.lossy().parse().unwrap_or(0),
        Value::Int(seconds, IntKind::Int64, _) => *seconds,
        _ => 0,
    };
    Ok(Duration(seconds.wrapping_mul(SECOND)).to_string().into())
}

fn duration_round(call: &Call<'_>) -> Outcome {
    const DAY: i64 = 24 * HOUR;
    const UNITS: [(i64, &str); 6] =
        [(365 * DAY, "y"), (30 * DAY, "mo"), (DAY, "d"), (HOUR, "h"), (MINUTE, "m"), (SECOND, "s")];
    let (Duration(nanoseconds), marks) = match (call.arg(0), call.arg(0).downcast::<Time>()) {
        (_, Some(time)) => (now(call).since(time), Marks::VOLATILE),
        (Value::Str(text), _) => (Duration::parse(&text.lossy()).unwrap_or_default(), Marks::NONE),
        (Value::Int(nanoseconds, IntKind::Int64, _), _) => (Duration(*nanoseconds), Marks::NONE),
        _ => (Duration(0), Marks::NONE),
    };
    let length = nanoseconds.saturating_abs();
    let unit = UNITS.iter().find(|(size, _)| length > *size);
    let text = unit.map_or_else(|| "0s".to_owned(), |(size, name)| format!("{}{name}", length / size));
    Ok(Value::from(text).with_marks(marks))
}
