//! The lines that each group of writes added, in any file. They are worked out only when a conflict hangs on them.

use std::cell::RefCell;
use std::collections::HashMap;

use super::spans::{Group, Span};
use crate::store::Store;
use crate::workspace::text::{hunks, names};
use crate::workspace::versions::Content;

pub(super) struct Additions<'a> {
    store: &'a Store,
    spans: &'a [Span],
    groups: RefCell<HashMap<Group, Added<'a>>>,
}

/// By trimmed line and by name, the one file that got it, or `None` if several did.
#[derive(Default)]
struct Added<'a> {
    lines: HashMap<String, Option<&'a str>>,
    names: HashMap<String, Option<&'a str>>,
}

impl<'a> Additions<'a> {
    pub fn new(store: &'a Store, spans: &'a [Span]) -> Self {
        Self { store, spans, groups: RefCell::default() }
    }

    /// Whether the group of `span` added this line to another file.
    pub fn has_line(&self, span: &Span, line: &str) -> bool {
        self.is_elsewhere(span, |added| added.lines.get(line).copied())
    }

    pub fn has_name(&self, span: &Span, name: &str) -> bool {
        self.is_elsewhere(span, |added| added.names.get(name).copied())
    }

    fn is_elsewhere(&self, span: &Span, find: impl Fn(&Added<'a>) -> Option<Option<&'a str>>) -> bool {
        let mut groups = self.groups.borrow_mut();
        find(groups.entry(span.group).or_insert_with(|| self.gather(span.group)))
            .is_some_and(|path| path != Some(&span.change.path))
    }

    /// A version that cannot be loaded adds nothing, which errs towards a conflict.
    fn gather(&self, group: Group) -> Added<'a> {
        let mut added = Added::default();
        for Span { change, .. } in
            self.spans.iter().filter(|span| span.group == group && span.change.after.is_some())
        {
            let [Ok(before), Ok(after)] =
                [change.before, change.after].map(|version| Content::load(self.store, version))
            else {
                continue;
            };
            let (old, new, path) = (before.lines(), after.lines(), Some(change.path.as_str()));
            let note = |places: &mut HashMap<String, Option<&'a str>>, text: &str| match places.get_mut(text)
            {
                Some(place) => *place = place.filter(|_| *place == path),
                None => _ = places.insert(text.into(), path),
            };
            for line in hunks(&old, &new).into_iter().flat_map(|hunk| &new[hunk.new]) {
                note(&mut added.lines, line.trim());
                names(line).for_each(|name| note(&mut added.names, name));
            }
        }
        added
    }
}
