//! Plans a release and carries out its steps.
