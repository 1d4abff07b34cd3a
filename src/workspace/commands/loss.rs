//! Works out whose work a command's write has dropped or overwritten. Nothing here writes.

use super::check::Check;
use super::spans::Span;
use super::uncommitted::Uncommitted;
use super::{RunningCommand, git};
use crate::protocol::{Author, Cause, Change, Result};
use crate::store::{Base, Blob, ChangeFilter, StoredChange};
use crate::workspace::blame;
use crate::workspace::text::{self, Losses, Text, before_mend};
use crate::workspace::versions::{as_base, changed_lines, texts};

/// The written file with lost work put back.
pub(super) struct Loss {
    /// With what was dropped.
    pub merged_back: Option<Blob>,
    /// With what was overwritten too.
    pub restored: Option<Blob>,
    pub victims: Vec<Author>,
}

/// The file as the command knew it, and the changes that it may have missed, oldest first.
struct Known {
    view: Option<Blob>,
    unseen: Vec<StoredChange>,
    /// Whose work the view lacks, if none of those changes tells.
    others: Vec<Author>,
}

/// The sign that a command worked from a file that a rival had emptied and not yet filled again: what
/// it wrote is shorter and lacks the last line that its agent knew the file to have. It may lack any other by accident too.
fn is_cut_short(view: &str, file: &str, written: &str) -> bool {
    let has = |text: &str, line| text.lines().any(|other| other == line);
    let last = view.lines().rfind(|line| line.contains(char::is_alphanumeric));
    written.lines().count() < view.lines().count()
        && last.is_some_and(|last| has(file, last) && !has(written, last))
}

