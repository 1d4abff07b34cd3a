//! Joins changes into the writes that they are part of, and pairs the two halves of each rename.

use std::collections::HashMap;

use crate::protocol::{Change, ChangeId, ItemId, ThreadId, Version};
use crate::store::{Source, Unjudged};

/// Changes that were made together, and may have moved lines from one file to another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Group {
    Command(ItemId),
    Batch(ChangeId),
}

impl Group {
    pub fn of(unjudged: &Unjudged) -> Self {
        unjudged.item.map_or(Self::Batch(unjudged.change.batch_id), Self::Command)
    }
}

/// One write of one file. It is several changes if the file was seen part-way, or was deleted and made again.
pub(super) struct Span {
    /// The last of its changes, with the `before` of the first.
    pub change: Change,
    pub source: Source,
    pub group: Group,
    pub parts: Vec<(ChangeId, Source)>,
    pub role: Role,
}

impl Span {
    pub fn first(&self) -> ChangeId {
        self.parts[0].0
    }

    /// The agent whose command alone made it.
    pub fn sole_agent(&self) -> Option<ThreadId> {
        match (&self.change.authors[..], self.group) {
            ([author], Group::Command(_)) => author.thread(),
            _ => None,
        }
    }

    pub fn is_new_by_rename(&self) -> bool {
        matches!(self.role, Role::MovedFrom(_)) && self.change.before.is_none()
    }
}

#[derive(Clone, PartialEq)]
pub(super) enum Role {
    Plain,
    /// The file is deleted, and another has all its content.
    MovedAway,
    /// The file has the content that this change took from another path.
    MovedFrom(Box<Change>),
}

/// In the order in which they began.
pub(super) fn spans(changes: Vec<Unjudged>) -> Vec<Span> {
    let (roles, empty) = (roles(&changes), Some(Version::of(b"")));
    let (mut spans, mut latest) = (Vec::<Span>::new(), HashMap::<String, usize>::new());
    for (unjudged, role) in changes.into_iter().zip(roles) {
        let (group, Unjudged { change, source, .. }) = (Group::of(&unjudged), unjudged);
        let goes_on = |span: &&mut Span| {
            let is_same_write =
                span.source == source || span.change.after.is_none() || span.change.after == empty;
            matches!(group, Group::Command(_))
                && (span.group, &span.role, &role) == (group, &Role::Plain, &Role::Plain)
                && (span.change.after, &span.change.authors) == (change.before, &change.authors)
                && is_same_write
        };
        match latest.get(&change.path).map(|&index| &mut spans[index]).filter(goes_on) {
            Some(span) => {
                span.parts.push((change.id, source.clone()));
                // What is added to an emptied file, or made from one, has nothing of what the file held.
                if span.source != source && !matches!(source, Source::Append | Source::Read { .. }) {
                    span.source = source;
                }
                span.change = Change { before: span.change.before, ..change };
            }
            None => {
                latest.insert(change.path.clone(), spans.len());
                spans.push(Span { parts: vec![(change.id, source.clone())], change, source, group, role });
            }
        }
    }
    spans
}

/// A rename is a deletion and, in the same group, a write of the same bytes or one that a tool calls a move.
/// A discard renames nothing: it takes somebody's rename back.
fn roles(changes: &[Unjudged]) -> Vec<Role> {
    let mut roles = vec![Role::Plain; changes.len()];
    let (mut by_version, mut by_path) = (HashMap::<_, Vec<usize>>::new(), HashMap::new());
    let halves = || changes.iter().enumerate().filter(|(_, unjudged)| unjudged.source != Source::GitDiscard);
    for (index, unjudged) in halves().rev().filter(|(_, unjudged)| unjudged.change.after.is_none()) {
        by_version.entry((Group::of(unjudged), unjudged.change.before)).or_default().push(index);
        by_path.insert((Group::of(unjudged), &unjudged.change.path), index);
    }
    for (index, target) in halves().filter(|(_, unjudged)| unjudged.change.after.is_some()) {
        let source = match &target.source {
            Source::Tool { moved_from: Some(path), .. } => by_path.get(&(Group::of(target), path)).copied(),
            _ => by_version.get_mut(&(Group::of(target), target.change.after)).and_then(|sources| {
                let other =
                    sources.iter().rposition(|&source| changes[source].change.path != target.change.path)?;
                Some(sources.remove(other))
            }),
        };
        if let Some(source) = source {
            (roles[source], roles[index]) =
                (Role::MovedAway, Role::MovedFrom(changes[source].change.clone().into()));
        }
    }
    roles
}
