//! Linux's own features.

mod files;

pub use files::{WriterWatch, start_flush};

/// inotify watches one folder at a time, and reports all of them in one order.
pub const WATCHES_EACH_FOLDER: bool = true;
