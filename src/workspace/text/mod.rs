//! Decisions about text, as pure functions. Everything here but [`Text`] sees lines that end in `\n`.

mod edit;
mod encoding;
mod losses;
mod merge;
mod moves;
mod positions;
mod syntax;
mod view;
mod words;

pub use edit::{Edit, PatchHunk};
pub use encoding::{MAX_TEXT_BYTES, Text, to_lf};
pub use losses::Losses;
pub use merge::{Merge, Side, hunks, lines};
pub use positions::{apply_change, apply_edits, minimal_edits};
pub use syntax::breaks_syntax;
pub use view::{after_command, after_edit, before_mend, is_typed, missing, vouch};
pub use words::differ_only_in_blanks;
use words::words;
