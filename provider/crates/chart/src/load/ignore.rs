//! `.helmignore`.

use crate::Error;
use crate::glob::Glob;

/// Editors' swap files among the templates are always left out.
const BUILT_IN: &str = "templates/.?*";

pub(crate) struct Ignore(Vec<Rule>);

struct Rule {
    glob: Glob,
    negated: bool,
    folders_only: bool,
    whole_path: bool,
}

impl Ignore {
    pub fn parse(file: &str, text: &str) -> Result<Self, Error> {
        let lines = text.trim_start_matches('\u{feff}').lines().chain([BUILT_IN]).map(str::trim).enumerate();
        let rules = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
        let parse = |(index, line)| Rule::parse(line).map_err(|problem| Error::at_line(file, index + 1, problem));
        rules.map(parse).collect::<Result<_, _>>().map(Self)
    }

    pub fn ignores(&self, path: &str, is_folder: bool) -> bool {
        // Unlike in Git, `!pattern` takes nothing back: it ignores all that does *not* match.
        self.0.iter().any(|rule| rule.matches(path, is_folder) != rule.negated)
    }
}

impl Rule {
    fn parse(line: &str) -> Result<Self, &'static str> {
        if line.contains("**") {
            return Err("double-star (**) syntax is not supported");
        }
        let pattern = line.strip_prefix('!').unwrap_or(line);
        let pattern = pattern.strip_suffix('/').unwrap_or(pattern);
        Ok(Self {
            glob: Glob::shell(pattern.strip_prefix('/').unwrap_or(pattern)).ok_or("syntax error in pattern")?,
            negated: line.starts_with('!'),
            folders_only: line.ends_with('/'),
            whole_path: pattern.contains('/'),
        })
    }

    fn matches(&self, path: &str, is_folder: bool) -> bool {
        let subject = if self.whole_path { path } else { super::files::base_name(path) };
        (is_folder || !self.folders_only) && self.glob.matches(subject)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_match_names_paths_and_folders() {
        let ignore = Ignore::parse(".helmignore", "\u{feff}# note\r\n*.bak\r\n/top\nbuild/\ndocs/*.md\n").unwrap();
        for (path, is_folder, expected) in [
            ("a/b.bak", false, true),
            ("top", false, true),
            ("a/top", false, false),
            ("a/build", true, true),
            ("a/build", false, false),
            ("docs/a.md", false, true),
            ("x/docs/a.md", false, false),
            ("templates/.a.swp", false, true),
        ] {
            assert_eq!(ignore.ignores(path, is_folder), expected, "{path}");
        }
    }

    #[test]
    fn a_negated_rule_ignores_everything_else() {
        let ignore = Ignore::parse(".helmignore", "!*.yaml").unwrap();
        assert!(ignore.ignores("a.txt", false) && !ignore.ignores("a.yaml", false));
    }

    #[test]
    fn a_bad_rule_names_its_line() {
        let error = Ignore::parse("c/.helmignore", "a\n**/b").err().unwrap();
        assert_eq!(error.to_string(), "c/.helmignore:2: double-star (**) syntax is not supported");
    }
}
