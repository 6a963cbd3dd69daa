//! The inputs and outputs that users write against, and the schemas made from them.
