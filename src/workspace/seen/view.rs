//! An agent's base for a file, and which lines of any version it has seen.

use super::Seen;
use crate::protocol::{ChangeId, Result, Version};
use crate::store::{Base, Blob, Store, UnreadLines};
use crate::workspace::actor::Actor;
use crate::workspace::ledger::Present;
use crate::workspace::text::aligned;
use crate::workspace::versions::Content;

/// What an agent's edits of a file are taken to start from.
#[derive(Clone)]
pub struct View {
    pub content: Option<Blob>,
    /// `None` if the agent never read or wrote the file.
    pub base: Option<Base>,
    /// The last change that `content` is known to include.
    pub caught_up: ChangeId,
}

impl Seen {
    /// The stored base, or else the file as it was when the turn started.
    pub(in crate::workspace) fn view(&self, actor: &Actor, present: &Present) -> Result<View> {
        let load = |version| match &present.content {
            Some(blob) if Some(blob.version) == version => Ok(Some(blob.clone())),
            _ => self.store.content(version),
        };
        if let Some(base) = self.store.read(|db| db.base(actor.thread, &present.path))? {
            return Ok(View { content: load(base.version)?, caught_up: base.caught_up, base: Some(base) });
        }
        let (first, last) = self
            .store
            .read(|db| Ok((db.first_change_since(&present.path, actor.turn_started)?, db.last_change()?)))?;
        let (content, caught_up) = match first {
            Some(change) => (load(change.before).unwrap_or_default(), ChangeId(change.id.0 - 1)),
            None => (present.disk.clone(), last),
        };
        Ok(View { content, base: None, caught_up })
    }
}

/// For each line of `file`, the index that it has in the version `earlier`.
fn places_in(store: &Store, earlier: Option<Version>, file: &Content) -> Result<Vec<Option<usize>>> {
    Ok(if earlier == file.version {
        (0..file.lines().len()).map(Some).collect()
    } else {
        aligned(&Content::load(store, earlier)?.lines(), &file.lines())
    })
}

/// For each line of `file`, whether it is one of the `unread` ones.
pub fn unread_lines(store: &Store, unread: Option<&UnreadLines>, file: &Content) -> Result<Vec<bool>> {
    let Some(UnreadLines { of, lines }) = unread else { return Ok(vec![false; file.lines().len()]) };
    let is_unread = |line: usize| {
        lines.get(lines.partition_point(|range| range.end <= line)).is_some_and(|range| range.start <= line)
    };
    Ok(places_in(store, Some(*of), file)?.into_iter().map(|place| place.is_some_and(is_unread)).collect())
}

/// For each line of `file`, whether the agent with this base was shown it or wrote it.
pub fn seen_lines(store: &Store, base: Option<&Base>, file: &Content) -> Result<Vec<bool>> {
    let places = places_in(store, base.and_then(|base| base.version), file)?;
    let unread = unread_lines(store, base.and_then(|base| base.unread.as_ref()), file)?;
    Ok(places.into_iter().zip(unread).map(|(place, is_unread)| place.is_some() && !is_unread).collect())
}
