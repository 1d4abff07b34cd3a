//! One thread's turn: a loop of steps, each a model request and then its tool calls. It knows no team.

mod calls;
mod compaction;
mod history;
mod inbox;
mod progress;
pub mod prompt;
mod turn;

pub use history::{History, SharedEntries};
pub use turn::{Host, Outcome, Turn};
