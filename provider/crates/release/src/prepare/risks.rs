//! Reads the facts that the checks of a plan ask for, side by side.

use std::sync::Arc;
use std::time::Duration;

use davit_cluster::{Cluster, Refusal};
use davit_plan::model::key::Key;
use davit_plan::plan::foresee::{Facts, Question, Risk, foresee};
use futures::StreamExt;
use serde_json::Value;

use crate::live::address::Versioned as _;
use crate::live::concurrent::in_order;
use crate::prepare::prepared::PreparedPlan;

/// A preview does not wait long for what is only advice.
const PATIENCE: Duration = Duration::from_secs(10);

impl PreparedPlan {
    /// Without a cluster these are the risks that the plan shows by itself.
    pub async fn risks(&self, cluster: Option<&Cluster>) -> Vec<Risk> {
        let (mut facts, deadline) = (Facts::default(), tokio::time::Instant::now() + PATIENCE);
        let cluster = cluster.map(|cluster| cluster.with_patience(Duration::ZERO));
        loop {
            let mut risks = foresee(&self.plan, &self.snapshot, &facts);
            let questions = facts.take_questions();
            let Some(cluster) = cluster.as_ref().filter(|_| !questions.is_empty()) else {
                risks.iter_mut().for_each(|risk| risk.text = self.scrubber.text(&risk.text));
                return risks;
            };
            let answers = in_order(questions.len(), |index| {
                let answer = answer(cluster, &questions[index]);
                async move { tokio::time::timeout_at(deadline, answer).await.ok().flatten() }
            });
            let answers: Vec<_> = answers.collect().await;
            questions.into_iter().zip(answers).for_each(|(question, answer)| facts.answer(question, answer));
        }
    }
}

/// False also if the cluster does not tell.
pub(super) async fn is_namespace_active(cluster: &Cluster, name: &str) -> bool {
    let question = Question::Object { api_version: "v1", key: Key::new("v1", "Namespace", "", name) };
    answer(&cluster.with_patience(Duration::ZERO), &question)
        .await
        .is_some_and(|live| live["status"]["phase"] == "Active")
}

async fn answer(cluster: &Cluster, question: &Question) -> Option<Arc<Value>> {
    cluster.shared_answer(format!("{question:?}"), ask(cluster, question)).await
}

/// `None` if the cluster does not tell.
async fn ask(cluster: &Cluster, question: &Question) -> Option<Value> {
    fn given(text: &str) -> Option<&str> {
        Some(text).filter(|text| !text.is_empty())
    }
    match question {
        Question::Object { api_version, key } => {
            Some(cluster.get(&key.at(api_version)).await.ok()?.unwrap_or_default())
        }
        Question::List { api_version, kind, namespace, selector } => {
            Some(cluster.list(api_version, kind, given(namespace), given(selector)).await.ok()?.into())
        }
        Question::Right { verb, api_version, key } => Some(cluster.may(verb, &key.at(api_version)).await.ok()?.into()),
        Question::Pod(pod) => {
            let Err(error) = cluster.create(&serde_json::from_str(pod).ok()?, true).await else {
                return Some(Value::Null);
            };
            // A quota is judged apart, since old pods make room as they go.
            let is_policy = error.refusal() == Some(Refusal::Denied)
                || (error.is_forbidden() && error.refusal() == Some(Refusal::Other));
            let message = &error.api().filter(|_| is_policy)?.message;
            let reason = message.split_once("is forbidden: ").map_or(message.as_str(), |(_, reason)| reason);
            Some(reason.split_whitespace().collect::<Vec<_>>().join(" ").into())
        }
    }
}
