//! The CLI plans each change once more just before it applies it, in the same process. The apply takes that plan over,
//! which spares it a render and a read of every object.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use davit_release::{CheckedPlan, lock};

use crate::block::Block;

/// An apply follows its plan at once. A plan that is still here after this long is one that the user only looks at.
const SHELF_LIFE: Duration = Duration::from_secs(2);

/// What the CLI sends both to plan a change and to apply it.
#[derive(PartialEq)]
pub struct Change {
    config: Vec<u8>,
    owner: Option<String>,
}

impl Change {
    pub fn new(config: &Block, owner: Option<&str>) -> Self {
        Self { config: config.encode().msgpack, owner: owner.map(Into::into) }
    }
}

type Shelf = Vec<(Arc<Change>, CheckedPlan)>;

#[derive(Clone, Default)]
pub struct RecentPlans(Arc<Mutex<Shelf>>);

impl RecentPlans {
    pub fn keep(&self, change: Change, plan: CheckedPlan) {
        let (plans, change) = (self.clone(), Arc::new(change));
        lock(&self.0).push((Arc::clone(&change), plan));
        tokio::spawn(async move {
            tokio::time::sleep(SHELF_LIFE).await;
            lock(&plans.0).retain(|(kept, _)| !Arc::ptr_eq(kept, &change));
        });
    }

    pub fn take(&self, change: &Change) -> Option<CheckedPlan> {
        let mut plans = lock(&self.0);
        let index = plans.iter().rposition(|(kept, _)| **kept == *change)?;
        Some(plans.remove(index).1)
    }
}
