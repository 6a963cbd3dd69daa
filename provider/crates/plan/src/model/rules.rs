//! Which objects are awaited and how, from the inputs and from annotations. Inputs win.

use std::time::Duration;

use davit_readiness::{Declared, Predicate, Rule};
use davit_schema::{ChartInputs, PostHooks, WaitRule};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::error::{ErrorKind, Result};
use crate::model::key::{Key, annotation};
use crate::model::object::Object;
use crate::model::selector::Selector;

/// How one object is awaited.
#[derive(Clone, Debug, Default)]
pub struct Wait {
    /// `None` if the object counts as ready once it is applied.
    pub rule: Option<Rule>,
    pub post_hooks: Option<PostHooks>,
}

/// An object that is awaited although the chart does not hold it.
#[derive(Clone)]
pub struct Outside {
    pub key: Key,
    pub api_version: String,
    pub rule: Rule,
}

#[derive(Clone)]
struct Given {
    selector: Selector,
    api_version: Option<String>,
    rule: Rule,
    tolerate_unready: Option<u32>,
    stable_for: Option<Duration>,
    post_hooks: Option<PostHooks>,
}

/// The inputs from which [`Rules`] are made, in the form that the record stores.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct AwaitInputs {
    skip_await: Vec<String>,
    wait_for: Vec<WaitRule>,
}

impl AwaitInputs {
    pub fn of(inputs: &ChartInputs) -> Self {
        let ChartInputs { skip_await, wait_for, .. } = inputs;
        Self { skip_await: skip_await.clone().unwrap_or_default(), wait_for: wait_for.clone().unwrap_or_default() }
    }

    /// What no run has waited for yet: the `waitFor` rules that `earlier` lacks, and its `skipAwait` entries that have gone.
    pub fn added_since(&self, earlier: &Self) -> Rules {
        let wait_for = self.wait_for.iter().filter(|rule| !earlier.wait_for.contains(rule)).cloned().collect();
        let skip_await = earlier.skip_await.iter().filter(|entry| !self.skip_await.contains(entry)).cloned().collect();
        Rules::parse(&Self { skip_await, wait_for }).unwrap_or_default()
    }
}

#[derive(Clone, Default)]
pub struct Rules {
    skipped: Vec<Selector>,
    given: Vec<Given>,
}

impl Rules {
    pub fn parse(inputs: &AwaitInputs) -> Result<Self, String> {
        let skipped = inputs.skip_await.iter().map(|text| Selector::parse(text));
        let given = inputs.wait_for.iter().map(Given::parse);
        Ok(Self {
            skipped: skipped.collect::<Result<_, _>>().map_err(|problem| format!("skipAwait: {problem}"))?,
            given: given.collect::<Result<_, _>>().map_err(|problem| format!("waitFor: {problem}"))?,
        })
    }

    /// Whether any of these rules is about the object at `key`.
    pub fn names(&self, key: &Key) -> bool {
        self.skipped.iter().chain(self.given.iter().map(|given| &given.selector)).any(|selector| selector.matches(key))
    }

    /// The rule by which a hook is awaited. Without tests of the user's, only a Job, a Pod or a CRD has one.
    pub fn for_hook(&self, hook: &Object) -> Result<Option<Rule>> {
        let is_awaited = hook.key.runs() || hook.key.is_crd();
        let rule = self.for_object(hook)?.rule.filter(|rule| is_awaited || has_tests(rule));
        Ok(rule.or_else(|| is_awaited.then(Rule::default)).map(|rule| Rule { to_completion: true, ..rule }))
    }

    /// Whether `skipAwait` or an annotation says that the object's health is not to count.
    pub fn skips(&self, object: &Object) -> bool {
        let says_skip = |name| matches!(object.annotation(name), Some("true" | "ready"));
        says_skip("davit.dev/skip-await")
            || says_skip("pulumi.com/skipAwait")
            || self.skipped.iter().any(|selector| selector.matches(&object.key))
    }

    pub fn for_object(&self, object: &Object) -> Result<Wait> {
        let (mut rule, mut post_hooks) = annotated(&object.manifest.value).map_err(|problem| {
            ErrorKind::Input.error(format_args!("{}: {}: {problem}", object.source, object.key.title()))
        })?;
        let mut skip = self.skips(object);
        let (mut success, mut failure) = (Vec::new(), Vec::new());
        for given in self.given.iter().filter(|given| given.selector.matches(&object.key)) {
            success.extend_from_slice(&given.rule.success);
            failure.extend_from_slice(&given.rule.failure);
            skip &= !has_tests(&given.rule);
            rule.tolerate_unready = given.tolerate_unready.unwrap_or(rule.tolerate_unready);
            rule.stable_for = given.stable_for.unwrap_or(rule.stable_for);
            rule.max_restarts = given.rule.max_restarts.or(rule.max_restarts);
            post_hooks = given.post_hooks.or(post_hooks);
        }
        // The inputs' tests add up, and replace only the annotated ones of the same sort.
        for (annotated, given) in [(&mut rule.success, success), (&mut rule.failure, failure)] {
            if !given.is_empty() {
                *annotated = given;
            }
        }
        let has_rule = has_tests(&rule) || davit_readiness::has_readiness(&object.key.group, &object.key.kind);
        // No object of a kind can be applied before its CRD is Established.
        let is_awaited = object.key.is_crd() || (has_rule && !skip);
        Ok(Wait { rule: is_awaited.then_some(rule), post_hooks })
    }

