//! Go's `time.Time` with its methods, and the small types that they return.

use std::cmp::Ordering;

use jiff::civil::{Date, DateTime};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::TIME;
use super::duration::{DURATION, Duration, MICROSECOND, MILLISECOND, SECOND};
use super::layout::{self, MONTHS, Unit, WEEKDAYS};
use crate::{Call, Fault, Function, IntKind, Object, Outcome, Str, Type, Value};

/// Go's `*time.Location`.
#[derive(Clone)]
pub(in crate::functions) struct Zone {
    name: String,
    rules: TimeZone,
    /// Whether the name is also the abbreviation.
    is_fixed: bool,
}

impl Zone {
    pub(in crate::functions) fn utc() -> Self {
        Self { name: "UTC".to_owned(), rules: TimeZone::UTC, is_fixed: true }
    }

    /// The local zone is always UTC, so that a release renders the same on every machine.
    pub(super) fn local() -> Self {
        Self { name: "Local".to_owned(), rules: TimeZone::UTC, is_fixed: false }
    }

    pub(in crate::functions) fn fixed(name: &str, offset: i32) -> Option<Self> {
        Some(Self { name: name.to_owned(), rules: Offset::from_seconds(offset).ok()?.to_time_zone(), is_fixed: true })
    }

    /// A zone of the IANA database. Like Sprig, it gives UTC for an unknown name.
    pub(super) fn named(name: &str) -> Self {
        match name {
            "Local" => Self::local(),
            "" | "UTC" => Self::utc(),
            _ => (TimeZone::get(name).ok().filter(|rules| rules.iana_name() == Some(name)))
                .map_or_else(Self::utc, |rules| Self { name: name.to_owned(), rules, is_fixed: false }),
        }
    }
}

#[derive(Clone)]
pub(in crate::functions) struct Time {
    /// The wall clock in UTC. Unlike a `Timestamp` it reaches the last day of 9999, a common "never".
    utc: DateTime,
    zone: Zone,
    /// The reading of Go's monotonic clock, which `now` has and prints.
    monotonic: Option<i64>,
}

const UNIX_EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
const YEAR_ONE: DateTime = DateTime::constant(1, 1, 1, 0, 0, 0, 0);

fn out_of_range<T>(_: T) -> Fault {
    Fault::safe("the time is outside the years -9999 to 9999")
}

impl Time {
    pub(super) fn zero() -> Self {
        Self { utc: YEAR_ONE, zone: Zone::utc(), monotonic: None }
    }

    pub(super) fn from_clock(now: Timestamp) -> Self {
        Self { utc: Offset::UTC.to_datetime(now), zone: Zone::local(), monotonic: Some(1) }
    }

    pub(super) fn from_unix(seconds: i64) -> Result<Self, Fault> {
        let utc = UNIX_EPOCH.checked_add(SignedDuration::from_secs(seconds)).map_err(out_of_range)?;
        Ok(Self { utc, zone: Zone::local(), monotonic: None })
    }

    /// The moment at which the clocks of `zone` show `civil`.
    pub(in crate::functions) fn from_civil(civil: DateTime, zone: Zone) -> Option<Self> {
        let offset = zone.rules.to_offset(zone.rules.to_timestamp(civil).unwrap_or(Timestamp::MAX));
        let utc = civil.checked_sub(SignedDuration::from_secs(offset.seconds().into())).ok()?;
        Some(Self { utc, zone, monotonic: None })
    }

    pub(super) fn in_zone(&self, zone: Zone) -> Self {
        Self { utc: self.utc, zone, monotonic: None }
    }

    pub(in crate::functions) fn zone_name(&self) -> &str {
        &self.zone.name
    }

    pub(super) fn plus(&self, Duration(change): Duration) -> Result<Self, Fault> {
        let utc = self.utc.checked_add(SignedDuration::from_nanos(change)).map_err(out_of_range)?;
        Ok(Self { utc, zone: self.zone.clone(), monotonic: self.monotonic.and_then(|clock| clock.checked_add(change)) })
    }

    pub(super) fn since(&self, earlier: &Self) -> Duration {
        Duration::saturating(self.utc.duration_since(earlier.utc).as_nanos())
    }

