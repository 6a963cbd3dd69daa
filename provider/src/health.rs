//! `davit health`: the verdict on objects in a file, so that a rule can be tried without a cluster.

use std::collections::HashMap;
use std::error::Error;
use std::io::{Read, Write};

use davit_readiness::fields::{group_of, items, name_of, text, uid_of};
use davit_readiness::{Context, Definition, Judge, Predicate, Verdict, cron_failure};
use serde_json::{Value, json};

const LARGEST_INPUT: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// YAML or JSON with one object, several or a List; `-` is standard input. May be repeated.
    #[arg(short, long = "filename", value_name = "FILE", required = true)]
    files: Vec<String>,
    /// `json` prints one line of JSON for each object.
    #[arg(short, long, value_enum, default_value = "text")]
    output: crate::Format,
    /// A test that must hold, as in a waitFor rule's `success`. May be repeated.
    #[arg(long, visible_alias = "wait-for", value_name = "TEST")]
    success: Vec<Predicate>,
    /// A test that fails the object, as in a waitFor rule's `failure`. May be repeated.
    #[arg(long, visible_alias = "fail-on", value_name = "TEST")]
    failure: Vec<Predicate>,
    /// Use the general reading also for the projects that davit has a rule for.
    #[arg(long)]
    no_project_rules: bool,
}

pub fn run(arguments: &Args) -> Result<(), Box<dyn Error>> {
    let mut objects = Vec::new();
    for file in &arguments.files {
        let name = if file == "-" { "standard input" } else { file };
        objects.extend(read(file).map_err(|problem| format!("{name}: {problem}"))?);
    }
    let crds: Vec<_> = objects.iter().filter(|object| object["kind"] == "CustomResourceDefinition").collect();
    let mut owned: HashMap<_, Vec<_>> = HashMap::new();
    for object in &objects {
        items(&object["metadata"]["ownerReferences"])
            .iter()
            .for_each(|it| owned.entry(text(&it["uid"])).or_default().push(object));
    }
    let verdicts = objects.iter().map(|object| judge(object, &crds, &owned, arguments));
    let verdicts: Vec<_> = verdicts.collect::<Result<_, _>>()?;
    let mut out = std::io::stdout().lock();
    for (object, verdict) in objects.iter().map(title).zip(verdicts) {
        let (verdict, reason) = match verdict {
            Verdict::Ready { note } => ("ready", note.unwrap_or_default()),
            Verdict::Waiting { status } => ("waiting", status),
            Verdict::Failed { reason } => ("failed", reason),
        };
        match arguments.output {
            crate::Format::Json => {
                writeln!(out, "{}", json!({"object": object, "verdict": verdict, "reason": reason}))?
            }
            crate::Format::Text if reason.is_empty() => writeln!(out, "{verdict:8} {object}")?,
            crate::Format::Text => writeln!(out, "{verdict:8} {object}: {reason}")?,
        }
    }
    Ok(())
}

fn title(object: &Value) -> String {
    let parts = [text(&object["kind"]), text(&object["metadata"]["namespace"]), name_of(object)];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/")
}

/// `owned` holds the objects of the input by the uid of their owner.
fn judge(
    object: &Value,
    crds: &[&Value],
    owned: &HashMap<&str, Vec<&Value>>,
    arguments: &Args,
) -> Result<Verdict, String> {
    let (mut rule, _) = davit_release::annotated(object).map_err(|problem| format!("{}: {problem}", title(object)))?;
    for (annotated, given) in [(&mut rule.success, &arguments.success), (&mut rule.failure, &arguments.failure)] {
        if !given.is_empty() {
            annotated.clone_from(given);
        }
    }
    let api_version = text(&object["apiVersion"]);
    let is_own =
        |crd: &&&Value| crd["spec"]["group"] == group_of(api_version) && crd["spec"]["names"]["kind"] == object["kind"];
    let definition = crds.iter().find(is_own).and_then(|crd| Definition::of(crd, api_version));
    let of_kind = |owner: &Value, kind: &'static str| {
        owned.get(uid_of(owner)).into_iter().flatten().copied().filter(move |it| it["kind"] == kind)
    };
    let replica_sets: Vec<_> = of_kind(object, "ReplicaSet").collect();
    let pods: Vec<_> = replica_sets.iter().chain([&object]).flat_map(|owner| of_kind(owner, "Pod")).collect();
    if let Some(failure) =
        cron_failure(object, &of_kind(object, "Job").collect::<Vec<_>>()).filter(|_| object["kind"] == "CronJob")
    {
        return Ok(Verdict::failed(failure));
    }
    let context = Context {
        pods: Some(pods).filter(|pods| !pods.is_empty()),
        replica_sets,
        has_status_subresource: definition.as_ref().is_none_or(|definition| definition.has_status_subresource),
        definition: definition.as_ref(),
        ignores_project_rules: arguments.no_project_rules,
        ..Context::default()
    };
    Ok(Judge::at_rest(&rule, object, &context).verdict)
}

