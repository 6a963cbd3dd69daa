//! Passes the rendered objects and hooks through a user's program, and carries their marks over to what it prints.

mod namesakes;

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::process::{Command, Stdio};

use davit_marks::{Marked, Marks, SHORTEST_SECRET, Secrets, child};
use serde_json::{Value as Json, json};

use super::documents::{self, LargeNumbers, Output};
use super::manifest::parse_stream;
use crate::findings::Findings;
use crate::{Error, Manifest, Rendered};

/// Helm's own annotation for the template of each object. It comes off again afterwards.
const SOURCE: &str = "postrenderer.helm.sh/postrender-filename";
const EVENTS: &str = "/metadata/annotations/helm.sh~1hook";
const GENERATED_SOURCE: &str = "generated-by-postrender.yaml";

impl Rendered {
    /// Replaces the objects and hooks by what `command`, a program and its arguments, makes of them. No shell is involved.
    ///
    /// Unless `with_hooks` is set, the hooks stay as they are and the program does not see them, as in Helm 3.
    pub fn post_render(&mut self, command: &[String], with_hooks: bool) -> Result<(), Error> {
        let Some((program, arguments)) = command.split_first() else { return Ok(()) };
        let name = format!("the post-renderer {program}");
        let mut before = Vec::new();
        self.documents.iter().try_for_each(|document| self.add_objects(document, &mut before))?;
        let to_yaml = |object: &Json| {
            davit_yaml::from_json(object, davit_yaml::Dialect::Standard)
                .map_err(|error| Error::in_file(&name, error.to_string()))
        };
        let pass = |objects: Vec<Json>| {
            let input = objects.iter().map(|object| Ok(format!("---\n{}", to_yaml(object)?)));
            let input = input.collect::<Result<String, Error>>()?;
            let printed = run(program, arguments, input.as_bytes())
                .map_err(|problem| Error::in_file(&name, secrets_in(&before, &self.secrets).scrub(&problem)))?;
            let after = parse_stream(&format!("the output of {name}"), &printed)?;
            // Taken at its word, a program that forgot to print would have the whole release deleted.
            if after.is_empty() && !objects.is_empty() {
                return Err(Error::in_file(&name, "it printed no objects"));
            }
            Ok(after)
        };
        let (shown, withheld): (Vec<_>, Vec<_>) = before.iter().partition(|it| with_hooks || it.hook.is_none());
        // A program that takes all at once may rely on seeing all, so it gets turns only after it has refused.
        let mut after = pass(shown.iter().copied().map(with_source).collect())
            .or_else(|refusal| namesakes::in_turns(&shown, pass).unwrap_or(Err(refusal)))?;
        after.extend(withheld.into_iter().map(|hook| Marked::from(with_source(hook))));

        let marked_texts = marked_texts(&before, &self.secrets);
        let hidden = Secrets::new(self.secrets.iter().map(String::as_str), before.iter().map(|it| &it.object));
        let given = texts_in(&before);
        (self.outputs, self.carried_marks) = (Vec::new(), Vec::new());
        self.carried_key_stand_ins = before.iter().flat_map(|manifest| manifest.key_stand_ins.clone()).collect();
        for mut object in after {
            let source = take_source(&mut object.value);
            let origins: Vec<_> = before.iter().filter(|manifest| Some(&manifest.source) == source.as_ref()).collect();
            carry_marks(&mut object, &origins, &marked_texts);
            mark_respelt_secrets(&mut object, &given, &hidden);
            self.outputs.push(Output {
                // Only a name that went in comes out, as `--output-dir` writes to it.
                source: origins.first().map_or(GENERATED_SOURCE, |origin| &origin.source).into(),
                subchart: origins.first().map(|origin| origin.subchart.clone()).unwrap_or_default(),
                text: to_yaml(&object.value)?.into_bytes(),
                spans: Vec::new(),
            });
            self.carried_marks.push(object.marks);
        }
        self.documents = documents::classify(&mut self.outputs, &LargeNumbers::default(), &mut Findings::default())?;
        match self.unknown_decided_structure {
            true => Ok(()),
            false => {
                super::cipher_text::GivenCiphers::new(&Default::default(), &[]).check(&self.outputs, &self.documents)
            }
        }
    }
}

