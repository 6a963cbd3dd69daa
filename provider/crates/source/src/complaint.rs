//! Retells an error of Kustomize without what it quotes.
//!
//! Kustomize quotes patches, literals, keys and whole lines of files, with or without quotation marks, and any of them
//! may be secret. So nothing is passed on but its own known phrases, the names of files and objects, and line numbers.

use std::path::Path;

const OMISSION: &str = "...";
const MOST_PARTS: usize = 60;
/// What Kustomize says was wrong, or what it was doing, separated by `|`.
const PHRASES: &str = "accumulating resources from|accumulating resources|accumulating components|\
    merging resources from|recursed accumulation of path|loading KV pairs|\
    env source files|file sources|literal sources|invalid literal source|\
    expected key=value|has invalid utf8 bytes|is not a valid key name|illegally repeats the key|\
    no such file or directory|permission denied|is a directory|is not in or below|cannot be absolute|cycle detected|\
    unable to find one of|Found multiple kustomization files|is empty|invalid Kustomization|unknown field|\
    cannot unmarshal|MalformedYAMLError|error converting YAML to JSON|mapping values are not allowed in this context|\
    did not find expected|could not find expected|found character that cannot start any token|\
    found unexpected end of stream|found unknown escape character|found a tab character|invalid leading UTF-8 octet|\
    invalid trailing UTF-8 octet|control characters are not allowed|unknown anchor|mapping key|already defined at|\
    missing Resource metadata|missing metadata.name|missing kind|wrong node kind|\
    may not add resource with an already registered id|namespace transformation produces ID conflict|\
    no resource matches strategic merge patch|no matches for Id|multiple matches for Id|\
    failed to find unique target for patch|must specify a target for|trouble configuring builtin|PatchTransformer|\
    HelmChartInflationGenerator|unable to parse SM or JSON patch|operation does not apply|doc is missing path|\
    doc is missing key|testing value|must specify --enable-helm|external plugins disabled|\
    does not exist; cannot merge or replace|behavior must be merge or replace|is missing for replacement source|\
    nothing selected by|multiple matches for selector|unable to find field|in replacement target|\
    apiVersion for Kustomization should be|kind should be|failed to run|git fetch|hit timeout|Authentication failed|\
    Could not resolve host|Repository not found|couldn't find remote ref|no 'git' program on path|illegal base64 data";
const EXTENSIONS: [&str; 7] = ["yaml", "yml", "json", "env", "properties", "conf", "txt"];
/// How Kustomize spells the parts that an object's id lacks.
const NO_PARTS: [&str; 5] = ["[noGrp]", "[noVer]", "[noKind]", "[noName]", "[noNs]"];

/// `complaint` is about the kustomization in `folder`.
pub(crate) fn retell(complaint: &str, folder: &Path) -> String {
    let lines: Vec<_> = complaint.lines().filter(|line| !line.starts_with("# Warning")).collect();
    let text = NO_PARTS.iter().fold(lines.join(" "), |text, part| text.replace(part, &part[1..part.len() - 1]));
    let is_break = |letter: char| letter.is_whitespace() || "'\"`[]{}(),;:".contains(letter);
    let (mut rest, mut parts) = (text.trim().trim_start_matches("error:").trim_start_matches("Error:"), Vec::new());
    while parts.len() < MOST_PARTS {
        rest = rest.trim_start_matches(is_break);
        let starts = |phrase: &&str| rest.strip_prefix(phrase).is_some_and(|it| it.chars().next().is_none_or(is_break));
        let phrase = PHRASES.split('|').filter(starts).max_by_key(|phrase| phrase.len()).or_else(|| line_number(rest));
        let Some(word) = phrase.or_else(|| rest.split(is_break).next()).filter(|word| !word.is_empty()) else { break };
        rest = &rest[word.len()..];
        let is_told = phrase.is_some() || is_file(word, folder) || (is_object(word) && is_id_due(&parts));
        let part = if is_told { word } else { OMISSION };
        if parts.last() != Some(&part) {
            parts.push(part);
        }
    }
    parts.join(" ")
}

/// The start of `text`, if that is like `line 12`.
fn line_number(text: &str) -> Option<&str> {
    let digits = text.strip_prefix("line ")?.bytes().take_while(u8::is_ascii_digit).count();
    text.get(.."line ".len() + digits).filter(|_| (1..=5).contains(&digits))
}

fn is_plain(word: &str) -> bool {
    word.chars().all(|letter| letter.is_alphanumeric() || "._-/\\".contains(letter))
}

/// Whether `word` names a file that exists, or clearly one that does not.
fn is_file(word: &str, folder: &Path) -> bool {
    let has_extension = word.rsplit_once('.').is_some_and(|(_, extension)| EXTENSIONS.contains(&extension));
    is_plain(word) && (has_extension || word.starts_with("../") || folder.join(word).exists())
}

/// Whether `word` is like `Deployment.v1.apps/web.shop`.
fn is_object(word: &str) -> bool {
    let kind = word.split_once('/').map(|(kind, _)| kind).filter(|kind| kind.split('.').count() >= 3);
    is_plain(word) && kind.is_some_and(|kind| kind.starts_with(char::is_uppercase))
}

fn is_id_due(parts: &[&str]) -> bool {
    parts.last().is_some_and(|last| [" id", " Id", " patch", " source"].iter().any(|end| last.ends_with(end)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_complaint_keeps_its_cause_and_loses_what_it_quotes() {
        for (complaint, expected) in [
            (
                "error: loading KV pairs: literal sources [a=b] c hunter2]: invalid literal source hunter2, expected key=value\n",
                "loading KV pairs literal sources ... invalid literal source ... expected key=value",
            ),
            (
                "error: env source files: [db.env]: line [80 65] has invalid utf8 bytes : PASSWORD=open sesame\u{fffd}",
                "env source files db.env ... has invalid utf8 bytes ...",
            ),
            ("configmap db illegally repeats the key `hunter2`", "... illegally repeats the key ..."),
            (
                "yaml: line 4: unknown anchor 'hunter2' referenced in File: a.yaml",
                "... line 4 unknown anchor ... a.yaml",
            ),
            ("missing kind in object {{v1 }\nhunter2}", "missing kind ..."),
            (
                "from '../base': lstat /nowhere/hunter2: no such file or directory",
                "... ../base ... no such file or directory",
            ),
            ("failed to run 'git fetch https://me:hunter2@host/a?b=c.yaml'", "failed to run git fetch ..."),
            ("# Warning: old\nno matches for Id Pod.v1.[noGrp]/a.[noNs]", "no matches for Id Pod.v1.noGrp/a.noNs"),
            ("a new complaint about Hunter.two.three/four", "..."),
            ("", ""),
        ] {
            assert_eq!(retell(complaint, Path::new("/nowhere")), expected);
        }
    }
}
