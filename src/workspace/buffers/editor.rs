//! What a write needs of the editor, and of one of its buffers.

use gen_lsp_types::TextEdit;

use crate::protocol::Version;
use crate::store::Blob;
use crate::workspace::text::{self, Text, to_lf};

/// The editor, as far as writes need it. Calls block until it answers.
pub trait Editor: Send + Sync {
    /// Whether it applied them all.
    fn apply(&self, edits: Vec<BufferEdit>) -> bool;
    fn save(&self, uri: &str, version: i32) -> bool;
    /// Whether it wants the edits of saved buffers too. An editor that reloads late does: a key typed
    /// before the reload would leave the buffer behind the disk.
    fn takes_every_edit(&self) -> bool {
        false
    }
    /// What it shows for a ledger path. Only an editor that reports no changes is asked.
    fn text(&self, _path: &str) -> Option<String> {
        None
    }
}

pub struct BufferEdit {
    pub uri: String,
    pub version: i32,
    pub edits: Vec<TextEdit>,
}

impl BufferEdit {
    /// The whole new text, for an editor that takes nothing less.
    pub fn applied_to(&self, text: String) -> String {
        text::apply_edits(text, &self.edits)
    }
}

/// A buffer with unsaved typing, at one moment.
#[derive(Clone)]
pub struct Unsaved {
    pub uri: String,
    pub version: i32,
    pub text: String,
    /// The text as the file would hold it, with what the disk gained meanwhile where that merges.
    pub with_disk: Blob,
    /// The last version of the disk that `with_disk` is known to include.
    pub includes: Option<Blob>,
    /// The last version that an edit gave the buffer.
    pub took: Option<Version>,
}

impl Unsaved {
    /// The text that it has when it holds `file`, in its own line ends.
    pub fn text_for(&self, file: Option<&Blob>) -> Option<String> {
        let body = Text::decode(&file?.bytes).ok()?.body;
        String::from_utf8(Text::decode(self.text.as_bytes()).ok()?.rewrite(&body).ok()?).ok()
    }

    pub fn holds(&self, file: Option<&Blob>) -> bool {
        self.text_for(file).is_some_and(|text| to_lf(&text) == to_lf(&self.text))
    }
}
