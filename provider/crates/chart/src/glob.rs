//! The two pattern dialects that Helm uses for paths.

/// Braces may nest this deep.
const MAX_NESTING: usize = 32;

/// A compiled pattern for `/`-separated paths.
#[derive(Debug)]
pub(crate) struct Glob(Vec<Part>);

#[derive(Debug)]
enum Part {
    Text(String),
    /// `?`
    One,
    /// `*`
    WithinSegment,
    /// `**`
    Anything,
    Class {
        negated: bool,
        ranges: Vec<(char, char)>,
    },
    Alternatives(Vec<Vec<Part>>),
}

type Chars<'a> = std::iter::Peekable<std::str::Chars<'a>>;

impl Glob {
    /// The dialect of Go's `filepath.Match`, for `.helmignore` and `--show-only`. `None` if malformed.
    pub fn shell(pattern: &str) -> Option<Self> {
        let (mut chars, mut parts) = (pattern.chars().peekable(), Vec::new());
        while let Some(next) = chars.next() {
            match next {
                '*' => parts.push(Part::WithinSegment),
                '?' => parts.push(Part::One),
                '[' => parts.push(shell_class(&mut chars)?),
                '\\' => push_char(&mut parts, chars.next()?),
                other => push_char(&mut parts, other),
            }
        }
        Some(Self(parts))
    }

    /// The dialect of `.Files.Glob`, which adds `**` and `{a,b}`. As in Helm, a malformed pattern matches everything.
    pub fn files(pattern: &str) -> Self {
        Self(files_sequence(&mut pattern.chars().peekable(), 0).unwrap_or_else(|| vec![Part::Anything]))
    }

    pub fn matches(&self, path: &str) -> bool {
        advance(&self.0, path, vec![0]).last() == Some(&path.len())
    }
}

fn push_char(parts: &mut Vec<Part>, next: char) {
    match parts.last_mut() {
        Some(Part::Text(text)) => text.push(next),
        _ => parts.push(Part::Text(next.into())),
    }
}

fn shell_class(chars: &mut Chars) -> Option<Part> {
    let member = |chars: &mut Chars| match chars.next()? {
        '-' | ']' => None,
        '\\' => chars.next(),
        other => Some(other),
    };
    let (negated, mut ranges) = (chars.next_if_eq(&'^').is_some(), Vec::new());
    while ranges.is_empty() || chars.next_if_eq(&']').is_none() {
        let low = member(chars)?;
        ranges.push((low, if chars.next_if_eq(&'-').is_some() { member(chars)? } else { low }));
    }
    Some(Part::Class { negated, ranges })
}

fn files_sequence(chars: &mut Chars, depth: usize) -> Option<Vec<Part>> {
    let mut parts = Vec::new();
    while let Some(next) = chars.next_if(|next| depth == 0 || !matches!(next, ',' | '}')) {
        match next {
            '*' if chars.next_if_eq(&'*').is_some() => parts.push(Part::Anything),
            '*' => parts.push(Part::WithinSegment),
            '?' => parts.push(Part::One),
            '[' => parts.push(files_class(chars)?),
            '{' if depth == MAX_NESTING => return None,
            '{' => {
                let mut alternatives = vec![files_sequence(chars, depth + 1)?];
                while chars.next() == Some(',') {
                    alternatives.push(files_sequence(chars, depth + 1)?);
                }
                parts.push(Part::Alternatives(alternatives));
            }
            '\\' => chars.next().into_iter().for_each(|escaped| push_char(&mut parts, escaped)),
            other => push_char(&mut parts, other),
        }
    }
    Some(parts)
}

/// A class in this dialect is either one range or a list of characters, never a mix.
fn files_class(chars: &mut Chars) -> Option<Part> {
    let negated = chars.next_if_eq(&'!').is_some();
    let mut next = chars.next().filter(|first| *first != ']')?;
    if chars.next_if_eq(&'-').is_some() {
        let high = chars.next()?;
        return (next <= high && chars.next()? == ']').then(|| Part::Class { negated, ranges: vec![(next, high)] });
    }
    let mut ranges = Vec::new();
    while next != ']' {
        let member = if next == '\\' { chars.next()? } else { next };
        ranges.push((member, member));
        next = chars.next()?;
    }
    Some(Part::Class { negated, ranges })
}

/// The ascending offsets at which `parts` can end, given those at which it can start. Nothing backtracks.
fn advance(parts: &[Part], path: &str, mut offsets: Vec<usize>) -> Vec<usize> {
    for part in parts {
        let Some(&first) = offsets.first() else { break };
        let one_char = |accepts: &dyn Fn(char) -> bool| {
            let step = |&at: &usize| path[at..].chars().next().filter(|c| accepts(*c)).map(|c| at + c.len_utf8());
            offsets.iter().filter_map(step).collect()
        };
        let boundaries = (first..=path.len()).filter(|&at| path.is_char_boundary(at));
        offsets = match part {
            Part::Text(text) => {
                offsets.iter().filter(|&&at| path[at..].starts_with(text.as_str())).map(|at| at + text.len()).collect()
            }
            Part::One => one_char(&|c| c != '/'),
            Part::Class { negated, ranges } => {
                one_char(&|c| ranges.iter().any(|&(low, high)| (low..=high).contains(&c)) != *negated)
            }
            Part::Anything => boundaries.collect(),
            Part::WithinSegment => {
                let mut open = false;
                let reached = |&at: &usize| {
                    let reached = open || offsets.binary_search(&at).is_ok();
                    open = reached && !path[at..].starts_with('/');
                    reached
                };
                boundaries.filter(reached).collect()
            }
            Part::Alternatives(choices) => {
                let mut ends: Vec<_> = choices.iter().flat_map(|parts| advance(parts, path, offsets.clone())).collect();
                ends.sort_unstable();
                ends.dedup();
                ends
            }
        };
    }
    offsets
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shell_patterns_stay_within_a_segment() {
        for (pattern, path, expected) in [
            ("*.txt", "é.txt", true),
            ("*.txt", "a/b.txt", false),
            ("a/*/c", "a/b/c", true),
            ("a?c", "a/c", false),
            ("[a-c0-9]x", "7x", true),
            ("[^a-c]x", "bx", false),
            (r"\*", "*", true),
            ("{a,b}", "a", false),
        ] {
            assert_eq!(Glob::shell(pattern).unwrap().matches(path), expected, "{pattern} on {path}");
        }
        for malformed in ["[", "[]", "[a-]", "a\\"] {
            assert!(Glob::shell(malformed).is_none(), "{malformed}");
        }
    }

    #[test]
    fn file_patterns_add_braces_and_double_stars() {
        for (pattern, path, expected) in [
            ("files/**", "files/a/b", true),
            ("files/**.json", "files/a/b.json", true),
            ("files/*", "files/a/b", false),
            ("*.{y{a,}ml,json}", "a.yml", true),
            ("*.{yaml,json}", "a.txt", false),
            ("[!a-c]", "d", true),
            ("[abc]", "d", false),
            ("[a-z0-9]", "malformed/so/anything", true),
        ] {
            assert_eq!(Glob::files(pattern).matches(path), expected, "{pattern} on {path}");
        }
    }

    #[test]
    fn many_stars_do_not_blow_up() {
        assert!(!Glob::files(&format!("{}b", "*a".repeat(60))).matches(&"a".repeat(200)));
    }
}
