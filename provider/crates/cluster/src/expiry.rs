//! When credentials count as expired.

use std::time::Duration;

/// Credentials are renewed this long before they expire.
pub(crate) const EXPIRY_MARGIN: Duration = Duration::from_secs(10);
