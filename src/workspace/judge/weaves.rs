//! Loads a file's weave, or builds it from its commit and its latest changes, and keeps it in step with git.

use serde::{Deserialize, Serialize};

use crate::protocol::{Author, Cause, Change, ChangeId, ErrorKind, Result, Timestamp, Version};
use crate::workspace::folder::git::{Commits, Moment};
use crate::workspace::ledger::Ledger;
use crate::workspace::lines::{Mark, Origin, Reversed, Weave, Writer, replaced};
use crate::workspace::text::hunks;
use crate::workspace::versions::Content;

/// A new weave goes back this many of the file's changes, and this many bytes of them.
const MAX_REPLAYED_CHANGES: usize = 64;
const MAX_REPLAYED_BYTES: usize = 16 << 20;
/// Stands for a change that is not recorded.
const NEXT: ChangeId = ChangeId(i32::MAX as i64);

/// A weave as it is stored.
#[derive(Clone, Serialize, Deserialize)]
pub struct FileWeave {
    pub weave: Weave,
    /// The version whose lines are the live ones.
    pub version: Option<Version>,
    /// The repository's stamp when the lines were last compared with the commit.
    pub commit_stamp: Option<u64>,
    /// The path that a commit may know the file by, if it was renamed.
    pub former_path: Option<String>,
    /// Whether an agent's program has generated the file.
    pub was_generated: bool,
}

impl FileWeave {
    pub fn encode(mut self) -> Result<String> {
        self.weave.trim();
        serde_json::to_string(&self).map_err(|cause| ErrorKind::Internal.because(cause.to_string()))
    }

    /// Takes the weave from one version to another, as the work of `change` or else of the user.
    fn follow(&mut self, from: &Content, to: &Content, change: Option<(ChangeId, Mark)>) {
        if from.version != to.version {
            let (old, new) = (from.lines(), to.lines());
            let edit = self.weave.align(&old, &new, hunks(&old, &new));
            match change {
                Some((change, mark)) => _ = self.weave.apply(edit, change, mark),
                None => self.weave.bridge(edit),
            }
            (self.version, self.commit_stamp) = (to.version, None);
        }
    }
}

pub struct Weaves<'a> {
    ledger: &'a Ledger,
    commits: Commits,
}

impl<'a> Weaves<'a> {
    pub(super) fn new(ledger: &'a Ledger) -> Self {
        Self { ledger, commits: Commits::default() }
    }

    /// The weave of a file whose changes are all judged, when it holds `file`. What no change accounts for is
    /// the user's unsaved typing.
    pub fn current(&mut self, path: &str, file: &Content) -> Result<FileWeave> {
        let store = &self.ledger.store;
        let (stored, latest, last) =
            store.read(|db| Ok((db.weave(path)?, db.latest_change(path)?, db.last_change()?)))?;
        let recorded = match latest.map(|latest| latest.change.after) {
            Some(version) if version != file.version => &Content::load(store, version)?,
            _ => file,
        };
        let mut weave = self.load(
            path,
            stored.as_deref(),
            recorded,
            ChangeId(last.0 + 1),
            &Moment::at(Timestamp::now()),
        )?;
        weave.follow(recorded, file, Some((NEXT, Mark::new(vec![Author::User], Origin::Typed))));
        Ok(weave)
    }

    /// Whose work `writer` would throw away by giving the file its committed version.
    pub fn discarded_authors(&mut self, path: &str, file: &Content, writer: Author) -> Result<Vec<Author>> {
        let (mut current, now) = (self.current(path, file)?, Moment::now(&self.ledger.folder.root));
        self.compare_with_commit(&mut current, path, file, NEXT, &now)?;
        let committed =
            self.committed(path, current.former_path.as_deref(), file, &now)?.pop().unwrap_or_default();
        let (old, new, authors) = (file.lines(), committed.lines(), vec![writer]);
        let edit = current.weave.align(&old, &new, hunks(&old, &new));
        let step = current.weave.apply(edit, ChangeId(NEXT.0 + 1), Mark::new(authors.clone(), Origin::Git));
        let writer = Writer {
            authors: &authors,
            seen: vec![false; old.len()],
            caught_up: ChangeId(-1),
            made_from: None,
            began: NEXT,
            is_discard: true,
        };
        let lines = replaced(&current.weave, &step, &writer, &Reversed::default(), &|_| false);
        Ok(Author::distinct(lines.iter().flat_map(|line| &line.mark.authors)))
    }

