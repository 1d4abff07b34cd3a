//! Carries authors from one file to another: with a whole file that is renamed, and with lines that are moved.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use super::docket::Docket;
use super::source::moment;
use super::spans::{Group, Role, Span};
use super::weaves::FileWeave;
use crate::protocol::{Change, ChangeId, Result};
use crate::store::Base;
use crate::workspace::folder::git::Moment;
use crate::workspace::lines::{Carried, Step, Weave};
use crate::workspace::versions::Content;

#[derive(Default)]
pub(super) struct Moves {
    /// By deletion. Either half of a rename may be judged first.
    departures: HashMap<ChangeId, Departure>,
    carried: HashMap<Group, Carried>,
}

/// What a renamed file takes along.
struct Departure {
    weave: String,
    /// That of the agent whose command renamed it.
    base: Option<Base>,
    /// Others' uncommitted lines, for a file that is renamed over another and so goes on with that one's weave.
    carried: Carried,
}

impl Moves {
    /// The weave and the version that a write starts from. A file that is new by a rename goes on with its old ones.
    pub fn start(
        &mut self,
        docket: &mut Docket,
        span: &Span,
        since: &Moment,
    ) -> Result<(FileWeave, Content)> {
        let (Span { change, role, .. }, store) = (span, docket.store);
        let departure = match role {
            Role::Plain => None,
            Role::MovedAway => Some((change, self.depart(docket, span, change, since)?)),
            Role::MovedFrom(deletion) => Some((&**deletion, self.depart(docket, span, deletion, since)?)),
        };
        let Some((deletion, Departure { weave, base, .. })) = departure.filter(|_| span.is_new_by_rename())
        else {
            let file = Content::load(store, change.before)?;
            return Ok((docket.weave(&change.path, &file, span.first(), since)?, file));
        };
        if let Some((thread, base)) = span.sole_agent().zip(base.clone()) {
            docket.outcome(&change.path).move_base(store, thread, &change.path, base)?;
        }
        let file = Content::load(store, deletion.before)?;
        Ok((docket.weaves.load(&change.path, Some(weave), &file, span.first(), since)?, file))
    }

    /// What a file had just before `deletion` took it from its path.
    fn depart(
        &mut self,
        docket: &mut Docket,
        span: &Span,
        deletion: &Change,
        since: &Moment,
    ) -> Result<&Departure> {
        let vacant = match self.departures.entry(deletion.id) {
            Entry::Occupied(known) => return Ok(known.into_mut()),
            Entry::Vacant(vacant) => vacant,
        };
        let (path, store) = (&deletion.path, docket.store);
        let file = Content::load(store, deletion.before)?;
        let mut weave = docket.weave(path, &file, deletion.id, since)?;
        docket.weaves.compare_with_commit(&mut weave, path, &file, deletion.id, since)?;
        weave.former_path.get_or_insert_with(|| path.clone());
        let base = span
            .sole_agent()
            .map(|thread| docket.outcome(path).base(store, thread, path))
            .transpose()?
            .flatten();
        let mut carried = Carried::default();
        for (line, text) in weave.weave.live().zip(file.lines()) {
            if weave.weave.is_others_work(line, &span.change.authors) {
                carried.add(text, weave.weave.marks_of(line));
            }
        }
        Ok(vacant.insert(Departure { weave: weave.encode()?, base, carried }))
    }

    /// Gives the lines of a file that was renamed over another their authors again. Returns whether there were any.
    pub fn adopt_renamed(&self, span: &Span, weave: &mut Weave, lines: &[&str]) -> bool {
        let Role::MovedFrom(deletion) = &span.role else { return false };
        let departure = self.departures.get(&deletion.id).filter(|_| !span.is_new_by_rename());
        departure.is_some_and(|departure| weave.adopt(lines, span.change.id, &departure.carried))
    }

    /// Remembers others' uncommitted lines that left a file, in case another file of the group has them now.
    pub fn note_carried(&mut self, span: &Span, weave: &Weave, step: &Step) {
        let stayed: HashSet<usize> = step.descents.iter().map(|&(old, _)| old).collect();
        for old in step.removed().filter(|old| !stayed.contains(old)) {
            let line = &step.old[old];
            if weave.is_others_work(line, &span.change.authors) {
                self.carried.entry(span.group).or_default().add(step.before[old], weave.marks_of(line));
            }
        }
    }

    /// Gives the lines that moved between files their authors again, once all `spans` are judged.
    pub fn adopt_carried(&self, docket: &mut Docket, spans: &[Span]) -> Result<()> {
        let latest: HashMap<&str, &Change> =
            spans.iter().map(|span| (span.change.path.as_str(), &span.change)).collect();
        for span in spans.iter().filter(|span| latest.len() > 1 && !span.is_new_by_rename()) {
            let (Some(carried), path) = (self.carried.get(&span.group), span.change.path.as_str()) else {
                continue;
            };
            let file = Content::load(docket.store, latest[path].after)?;
            if !carried.has_any(&file.body) {
                continue;
            }
            let mut found =
                docket.weave(path, &file, ChangeId(latest[path].id.0 + 1), &moment(span, None))?;
            if found.weave.adopt(&file.lines(), span.change.id, carried) {
                let outcome = docket.outcome(path);
                outcome.weave = Some(found.encode()?);
                // A program moved them, so its agent has not seen them here.
                outcome.bases.clear();
            }
        }
        Ok(())
    }
}
