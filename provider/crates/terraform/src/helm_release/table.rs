//! Each argument of `helm_release` 3 that davit does not have under the same name, and what becomes of it.

use davit_marks::{Marked, Marks};
use davit_release::{Input, Spec};
use davit_schema::terraform::{Attribute, Presence, Type};
use serde_json::Value;

use self::Rule::{Awaits, Becomes, Refused, Sets, Stays};
use self::Shape::{Flag, Number, PostRender, Secret, Text, Timeouts, WriteOnlySet};

/// The ways to write the Helm provider's default for each entry of `timeouts`.
const DEFAULT_DEADLINE: [&str; 4] = ["20m", "20m0s", "0h20m", "1200s"];

pub struct Argument {
    /// The name in camelCase.
    pub field: &'static str,
    shape: Shape,
    /// With none, every value asks for what davit does anyway.
    pub rules: &'static [Rule],
    /// A value that has no effect while the named argument is true.
    pub overruled: Option<(bool, &'static str)>,
    /// The schema's description, the row of `docs/reference/arguments.md`, and the message of a refusal.
    pub meaning: &'static str,
}

#[derive(Clone, Copy)]
pub enum Rule {
    /// It is another spelling of the input at this path. A null from the function sets nothing.
    Becomes(&'static str, fn(&Value) -> Value),
    /// If false, the objects that these equivalent selectors name are not awaited.
    Awaits(&'static [&'static str]),
    /// It asks for something that the release engine can do and that no input names.
    Sets(fn(&mut Spec, &Marked)),
    /// The release engine reads it under this name.
    Stays,
    /// Only a value for which the function holds passes.
    Refused(fn(&Value) -> bool),
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Flag,
    Number,
    Text,
    Secret,
    PostRender,
    Timeouts,
    WriteOnlySet,
}

pub static ARGUMENTS: &[Argument] = &[
    row(
        "cleanupOnFail",
        Flag,
        &[Sets(|spec, value| spec.cleans_up = value.value == true)],
        "If true, a failed upgrade deletes the objects that it has added, except data and what other objects use.",
    ),
    row("dependencyUpdate", Flag, &[], "No effect: missing dependencies are always fetched."),
    row(
        "devel",
        Flag,
        &[Sets(take_prereleases)],
        "If true and `version` is not set, the newest version may be a prerelease.",
    ),
    row("disableCrdHooks", Flag, &[], "No effect, as in `helm_release`. `skip_crds` leaves out `crd-install` hooks."),
    row(
        "disableOpenapiValidation",
        Flag,
        &[],
        "No effect: davit checks no object against OpenAPI. The server does, in the dry run.",
    ),
    row("disableWebhooks", Flag, &[Becomes("skipHooks", Value::clone)], "Stands for `skip_hooks`."),
    row(
        "forceUpdate",
        Flag,
        &[],
        "No effect: an object that cannot be updated is always replaced, unless it holds data.",
    ),
    row("lint", Flag, &[], "No effect: each plan renders the chart and checks its values."),
    row(
        "passCredentials",
        Flag,
        &[Becomes("auth.passCredentials", Value::clone)],
        "Stands for `auth.pass_credentials`.",
    ),
    row(
        "postrender",
        PostRender,
        &[
            Becomes("postRenderer", command),
            Sets(|spec, value| spec.post_renders_hooks = command(&value.value).is_null()),
        ],
        "Stands for `post_renderer`. As in Helm 3, the program does not get the hooks.",
    ),
    row(
        "recreatePods",
        Flag,
        &[Refused(|value| *value == false)],
        "Only false passes, as pods restart when their template changes. To restart them, change a pod annotation \
         through `values`, or run `kubectl rollout restart`.",
    ),
    row(
        "replace",
        Flag,
        &[],
        "No effect: a failed install is resumed, and the name of an uninstalled release is free.",
    ),
    row("repositoryCaFile", Text, &[Becomes("auth.caCertificate", Value::clone)], "Stands for `auth.ca_certificate`."),
    row(
        "repositoryCertFile",
        Text,
        &[Becomes("auth.clientCertificate", Value::clone)],
        "Stands for `auth.client_certificate`.",
    ),
    row("repositoryKeyFile", Secret, &[Becomes("auth.clientKey", Value::clone)], "Stands for `auth.client_key`."),
    row("repositoryPassword", Secret, &[Becomes("auth.password", Value::clone)], "Stands for `auth.password`."),
    row("repositoryUsername", Text, &[Becomes("auth.username", Value::clone)], "Stands for `auth.username`."),
    row("resetValues", Flag, &[], "No effect: the values are always the configuration's over the chart's defaults."),
    row(
        "reuseValues",
        Flag,
        &[Refused(|value| *value == false)],
        "Only false passes, unless `reset_values` is true, as davit takes no values from an earlier revision. Put what \
         `helm get values NAME -o yaml` prints first in `values`, and remove this argument.",
    )
    .unless(true, "resetValues"),
    row(
        "setWo",
        WriteOnlySet,
        &[Stays],
        "Secret values, set after `set_sensitive` and never stored in a plan or in the state. Every run uses them, so \
         they must not be drawn anew in each.",
    ),
    row("setWoRevision", Number, &[], "No effect: a change in `set_wo` is found and applied without it."),
    row("takeOwnership", Flag, &[Becomes("adopt", Value::clone)], "Stands for `adopt`.")
        .unless(false, "upgradeInstall"),
    row(
        "timeouts",
        Timeouts,
        &[Refused(are_default_deadlines)],
        "Only the default of `20m` passes, as davit has no deadline for a whole operation. Write `timeout`, the \
         seconds for each wait.",
    ),
    row("upgradeInstall", Flag, &[Becomes("adopt", Value::clone)], "Stands for `adopt`.")
        .unless(false, "takeOwnership"),
    row(
        "wait",
        Flag,
        &[Awaits(&["*"])],
        "If false, adds `*` to `skip_await`. As in Helm, hooks are still awaited, and `atomic` turns waiting back on.",
    )
    .unless(false, "atomic"),
    row(
        "waitForJobs",
        Flag,
        &[Awaits(&["Job.batch", "Job"])],
        "If false, adds `Job.batch` to `skip_await`. If it is not set, Jobs are awaited.",
    ),
];

const fn row(field: &'static str, shape: Shape, rules: &'static [Rule], meaning: &'static str) -> Argument {
    Argument { field, shape, rules, overruled: None, meaning }
}

impl Argument {
    const fn unless(self, value: bool, other: &'static str) -> Self {
        Self { overruled: Some((value, other)), ..self }
    }