    /// The weave just before the change `until`, when the file held `file`.
    pub(super) fn load(
        &mut self,
        path: &str,
        stored: Option<&str>,
        file: &Content,
        until: ChangeId,
        since: &Moment,
    ) -> Result<FileWeave> {
        let Some(mut found) = stored.and_then(|text| serde_json::from_str::<FileWeave>(text).ok()) else {
            return self.build(path, file, until, since);
        };
        let woven = if found.version == file.version {
            file
        } else {
            &Content::load(&self.ledger.store, found.version)?
        };
        // The version may have been pruned.
        if woven.lines().len() != found.weave.live().count() {
            return self.build(path, file, until, since);
        }
        found.follow(woven, file, None);
        Ok(found)
    }

    fn build(&mut self, path: &str, file: &Content, until: ChangeId, since: &Moment) -> Result<FileWeave> {
        let store = &self.ledger.store;
        let mut changes =
            store.read(|db| db.changes_before(Some(until), Some(path), None, MAX_REPLAYED_CHANGES))?;
        let is_new = file.version.is_none() && changes.is_empty();
        let commits =
            if is_new { vec![Content::default()] } else { self.committed(path, None, file, since)? };
        let mut held = commits.first().cloned().unwrap_or_default();
        let clean =
            changes.iter().position(|change| change.before == held.version).unwrap_or(MAX_REPLAYED_CHANGES);
        changes.truncate((clean + 1).min(MAX_REPLAYED_BYTES / (file.body.len() + 1)));
        let weave = Weave::committed(held.lines().len(), until);
        let mut built = FileWeave {
            weave,
            version: held.version,
            commit_stamp: None,
            former_path: None,
            was_generated: false,
        };
        for Change { id, before, after, authors, cause, .. } in changes.into_iter().rev() {
            let origin = match cause {
                Cause::Command => Origin::Generated,
                Cause::BranchSwitch => Origin::Git,
                _ => Origin::Typed,
            };
            built.was_generated |= cause == Cause::Command && before.is_none();
            for (version, change) in [(before, None), (after, Some((id, Mark::new(authors, origin))))] {
                if version != held.version {
                    let next = Content::load(store, version)?;
                    built.follow(&held, &next, change);
                    held = next;
                }
            }
        }
        built.follow(&held, file, None);
        self.set_committed(&mut built, path, file, until, &commits);
        Ok(built)
    }

    /// The file in each commit that HEAD has been at since a moment, oldest first. Where git cannot tell, the
    /// baseline counts as committed.
    pub(super) fn committed(
        &mut self,
        path: &str,
        former_path: Option<&str>,
        file: &Content,
        since: &Moment,
    ) -> Result<Vec<Content>> {
        let store = &self.ledger.store;
        let versions = match self.commits.versions(&self.ledger.folder.root.join(path), since) {
            Some(versions) => versions.into_iter().map(Content::of).collect(),
            None => match store.read(|db| db.first_change(path))? {
                Some(first) if first.before != file.version => vec![Content::load(store, first.before)?],
                _ => vec![file.clone()],
            },
        };
        match former_path.filter(|_| versions.iter().all(|commit| commit.version.is_none())) {
            Some(former_path) => self.committed(former_path, None, file, since),
            None => Ok(versions),
        }
    }

    /// Notes which lines of `file` are committed just before the change `until`, unless that is known already.
    pub(super) fn compare_with_commit(
        &mut self,
        weave: &mut FileWeave,
        path: &str,
        file: &Content,
        until: ChangeId,
        since: &Moment,
    ) -> Result<()> {
        if weave.commit_stamp != Some(Commits::stamp(&self.ledger.folder.root.join(path))) {
            let commits = self.committed(path, weave.former_path.as_deref(), file, since)?;
            self.set_committed(weave, path, file, until, &commits);
        }
        Ok(())
    }

    fn set_committed(
        &self,
        weave: &mut FileWeave,
        path: &str,
        file: &Content,
        until: ChangeId,
        commits: &[Content],
    ) {
        weave.weave.set_committed(&file.lines(), &Vec::from_iter(commits.iter().map(Content::lines)));
        if commits.iter().any(|commit| commit.is_same(file)) {
            weave.weave.clean_at = ChangeId(until.0 - 1);
        }
        // A commit that HEAD has left counts for this change alone.
        weave.commit_stamp =
            (commits.len() == 1).then(|| self.commits.stamp_when_read(&self.ledger.folder.root.join(path)));
    }
}
