//! Reading a time by a Go layout.

use jiff::civil;

use super::layout::{self, MONTHS, Padding, Piece, Unit, WEEKDAYS};
use super::{Time, Zone};

pub(super) fn parse(layout: &str, text: &str) -> Option<Time> {
    let pieces: Vec<_> = layout::pieces(layout).collect();
    let mut reader = Reader { rest: text, ..Reader::default() };
    for (index, &piece) in pieces.iter().enumerate() {
        // A run of spaces in the layout counts as one.
        if piece == Piece::Literal(' ') && index > 0 && pieces[index - 1] == piece {
            continue;
        }
        reader.read(piece)?;
        // Seconds may have a fraction even if the layout shows none.
        let next_element = || pieces[index + 1..].iter().find(|piece| !matches!(piece, Piece::Literal(_)));
        if matches!(piece, Piece::Number(Unit::Second, _)) && !matches!(next_element(), Some(Piece::Fraction(_))) {
            reader.fraction(None);
        }
    }
    reader.finish()
}

/// The unread text, and the fields read so far.
#[derive(Default)]
struct Reader<'a> {
    rest: &'a str,
    year: i16,
    month: Option<i8>,
    day: Option<i8>,
    day_of_year: Option<i16>,
    hour: i8,
    minute: i8,
    second: i8,
    nanosecond: i32,
    is_afternoon: Option<bool>,
    offset: Option<i32>,
    zone: &'a str,
}

impl<'a> Reader<'a> {
    fn read(&mut self, piece: Piece<'_>) -> Option<()> {
        match piece {
            Piece::Literal(' ') if self.rest.is_empty() => {}
            Piece::Literal(' ') => self.rest = self.rest.strip_prefix(' ')?.trim_start_matches(' '),
            Piece::Literal(character) => self.rest = self.rest.strip_prefix(character)?,
            Piece::Number(unit, padding) => self.number(unit, padding)?,
            Piece::MonthName { short } => self.month = Some(self.name(&MONTHS, short)? as i8 + 1),
            Piece::WeekdayName { short } => drop(self.name(&WEEKDAYS, short)?),
            Piece::Meridiem(words) => {
                let word = self.take(2)?;
                self.is_afternoon = Some(words.iter().position(|known| *known == word)? == 1);
            }
            Piece::ZoneName => self.zone = self.take(zone_name_length(self.rest)?)?,
            Piece::Offset(spelling) if spelling.starts_with('Z') && self.rest.starts_with('Z') => {
                (self.rest, self.zone) = (&self.rest[1..], "UTC");
            }
            Piece::Offset(spelling) => self.offset = Some(self.read_offset(spelling)?),
            Piece::Fraction(spelling) if spelling.ends_with('9') => drop(self.fraction(None)),
            Piece::Fraction(spelling) => self.fraction(Some(spelling.len() - 1))?,
        }
        Some(())
    }

    fn take(&mut self, length: usize) -> Option<&'a str> {
        let (taken, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        Some(taken)
    }

    fn digits(&mut self, fewest: usize, most: usize) -> Option<i16> {
        let length = self.rest.bytes().take(most).take_while(u8::is_ascii_digit).count();
        self.take(length).filter(|digits| digits.len() >= fewest)?.parse().ok()
    }

    fn number(&mut self, unit: Unit, padding: Padding) -> Option<()> {
        let number = match padding {
            Padding::Zeros(width) if unit != Unit::Hour => self.digits(width, width)?,
            Padding::Spaces(width) => {
                self.take(self.rest.bytes().take(width - 1).take_while(|&byte| byte == b' ').count());
                self.digits(1, width)?
            }
            _ => self.digits(1, 2)?,
        };
        match unit {
            Unit::Year => self.year = number,
            Unit::ShortYear => self.year = number + if number >= 69 { 1900 } else { 2000 },
            Unit::Month => self.month = Some(number as i8),
            Unit::Day => self.day = Some(number as i8),
            Unit::DayOfYear => self.day_of_year = Some(number),
            Unit::Hour12 if number > 12 => return None,
            Unit::Hour | Unit::Hour12 => self.hour = number as i8,
            Unit::Minute => self.minute = number as i8,
            Unit::Second => self.second = number as i8,
        }
        Some(())
    }

