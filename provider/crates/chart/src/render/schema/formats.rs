//! The `format` keyword. In doubt a text passes, since refusing what Helm installs is the greater harm.

use std::net::{Ipv4Addr, Ipv6Addr};

/// Whether `text` has the `format`. Any text has a format that we do not know.
pub(super) fn has_format(format: &str, text: &str) -> bool {
    match format {
        "date" => is_date(text),
        "date-time" => is_date_time(text),
        "time" => is_date_time(&format!("2000-01-01T{text}")),
        "duration" => text.starts_with('P') && text.parse::<jiff::Span>().is_ok(),
        "email" => text
            .rsplit_once('@')
            .is_some_and(|(user, host)| !user.is_empty() && (host.starts_with('[') || is_hostname(host))),
        "hostname" => is_hostname(text),
        "ipv4" => text.parse::<Ipv4Addr>().is_ok(),
        "ipv6" => text.parse::<Ipv6Addr>().is_ok(),
        "json-pointer" => text.is_empty() || text.starts_with('/'),
        "uri" | "iri" => text.split_once(':').is_some_and(|(scheme, _)| is_scheme(scheme)),
        "uri-reference" | "iri-reference" => !text.contains('\\'),
        "uuid" => {
            text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
                && text.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
        }
        _ => true,
    }
}

fn is_date(text: &str) -> bool {
    text.len() == "2000-01-01".len() && text.parse::<jiff::civil::Date>().is_ok()
}

fn is_date_time(text: &str) -> bool {
    text.split_once(['T', 't']).is_some_and(|(date, _)| is_date(date)) && text.parse::<jiff::Timestamp>().is_ok()
}

fn is_hostname(text: &str) -> bool {
    let is_label = |label: &str| {
        let allowed = label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        allowed && (1..=63).contains(&label.len()) && !label.starts_with('-') && !label.ends_with('-')
    };
    let name = text.strip_suffix('.').unwrap_or(text);
    name.len() <= 253 && name.split('.').all(is_label)
}

fn is_scheme(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
}
