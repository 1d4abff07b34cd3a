//! End-to-end tests: the real binary, real files and real SQLite. Only the model is scripted.

#[cfg(unix)]
mod cli;
#[cfg(target_os = "linux")]
mod commands;
mod compaction;
mod flow;
mod framing;
mod guidance;
mod layers;
mod ledger;
mod lifecycle;
mod manual;
#[cfg(unix)]
mod mcp;
mod providers;
#[cfg(target_os = "linux")]
mod reference;
mod shell;
mod support;
mod team;
mod threads;
mod tools;
mod turns;
mod upgrade;
mod writes;
