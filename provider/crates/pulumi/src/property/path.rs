//! Pulumi's property paths, such as `spec.ports[0]["example.com/name"]`.

use davit_marks::segments;
use serde_json::Value;

use super::Error;

/// The property path of the place that a JSON pointer names. `value` tells indices from keys made of digits.
pub fn property_path(value: &Value, pointer: &str) -> String {
    let (mut path, mut parent) = (String::new(), Some(value));
    for segment in segments(pointer) {
        if let (Some(Value::Array(items)), Ok(index)) = (parent, segment.parse::<usize>()) {
            path += &format!("[{index}]");
            parent = items.get(index);
            continue;
        }
        if !is_identifier(&segment) {
            path += &format!("[\"{}\"]", segment.replace('"', "\\\""));
        } else if path.is_empty() {
            path += &segment;
        } else {
            path += &format!(".{segment}");
        }
        parent = parent.and_then(|parent| parent.get(&segment));
    }
    path
}

/// The keys and indices that a property path walks through. The wildcard stays `*`.
pub fn parse_property_path(path: &str) -> Result<Vec<String>, Error> {
    let invalid = |problem| Error::Path { path: path.to_owned(), problem };
    let (mut keys, mut rest) = (Vec::new(), path);
    loop {
        let (key, after) = next_key(rest).map_err(invalid)?;
        keys.push(key);
        if after.is_empty() {
            return Ok(keys);
        }
        rest = match after.strip_prefix('.') {
            Some(rest) => rest,
            None if after.starts_with('[') => after,
            None => return Err(invalid("a bracket must be followed by a dot or another bracket")),
        };
    }
}

fn next_key(text: &str) -> Result<(String, &str), &'static str> {
    if let Some(quoted) = text.strip_prefix("[\"") {
        // Only quotes are escaped in Pulumi's syntax: any other backslash stands for itself.
        let mut quotes = quoted.match_indices('"').map(|(at, _)| at);
        let end = quotes.find(|&at| !quoted[..at].ends_with('\\')).ok_or("a quote is not closed")?;
        let rest = quoted[end + 1..].strip_prefix(']').ok_or("a bracket is not closed")?;
        Ok((quoted[..end].replace("\\\"", "\""), rest))
    } else if let Some(bracketed) = text.strip_prefix('[') {
        let (index, rest) = bracketed.split_once(']').ok_or("a bracket is not closed")?;
        match index.parse::<usize>() {
            Ok(index) => Ok((index.to_string(), rest)),
            Err(_) if index == "*" => Ok((index.to_owned(), rest)),
            Err(_) => Err("brackets hold an index, * or a quoted key"),
        }
    } else {
        let (key, rest) = text.split_at(text.find(['.', '[']).unwrap_or(text.len()));
        if key.is_empty() { Err("a key is missing") } else { Ok((key.to_owned(), rest)) }
    }
}

fn is_identifier(key: &str) -> bool {
    key.starts_with(|c: char| !c.is_ascii_digit()) && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn pointers_become_paths_that_parse_back() {
        let value = json!({"a": {"list": [{"0": 1}], "80": "http"}});
        for (pointer, path) in [
            ("/a/list/0/0", r#"a.list[0]["0"]"#),
            ("/a/list/5/name", "a.list[5].name"),
            ("/a/80", r#"a["80"]"#),
            ("/x.io~1name/b", r#"["x.io/name"].b"#),
            (r#"/a/say "hi"]"#, r#"a["say \"hi\"]"]"#),
            ("/a/", r#"a[""]"#),
        ] {
            assert_eq!(property_path(&value, pointer), path);
            assert_eq!(parse_property_path(path).unwrap(), segments(pointer).collect::<Vec<_>>());
        }
    }

    #[test]
    fn wildcards_and_loose_keys_parse() {
        assert_eq!(parse_property_path(r#"a[*].*.my-key.["b"]"#).unwrap(), ["a", "*", "*", "my-key", "b"]);
    }

    #[test]
    fn malformed_paths_are_refused() {
        for path in ["", ".a", "a.", "a..b", "a[", "a[x]", "a[-1]", "a[0]b", r#"a["b"#, r#"a["b""#] {
            assert!(parse_property_path(path).is_err(), "{path}");
        }
    }
}
