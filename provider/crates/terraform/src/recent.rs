//! What one call of the CLI leaves for the next, which follows at once in the same process.
//!
//! The CLI refreshes each resource just before it plans it, and plans each change once more just before it applies it.
//! Taking the earlier call's work over spares a read of every object, and in an apply a render too.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use davit_release::lock;

use crate::block::Block;

/// What is still here after this long has no next call, as a plan that the user only looks at.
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

type Entries<K, V> = Vec<(Arc<K>, V)>;

pub struct Recent<K, V>(Arc<Mutex<Entries<K, V>>>);

impl<K, V> Default for Recent<K, V> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<K: PartialEq + Send + Sync + 'static, V: Send + 'static> Recent<K, V> {
    pub fn keep(&self, key: K, value: V) {
        let (entries, key) = (Arc::clone(&self.0), Arc::new(key));
        lock(&entries).push((Arc::clone(&key), value));
        tokio::spawn(async move {
            tokio::time::sleep(SHELF_LIFE).await;
            lock(&entries).retain(|(kept, _)| !Arc::ptr_eq(kept, &key));
        });
    }

    pub fn take(&self, key: &K) -> Option<V> {
        let mut entries = lock(&self.0);
        let index = entries.iter().rposition(|(kept, _)| **kept == *key)?;
        Some(entries.remove(index).1)
    }
}
