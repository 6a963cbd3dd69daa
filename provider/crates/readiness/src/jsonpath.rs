//! The JSONPath dialect of `kubectl wait`: fields, wildcards, indexes, slices, unions, descent and filters.

use std::cmp::Ordering;

use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Path(Vec<Step>);

#[derive(Clone, Debug, PartialEq)]
enum Step {
    Field(String),
    Children,
    Descendants,
    Index(i64),
    Slice { start: Option<i64>, end: Option<i64>, stride: usize },
    Union(Vec<Step>),
    Filter { left: Path, comparison: Option<(Operator, Operand)> },
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operator {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Clone, Debug, PartialEq)]
enum Operand {
    Literal(Value),
    Path(Path),
}

const OPERATORS: [(&str, Operator); 6] = [
    ("==", Operator::Equal),
    ("!=", Operator::NotEqual),
    ("<=", Operator::LessOrEqual),
    (">=", Operator::GreaterOrEqual),
    ("<", Operator::Less),
    (">", Operator::Greater),
];

const MAX_FILTER_DEPTH: usize = 8;

impl Path {
    /// Parses a path without its braces. The leading dot is optional.
    pub(crate) fn parse(source: &str) -> Result<Path, String> {
        if source.trim().is_empty() {
            return Err("the path is empty".into());
        }
        Path::parse_nested(source, 0)
    }

    fn parse_nested(source: &str, depth: usize) -> Result<Path, String> {
        if depth > MAX_FILTER_DEPTH {
            return Err("filters are nested too deeply".into());
        }
        let source = source.trim();
        let mut rest = source.strip_prefix(['$', '@']).unwrap_or(source);
        let mut steps = Vec::new();
        while !rest.is_empty() {
            if let Some(inside) = rest.strip_prefix('[') {
                let end = find_outside(inside, |tail| tail.starts_with(']')).ok_or("a [ is not closed")?;
                steps.push(parse_brackets(inside[..end].trim(), depth)?);
                rest = &inside[end + 1..];
            } else if let Some(after) = rest.strip_prefix("..") {
                steps.push(Step::Descendants);
                rest = after;
            } else {
                let (step, after) = parse_field(rest.strip_prefix('.').unwrap_or(rest))?;
                steps.push(step);
                rest = after;
            }
        }
        Ok(Path(steps))
    }

    /// Every value that the path leads to.
    pub(crate) fn select<'a>(&self, root: &'a Value) -> Vec<&'a Value> {
        self.0.iter().fold(vec![root], |values, step| values.into_iter().flat_map(|value| step.select(value)).collect())
    }
}

