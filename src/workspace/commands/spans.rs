//! What a command changed, file by file.

use std::collections::BTreeMap;

use crate::protocol::{Author, Cause, Change, ChangeId};
use crate::store::Base;

/// Changes of one file by the command, with nobody else's in between, as one change.
#[derive(Clone)]
pub(super) struct Span {
    pub change: Change,
    pub last: ChangeId,
    /// The path that `before` had, which differs after a rename.
    pub source: String,
    /// After a rename onto a file: what was known of the content that it now has.
    pub carried: Option<Base>,
}

pub(super) fn spans(changes: Vec<Change>, author: &Author) -> Vec<Span> {
    let mut files: BTreeMap<String, Vec<Span>> = BTreeMap::new();
    let is_own = |change: &Change| change.cause != Cause::MergeBack && change.authors.contains(author);
    for change in changes.into_iter().filter(is_own) {
        let spans = files.entry(change.path.clone()).or_default();
        match spans.last_mut() {
            Some(span) if span.change.after == change.before && span.change.authors == change.authors => {
                (span.change.after, span.last) = (change.after, change.id)
            }
            _ => spans.push(Span { last: change.id, source: change.path.clone(), carried: None, change }),
        }
    }
    files.into_values().flatten().filter(|span| span.change.before != span.change.after).collect()
}
