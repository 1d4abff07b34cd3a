//! Runs agents' commands. Every process has an owner, and ends with its call.

mod approvals;
mod output;
mod process;

pub use approvals::{Approvals, Grants};
pub use process::{Command, Ending, run};
