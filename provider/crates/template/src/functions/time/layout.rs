//! Go's time layouts, which spell out the moment `Mon Jan 2 15:04:05 MST 2006`, and formatting by them.

use jiff::civil::DateTime;

pub(super) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(super) const WEEKDAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unit {
    Year,
    ShortYear,
    Month,
    Day,
    DayOfYear,
    Hour,
    Hour12,
    Minute,
    Second,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Padding {
    None,
    Zeros(usize),
    Spaces(usize),
}

/// One element of a layout.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Piece<'a> {
    Literal(char),
    Number(Unit, Padding),
    MonthName {
        short: bool,
    },
    WeekdayName {
        short: bool,
    },
    /// The words for before and after noon.
    Meridiem([&'static str; 2]),
    ZoneName,
    /// As spelled in the layout, such as `Z07:00` or `-0700`.
    Offset(&'a str),
    /// As spelled in the layout, such as `.000` or `,999`. Nines drop trailing zeros.
    Fraction(&'a str),
}

/// Where one spelling starts another, the longer comes first.
const SPELLINGS: &[(&str, Piece<'_>)] = &[
    ("January", Piece::MonthName { short: false }),
    ("Jan", Piece::MonthName { short: true }),
    ("Monday", Piece::WeekdayName { short: false }),
    ("Mon", Piece::WeekdayName { short: true }),
    ("MST", Piece::ZoneName),
    ("PM", Piece::Meridiem(["AM", "PM"])),
    ("pm", Piece::Meridiem(["am", "pm"])),
    ("2006", Piece::Number(Unit::Year, Padding::Zeros(4))),
    ("002", Piece::Number(Unit::DayOfYear, Padding::Zeros(3))),
    ("__2", Piece::Number(Unit::DayOfYear, Padding::Spaces(3))),
    ("_2", Piece::Number(Unit::Day, Padding::Spaces(2))),
    ("01", Piece::Number(Unit::Month, Padding::Zeros(2))),
    ("02", Piece::Number(Unit::Day, Padding::Zeros(2))),
    ("03", Piece::Number(Unit::Hour12, Padding::Zeros(2))),
    ("04", Piece::Number(Unit::Minute, Padding::Zeros(2))),
    ("05", Piece::Number(Unit::Second, Padding::Zeros(2))),
    ("06", Piece::Number(Unit::ShortYear, Padding::Zeros(2))),
    ("15", Piece::Number(Unit::Hour, Padding::Zeros(2))),
    ("1", Piece::Number(Unit::Month, Padding::None)),
    ("2", Piece::Number(Unit::Day, Padding::None)),
    ("3", Piece::Number(Unit::Hour12, Padding::None)),
    ("4", Piece::Number(Unit::Minute, Padding::None)),
    ("5", Piece::Number(Unit::Second, Padding::None)),
];

pub(super) fn pieces(mut layout: &str) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let first = layout.chars().next()?;
        let (length, piece) = element(layout).unwrap_or((first.len_utf8(), Piece::Literal(first)));
        layout = &layout[length..];
        Some(piece)
    })
}

/// The element that starts `layout`, and its length.
fn element(layout: &str) -> Option<(usize, Piece<'_>)> {
    match layout.as_bytes() {
        [b'-' | b'Z', rest @ ..] => {
            let forms = ["070000", "07:00:00", "0700", "07:00", "07"];
            let length = 1 + forms.iter().find(|form| rest.starts_with(form.as_bytes()))?.len();
            Some((length, Piece::Offset(&layout[..length])))
        }
        [b'.' | b',', digit @ (b'0' | b'9'), rest @ ..] => {
            let length = 2 + rest.iter().take_while(|next| *next == digit).count();
            let is_whole = !layout[length..].starts_with(|next: char| next.is_ascii_digit());
            is_whole.then_some((length, Piece::Fraction(&layout[..length])))
        }
        _ if layout.starts_with("_2006") => None,
        _ => {
            let &(spelling, piece) = SPELLINGS.iter().find(|(spelling, _)| layout.starts_with(spelling))?;
            let starts_a_word = matches!(spelling, "Jan" | "Mon")
                && layout[spelling.len()..].starts_with(|next: char| next.is_ascii_lowercase());
            (!starts_a_word).then_some((spelling.len(), piece))
        }
    }
}

/// Formats a wall-clock time that is `offset` seconds east of UTC.
pub(super) fn format(layout: &str, time: DateTime, offset: i32, zone: &str) -> String {
    let name = |name: &str, short| name[..if short { 3 } else { name.len() }].to_owned();
    let format_piece = |piece| match piece {
        Piece::Literal(character) => character.to_string(),
        Piece::Number(unit, padding) => format_number(number(time, unit), padding),
        Piece::MonthName { short } => name(MONTHS[time.month() as usize - 1], short),
        Piece::WeekdayName { short } => name(WEEKDAYS[time.weekday().to_sunday_zero_offset() as usize], short),
        Piece::Meridiem(words) => words[usize::from(time.hour() >= 12)].to_owned(),
        Piece::ZoneName if zone.is_empty() => format_offset("-0700", offset),
        Piece::ZoneName => zone.to_owned(),
        Piece::Offset(spelling) => format_offset(spelling, offset),
        Piece::Fraction(spelling) => {
            let mut text = format!("{}{:09}", &spelling[..1], time.subsec_nanosecond());
            text.truncate(spelling.len());
            if spelling.ends_with('9') {
                text.trim_end_matches('0').trim_end_matches(['.', ',']).to_owned()
            } else {
                text
            }
        }
    };
    pieces(layout).map(format_piece).collect()
}

pub(super) fn number(time: DateTime, unit: Unit) -> i16 {
    match unit {
        Unit::Year => time.year(),
        Unit::ShortYear => time.year().max(0) % 100,
        Unit::Month => time.month().into(),
        Unit::Day => time.day().into(),
        Unit::DayOfYear => time.day_of_year(),
        Unit::Hour => time.hour().into(),
        Unit::Hour12 => ((time.hour() + 11) % 12 + 1).into(),
        Unit::Minute => time.minute().into(),
        Unit::Second => time.second().into(),
    }
}

fn format_number(number: i16, padding: Padding) -> String {
    match padding {
        Padding::None => number.to_string(),
        Padding::Zeros(width) => format!("{number:0width$}", width = width + usize::from(number < 0)),
        Padding::Spaces(width) => format!("{number:width$}"),
    }
}

/// How many of hours, minutes and seconds an offset's spelling has, and what is between them.
pub(super) fn offset_form(spelling: &str) -> (usize, &'static str) {
    (spelling.bytes().filter(u8::is_ascii_digit).count() / 2, if spelling.contains(':') { ":" } else { "" })
}

fn format_offset(spelling: &str, offset: i32) -> String {
    if offset == 0 && spelling.starts_with('Z') {
        return "Z".to_owned();
    }
    let (count, separator) = offset_form(spelling);
    let fields = [offset / 3600, offset / 60 % 60, offset % 60].map(|field| format!("{:02}", field.abs()));
    format!("{}{}", if offset <= -60 { '-' } else { '+' }, fields[..count].join(separator))
}