fn run(program: &str, arguments: &[String], input: &[u8]) -> Result<String, String> {
    let mut command = Command::new(davit_os::program(program));
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut process = command.spawn().map_err(|error| format!("it cannot be started: {error}"))?;
    let stdin = process.stdin.take();
    let output = std::thread::scope(|scope| {
        // A program that stops reading says why itself, through its exit code.
        scope.spawn(move || stdin.map(|mut stdin| stdin.write_all(input)));
        process.wait_with_output()
    });
    let output = output.map_err(|error| error.to_string())?;
    if !output.status.success() {
        return Err(format!("it ended with {}: {}", output.status, String::from_utf8_lossy(&output.stderr).trim()));
    }
    String::from_utf8(output.stdout).map_err(|_| "its output is not UTF-8".into())
}

/// What a failing program may quote of its input and must not show. A Secret's data need not be marked yet.
fn secrets_in(manifests: &[Manifest], texts: &[String]) -> Secrets {
    let objects = || manifests.iter().map(|manifest| &manifest.object);
    let secrets = objects().filter(|object| object.value["kind"] == "Secret");
    let maps = secrets.flat_map(|secret| ["data", "stringData"].map(|field| secret.value[field].as_object()));
    let data = maps.flatten().flat_map(|map| map.values().filter_map(Json::as_str));
    Secrets::new(texts.iter().map(String::as_str).chain(data), objects())
}

fn with_source(manifest: &Manifest) -> Json {
    let mut object = manifest.object.value.clone();
    if !object["metadata"]["annotations"].is_object() {
        object["metadata"]["annotations"] = json!({});
    }
    object["metadata"]["annotations"][SOURCE] = manifest.source.as_str().into();
    object
}

fn take_source(object: &mut Json) -> Option<String> {
    let source = davit_marks::remove(object, &child("/metadata/annotations", SOURCE))?;
    if object["metadata"]["annotations"] == json!({}) {
        davit_marks::remove(object, "/metadata/annotations");
    }
    source.as_str().map(Into::into)
}

/// Every marked text that is long enough to be recognised elsewhere.
fn marked_texts(manifests: &[Manifest], secrets: &[String]) -> HashMap<String, Marks> {
    let mut texts: HashMap<_, _> = secrets.iter().map(|secret| (secret.clone(), Marks::GENERATED)).collect();
    for Manifest { object, .. } in manifests.iter().filter(|manifest| !manifest.object.marks.is_empty()) {
        visit_scalars(&object.value, "", &mut |pointer, scalar| {
            if let Some(text) = scalar.as_str().filter(|_| !object.at(pointer).is_empty()) {
                *texts.entry(text.into()).or_default() |= object.at(pointer);
            }
        });
    }
    texts.retain(|text, _| text.len() >= SHORTEST_SECRET);
    texts
}

/// A field keeps the marks of its place, and takes those of any marked text that it holds, wherever it has moved.
fn carry_marks(object: &mut Marked, origins: &[&Manifest], marked_texts: &HashMap<String, Marks>) {
    let alike: Vec<_> = origins
        .iter()
        .map(|origin| &origin.object)
        .filter(|origin| origin.value["kind"] == object.value["kind"])
        .collect();
    let named = || alike.iter().filter(|origin| origin.value["metadata"]["name"] == object.value["metadata"]["name"]);
    // One template may hold several hooks of one name, for different events.
    let same = named().find(|origin| origin.value.pointer(EVENTS) == object.value.pointer(EVENTS)).or(named().next());
    let candidates = same.map_or(&alike[..], std::slice::from_ref);
    let is_same_in = |origin: &Marked, at: &str| origin.value.pointer(at) == object.value.pointer(at);
    let mut found = Vec::new();
    for (origin, (at, marks)) in candidates.iter().flat_map(|it| it.marks.iter().map(move |place| (it, place))) {
        found.push((at.clone(), if is_same_in(origin, at) { *marks } else { marks.with_general_stand_in() }));
    }
    let marked_values: Vec<_> = candidates
        .iter()
        .flat_map(|origin| origin.marks.iter().filter_map(|(at, marks)| Some((origin.value.pointer(at)?, *marks))))
        .collect();
    visit_scalars(&object.value, "", &mut |pointer, scalar| {
        if same.is_some_and(|origin| is_same_in(origin, pointer)) {
            return;
        }
        let held = marked_texts
            .iter()
            .filter(|(text, _)| scalar.as_str().is_some_and(|scalar| scalar.contains(text.as_str())));
        let moved = marked_values.iter().filter(|(value, _)| *value == scalar).map(|(_, marks)| marks);
        let held = held.map(|(text, marks)| match marks.has(Marks::GENERATED) {
            _ if scalar == text.as_str() => *marks,
            true => *marks | Marks::PARTIAL,
            false => marks.with_general_stand_in(),
        });
        found.extend(held.chain(moved.copied()).map(|marks| (pointer.to_owned(), marks)));
    });
    for (pointer, marks) in found {
        if object.value.pointer(&pointer).is_some() {
            object.mark(pointer, marks);
        }
    }
}

