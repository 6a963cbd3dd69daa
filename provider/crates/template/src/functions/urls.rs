//! Sprig's `urlParse` and `urlJoin`. They follow Go's `net/url`, which unlike WHATWG parsers normalises almost nothing.

use crate::{Call, Fault, Function, Map, Outcome, Str, Type, Value};

pub(super) static FUNCTIONS: &[Function] =
    &[Function::new("urlParse", &[Type::String], url_parse), Function::new("urlJoin", &[Type::Map], url_join)];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    User,
    Host,
    Path,
    Query,
    Fragment,
}

fn is_plain(byte: u8, part: Part) -> bool {
    let allowed: &[u8] = match part {
        Part::User => b"$&+,;=",
        Part::Host => b"!$&'()*+,;=:[]<>\"",
        Part::Path => b"$&+,/:;=@",
        Part::Query => b"",
        Part::Fragment => b"$&+,/:;=?@!()*",
    };
    byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) || allowed.contains(&byte)
}

pub(super) fn escape(text: &[u8], part: Part) -> String {
    let mut output = String::with_capacity(text.len());
    for byte in text.iter().copied() {
        match byte {
            _ if is_plain(byte, part) => output.push(byte.into()),
            b' ' if part == Part::Query => output.push('+'),
            _ => output.push_str(&format!("%{byte:02X}")),
        }
    }
    output
}

fn invalid(reason: &str) -> Fault {
    Fault::safe(format!("unable to parse url: {reason}"))
}

fn unescape(mut text: &[u8], part: Part) -> Result<Vec<u8>, Fault> {
    let mut output = Vec::with_capacity(text.len());
    while let [byte, rest @ ..] = text {
        text = rest;
        if *byte == b'%' {
            let digit = |index: usize| char::from(*rest.get(index)?).to_digit(16);
            let code = digit(0).zip(digit(1)).map(|(high, low)| (high * 16 + low) as u8);
            let code = code.filter(|code| part != Part::Host || !code.is_ascii() || *code == b'%');
            output.push(code.ok_or_else(|| invalid("invalid URL escape"))?);
            text = &rest[2..];
        } else if part == Part::Host && byte.is_ascii() && !is_plain(*byte, part) {
            return Err(invalid("invalid character in host name"));
        } else {
            output.push(*byte);
        }
    }
    Ok(output)
}

/// The text before the first `separator`, and what follows it if it is there.
fn cut(text: &[u8], separator: u8) -> (&[u8], Option<&[u8]>) {
    memchr::memchr(separator, text).map_or((text, None), |at| (&text[..at], Some(&text[at + 1..])))
}

fn split_scheme(text: &[u8]) -> Result<(&[u8], &[u8]), Fault> {
    let is_scheme = |name: &[u8]| {
        name[0].is_ascii_alphabetic() && name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte))
    };
    match cut(text, b':') {
        ([], Some(_)) => Err(invalid("missing protocol scheme")),
        (scheme, Some(rest)) if is_scheme(scheme) => Ok((scheme, rest)),
        _ => Ok((b"", text)),
    }
}

/// `user:password` with Go's choice of escapes.
fn userinfo(text: &[u8]) -> Result<String, Fault> {
    if !text.iter().all(|byte| is_plain(*byte, Part::User) || b":!'()*%@".contains(byte)) {
        return Err(invalid("invalid userinfo"));
    }
    let parts = text.splitn(2, |byte| *byte == b':').map(|part| Ok(escape(&unescape(part, Part::User)?, Part::User)));
    Ok(parts.collect::<Result<Vec<_>, Fault>>()?.join(":"))
}

