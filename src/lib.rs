//! warpweft runs a tree of coding agents in the folder the user is editing.
//! `docs/architecture.md` maps these modules; each imports only from the groups below its own.

pub mod config;
pub mod outbox;
pub mod protocol;

#[cfg(test)]
mod schema;
