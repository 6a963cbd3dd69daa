//! Go's `time.Duration`.

use std::fmt;

use crate::{Call, Fault, Function, IntKind, Object, Outcome, Str, Type, Value};

pub(super) const MICROSECOND: i64 = 1_000;
pub(super) const MILLISECOND: i64 = 1_000_000;
pub(super) const SECOND: i64 = 1_000_000_000;
pub(super) const MINUTE: i64 = 60 * SECOND;
pub(super) const HOUR: i64 = 60 * MINUTE;

pub(super) const DURATION: Type = Type::NamedInt("time.Duration");

/// A count of nanoseconds.
#[derive(Clone, Copy, Default)]
pub(super) struct Duration(pub i64);

impl Duration {
    pub(super) fn saturating(nanoseconds: i128) -> Self {
        Self(nanoseconds.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
    }

    /// Reads text such as `-1.5h` or `2h45m`.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
        if rest == "0" {
            return Some(Self(0));
        }
        let is_numeric = |character: char| character.is_ascii_digit() || character == '.';
        let mut total = 0_i128;
        loop {
            let (number, after) = rest.split_at(rest.find(|character| !is_numeric(character))?);
            let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
            total += amount(number, unit)?;
            rest = after;
            if rest.is_empty() {
                return i64::try_from(if text.starts_with('-') { -total } else { total }).ok().map(Self);
            }
        }
    }

    /// The nearest multiple of `step`, with halves rounded away from zero.
    pub(super) fn round(self, step: i64) -> Self {
        if step <= 0 {
            return self;
        }
        let (length, step) = (i128::from(self.0), i128::from(step));
        Self::saturating((length + length.signum() * (step / 2)) / step * step)
    }

    /// The next multiple of `step` towards zero.
    pub(super) fn truncate(self, step: i64) -> Self {
        Self(self.0 - self.0 % step.max(1))
    }

    pub(super) fn in_units(self, unit: i64) -> f64 {
        (self.0 / unit) as f64 + (self.0 % unit) as f64 / unit as f64
    }
}

/// The nanoseconds in one number and its unit.
fn amount(number: &str, unit: &str) -> Option<i128> {
    const SIGNIFICANT_DIGITS: usize = 18;
    let unit = match unit {
        "ns" => 1,
        "us" | "\u{B5}s" | "\u{3BC}s" => MICROSECOND,
        "ms" => MILLISECOND,
        "s" => SECOND,
        "m" => MINUTE,
        "h" => HOUR,
        _ => return None,
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if fraction.contains('.') || (whole.is_empty() && fraction.is_empty()) {
        return None;
    }
    let value = |digits: &str| if digits.is_empty() { Some(0) } else { digits.parse::<u64>().ok() };
    let fraction = &fraction[..fraction.len().min(SIGNIFICANT_DIGITS)];
    let part = value(fraction)? as f64 * (unit as f64 / 10_f64.powi(fraction.len() as i32));
    Some(i128::from(value(whole)?) * i128::from(unit) + part as i128)
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [length, hour, minute] = [self.0, HOUR, MINUTE].map(i64::unsigned_abs);
        f.write_str(if self.0 < 0 { "-" } else { "" })?;
        if length >= hour {
            write!(f, "{}h", length / hour)?;
        }
        if length >= minute {
            write!(f, "{}m", length % hour / minute)?;
        }
        let (decimals, unit) = match self.0.saturating_abs() {
            1..MICROSECOND => (0, "ns"),
            MICROSECOND..MILLISECOND => (3, "\u{B5}s"),
            MILLISECOND..SECOND => (6, "ms"),
            _ => (9, "s"),
        };
        let (rest, scale) = (length % minute, 10_u64.pow(decimals));
        let fraction = format!(".{:0width$}", rest % scale, width = decimals as usize);
        write!(f, "{}{}{unit}", rest / scale, fraction.trim_end_matches('0').trim_end_matches('.'))
    }
}

impl Object for Duration {
    fn type_name(&self) -> &'static str {
        DURATION.name()
    }

    fn methods(&self) -> &'static [Function] {
        METHODS
    }

    fn display(&self) -> Option<Str> {
        Some(self.to_string().into())
    }

    fn integer(&self) -> Option<(i64, IntKind)> {
        Some((self.0, IntKind::Int64))
    }
}

static METHODS: &[Function] = &[
    Function::new("Hours", &[], |call| fractional(call, HOUR)),
    Function::new("Minutes", &[], |call| fractional(call, MINUTE)),
    Function::new("Seconds", &[], |call| fractional(call, SECOND)),
    Function::new("Milliseconds", &[], |call| Ok(Value::int64(this(call)?.0 / MILLISECOND))),
    Function::new("Microseconds", &[], |call| Ok(Value::int64(this(call)?.0 / MICROSECOND))),
    Function::new("Nanoseconds", &[], |call| Ok(Value::int64(this(call)?.0))),
    Function::new("String", &[], |call| Ok(this(call)?.to_string().into())),
    Function::new("Abs", &[], |call| Ok(Value::object(Duration(this(call)?.0.saturating_abs())))),
    Function::new("Round", &[DURATION], |call| Ok(Value::object(this(call)?.round(call.int(0))))),
    Function::new("Truncate", &[DURATION], |call| Ok(Value::object(this(call)?.truncate(call.int(0))))),
];

fn this(call: &Call<'_>) -> Result<Duration, Fault> {
    call.this().copied()
}

fn fractional(call: &Call<'_>, unit: i64) -> Outcome {
    Ok(this(call)?.in_units(unit).into())
}
