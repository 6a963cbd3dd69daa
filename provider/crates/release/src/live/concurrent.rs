//! Does one thing for many objects, a few at a time.

use futures::{Stream, StreamExt, stream};

/// How many requests one release has under way at a time.
pub const CONCURRENCY: usize = 16;

/// Runs `work` for each index below `count`, `limit` at a time, and gives the results as they come.
///
/// The future of one apply takes tens of kilobytes, so each is made only when its turn comes. It gets an index because
/// the compiler cannot prove a stream `Send` whose closure takes a reference.
pub fn each<F: Future>(count: usize, limit: usize, work: impl FnMut(usize) -> F) -> impl Stream<Item = F::Output> {
    stream::iter(0..count).map(work).buffer_unordered(limit)
}

/// The same with the results in the order of the indexes.
pub fn in_order<F: Future>(count: usize, work: impl FnMut(usize) -> F) -> impl Stream<Item = F::Output> {
    stream::iter(0..count).map(work).buffered(CONCURRENCY)
}