fn read(file: &str) -> Result<Vec<Value>, Box<dyn Error>> {
    let source: Box<dyn Read> =
        if file == "-" { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(file)?) };
    let mut bytes = Vec::new();
    if source.take(LARGEST_INPUT + 1).read_to_end(&mut bytes)? as u64 > LARGEST_INPUT {
        return Err(format!("it is larger than {} MiB", LARGEST_INPUT >> 20).into());
    }
    objects_in(&davit_yaml::decode(&bytes)?)
}

fn objects_in(input: &str) -> Result<Vec<Value>, Box<dyn Error>> {
    // Several JSON documents in a row, as jq prints them, are not YAML.
    let as_json: Result<Vec<Value>, _> = serde_json::Deserializer::from_str(input).into_iter().collect();
    let documents = as_json.or_else(|_| davit_yaml::to_json_documents(input))?;
    if documents.iter().all(Value::is_null) {
        return Err("it holds no object".into());
    }
    let mut objects = Vec::new();
    for (index, document) in documents.into_iter().enumerate().filter(|(_, document)| !document.is_null()) {
        collect(document, &format!("document {}", index + 1), &mut objects)?;
    }
    Ok(objects)
}

fn collect(mut document: Value, place: &str, objects: &mut Vec<Value>) -> Result<(), String> {
    if text(&document["kind"]).ends_with("List") && document["items"].is_array() {
        document = document["items"].take();
    }
    match document {
        Value::Array(items) => {
            let mut numbered = items.into_iter().zip(1..);
            numbered.try_for_each(|(item, number)| collect(item, &format!("{place}, item {number}"), objects))
        }
        object => match ["apiVersion", "kind"].into_iter().find(|field| text(&object[field]).is_empty()) {
            Some(field) => Err(format!("{place} is not a Kubernetes object: it has no {field}")),
            None => {
                objects.push(object);
                Ok(())
            }
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn objects_are_found_in_every_usual_form_and_faults_are_placed() {
        let one = r#"{"apiVersion": "v1", "kind": "Pod"}"#;
        let table = [
            (format!("{one}\n{one}"), Ok(2)),
            (format!("[{one}, {one}]"), Ok(2)),
            (format!("---\r\n{one}\r\n---\r\n# nothing\r\n---\r\nkind: List\r\nitems: [{one}, {one}]\r\n"), Ok(3)),
            ("kind: List\nitems: []".into(), Ok(0)),
            (String::new(), Err("it holds no object")),
            ("just text".into(), Err("document 1 is not a Kubernetes object: it has no apiVersion")),
            (
                format!("[{one}, {{\"apiVersion\": \"v1\"}}]"),
                Err("document 1, item 2 is not a Kubernetes object: it has no kind"),
            ),
            ("a: 1\nb: [\n".into(), Err("line 3")),
        ];
        for (input, expected) in table {
            match (objects_in(&input), expected) {
                (Ok(objects), Ok(count)) => assert_eq!(objects.len(), count, "{input}"),
                (Err(error), Err(problem)) => assert!(error.to_string().contains(problem), "{error}"),
                (found, _) => panic!("{input}: {found:?}"),
            }
        }
    }
}
