//! Keeps secrets out of the status messages that a verdict quotes.
//!
//! Readiness is judged on the messages as they are, and quotes each on one shortened line. A secret that the cut goes
//! through could not be found in that line, so each quote is made anew from the scrubbed message.

use std::sync::Arc;

use davit_marks::SHORTEST_SECRET;
use davit_readiness::Verdict;
use davit_readiness::fields::one_line;
use serde_json::Value;

use crate::pod_secrets::container_statuses;
use crate::tracker::{State, Tracked};
use crate::{Tracker, lock, text};

/// The kubelet keeps only the end of a long termination message. This is the least that it keeps of one.
const SHORTEST_CUT_MESSAGE: usize = 1024;

/// The messages of the pod's containers that `said` quotes.
fn quoted_in<'a>(said: &str, pod: &'a Value) -> Vec<&'a str> {
    let states = container_statuses(pod)
        .flat_map(|it| [&it["state"]["waiting"], &it["state"]["terminated"], &it["lastState"]["terminated"]]);
    let messages = states.map(|state| text(&state["message"]));
    messages.filter(|message| message.trim().len() >= SHORTEST_SECRET && said.contains(&one_line(message))).collect()
}

/// The message without its first word if that may be the end of a secret that the kubelet has cut.
fn without_cut_word(message: &str) -> String {
    if message.len() < SHORTEST_CUT_MESSAGE {
        return message.into();
    }
    format!("...{}", message.trim_start_matches(|it: char| !it.is_whitespace()))
}

fn collect_texts<'a>(value: &'a Value, texts: &mut Vec<&'a str>) {
    match value {
        Value::String(text) => texts.push(text),
        Value::Array(items) => items.iter().for_each(|item| collect_texts(item, texts)),
        Value::Object(fields) => fields.values().for_each(|field| collect_texts(field, texts)),
        _ => {}
    }
}

/// Replaces the quote of each message with its stand-in, the longest first, as one message may hold another.
fn requote(said: &str, mut stand_ins: Vec<(&str, String)>) -> String {
    stand_ins.sort_by_key(|(message, _)| std::cmp::Reverse(message.len()));
    stand_ins.iter().fold(said.into(), |said, (message, stand_in)| said.replace(&one_line(message), stand_in))
}

impl Tracker {
    /// Waits for the Secrets that are being read, so that the verdict can include the pod messages that it has left out
    /// until then.
    pub async fn finish_verdict(&self) {
        let pods = lock(&self.inner.state).unread_pods.clone();
        for pod in pods {
            // The error can be ignored here, because the verdict then says that the message is withheld and why.
            let _ = self.inner.pod_secrets.read_for(&pod).await;
        }
        self.inner.update(|_| {});
    }
}

impl Tracked {
    /// The verdict with secrets hidden in the messages that it quotes. While a pod's Secrets are being read, its
    /// message is left out and a failure is reported as waiting, so that the final error has the message.
    pub(crate) fn screened(self: &Arc<Self>, verdict: Verdict, state: &mut State) -> Verdict {
        let awaited = std::mem::take(&mut state.unread_pods);
        let (Verdict::Waiting { status: said } | Verdict::Failed { reason: said }) = &verdict else { return verdict };
        let object = state.observed().map(|observed| observed.object.clone()).unwrap_or_default();
        let pods = state.all_pods();
        let mut stand_ins = Vec::new();
        for pod in &pods {
            let messages = quoted_in(said, pod);
            if messages.is_empty() || self.pod_secrets.are_read(pod) {
                stand_ins.extend(messages.into_iter().map(|message| (message, self.stand_in(message, pod))));
                continue;
            }
            stand_ins.extend(messages.into_iter().map(|message| (message, "...".into())));
            state.unread_pods.push(pod.clone());
            if !awaited.iter().any(|known| Arc::ptr_eq(known, pod)) {
                let (tracked, pod) = (self.clone(), pod.clone());
                self.spawn(async move {
                    let _ = tracked.pod_secrets.read_for(&pod).await;
                    tracked.update(|state| state.unread_pods.retain(|known| !Arc::ptr_eq(known, &pod)));
                });
            }
        }
        // Only shortened messages are scrubbed here. The caller scrubs all that it shows, and can find a secret in a
        // message that is quoted in full.
        let mut others = Vec::from_iter(state.refusal.as_deref());
        collect_texts(&object["status"], &mut others);
        others.retain(|message| !one_line(message).eq(message.trim()) && said.contains(&one_line(message)));
        others.retain(|message| stand_ins.iter().all(|(known, _)| known != message));
        stand_ins.extend(others.into_iter().map(|message| (message, one_line(&self.pod_secrets.scrub(message)))));
        let said = requote(said, stand_ins);
        if verdict.is_failed() && state.unread_pods.is_empty() { Verdict::failed(said) } else { Verdict::waiting(said) }
    }

    /// `said`, which is about `pod`, as it may be shown.
    pub(crate) async fn screened_text(&self, said: &str, pod: &Value) -> String {
        let messages = quoted_in(said, pod);
        if !messages.is_empty() {
            // The error can be ignored here, because `stand_in` then says that the message is withheld and why.
            let _ = self.pod_secrets.read_for(pod).await;
        }
        requote(said, messages.into_iter().map(|message| (message, self.stand_in(message, pod))).collect())
    }

    fn stand_in(&self, message: &str, pod: &Value) -> String {
        match self.pod_secrets.check(pod) {
            Ok(()) => one_line(&self.pod_secrets.scrub(&without_cut_word(message))),
            Err(unreadable) => format!("the message is withheld, as {unreadable}"),
        }
    }
}
