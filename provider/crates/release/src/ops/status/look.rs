//! What all the rows of one release share.

use std::collections::HashMap;
use std::sync::Mutex;

use davit_plan::model::history::Stored;
use davit_plan::model::key::Key;
use davit_plan::model::object::Object;
use davit_plan::model::record::Status;
use davit_plan::model::report::Scrubber;
use davit_plan::model::revision::scrubber;
use davit_plan::model::rules::Rules;
use davit_readiness::Verdict;

use super::row::{ObjectStatus, State};
use crate::ops::list::ByHelm;

type Lasting = (String, Verdict, Vec<String>);

pub struct Look {
    pub stored: Stored,
    pub by_helm: Option<ByHelm>,
    pub scrubber: Scrubber,
    pub rules: Rules,
    /// Whether another revision has been deployed since the first read.
    pub is_new: bool,
    /// Whether a live run holds the lock.
    pub is_running: bool,
    /// The verdicts that hold for as long as an object keeps its resource version, each with that and its details.
    pub lasting: Mutex<HashMap<Key, Lasting>>,
}

impl Look {
    /// What is costly to find is taken from the `earlier` look, if that had the same revisions.
    pub fn new(mut stored: Stored, by_helm: Option<ByHelm>, earlier: Option<Self>) -> Self {
        // Helm has written over whatever davit's last run left unfinished.
        if by_helm.is_some() {
            stored.head.record.status = Status::Deployed;
        }
        let record = stored.record();
        let is_same = |it: &Self| {
            let known = it.stored.record();
            known.deployed == record.deployed && known.attempt == record.attempt && known.settings == record.settings
        };
        let (scrubber, lasting) = match earlier.filter(is_same) {
            Some(earlier) => (earlier.scrubber, earlier.lasting),
            None => (scrubber(&stored.revisions(), &[]), Mutex::default()),
        };
        let rules = Rules::parse(&record.settings.awaited.clone().unwrap_or_default()).unwrap_or_default();
        Self { stored, by_helm, scrubber, rules, is_new: false, is_running: false, lasting }
    }

    pub fn row(&self, object: &Object, state: State, reason: &str) -> ObjectStatus {
        ObjectStatus::new(object.public_key(&self.stored.record().digest_key), state, self.scrubber.text(reason))
    }
}
