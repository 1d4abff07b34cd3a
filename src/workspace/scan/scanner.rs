//! Finds the files that differ from the ledger, records them, and keeps a watch on every folder.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use notify::{PathOp, RecommendedWatcher, Watcher};

use super::listing::{Listing, known_stamps, list, stale_files};
use crate::os;
use crate::protocol::{ErrorKind, Event, Result, Timestamp};
use crate::repository::git_folder;
use crate::workspace::folder::disk::{self, Writers};
use crate::workspace::folder::ignores::holds_rules;
use crate::workspace::ledger::{Batch, Ledger, Occasion};
use crate::workspace::signals::{MAX_DELAY, Mode, Work};

/// The write lock is held for this many files or bytes at a time.
const FILES_PER_LOCK: usize = 128;
const BYTES_PER_LOCK: usize = 2 << 20;
/// A scan of fewer known files than this is not worth more threads.
const PARALLEL_FROM: usize = 2000;

pub struct Baseline {
    pub files: usize,
    /// How writes are found from now on.
    pub mode: Mode,
    /// Whether it stored many files.
    pub is_large: bool,
}

#[derive(Default)]
pub(super) struct Scanner {
    /// `None` when polling.
    watcher: Option<RecommendedWatcher>,
    /// The contents of git's HEAD at the last batch.
    head: Option<Vec<u8>>,
}

impl Scanner {
    /// Takes or renews the baseline.
    pub fn start(
        &mut self,
        ledger: &Ledger,
        watcher: notify::Result<RecommendedWatcher>,
    ) -> Result<Baseline> {
        match watcher {
            Ok(watcher) => self.watcher = Some(watcher),
            Err(cause) => self.poll_instead(ledger, &cause),
        }
        self.moved_head(ledger);
        let (stale, files) = self.scan(ledger, "")?;
        let is_large = stale.len() > FILES_PER_LOCK;
        record_files(ledger, stale, Occasion::Start, true)?;
        if !ledger.store.read(|db| db.has_baseline())? {
            ledger.store.write(|db| db.set_baseline())?;
        }
        let mode = if self.watcher.is_some() { Mode::Watching } else { Mode::Polling };
        Ok(Baseline { files, mode, is_large })
    }

    pub fn record(&mut self, ledger: &Ledger, work: Work, is_barrier: bool) -> Result<()> {
        let dirty: Vec<String> = work.dirty.iter().filter_map(|path| ledger.folder.relative(path)).collect();
        let rule_folders: Vec<&str> = dirty
            .iter()
            .filter(|path| holds_rules(path))
            .map(|path| path.rsplit_once('/').map_or("", |(folder, _)| folder))
            .collect();
        if work.rescan || !rule_folders.is_empty() {
            ledger.folder.forget_ignore_rules();
        }
        let mut paths = BTreeSet::new();
        if work.rescan {
            paths.extend(self.scan(ledger, "")?.0);
        }
        let mut scanned: Option<&str> = None;
        for path in &dirty {
            let kind =
                ledger.folder.root.join(path).symlink_metadata().map(|metadata| metadata.file_type()).ok();
            if ledger.store.read(|db| db.file(path))?.is_some()
                || (kind.is_some_and(|kind| kind.is_file()) && !ledger.folder.is_ignored(path, false))
            {
                paths.insert(path.clone());
            }
            if work.rescan || scanned.is_some_and(|folder| Path::new(path).starts_with(folder)) {
                continue;
            }
            if kind.is_some_and(|kind| kind.is_dir()) && !ledger.folder.is_ignored(path, true) {
                // The rules of a folder that was moved or made anew may be other ones.
                ledger.folder.forget_ignore_rules();
                paths.extend(self.scan(ledger, path)?.0);
                scanned = Some(path);
            } else {
                paths.extend(known_stamps(&ledger.store, path)?.into_keys());
            }
        }
        let occasion = if !paths.is_empty() && self.is_branch_switch(ledger, &paths, &work) {
            Occasion::BranchSwitch
        } else {
            Occasion::Ordinary
        };
        record_files(ledger, paths, occasion, is_barrier)?;
        for folder in rule_folders
            .into_iter()
            .filter(|folder| folder.is_empty() || !ledger.folder.is_ignored(folder, true))
        {
            let mut newly_followed = self.scan(ledger, folder)?.0;
            let is_settled =
                |metadata| os::changed_at(&metadata).0 < Timestamp::now().0 - MAX_DELAY.as_millis() as i64;
            let fresh: Vec<String> = newly_followed
                .extract_if(.., |path| {
                    !ledger.folder.root.join(path).symlink_metadata().is_ok_and(is_settled)
                })
                .collect();
            record_files(ledger, newly_followed, Occasion::NewRules, is_barrier)?;
            record_files(ledger, fresh, Occasion::Ordinary, is_barrier)?;
        }
        Ok(())
    }

    /// When HEAD came to name another branch or commit, if it has since the last call.
    fn moved_head(&mut self, ledger: &Ledger) -> Option<Timestamp> {
        let file = git_folder(&ledger.folder.root)?.join("HEAD");
        let before = std::mem::replace(&mut self.head, std::fs::read(&file).ok());
        before.filter(|before| Some(before) != self.head.as_ref())?;
        Some(os::changed_at(&file.metadata().ok()?))
    }

