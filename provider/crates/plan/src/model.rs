//! What a release is made of: inputs, objects, revisions and the record.

pub mod abridge;
pub mod action;
pub mod digest;
pub mod drift;
pub mod error;
pub mod key;
pub mod kinds;
pub mod managers;
pub mod normalize;
pub mod object;
pub mod ownership;
pub mod pin;
pub mod record;
pub mod report;
pub mod revision;
pub mod rules;
pub mod selector;
pub mod sensitive;
pub mod show;
pub mod spec;
pub mod sync;
