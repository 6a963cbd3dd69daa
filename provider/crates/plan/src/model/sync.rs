//! The one way in which this crate and the adapters lock a mutex.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Ignores poisoning: after a step has panicked, the others must still save the record and give up the Lease.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