    /// git writes the files first and HEAD last, so a write after `git switch -c` is no part of it.
    fn is_branch_switch(&mut self, ledger: &Ledger, paths: &BTreeSet<String>, work: &Work) -> bool {
        let Some(moved_at) = self.moved_head(ledger) else { return false };
        let came_first = |path: &String| {
            let file = ledger.folder.root.join(path);
            let time = |path: &Path| path.symlink_metadata().ok().map(|metadata| os::changed_at(&metadata));
            // A deletion shows in the time of its folder, and a move with a folder only in the time of that.
            let folders = file.ancestors().skip(1).take_while(|folder| *folder != ledger.folder.root);
            let moved = folders.filter(|folder| work.rescan || work.dirty.contains(*folder));
            file.ancestors().find_map(time).into_iter().chain(moved.filter_map(time)).all(|at| at <= moved_at)
        };
        paths.iter().any(came_first)
    }

    /// The files under `folder` that may differ from the ledger, and how many there are in all.
    ///
    /// Files are listed, then their folders are watched, and only then are they looked at, so no
    /// write falls between the look and the watch.
    fn scan(&mut self, ledger: &Ledger, folder: &str) -> Result<(Vec<String>, usize)> {
        let mut known = known_stamps(&ledger.store, folder)?;
        let threads = if known.len() < PARALLEL_FROM {
            1
        } else {
            std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8))
        };
        let mut watched = HashSet::new();
        let files = loop {
            let start = Timestamp(Timestamp::now().0 - disk::CLOCK_LAG);
            let Listing { files, mut folders } = list(&ledger.folder, folder, threads)?;
            folders.retain(|folder| watched.insert(folder.clone()));
            let has_changed =
                |folder: &PathBuf| folder.metadata().is_ok_and(|metadata| os::changed_at(&metadata) >= start);
            if !self.watch(ledger, &folders) || !folders.iter().any(has_changed) {
                break files;
            }
        };
        let count = files.len();
        let mut files: Vec<(String, i64)> =
            files.into_iter().map(|path| known.remove_entry(&path).unwrap_or((path, 0))).collect();
        let unlisted = |(path, stamp): (String, i64)| {
            let stamp = if stamp != 0 && ledger.folder.is_behind_symlink(&path) { 0 } else { stamp };
            (path, stamp)
        };
        files.extend(known.into_iter().map(unlisted));
        Ok((stale_files(&ledger.folder, &files, threads)?, count))
    }

    /// Returns whether it added any watch.
    fn watch(&mut self, ledger: &Ledger, folders: &[PathBuf]) -> bool {
        let Some(watcher) = self.watcher.as_mut().filter(|_| os::WATCHES_EACH_FOLDER) else { return false };
        let mut pending: Vec<PathOp> = folders.iter().map(PathOp::watch_non_recursive).collect();
        while let Err(failure) = watcher.update_paths(pending) {
            if matches!(failure.source.kind, notify::ErrorKind::MaxFilesWatch) {
                self.poll_instead(ledger, &failure.source);
                return false;
            }
            pending = failure.remaining;
        }
        !folders.is_empty()
    }

    fn poll_instead(&mut self, ledger: &Ledger, cause: &notify::Error) {
        self.watcher = None;
        if ledger.signals.mode() == Mode::Watching {
            ledger.signals.set_mode(Mode::Polling);
        }
        ledger.outbox.emit(Event::warning(format!(
            "The workspace cannot be watched ({cause}), so it is rescanned every few seconds instead. Writes are still \
             checked. On Linux, raise fs.inotify.max_user_watches and fs.inotify.max_user_instances with sysctl."
        )));
    }
}

/// Reads the files and records them as one batch, letting other writers in now and then.
fn record_files(
    ledger: &Ledger,
    paths: impl IntoIterator<Item = String>,
    occasion: Occasion,
    even_open: bool,
) -> Result<()> {
    // Deletions go last, so that a renamed file is known under its new name by then.
    let exists =
        |path: &String| ledger.folder.root.join(path).exists() && !ledger.folder.is_behind_symlink(path);
    let (mut paths, gone): (Vec<_>, Vec<_>) = paths.into_iter().partition(exists);
    paths.extend(gone);
    paths.retain(|path| !ledger.buffers.is_being_edited(path));
    let (mut paths, mut batch) = (paths.into_iter().peekable(), Batch::default());
    loop {
        let mut locked = ledger.lock()?;
        let (mut sightings, mut bytes) = (Vec::new(), 0);
        while let Some(path) = paths.next_if(|_| sightings.len() < FILES_PER_LOCK && bytes < BYTES_PER_LOCK) {
            // One that is refused comes up again when it is closed.
            let writers = if even_open { ledger.writers_at_barrier(&path) } else { Writers::Refuse };
            match ledger.sight(&path, writers) {
                Ok(sighting) => {
                    bytes += sighting
                        .file
                        .as_ref()
                        .and_then(|file| file.blob.as_ref())
                        .map_or(0, |blob| blob.bytes.len());
                    sightings.push(sighting);
                }
                Err(cause) if cause.kind == ErrorKind::File => tracing::debug!(%cause, "a file was skipped"),
                Err(cause) => return Err(cause),
            }
        }
        if !sightings.is_empty() {
            locked.record_all(&mut batch, &sightings, occasion)?;
        }
        locked.is_partial = paths.peek().is_some() && ledger.signals.mode() != Mode::Off;
        if !locked.is_partial {
            return if paths.peek().is_none() {
                Ok(())
            } else {
                Err(ErrorKind::Cancelled.because("warpweft is stopping"))
            };
        }
    }
}
