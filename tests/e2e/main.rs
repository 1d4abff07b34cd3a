//! End-to-end tests: the real binary, real files and real SQLite. Only the model is scripted.

#[cfg(unix)]
mod cli;
mod support;
