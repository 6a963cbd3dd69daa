//! `toToml`, `mustToToml` and `fromToml`, which Helm takes from BurntSushi/toml.

mod encode;

use ::toml::Spanned;
use ::toml::de::{DeTable, DeValue};
use ::toml::value::{Datetime, Offset};

use super::json::{EncodeError, Target, write_with};
use super::time::{Time, Zone};
use crate::{Call, Function, List, Map, Outcome, Shape, Str, Type, Value};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("toToml", &[Type::Any], |call| match write_with(call, encode::encode) {
        Err(EncodeError::Unsupported(message)) => Ok(message.into()),
        result => Ok(result?),
    })
    .tracks_marks(),
    Function::new("mustToToml", &[Type::Any], |call| Ok(write_with(call, encode::encode)?)).tracks_marks(),
    Function::new("fromToml", &[Type::String], from_toml).tracks_marks(),
];

static TABLE_LIST: Shape = Shape::new("[]map[string]interface {}", Type::Map);

// The zones that stand for a date or a time without an offset, so that it is written back as it was read.
const LOCAL_DATETIME: &str = "datetime-local";
const LOCAL_DATE: &str = "date-local";
const LOCAL_TIME: &str = "time-local";

fn from_toml(call: &Call<'_>) -> Outcome {
    Ok(decode(call.str(0)).unwrap_or_else(|message| Target::Map.failure(call, &format!("toml: {message}"))))
}

fn decode(source: &Str) -> Result<Value, String> {
    let text = std::str::from_utf8(source).map_err(|_| "invalid UTF-8")?;
    let document = DeTable::parse(text).map_err(|error| {
        let before = error.span().and_then(|span| source.get(..span.start)).unwrap_or_default();
        format!("line {}: {}", memchr::memchr_iter(b'\n', before).count() + 1, error.message())
    })?;
    table(document.get_ref(), source)
}

fn table(entries: &DeTable<'_>, source: &Str) -> Result<Value, String> {
    let map = Map::new();
    for (key, item) in entries {
        map.insert(Str::marked(key.get_ref().as_bytes(), source.marks_in(key.span())), value(item, source)?);
    }
    Ok(map.into())
}

fn value(item: &Spanned<DeValue<'_>>, source: &Str) -> Result<Value, String> {
    let scalar: Value = match item.get_ref() {
        DeValue::Table(entries) => return table(entries, source),
        DeValue::Array(items) => {
            let has_header =
                |item: &Spanned<DeValue<'_>>| item.get_ref().is_table() && source[item.span()].starts_with(b"[[");
            let shape = if items.first().is_some_and(has_header) { &TABLE_LIST } else { Shape::LIST };
            let items = items.iter().map(|item| value(item, source)).collect::<Result<_, _>>()?;
            return Ok(List::new(shape, items).into());
        }
        DeValue::String(text) => text.as_ref().into(),
        DeValue::Boolean(truth) => (*truth).into(),
        DeValue::Integer(number) => Value::int64(
            i64::from_str_radix(number.as_str(), number.radix()).map_err(|_| "a number is out of range for int64")?,
        ),
        DeValue::Float(number) => number.as_str().parse::<f64>().map_err(|_| "invalid float")?.into(),
        DeValue::Datetime(moment) => Value::object(time(moment).ok_or("invalid datetime")?),
    };
    Ok(scalar.with_marks(source.marks_in(item.span())))
}

fn time(moment: &Datetime) -> Option<Time> {
    let zone = match (moment.offset, moment.date, moment.time) {
        (Some(Offset::Z | Offset::Custom { minutes: 0 }), ..) => Zone::utc(),
        (Some(Offset::Custom { minutes }), ..) => Zone::fixed("", i32::from(minutes) * 60)?,
        (None, Some(_), Some(_)) => Zone::fixed(LOCAL_DATETIME, 0)?,
        (None, Some(_), None) => Zone::fixed(LOCAL_DATE, 0)?,
        (None, None, _) => Zone::fixed(LOCAL_TIME, 0)?,
    };
    let (year, month, day) = moment.date.map_or((0, 1, 1), |date| (date.year as i16, date.month as i8, date.day as i8));
    let clock = moment.time.map_or(Ok(jiff::civil::Time::midnight()), |time| {
        let (second, nanosecond) = (time.second.unwrap_or(0), time.nanosecond.unwrap_or(0));
        jiff::civil::Time::new(time.hour as i8, time.minute as i8, second as i8, nanosecond as i32)
    });
    Time::from_civil(jiff::civil::Date::new(year, month, day).ok()?.to_datetime(clock.ok()?), zone)
}
