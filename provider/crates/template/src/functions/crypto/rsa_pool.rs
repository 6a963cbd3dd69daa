//! RSA keys, made ahead on other threads.
//!
//! One key takes longer than the rest of a render, its time varies widely, and charts want a few. So from the first
//! request on, several threads search at once; each then sleeps until the key that it found is taken.

use std::sync::mpsc::{self, Receiver};
use std::sync::{Mutex, OnceLock};
use std::thread;

use aws_lc_rs::error::Unspecified;
use aws_lc_rs::rsa::{KeyPair, KeySize};

const MOST_THREADS: usize = 3;

#[derive(Clone, Copy)]
pub(super) enum Size {
    Bits2048,
    Bits4096,
}

type Pool = Mutex<Receiver<Result<KeyPair, Unspecified>>>;

/// A key that nobody else gets.
pub(super) fn take(size: Size) -> Result<KeyPair, Unspecified> {
    static POOLS: [OnceLock<Pool>; 2] = [const { OnceLock::new() }; 2];
    let (pool, size) = match size {
        Size::Bits2048 => (&POOLS[0], KeySize::Rsa2048),
        Size::Bits4096 => (&POOLS[1], KeySize::Rsa4096),
    };
    let ready = pool.get_or_init(|| start(size)).lock().ok().and_then(|keys| keys.recv().ok());
    ready.unwrap_or_else(|| KeyPair::generate(size))
}

/// With one core, or if no thread starts, the pool is closed and callers make their own keys.
fn start(size: KeySize) -> Pool {
    let (sender, receiver) = mpsc::sync_channel(0);
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    for _ in (0..threads).filter(|_| threads > 1) {
        let sender = sender.clone();
        let search = move || while sender.send(KeyPair::generate(size)).is_ok() {};
        if thread::Builder::new().name("rsa-keys".to_owned()).spawn(search).is_err() {
            break;
        }
    }
    Mutex::new(receiver)
}
