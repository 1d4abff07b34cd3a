//! warpweft runs a tree of coding agents in the folder the user is editing.
//! `docs/architecture.md` maps these modules, and the one direction in which they import each other.

pub mod acp;
pub mod agent;
pub mod app;
pub mod cli;
pub mod config;
pub mod diff;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
pub mod guidance;
pub mod http;
pub mod model;
pub mod os;
pub mod outbox;
pub mod protocol;
pub mod repository;
pub mod server;
pub mod shell;
pub mod store;
pub mod team;
pub mod tools;
pub mod workspace;

#[cfg(test)]
mod schema;
