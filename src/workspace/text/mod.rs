//! Decisions about text, as pure functions. Everything here but [`Text`] sees lines that end in `\n`.

mod diff;
mod edit;
mod encoding;
mod merge;
mod moves;
mod positions;
mod syntax;
mod typed;
mod veto;
mod view;
mod words;

pub use diff::{Hunk, aligned, hunks, lines};
pub use edit::{Edit, PatchHunk};
pub use encoding::{MAX_TEXT_BYTES, Text, to_lf};
pub use merge::{Merge, Region, Side};
pub use positions::{apply_change, apply_edits, minimal_edits};
pub use typed::is_typed;
pub use veto::{best_merge, is_sound, safe_merge};
pub use view::{after_edit, vouch};
pub use words::{has_names, names};
