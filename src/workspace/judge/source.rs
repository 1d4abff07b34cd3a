//! Classes one write: from the facts that were recorded with it, what it was made from and what its writer had seen.

use std::rc::Rc;

use super::spans::Span;
use crate::protocol::{Author, Cause, ChangeId, Result, ThreadId, Timestamp, Version};
use crate::store::{Base, ChangeFilter, CommandRecord, Source, Store, job_bases};
use crate::workspace::folder::git::Moment;
use crate::workspace::lines::{Origin, Rule};
use crate::workspace::text::is_typed;
use crate::workspace::versions::Content;

/// How long before an outside write was recorded its program may have begun, in milliseconds.
const OUTSIDE_LAG: i64 = 10_000;

/// A command that is running, or that a crash left unchecked.
pub(super) struct Call {
    pub record: CommandRecord,
    pub text: String,
    pub git: Moment,
}

impl Call {
    /// Whose bases say what it knows. A job may write long after it was typed, so it has a copy of its
    /// agent's from when it began.
    pub fn bases(&self) -> Option<ThreadId> {
        if self.record.is_job { Some(job_bases(self.record.item)) } else { self.record.author.thread() }
    }
}

/// From when on the commits that HEAD has left count for a write.
pub(super) fn moment(span: &Span, call: Option<&Call>) -> Moment {
    match (call, &span.source) {
        (Some(call), _) if !call.record.is_job => call.git.clone(),
        (None, Source::Tool { .. } | Source::Request | Source::MergeBack { .. }) => {
            Moment::at(span.change.at)
        }
        _ => Moment::at(Timestamp(span.change.at.0 - OUTSIDE_LAG)),
    }
}

/// What a writer had seen of the file.
pub(super) enum Sight {
    Everything,
    Nothing,
    Base(Base),
}

pub(super) struct Class {
    pub rule: Rule,
    /// Of the new lines, unless they turn out to stand in the command.
    pub origin: Origin,
    pub sight: Sight,
    /// The version that the written text was made from, if that may be an earlier one than it replaced.
    pub made_from: Option<Option<Version>>,
    /// The last change before the writer's call began.
    pub began: ChangeId,
}

/// What is at hand to class a write.
pub(super) struct Facts<'a> {
    pub store: &'a Store,
    pub span: &'a Span,
    pub after: &'a Content,
    /// The commands among its authors.
    pub calls: &'a [Rc<Call>],
    pub was_generated: bool,
    /// Whether it left the file as it is committed. That is looked into only where nothing else tells.
    pub is_as_committed: bool,
}

impl Facts<'_> {
    /// `base_of` gives a thread's base for the file.
    pub fn class(&self, base_of: impl Fn(ThreadId) -> Result<Option<Base>>) -> Result<Class> {
        let (change, source) = (&self.span.change, &self.span.source);
        let class = |rule, origin, sight| Class { rule, origin, sight, made_from: None, began: ChangeId(-1) };
        let sight_of = |base: Option<Base>| base.map_or(Sight::Nothing, Sight::Base);
        let is_discard = *source == Source::GitDiscard
            || (self.is_as_committed && *source == Source::Unknown { may_discard: true });
        let typist = self
            .calls
            .iter()
            .find(|call| self.after.is_text && is_typed(self.after.body.lines(), &call.text));
        let call = typist.or(self.calls.first().filter(|_| self.calls.len() == 1));
        let base = call.and_then(|call| call.bases()).map(base_of).transpose()?.flatten();
        let began = self.calls.iter().map(|call| call.record.began).min().unwrap_or(ChangeId(-1));
        let by_program = |rule, origin, made_from| Class {
            made_from,
            began,
            ..class(rule, origin, sight_of(base.clone()))
        };
        Ok(match source {
            Source::Tool { base, .. } => class(Rule::Stands, Origin::Typed, sight_of(base.clone())),
            Source::Request if change.cause == Cause::Restore => {
                class(Rule::Stands, Origin::Typed, Sight::Nothing)
            }
            Source::Request | Source::MergeBack { .. } => {
                class(Rule::Stands, Origin::Typed, Sight::Everything)
            }
            Source::Editor { had } => {
                // To save the buffer of a file that is gone is to want it back.
                let rule = if change.before.is_some() { Rule::Save } else { Rule::Stands };
                let made_from = Some(*had).filter(|_| change.before.is_some());
                Class { made_from, ..class(rule, Origin::Typed, Sight::Everything) }
            }
            _ if is_discard => {
                let is_approved = |call: &Rc<Call>| {
                    change.before.is_some()
                        && call.record.discardable.get(&change.path) == change.before.as_ref()
                };
                class(
                    if self.calls.iter().any(is_approved) { Rule::Stands } else { Rule::Discard },
                    Origin::Git,
                    Sight::Nothing,
                )
            }
            Source::Git | Source::GitDiscard => {
                by_program(Rule::Blind { was_read: false }, Origin::Git, None)
            }
            Source::Append => by_program(Rule::Stands, Origin::Generated, None),
            _ if typist.is_some() => {
                by_program(Rule::Typed, Origin::Typed, base.as_ref().map(|base| base.version))
            }
            Source::Outside if change.cause == Cause::BranchSwitch => {
                class(Rule::Stands, Origin::Git, Sight::Nothing)
            }
            Source::Outside => class(
                Rule::Outside,
                if self.was_generated { Origin::Generated } else { Origin::Typed },
                Sight::Nothing,
            ),
            Source::Read { version, .. } => by_program(Rule::Read, Origin::Generated, Some(Some(*version))),
            Source::Blind { was_read } => {
                by_program(Rule::Blind { was_read: *was_read }, Origin::Generated, None)
            }
            Source::Unknown { .. } => {
                let origin = match () {
                    () if self.is_as_committed => Origin::Git,
                    () if change.authors.contains(&Author::External) && !self.was_generated => Origin::Typed,
                    () => Origin::Generated,
                };
                by_program(Rule::Unknown, origin, self.version_at(began)?)
            }
        })
    }

    /// The earliest version that a command which began after this change can have read, if not the replaced one.
    fn version_at(&self, began: ChangeId) -> Result<Option<Option<Version>>> {
        if self.calls.is_empty() {
            return Ok(None);
        }
        let since = self.store.read(|db| db.changes(ChangeFilter::Since(&self.span.change.path, began)))?;
        Ok(since.first().filter(|first| first.change.id < self.span.first()).map(|first| first.change.before))
    }
}