/// The host without its port and brackets.
fn hostname<'a>(host: &'a [u8], scheme: &[u8]) -> Result<&'a [u8], Fault> {
    let (name, port) = match host {
        [b'[', rest @ ..] => {
            let end = memchr::memrchr(b']', rest).ok_or_else(|| invalid("missing ']' in host"))?;
            let address = String::from_utf8_lossy(cut(&rest[..end], b'%').0);
            address.parse::<std::net::Ipv6Addr>().map_err(|_| invalid("invalid IP-literal"))?;
            (&rest[..end], &rest[end + 1..])
        }
        _ if host.contains(&b'[') => return Err(invalid("invalid IP-literal")),
        // Database URLs list several hosts with their ports, so only web URLs are held to one colon.
        _ if matches!(scheme, b"http" | b"https") => host.split_at(cut(host, b':').0.len()),
        _ => host.split_at(memchr::memrchr(b':', host).unwrap_or(host.len())),
    };
    match port {
        [] => Ok(name),
        [b':', digits @ ..] if digits.iter().all(u8::is_ascii_digit) => Ok(name),
        _ => Err(invalid("invalid port after host")),
    }
}

fn url_parse(call: &Call<'_>) -> Outcome {
    let (text, fragment) = cut(call.str(0), b'#');
    if text.iter().any(u8::is_ascii_control) {
        return Err(invalid("invalid control character in URL"));
    }
    let (scheme, rest) = split_scheme(text)?;
    let (scheme, (mut path, query)) = (scheme.to_ascii_lowercase(), cut(rest, b'?'));
    let (mut opaque, mut authority): (&[u8], &[u8]) = (b"", b"");
    if !path.starts_with(b"/") && !scheme.is_empty() {
        opaque = std::mem::take(&mut path);
    } else if cut(path, b'/').0.contains(&b':') {
        return Err(invalid("first path segment in URL cannot contain colon"));
    } else if let Some(rest) = path.strip_prefix(b"//").filter(|rest| !scheme.is_empty() || !rest.starts_with(b"/")) {
        (authority, path) = rest.split_at(cut(rest, b'/').0.len());
    }
    let (user, host) =
        memchr::memrchr(b'@', authority).map_or((&b""[..], authority), |at| (&authority[..at], &authority[at + 1..]));
    let host = unescape(host, Part::Host)?;
    let parts: [(&str, Str); 8] = [
        ("hostname", hostname(&host, &scheme)?.into()),
        ("scheme", scheme.into()),
        ("host", host.into()),
        ("path", unescape(path, Part::Path)?.into()),
        ("query", query.unwrap_or_default().into()),
        ("opaque", opaque.into()),
        ("fragment", unescape(fragment.unwrap_or_default(), Part::Fragment)?.into()),
        ("userinfo", userinfo(user)?.into()),
    ];
    Ok(Map::from_iter(parts).into())
}

fn url_join(call: &Call<'_>) -> Outcome {
    let part = |key: &str| match call.map(0).get(key) {
        None => Ok(Str::default()),
        Some(Value::Str(text)) => Ok(text),
        Some(other) => Err(Fault::safe(format!(
            "unable to parse {key} key, must be of type string, but {} found",
            other.kind_name()
        ))),
    };
    let (scheme, opaque, query) = (part("scheme")?, part("opaque")?, part("query")?);
    let (user, host) = (userinfo(&part("userinfo")?)?, escape(&part("host")?, Part::Host));
    let (path, fragment) = (part("path")?, escape(&part("fragment")?, Part::Fragment));
    let path = if path.as_bytes() == b"*" { "*".to_owned() } else { escape(&path, Part::Path) };

    let mut url = Vec::new();
    let mut put = |before: &str, text: &[u8], after: &str| {
        if !text.is_empty() {
            url.extend([before.as_bytes(), text, after.as_bytes()].concat());
        }
    };
    put("", &scheme, ":");
    put("", &opaque, "");
    if opaque.is_empty() {
        let has_authority = !host.is_empty() || !user.is_empty() || (!scheme.is_empty() && !path.is_empty());
        put("", if has_authority { b"//" } else { b"" }, "");
        put("", user.as_bytes(), "@");
        put("", host.as_bytes(), "");
        let before_path = match path.split('/').next().unwrap_or_default() {
            first if !has_authority && first.contains(':') => "./",
            first if !host.is_empty() && !first.is_empty() => "/",
            _ => "",
        };
        put(before_path, path.as_bytes(), "");
    }
    put("?", &query, "");
    put("#", fragment.as_bytes(), "");
    Ok(url.into())
}