    /// Whole units since 1970. The count wraps around as Go's does.
    pub(super) fn unix(&self, unit: i64) -> i64 {
        self.utc.duration_since(UNIX_EPOCH).as_nanos().div_euclid(unit.into()) as i64
    }

    pub(in crate::functions) fn format(&self, layout: &str) -> String {
        let info = self.zone.rules.to_offset_info(self.timestamp());
        let abbreviation = if self.zone.is_fixed { &self.zone.name } else { info.abbreviation() };
        layout::format(layout, self.civil(), info.offset().seconds(), abbreviation)
    }

    pub(in crate::functions) fn rfc3339(&self) -> String {
        self.format("2006-01-02T15:04:05.999999999Z07:00")
    }

    fn timestamp(&self) -> Timestamp {
        Offset::UTC.to_timestamp(self.utc).unwrap_or(Timestamp::MAX)
    }

    fn civil(&self) -> DateTime {
        self.utc.saturating_add(SignedDuration::from_secs(self.zone.rules.to_offset(self.timestamp()).seconds().into()))
    }

    fn text(&self) -> String {
        let text = self.format("2006-01-02 15:04:05.999999999 -0700 MST");
        let Some(clock) = self.monotonic else { return text };
        let sign = if clock < 0 { '-' } else { '+' };
        format!("{text} m={sign}{}.{:09}", (clock / SECOND).abs(), (clock % SECOND).abs())
    }

    /// Adds to the calendar's fields. A day that the month lacks runs over into the next, as in Go.
    fn plus_date(&self, years: i64, months: i64, days: i64) -> Option<Self> {
        let civil = self.civil();
        let month =
            (i128::from(civil.year()) + i128::from(years)) * 12 + i128::from(civil.month() - 1) + i128::from(months);
        let first = Date::new(month.div_euclid(12).try_into().ok()?, month.rem_euclid(12) as i8 + 1, 1).ok()?;
        let days = jiff::Span::new().try_days(days.checked_add((civil.day() - 1).into())?).ok()?;
        Self::from_civil(first.checked_add(days).ok()?.to_datetime(civil.time()), self.zone.clone())
    }
}

impl Object for Time {
    fn type_name(&self) -> &'static str {
        TIME.name()
    }

    fn methods(&self) -> &'static [Function] {
        METHODS
    }

    fn display(&self) -> Option<Str> {
        Some(self.text().into())
    }

    fn to_json(&self) -> Value {
        self.rfc3339().into()
    }
}

const LOCATION: Type = Type::Named("*time.Location");

