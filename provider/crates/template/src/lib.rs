//! Go templates with the functions of Sprig and Helm.
