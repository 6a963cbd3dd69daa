//! What the checks know of the cluster. Asking for a fact that is not known notes the question, so only what a check
//! needs is ever read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::model::key::Key;
use crate::model::sync::lock;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Question {
    /// The answer is the object, or null.
    Object { api_version: &'static str, key: Key },
    /// The answer is a list of objects. An empty namespace or selector selects all.
    List { api_version: &'static str, kind: &'static str, namespace: String, selector: String },
    /// The answer is why the server would not admit this pod, given as JSON, or null.
    Pod(String),
    /// The answer is whether the account may do this. An empty name stands for any, and the kind `*` for all.
    Right { verb: &'static str, api_version: String, key: Key },
}

#[derive(Default)]
pub struct Facts {
    /// `None` for what could not be read.
    answers: BTreeMap<Question, Option<Arc<Value>>>,
    open: Mutex<BTreeSet<Question>>,
}

impl Facts {
    pub fn take_questions(&mut self) -> Vec<Question> {
        std::mem::take(&mut *lock(&self.open)).into_iter().collect()
    }

    pub fn answer(&mut self, question: Question, answer: Option<Arc<Value>>) {
        self.answers.insert(question, answer);
    }

    pub(super) fn ask(&self, question: Question) -> Option<&Value> {
        let answer = self.answers.get(&question);
        lock(&self.open).extend(answer.is_none().then_some(question));
        answer?.as_deref()
    }

    pub(super) fn object(&self, key: &Key) -> Option<&Value> {
        let api_version = match key.group.as_str() {
            "storage.k8s.io" => "storage.k8s.io/v1",
            "scheduling.k8s.io" => "scheduling.k8s.io/v1",
            "node.k8s.io" => "node.k8s.io/v1",
            _ => "v1",
        };
        self.ask(Question::Object { api_version, key: key.clone() })
    }

    pub(super) fn list(
        &self,
        api_version: &'static str,
        kind: &'static str,
        namespace: &str,
        selector: &str,
    ) -> Option<&[Value]> {
        let question = Question::List { api_version, kind, namespace: namespace.into(), selector: selector.into() };
        self.ask(question)?.as_array().map(Vec::as_slice)
    }
}
