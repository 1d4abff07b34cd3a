//! What systems other than Linux do in place of its features.

use std::fs::File;
use std::io;

/// One watch covers the whole workspace, and the order of its events proves nothing.
pub const WATCHES_EACH_FOLDER: bool = false;

/// These systems do not tell who has a file open.
pub struct WriterWatch;

impl WriterWatch {
    pub fn start(_: &File) -> Option<Self> {
        Some(Self)
    }

    pub fn saw_none(&self) -> bool {
        true
    }
}

pub fn start_flush(file: &File) -> io::Result<()> {
    file.sync_data()
}
