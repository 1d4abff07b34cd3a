//! The write table: what one edit does to a file that may have moved on from the agent's base.

use crate::protocol::{Error, LineRange, Result};
use crate::store::{Blob, UnreadLines};
use crate::workspace::ledger::Present;
use crate::workspace::seen::View;
use crate::workspace::text::{self, Edit, Merge, Side, Text};
use crate::workspace::versions::{as_base, rewritten, text_of};

pub(super) fn no_such_file(path: &str) -> Error {
    Error::file(path, "does not exist; list_files shows what does")
}

/// Why an edit is not written.
#[derive(Clone)]
pub(super) enum Clash {
    /// Another author changed these lines of the file, or with none, created or deleted it.
    Lines(Vec<LineRange>),
    /// The lines merge, but the result has broken syntax. This is the best version that has not.
    Syntax(Blob),
    /// The editor did not take it.
    Declined,
}

/// One file as the edits so far leave it.
pub(super) struct Draft {
    pub present: Present,
    /// The agent's base before these edits.
    pub start: View,
    pub content: Option<Blob>,
    /// The agent's base after them, which is also what it proposes.
    pub view: Option<Blob>,
    pub is_known: bool,
    pub mode: u32,
    /// What the agent itself last deleted here: creating the file again is a rewrite of that.
    pub deleted: Option<Blob>,
    /// The path that it had before these edits, if they move it here.
    pub moved_from: Option<String>,
    /// The lines of the base that the agent was never shown.
    pub unread: Option<UnreadLines>,
    /// Set once an edit cannot be merged.
    pub clash: Option<Clash>,
}

impl Draft {
    pub fn apply(&mut self, edit: &Edit) -> Result<()> {
        let path = &self.present.path;
        match edit {
            Edit::Whole { .. } if !self.is_known => {
                if let Some(existing) = self.content.as_ref().or(self.present.content.as_ref()) {
                    text_of(path, Some(existing))?;
                    return Err(Error::file(
                        path,
                        "already exists, and you have not read it: read it first, then write it",
                    ));
                }
                self.view = None;
            }
            Edit::Whole { .. } => {}
            _ if self.content.is_none() && self.view.is_none() => return Err(no_such_file(path)),
            Edit::Delete => {
                self.delete();
                return Ok(());
            }
            Edit::Replace { .. } | Edit::Patch(_) => {}
        }
        self.is_known = true;
        if self.content == self.view { self.edit_at_base(edit) } else { self.edit_changed(edit) }
    }

    /// Takes over the file that `source` moves here.
    pub fn take_from(&mut self, source: &mut Self) {
        (self.content, self.view) = (source.content.take(), source.view.take());
        (self.mode, self.is_known, self.unread) = (source.mode, true, source.unread.take());
        self.moved_from = source.moved_from.take().or_else(|| Some(source.present.path.clone()));
    }

    fn delete(&mut self) {
        if self.content.is_none() || self.content == self.view {
            self.deleted = self.content.take();
        } else {
            self.clash = Some(Clash::Lines(Vec::new()));
        }
        self.view = None;
    }

    fn edited(&self, edit: &Edit, text: &Text, strict: bool) -> Result<String> {
        edit.apply(&text.body, strict).map_err(|cause| Error::file(&self.present.path, cause))
    }

    fn edit_at_base(&mut self, edit: &Edit) -> Result<()> {
        let path = &self.present.path;
        let old = match (&self.content, &self.deleted, edit) {
            (Some(file), ..) => text_of(path, Some(file))?,
            // A new file has the line ends and BOM that it is given.
            (None, None, Edit::Whole { text, .. }) => Text::decode(text.as_bytes()).unwrap_or_default(),
            (None, deleted, _) => text_of(path, deleted.as_ref()).unwrap_or_default(),
        };
        self.content = Some(rewritten(path, &old, &self.edited(edit, &old, false)?)?);
        self.view = self.content.clone();
        Ok(())
    }

    /// Makes the edit where it still fits, else merges it, else notes the clash.
    fn edit_changed(&mut self, edit: &Edit) -> Result<()> {
        let path = &self.present.path;
        let current = text_of(path, self.content.as_ref())?;
        let known = text_of(path, self.view.as_ref()).unwrap_or_default();
        let may_fit =
            self.content.is_some() && self.clash.is_none() && !edit.may_stray(&known.body, &current.body);
        let misfit = match may_fit.then(|| self.edited(edit, &current, true)) {
            Some(Ok(edited)) => {
                self.content = Some(rewritten(path, &current, &edited)?);
                // The agent takes the edit to have been made in the text that it knows, if it fits there too.
                let believed = self.edited(edit, &known, true);
                let believed =
                    believed.unwrap_or_else(|_| text::after_edit(&known.body, &current.body, &edited));
                self.view = Some(as_base(&current, believed));
                return Ok(());
            }
            tried => tried.and_then(Result::err),
        };
        let proposed = self.edited(edit, &known, false).map_err(|error| misfit.unwrap_or(error))?;
        let merge = Merge::new(&known.body, &current.body, &proposed);
        let both_exist = self.content.is_some() && (self.view.is_some() || current.body == proposed);
        match merge.clean().filter(|_| both_exist && self.clash.is_none()) {
            Some(merged) if text::is_sound(path, &merge, &merged) => {
                self.content = Some(rewritten(path, &current, &merged)?)
            }
            Some(_) => {
                let best = text::best_merge(
                    path,
                    &merge,
                    &merge.select(|region| region.winner == Some(Side::Proposed)).0,
                );
                self.clash = Some(Clash::Syntax(rewritten(path, &current, &best)?));
            }
            None => self.clash = Some(Clash::Lines(if both_exist { merge.clashes() } else { Vec::new() })),
        }
        self.view = Some(as_base(if self.content.is_some() { &current } else { &known }, proposed));
        Ok(())
    }
}
