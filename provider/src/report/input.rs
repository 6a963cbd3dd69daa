//! Reads the input, and names the mistake if it is not an engine's plan. No message quotes it, since it holds secrets.

use std::io::Read;

use serde_json::Value;

const LARGEST_INPUT: u64 = 256 << 20;

const SAVE_AND_SHOW: &str = "Run `tofu plan -out=plan`, and give the output of `tofu show -json plan`";
const EITHER: &str =
    "Give the output of `tofu show -json PLAN`, `terraform show -json PLAN` or `pulumi preview --json`";

pub enum Document {
    Terraform(Value),
    Pulumi(Value),
}

pub fn read(file: &str) -> Result<Vec<u8>, String> {
    let source: Box<dyn Read> = match file {
        "-" => Box::new(std::io::stdin()),
        _ => Box::new(std::fs::File::open(file).map_err(|error| error.to_string())?),
    };
    let mut bytes = Vec::new();
    if source.take(LARGEST_INPUT + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())? as u64 > LARGEST_INPUT
    {
        return Err(format!("it is larger than {} MiB", LARGEST_INPUT >> 20));
    }
    Ok(bytes)
}

pub fn documents(bytes: &[u8]) -> Result<Vec<Document>, String> {
    if bytes.starts_with(b"PK\x03\x04") {
        return Err(
            "it is a saved plan, which only its engine can read. Give the output of `tofu show -json PLAN` or \
                    `terraform show -json PLAN`"
                .into(),
        );
    }
    let text = davit_yaml::decode(bytes).map_err(|_| format!("it is not text in UTF-8 or UTF-16. {EITHER}"))?;
    let found = serde_json::Deserializer::from_str(&text).into_iter().map(|it| it.map_err(syntax).and_then(recognize));
    let found: Vec<_> = found.collect::<Result<_, _>>()?;
    if found.is_empty() {
        return Err(format!("it is empty, so the command that wrote it may have failed. {EITHER}"));
    }
    Ok(found)
}

fn syntax(error: serde_json::Error) -> String {
    if error.is_eof() {
        return format!("the JSON is cut off at line {}, so the command that wrote it may have failed", error.line());
    }
    format!("it is not JSON ({error}). {EITHER}, without standard error or what a wrapper prints around it")
}

fn recognize(document: Value) -> Result<Document, String> {
    let has = |names: &[&str]| names.iter().any(|name| document.get(name).is_some());
    let are_lists = |names: &[&str]| names.iter().all(|name| document[name].is_array() || document[name].is_null());
    if has(&["@level"]) {
        Err(format!("it is the log that `plan -json` prints, which lacks the objects. {SAVE_AND_SHOW}"))
    } else if has(&["planned_values", "resource_changes", "errored"]) && are_lists(&["resource_changes"]) {
        match document["format_version"].as_str().and_then(|version| version.split('.').next()) {
            None | Some("0" | "1") => Ok(Document::Terraform(document)),
            Some(_) => Err("its format_version is newer than 1, which is the last that this davit reads".into()),
        }
    } else if has(&["valid"]) {
        Err(format!("it is the output of `validate -json`. {SAVE_AND_SHOW}"))
    } else if has(&["lineage", "format_version", "terraform_version"]) && !has(&["resource_changes"]) {
        Err(format!("it is a state and no plan. {SAVE_AND_SHOW}"))
    } else if has(&["encrypted_data"]) {
        Err(format!("it is an encrypted plan or state. {SAVE_AND_SHOW}"))
    } else if has(&["steps", "changeSummary", "diagnostics"]) && are_lists(&["steps", "diagnostics"]) {
        Ok(Document::Pulumi(document))
    } else if has(&["deployment", "checkpoint"]) {
        Err("it is a stack's state and no preview. Give the output of `pulumi preview --json`".into())
    } else if has(&["resourcePlans"]) {
        Err("it is a plan that `--save-plan` wrote. Give the output of `pulumi preview --json`".into())
    } else if has(&["sequence"]) {
        Err("it is a stream of Pulumi's events. Give the output of `pulumi preview --json`, without \
             PULUMI_ENABLE_STREAMING_JSON_PREVIEW"
            .into())
    } else {
        Err(format!("it is JSON, but no plan or preview. {EITHER}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAN: &str = r#"{"format_version": "1.2", "planned_values": {}}"#;

    #[test]
    fn a_plan_is_read_however_a_shell_has_saved_it() {
        let utf16 = format!("\u{feff}{PLAN}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let table: [(Vec<u8>, usize); 4] = [
            (PLAN.into(), 1),
            (format!("\u{feff}{PLAN}\r\n").into(), 1),
            (utf16, 1),
            (format!("{PLAN}\n{{\"steps\": []}}").into(), 2),
        ];
        for (input, count) in table {
            assert_eq!(documents(&input).map(|found| found.len()), Ok(count));
        }
    }

    #[test]
    fn other_input_is_named_and_not_quoted() {
        let table: [(&[u8], &str); 14] = [
            (b" \n", "it is empty"),
            (b"PK\x03\x04hunter2", "a saved plan"),
            (b"\x1f\x8b\x08hunter2", "not text"),
            (b"OpenTofu will perform hunter2", "not JSON (expected value at line 1"),
            (br#"{"resource_changes": ["hunter2"#, "cut off"),
            (br#"{"@level": "info"} {"@level": "hunter2"}"#, "`plan -json`"),
            (br#"{"format_version": "1.0"}"#, "a state"),
            (br#"{"version": 4, "lineage": "hunter2"}"#, "a state"),
            (br#"{"format_version": "2.0", "errored": false}"#, "newer"),
            (br#"{"version": 3, "deployment": {}}"#, "a stack's state"),
            (br#"{"resourcePlans": {}}"#, "--save-plan"),
            (br#"{"sequence": 0}"#, "events"),
            (br#"{"steps": "hunter2"}"#, "no plan or preview"),
            (br#""hunter2""#, "no plan or preview"),
        ];
        for (input, expected) in table {
            let problem = documents(input).err().unwrap();
            assert!(problem.contains(expected) && !problem.contains("hunter2"), "{problem}");
        }
    }
}