    /// The objects to await that are not among `held`. Fails for a rule that names nothing, as a typo would.
    pub fn outside(&self, held: &[&Object], namespace: &str) -> Result<Vec<Outside>> {
        let unmatched = self.given.iter().filter(|given| !held.iter().any(|held| given.selector.matches(&held.key)));
        unmatched.map(|given| given.outside(namespace)).collect()
    }
}

impl Given {
    fn parse(given: &WaitRule) -> Result<Self, String> {
        let mut selector = Selector::parse(&given.object)?;
        selector.namespace = given.namespace.clone().or(selector.namespace);
        let stable_for = given.stable_for.map(|seconds| Duration::from_secs(seconds.into()));
        let rule = Rule {
            stable_for: stable_for.unwrap_or_default(),
            success: tests(given.success.iter().flatten())?,
            failure: tests(given.failure.iter().flatten())?,
            tolerate_unready: given.tolerate_unready.unwrap_or_default(),
            max_restarts: given.max_restarts,
            ..Rule::default()
        };
        Ok(Self {
            selector,
            api_version: given.api_version.clone(),
            rule,
            tolerate_unready: given.tolerate_unready,
            stable_for,
            post_hooks: given.post_hooks,
        })
    }

    fn outside(&self, namespace: &str) -> Result<Outside> {
        let Selector { kind, name, .. } = &self.selector;
        let (Some(api_version), Some(name)) = (&self.api_version, name.as_ref().filter(|name| !name.contains('*')))
        else {
            let name = name.as_ref().map(|name| format!("/{name}")).unwrap_or_default();
            return Err(ErrorKind::Input.error(format_args!(
                "waitFor: the chart holds no {kind}{name}. To wait for an object outside the chart, \
                 give its apiVersion and name it in full, as Kind/name"
            )));
        };
        let (kind, namespace) =
            (kind.split('.').next().unwrap_or_default(), self.selector.namespace.as_deref().unwrap_or(namespace));
        Ok(Outside {
            key: Key::new(api_version, kind, namespace, name),
            api_version: api_version.clone(),
            rule: self.rule.clone(),
        })
    }
}

fn has_tests(rule: &Rule) -> bool {
    !rule.success.is_empty() || !rule.failure.is_empty()
}

fn tests<'a>(texts: impl IntoIterator<Item = &'a String>) -> Result<Vec<Predicate>, String> {
    texts.into_iter().map(|text| text.parse().map_err(|error| format!("{error}"))).collect()
}

/// The rule that an object's own annotations give.
pub fn annotated(object: &Value) -> Result<(Rule, Option<PostHooks>), String> {
    // An annotation holds one test, or a JSON list of them.
    let given = |name: &str| annotation(object, name).map(str::trim).filter(|text| !text.is_empty());
    let listed = |name: &str| match given(name) {
        None => Ok(Vec::new()),
        Some(text) => tests(&serde_json::from_str::<Vec<String>>(text).unwrap_or_else(|_| vec![text.into()]))
            .map_err(|problem| format!("annotation {name}: {problem}")),
    };
    let mut success = listed("davit.dev/wait-for")?;
    success.extend(listed("pulumi.com/waitFor")?);
    let whole = |name: &str| {
        given(name)
            .map(str::parse::<u32>)
            .transpose()
            .map_err(|_| format!("annotation {name}: it must be a whole number"))
    };
    let seconds = |name: &str| Ok::<_, String>(whole(name)?.map(|seconds| Duration::from_secs(seconds.into())));
    let rule = Rule {
        success,
        failure: listed("davit.dev/fail-on")?,
        tolerate_unready: whole("davit.dev/tolerate-unready")?.unwrap_or(0),
        stable_for: seconds("davit.dev/stable-for")?.unwrap_or_default(),
        max_restarts: whole("davit.dev/max-restarts")?,
        // pulumi-kubernetes passes over a value that it cannot read, so charts may carry one.
        timeout: seconds("pulumi.com/timeoutSeconds").unwrap_or_default().filter(|timeout| !timeout.is_zero()),
        declared: Declared::of(object),
        to_completion: false,
    };
    let post_hooks = given("davit.dev/post-hooks").map(|mode| serde_json::from_value(Value::from(mode)));
    Ok((rule, post_hooks.transpose().map_err(|error| format!("annotation davit.dev/post-hooks: {error}"))?))
}