impl Check<'_> {
    /// `None` if the command lost nobody's work.
    pub fn loss(&mut self, span: &Span, base: Base) -> Result<Option<Loss>> {
        let known = match self.committed_versions(span)? {
            Some(committed) => self.known_to_git(span, committed)?,
            None => self.known_from(span, base)?,
        };
        let Some(Known { view, unseen, others }) = known else { return Ok(None) };
        let (before, after) =
            (self.ledger.content(span.change.before)?, self.ledger.content(span.change.after)?);
        let (merged_back, restored) = match texts([view.as_ref(), before.as_ref(), after.as_ref()]) {
            _ if git::is_same(view.as_ref(), before.as_ref()) || before == after => return Ok(None),
            _ if after.is_none() || after == view => (before.clone(), before.clone()),
            Some([view, whole, written]) => {
                let Losses { merged_back, restored } = self.lost_lines(&view, whole, &written, &unseen);
                let file =
                    |body| if body == written.body { after.clone() } else { Some(as_base(&written, body)) };
                (file(merged_back), file(restored))
            }
            None => (after.clone(), before.clone()),
        };
        if restored == after {
            return Ok(None);
        }
        let victims = self.victims(unseen, restored.as_ref(), after.as_ref())?;
        let victims =
            [victims, others].into_iter().find(|authors| !authors.is_empty()).unwrap_or(vec![Author::User]);
        let is_own = victims.iter().all(|victim| victim.thread() == Some(self.command.plan.actor.thread));
        // A formatter that the agent left running may take its blank lines out again.
        let is_restyled = || {
            texts([before.as_ref(), after.as_ref()])
                .is_some_and(|[old, new]| text::differ_only_in_blanks(&old.body, &new.body))
        };
        Ok(Some(Loss { merged_back, restored, victims }).filter(|_| !(is_own && is_restyled())))
    }

    /// Every uncommitted line counts when git does the discarding, and no committed one does.
    fn known_to_git(&mut self, span: &Span, committed: Vec<Option<Blob>>) -> Result<Option<Known>> {
        let before = self.ledger.content(span.change.before)?;
        if committed.iter().any(|version| git::is_same(version.as_ref(), before.as_ref())) {
            return Ok(None);
        }
        let Uncommitted { own, changes, others } =
            self.survey.of(&span.source, &committed[..1], span.change.id)?;
        Ok(Some(Known { view: own, unseen: changes, others }))
    }

    fn known_from(&self, span: &Span, base: Base) -> Result<Option<Known>> {
        let (ledger, command) = (self.ledger, self.command);
        let mut unseen = ledger.read(|db| db.changes(ChangeFilter::Since(&span.source, base.caught_up)))?;
        unseen.retain(|stored| stored.change.id < span.change.id);
        let is_running = |author: &Author| {
            author.item().is_some_and(|item| ledger.workspace.commands.running.contains_key(&item))
        };
        let by_own_job = unseen.iter().flat_map(|stored| &stored.change.authors).any(is_running)
            && unseen[0].change.before == base.version;
        unseen.retain(|StoredChange { change, .. }| {
            change.authors.iter().any(|author| command.is_other(change.id, author))
        });
        // The base may lack work whose changes were pruned, or were made under another name.
        if unseen.is_empty() && (by_own_job || base.version == span.change.before) {
            return Ok(None);
        }
        let mut view = ledger.content(base.version).unwrap_or_default();
        // The command may have read the file while work was missing from it that has since been put back.
        let changes = unseen.iter().rev().map(|stored| &stored.change);
        for mend in changes.filter(|change| change.cause == Cause::MergeBack && change.id > command.began) {
            let (raw, mended) = (ledger.content(mend.before)?, ledger.content(mend.after)?);
            if view.is_some()
                && let Some([known, raw, mended]) = texts([view.as_ref(), raw.as_ref(), mended.as_ref()])
            {
                view = Some(as_base(&known, before_mend(&known.body, &raw.body, &mended.body)));
            }
        }
        Ok(Some(Known { view, unseen, others: Vec::new() }))
    }

    fn lost_lines(&self, view: &Text, before: Text, written: &Text, unseen: &[StoredChange]) -> Losses {
        let is_rival = |StoredChange { change, .. }: &StoredChange| {
            change.id > self.command.began && matches!(change.cause, Cause::Command | Cause::Write)
        };
        // First, since what is made from an emptied file has only typed lines, or none.
        if unseen.iter().any(is_rival) && is_cut_short(&view.body, &before.body, &written.body) {
            Losses { merged_back: written.body.clone(), restored: before.body }
        } else if text::is_typed(written.body.lines(), &self.command.plan.text) {
            Losses::of_typed(&view.body, &before.body, &written.body)
        } else {
            Losses::of_command(&view.body, &before.body, &written.body, &self.command.plan.text)
        }
    }

    /// Who wrote what `restored` has and `written` lacks.
    fn victims(
        &self,
        unseen: Vec<StoredChange>,
        restored: Option<&Blob>,
        written: Option<&Blob>,
    ) -> Result<Vec<Author>> {
        let mut unseen: Vec<Change> = unseen.into_iter().rev().map(|stored| stored.change).collect();
        unseen.retain_mut(|change| {
            change.authors.retain(|author| self.command.is_other(change.id, author));
            !change.authors.is_empty()
        });
        let lost = changed_lines(restored, written);
        self.ledger.read(|db| Ok(blame::likely_authors(db, &unseen, restored, &lost)))
    }

    /// The file's committed versions, oldest first, if it was git that wrote it.
    fn committed_versions(&mut self, span: &Span) -> Result<Option<Vec<Option<Blob>>>> {
        let RunningCommand { plan, git: start, .. } = self.command;
        let root = &self.ledger.workspace.root;
        let may_be_git = if plan.is_supervised {
            self.command.was_written_by_git(&span.source)
        } else {
            plan.runs_git_discard || start.has_index_changed(root)
        };
        if !may_be_git {
            return Ok(None);
        }
        // Unsupervised, the sign of git is a file that ends up as it is committed.
        if !plan.is_supervised {
            let (latest, written) = (
                self.survey.commits.versions(&root.join(&span.change.path)).pop(),
                self.ledger.content(span.change.after)?,
            );
            if !latest.is_some_and(|latest| git::is_same(latest.as_ref(), written.as_ref())) {
                return Ok(None);
            }
        }
        Ok(Some(self.survey.commits.versions(&root.join(&span.source)))
            .filter(|committed| !committed.is_empty()))
    }
}
