//! Whose each line of a file is, what a write did to other authors' lines, and what is owed for that.
//! Everything here is a pure function.
//!
//! [`replaced`] goes by facts alone. Likeness comes in only in [`descent`], which decides who is shown as a
//! line's author, and in [`remedy`], which decides between a conflict and a quiet replacement.

mod descent;
mod line;
mod remedy;
mod replaced;
mod revival;
mod step;
mod weave;

pub use descent::Carried;
pub use line::{Mark, Origin, are_among};
pub use remedy::{Case, Remedy, Rule};
pub use replaced::{Knowledge, Replaced, Reversed, Writer, replaced};
pub use step::Step;
pub use weave::Weave;