/// The first offset outside quotes, brackets and parentheses at which `matches` accepts the rest of the text.
pub(crate) fn find_outside(source: &str, matches: impl Fn(&str) -> bool) -> Option<usize> {
    let (mut depth, mut quote, mut escaped) = (0_usize, None, false);
    for (offset, character) in source.char_indices() {
        match character {
            _ if escaped => escaped = false,
            '\\' => escaped = true,
            _ if quote.is_some() => quote = quote.filter(|open| *open != character),
            _ if depth == 0 && matches(&source[offset..]) => return Some(offset),
            '"' | '\'' => quote = Some(character),
            '[' | '(' => depth += 1,
            ']' | ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    None
}

/// The text inside a pair of quotes, if it is quoted.
pub(crate) fn unquote(source: &str) -> Option<&str> {
    ['"', '\''].into_iter().find_map(|quote| source.strip_prefix(quote)?.strip_suffix(quote))
}

fn unescape(source: &str) -> String {
    let mut characters = source.chars();
    let mut plain = String::new();
    while let Some(character) = characters.next() {
        plain.extend(if character == '\\' { characters.next() } else { Some(character) });
    }
    plain
}

fn parse_field(source: &str) -> Result<(Step, &str), String> {
    let is_end = |tail: &str| tail.starts_with(|c: char| c.is_whitespace() || ".[](){}=,'\"".contains(c));
    let (field, rest) = source.split_at(find_outside(source, is_end).unwrap_or(source.len()));
    match field {
        "" if rest.starts_with('[') => Ok((Step::Union(Vec::new()), rest)),
        "" if rest.is_empty() => Err("a field name is missing at the end".into()),
        "" => Err(format!("expected a field name at {rest:?}")),
        "*" => Ok((Step::Children, rest)),
        _ => Ok((Step::Field(unescape(field)), rest)),
    }
}

fn parse_brackets(inside: &str, depth: usize) -> Result<Step, String> {
    if let Some(filter) = inside.strip_prefix('?') {
        let filter = filter.trim().strip_prefix('(').and_then(|filter| filter.strip_suffix(')'));
        return parse_filter(filter.ok_or("a filter has the form [?(@.field==\"value\")]")?, depth + 1);
    }
    let mut members = Vec::new();
    let mut rest = inside;
    while let Some(comma) = find_outside(rest, |tail| tail.starts_with(',')) {
        members.push(parse_member(rest[..comma].trim())?);
        rest = &rest[comma + 1..];
    }
    members.push(parse_member(rest.trim())?);
    Ok(Step::Union(members))
}

fn parse_member(member: &str) -> Result<Step, String> {
    if member == "*" {
        return Ok(Step::Children);
    }
    if let Some(field) = unquote(member) {
        return Ok(Step::Field(unescape(field)));
    }
    let invalid = || format!("[{member}] is not an index, a slice or a quoted name");
    let bound = |part: &str| (!part.trim().is_empty()).then(|| part.trim().parse::<i64>()).transpose();
    let bounds = member.split(':').map(bound).collect::<Result<Vec<_>, _>>().map_err(|_| invalid())?;
    match bounds[..] {
        [Some(index)] => Ok(Step::Index(index)),
        [start, end] | [start, end, None] => Ok(Step::Slice { start, end, stride: 1 }),
        [start, end, Some(stride @ 1..)] => Ok(Step::Slice { start, end, stride: stride as usize }),
        _ => Err(invalid()),
    }
}

fn parse_filter(filter: &str, depth: usize) -> Result<Step, String> {
    let Some(at) = find_outside(filter, |tail| tail.starts_with(['=', '!', '<', '>'])) else {
        return Ok(Step::Filter { left: Path::parse_nested(filter, depth)?, comparison: None });
    };
    let (operator, right) = OPERATORS
        .iter()
        .find_map(|(symbol, operator)| Some((*operator, filter[at..].strip_prefix(symbol)?.trim())))
        .ok_or("a filter compares with ==, !=, <, <=, > or >=")?;
    if find_outside(right, |tail| tail.starts_with("&&") || tail.starts_with("||")).is_some() {
        return Err("a filter holds one comparison, without && or ||".into());
    }
    let operand = match unquote(right) {
        Some(literal) => Operand::Literal(unescape(literal).into()),
        None if right.starts_with('@') => Operand::Path(Path::parse_nested(right, depth)?),
        None => Operand::Literal(serde_json::from_str(right).map_err(|_| format!("put {right:?} in quotes"))?),
    };
    Ok(Step::Filter { left: Path::parse_nested(&filter[..at], depth)?, comparison: Some((operator, operand)) })
}

impl Step {
    fn select<'a>(&self, value: &'a Value) -> Vec<&'a Value> {
        let list = crate::fields::items(value);
        let from_start = |index: i64| if index < 0 { index + list.len() as i64 } else { index };
        match self {
            Step::Field(field) => value.get(field).into_iter().collect(),
            Step::Children => children(value),
            Step::Descendants => {
                let mut found = vec![value];
                let mut next = 0;
                while let Some(parent) = found.get(next) {
                    found.extend(children(parent));
                    next += 1;
                }
                found
            }
            Step::Index(index) => {
                usize::try_from(from_start(*index)).ok().and_then(|index| list.get(index)).into_iter().collect()
            }
            Step::Slice { start, end, stride } => {
                let position = |bound: i64| from_start(bound).max(0) as usize;
                let (start, end) = (start.map_or(0, position), end.map_or(list.len(), position));
                list.iter().take(end).skip(start).step_by(*stride).collect()
            }
            // The dot of `.['name']` selects nothing by itself.
            Step::Union(members) if members.is_empty() => vec![value],
            Step::Union(members) => members.iter().flat_map(|member| member.select(value)).collect(),
            Step::Filter { left, comparison } => list.iter().filter(|item| passes(item, left, comparison)).collect(),
        }
    }
}

fn children(value: &Value) -> Vec<&Value> {
    match value {
        Value::Array(list) => list.iter().collect(),
        Value::Object(map) => map.values().collect(),
        _ => Vec::new(),
    }
}

fn passes(item: &Value, left: &Path, comparison: &Option<(Operator, Operand)>) -> bool {
    let lefts = left.select(item);
    let Some((operator, operand)) = comparison else { return !lefts.is_empty() };
    let rights = match operand {
        Operand::Literal(literal) => vec![literal],
        Operand::Path(path) => path.select(item),
    };
    lefts.iter().any(|left| rights.iter().any(|right| operator.holds(left, right)))
}

impl Operator {
    fn holds(self, left: &Value, right: &Value) -> bool {
        let order = match (left, right) {
            (Value::Number(_), Value::Number(_)) => left.as_f64().partial_cmp(&right.as_f64()),
            (Value::String(left), Value::String(right)) => Some(left.cmp(right)),
            _ => (left == right).then_some(Ordering::Equal),
        };
        match self {
            Operator::Equal => order.is_some_and(Ordering::is_eq),
            Operator::NotEqual => !order.is_some_and(Ordering::is_eq),
            Operator::Less => order.is_some_and(Ordering::is_lt),
            Operator::LessOrEqual => order.is_some_and(Ordering::is_le),
            Operator::Greater => order.is_some_and(Ordering::is_gt),
            Operator::GreaterOrEqual => order.is_some_and(Ordering::is_ge),
        }
    }
}