    fn name(&mut self, names: &[&str], short: bool) -> Option<usize> {
        names.iter().position(|name| {
            let name = if short { &name[..3] } else { name };
            self.rest.get(..name.len()).is_some_and(|word| word.eq_ignore_ascii_case(name))
                && self.take(name.len()).is_some()
        })
    }

    /// Reads a point and so many digits, or else all that there are. Reads nothing if it fails.
    fn fraction(&mut self, count: Option<usize>) -> Option<()> {
        let after_point = self.rest.strip_prefix(['.', ','])?;
        let available = after_point.bytes().take_while(u8::is_ascii_digit).count();
        let length = Some(count.unwrap_or(available)).filter(|length| (1..=available).contains(length))?;
        self.nanosecond = format!("{:0<9.9}", &after_point[..length]).parse().ok()?;
        self.rest = &after_point[length..];
        Some(())
    }

    fn read_offset(&mut self, spelling: &str) -> Option<i32> {
        let sign = match self.take(1)? {
            "+" => 1,
            "-" => -1,
            _ => return None,
        };
        let (count, separator) = layout::offset_form(spelling);
        let mut seconds = 0;
        for (index, (size, largest)) in [(3600, 24), (60, 60), (1, 60)].into_iter().take(count).enumerate() {
            if index > 0 {
                self.rest = self.rest.strip_prefix(separator)?;
            }
            seconds += size * i32::from(self.digits(2, 2).filter(|&field| field <= largest)?);
        }
        Some(sign * seconds)
    }

    fn finish(self) -> Option<Time> {
        let date = match self.day_of_year {
            Some(day) => Some(civil::Date::new(self.year, 1, 1).ok()?.with().day_of_year(day).build().ok()?)
                .filter(|date| self.month.is_none_or(|month| month == date.month()))
                .filter(|date| self.day.is_none_or(|day| day == date.day()))?,
            None => civil::Date::new(self.year, self.month.unwrap_or(1), self.day.unwrap_or(1)).ok()?,
        };
        let hour = match (self.is_afternoon, self.hour) {
            (Some(true), hour @ ..12) => hour + 12,
            (Some(false), 12) => 0,
            (_, hour) => hour,
        };
        let clock = civil::Time::new(hour, self.minute, self.second, self.nanosecond).ok()?;
        let civil = Some(date.to_datetime(clock)).filter(|_| self.rest.is_empty())?;
        match (self.zone, self.offset) {
            ("UTC", _) => Time::from_civil(civil, Zone::utc()),
            ("", None | Some(0)) => Time::from_civil(civil, Zone::local()),
            (name, Some(offset)) => Time::from_civil(civil, Zone::fixed(name, offset)?),
            // Go reads the clock as UTC when it knows only a name, even one such as `GMT+3` that gives the offset.
            (name, None) => {
                let hours = name.strip_prefix("GMT").and_then(|hours| hours.parse().ok()).unwrap_or(0);
                Some(Time::from_civil(civil, Zone::utc())?.in_zone(Zone::fixed(name, hours * 3600)?))
            }
        }
    }
}

/// The length of what Go takes for a zone's abbreviation at the start of `text`.
fn zone_name_length(text: &str) -> Option<usize> {
    let signed_hours = |text: &str| {
        let digits = text.strip_prefix(['+', '-'])?;
        let length = digits.bytes().take_while(u8::is_ascii_digit).count();
        digits[..length].parse().is_ok_and(|hours: u8| hours <= 23).then_some(length + 1)
    };
    let capitals = text.bytes().take_while(u8::is_ascii_uppercase).count();
    match text.as_bytes() {
        [b'U', b'T', b'C', ..] => Some(3),
        [b'G', b'M', b'T', ..] => Some(3 + signed_hours(&text[3..]).unwrap_or(0)),
        [b'+' | b'-', _, _, ..] => signed_hours(text),
        _ if ["ChST", "MeST", "WITA"].iter().any(|name| text.starts_with(name)) => Some(4),
        _ => (capitals == 3 || (matches!(capitals, 4 | 5) && text[..capitals].ends_with('T'))).then_some(capitals),
    }
}