static METHODS: &[Function] = &[
    Function::new("Format", &[Type::String], |call| Ok(this(call)?.format(&call.str(0).lossy()).into())),
    Function::new("String", &[], |call| Ok(this(call)?.text().into())),
    Function::new("Unix", &[], |call| Ok(Value::int64(this(call)?.unix(SECOND)))),
    Function::new("UnixMilli", &[], |call| Ok(Value::int64(this(call)?.unix(MILLISECOND)))),
    Function::new("UnixMicro", &[], |call| Ok(Value::int64(this(call)?.unix(MICROSECOND)))),
    Function::new("UnixNano", &[], |call| Ok(Value::int64(this(call)?.unix(1)))),
    Function::new("UTC", &[], |call| Ok(Value::object(this(call)?.in_zone(Zone::utc())))),
    Function::new("Local", &[], |call| Ok(Value::object(this(call)?.in_zone(Zone::local())))),
    Function::new("In", &[LOCATION], |call| Ok(Value::object(this(call)?.in_zone(call.object::<Zone>(0)?.clone())))),
    Function::new("Location", &[], |call| Ok(Value::object(this(call)?.zone.clone()))),
    Function::new("Year", &[], |call| field(call, Unit::Year)),
    Function::new("YearDay", &[], |call| field(call, Unit::DayOfYear)),
    Function::new("Day", &[], |call| field(call, Unit::Day)),
    Function::new("Hour", &[], |call| field(call, Unit::Hour)),
    Function::new("Minute", &[], |call| field(call, Unit::Minute)),
    Function::new("Second", &[], |call| field(call, Unit::Second)),
    Function::new("Nanosecond", &[], |call| Ok(Value::int(this(call)?.utc.subsec_nanosecond().into()))),
    Function::new("Month", &[], |call| {
        let number = this(call)?.civil().month();
        Ok(Value::object(Named { type_name: "time.Month", number, name: MONTHS[number as usize - 1] }))
    }),
    Function::new("Weekday", &[], |call| {
        let number = this(call)?.civil().weekday().to_sunday_zero_offset();
        Ok(Value::object(Named { type_name: "time.Weekday", number, name: WEEKDAYS[number as usize] }))
    }),
    Function::new("Add", &[DURATION], |call| this(call)?.plus(Duration(call.int(0))).map(Value::object)),
    Function::new("AddDate", &[Type::Int; 3], |call| {
        let moved = this(call)?.plus_date(call.int(0), call.int(1), call.int(2));
        moved.map(Value::object).ok_or_else(|| out_of_range(()))
    }),
    Function::new("Sub", &[TIME], |call| Ok(Value::object(this(call)?.since(call.object(0)?)))),
    Function::new("Truncate", &[DURATION], |call| align(call, 0)),
    Function::new("Round", &[DURATION], |call| align(call, call.int(0).max(0) / 2)),
    Function::new("Compare", &[TIME], |call| Ok(Value::int(compare(call)? as i64))),
    Function::new("Before", &[TIME], |call| Ok(compare(call)?.is_lt().into())),
    Function::new("After", &[TIME], |call| Ok(compare(call)?.is_gt().into())),
    Function::new("Equal", &[TIME], |call| Ok(compare(call)?.is_eq().into())),
    Function::new("IsZero", &[], |call| Ok((this(call)?.utc == YEAR_ONE).into())),
    Function::new("IsDST", &[], |call| {
        let time = this(call)?;
        Ok(time.zone.rules.to_offset_info(time.timestamp()).dst().is_dst().into())
    }),
    Function::new("MarshalText", &[], |call| Ok(Value::Bytes(this(call)?.rfc3339().into()))),
    Function::new("MarshalJSON", &[], |call| Ok(Value::Bytes(format!("\"{}\"", this(call)?.rfc3339()).into()))),
];

fn this<'a>(call: &Call<'a>) -> Result<&'a Time, Fault> {
    call.this()
}

fn field(call: &Call<'_>, unit: Unit) -> Outcome {
    Ok(Value::int(layout::number(this(call)?.civil(), unit).into()))
}

fn compare(call: &Call<'_>) -> Result<Ordering, Fault> {
    Ok(this(call)?.utc.cmp(&call.object::<Time>(0)?.utc))
}

/// Moves the time `bias` ahead and then back to a multiple of the argument, counted from the year 1.
fn align(call: &Call<'_>, bias: i64) -> Outcome {
    let time = this(call)?;
    let excess =
        (time.utc.duration_since(YEAR_ONE).as_nanos() + i128::from(bias)).rem_euclid(call.int(0).max(1).into());
    Ok(Value::object(Time { monotonic: None, ..time.plus(Duration(bias - excess as i64))? }))
}

/// The `String` method of a type that has no other.
static STRINGER: &[Function] =
    &[Function::new("String", &[], |call| Ok(crate::format::display(call.receiver())?.into()))];

impl Object for Zone {
    fn type_name(&self) -> &'static str {
        LOCATION.name()
    }

    fn methods(&self) -> &'static [Function] {
        STRINGER
    }

    fn display(&self) -> Option<Str> {
        Some(self.name.as_str().into())
    }
}

/// A `time.Month` or a `time.Weekday`: a number that prints as a name.
struct Named {
    type_name: &'static str,
    number: i8,
    name: &'static str,
}

impl Object for Named {
    fn type_name(&self) -> &'static str {
        self.type_name
    }

    fn methods(&self) -> &'static [Function] {
        STRINGER
    }

    fn display(&self) -> Option<Str> {
        Some(self.name.into())
    }

    fn integer(&self) -> Option<(i64, IntKind)> {
        Some((self.number.into(), IntKind::Int))
    }
}