fn texts_in(manifests: &[Manifest]) -> HashSet<String> {
    let mut texts = HashSet::new();
    for manifest in manifests {
        visit_scalars(&manifest.object.value, "", &mut |_, scalar| texts.extend(scalar.as_str().map(Into::into)));
    }
    texts
}

/// Marks the texts that the program wrote itself, if they hold a secret in another spelling, such as base64.
fn mark_respelt_secrets(object: &mut Marked, given: &HashSet<String>, secrets: &Secrets) {
    let mut found = Vec::new();
    visit_scalars(&object.value, "", &mut |pointer, scalar| {
        // A secret name would change the object's identity in the state.
        let is_open =
            !matches!(pointer, "/metadata/name" | "/metadata/namespace") && !object.at(pointer).has(Marks::HIDDEN);
        if is_open && scalar.as_str().is_some_and(|text| !given.contains(text) && secrets.are_in(text)) {
            found.push(pointer.to_owned());
        }
    });
    found.into_iter().for_each(|pointer| object.mark(pointer, Marks::SECRET));
}

fn visit_scalars(value: &Json, pointer: &str, visit: &mut impl FnMut(&str, &Json)) {
    match value {
        Json::Object(fields) => {
            fields.iter().for_each(|(name, field)| visit_scalars(field, &child(pointer, name), visit))
        }
        Json::Array(items) => {
            items.iter().enumerate().for_each(|(index, item)| visit_scalars(item, &format!("{pointer}/{index}"), visit))
        }
        scalar => visit(pointer, scalar),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_that_the_program_encodes_or_decodes_is_marked() {
        // The second secret is `k3Yv7Qw1xZ`, as a Secret's `data` has it.
        let secrets = Secrets::new(["Zq8xK2mP9vLw", "azNZdjdRdzF4Wg=="], []);
        for (text, is_secret) in [
            ("WnE4eEsybVA5dkx3", true),
            ("Basic dTpacTh4SzJtUDl2THc=", true),
            ("--key=k3Yv7Qw1xZ", true),
            ("c29tZXRoaW5nIGVsc2U=", false),
        ] {
            let mut object = Marked::from(json!({"new": text}));
            mark_respelt_secrets(&mut object, &HashSet::new(), &secrets);
            assert_eq!(object.at("/new").has(Marks::SECRET), is_secret, "{text}");
        }
    }

    #[test]
    fn a_secret_stays_marked_where_it_is_moved_or_copied() {
        let mut object = Marked::from(json!({"kind": "Pod", "args": ["hunter2"], "pin": 42}));
        object.mark("/args/0", Marks::SECRET);
        object.mark("/pin", Marks::SECRET);
        let before = [Manifest {
            source: "a".into(),
            subchart: Vec::new(),
            object,
            key_stand_ins: Default::default(),
            from_crds: false,
            hook: None,
            text: String::new(),
        }];
        let mut after =
            Marked::from(json!({"kind": "Pod", "args": ["-v", "-p=hunter2"], "code": 42, "other": "plain"}));
        carry_marks(&mut after, &[&before[0]], &marked_texts(&before, &[]));
        assert_eq!(
            [after.at("/args/1"), after.at("/code"), after.at("/other")],
            [Marks::SECRET, Marks::SECRET, Marks::NONE]
        );
    }
}
