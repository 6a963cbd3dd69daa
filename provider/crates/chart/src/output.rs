//! From the templates' text to documents, hooks and manifests, and the forms in which a chart is printed and stored.

pub(crate) mod cipher_text;
pub(crate) mod documents;
pub(crate) mod hook;
pub(crate) mod manifest;
pub(crate) mod order;
pub(crate) mod pasted;
mod post_render;
pub(crate) mod print;
mod record;
pub(crate) mod rendered;