    pub fn attribute(&self) -> Attribute {
        let write_only = self.shape == WriteOnlySet;
        let part = |field, kind, presence| Attribute {
            write_only,
            ..Attribute::new(field, kind, presence, "As in `helm_release`.")
        };
        let optional = |field| part(field, Type::String, Presence::Optional);
        let required = |field| part(field, Type::String, Presence::Required);
        let list = |element| Type::List(Box::new(element));
        let kind = match self.shape {
            Flag => Type::Bool,
            Number => Type::Number,
            Text | Secret => Type::String,
            PostRender => {
                Type::Object(vec![required("binaryPath"), part("args", list(Type::String), Presence::Optional)])
            }
            Timeouts => Type::Object(["create", "read", "update", "delete"].map(optional).into()),
            WriteOnlySet => list(Type::Object(vec![required("name"), required("value"), optional("type")])),
        };
        let description = format!("From `helm_release`. {}", self.meaning);
        let attribute = Attribute::new(self.field, kind, Presence::Optional, &description);
        Attribute { sensitive: write_only || self.shape == Secret, write_only, ..attribute }
    }
}

/// The Helm provider runs no post-renderer if its path is empty.
fn command(postrender: &Value) -> Value {
    let Some(program) = postrender["binaryPath"].as_str().filter(|program| !program.is_empty()) else {
        return Value::Null;
    };
    let arguments = postrender["args"].as_array().into_iter().flatten().map(|it| it.as_str().unwrap_or_default());
    [program].into_iter().chain(arguments).collect()
}

fn take_prereleases(spec: &mut Spec, devel: &Marked) {
    spec.takes_prereleases = devel.value == true;
    if devel.at("").has(Marks::UNKNOWN) && spec.version().is_none() {
        spec.unknown.insert(Input::Version);
    }
}

fn are_default_deadlines(timeouts: &Value) -> bool {
    let mut deadlines = timeouts.as_object().into_iter().flat_map(|all| all.values());
    deadlines.all(|deadline| DEFAULT_DEADLINE.iter().any(|default| deadline == default))
}
