//! Brings the ledger up to date with what file events, or a scan, say may have changed.
//!
//! Events only say where to look. Content decides whether anything changed, so our own writes, which
//! the ledger already has, are never reported.

mod listing;
mod scanner;

use std::path::Path;
use std::sync::Arc;

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;

pub use self::scanner::Baseline;
use self::scanner::Scanner;
use super::folder::ignores::RULE_FILES;
use super::ledger::Ledger;
use super::signals::Mode;
use crate::os;
use crate::protocol::Result;

pub(super) struct Recorder {
    ledger: Arc<Ledger>,
    /// Held while recording, so a barrier also waits for a batch that is under way.
    scanner: Mutex<Scanner>,
}

impl Recorder {
    pub fn new(ledger: Arc<Ledger>) -> Self {
        Self { ledger, scanner: Mutex::default() }
    }

    pub fn take_baseline(&self) -> Result<Baseline> {
        self.scanner.lock().start(&self.ledger, self.new_watcher())
    }

    /// How many files and folders there are to follow.
    pub fn size(&self) -> Result<(usize, usize)> {
        listing::list(&self.ledger.folder, "", 1).map(|listing| (listing.files.len(), listing.folders.len()))
    }

    /// Once the baseline is complete, returns when every earlier write is in the ledger.
    pub fn barrier(&self) -> Result<()> {
        let signals = &self.ledger.signals;
        if matches!(signals.mode(), Mode::Off | Mode::Starting) {
            return Ok(());
        }
        if !signals.hear_earlier_writes() {
            signals.state.lock().work.rescan = true;
        }
        self.record_pending(true)
    }

    pub fn record_pending(&self, is_barrier: bool) -> Result<()> {
        let Ledger { folder, signals, writers, .. } = &*self.ledger;
        let mut scanner = self.scanner.lock();
        let due = writers.claims.due(&folder.root);
        let mut work = std::mem::take(&mut signals.state.lock().work);
        // A file that is gone may have just been renamed, and its new name belongs in the same batch.
        if work.dirty.iter().any(|path| path.symlink_metadata().is_err()) {
            signals.hear_earlier_writes();
            let later = std::mem::take(&mut signals.state.lock().work);
            work.dirty.extend(later.dirty);
            work.rescan |= later.rescan;
        }
        work.dirty.extend(due.paths(&folder.root));
        if is_barrier && work.dirty.is_empty() && !work.rescan {
            return Ok(());
        }
        scanner
            .record(&self.ledger, work, is_barrier)
            .inspect_err(|_| signals.state.lock().work.rescan = true)?;
        if writers.claims.lapse(due) {
            signals.stir();
        }
        Ok(())
    }

    pub fn new_watcher(&self) -> notify::Result<RecommendedWatcher> {
        let Ledger { folder, signals, writers, .. } = &*self.ledger;
        std::fs::create_dir_all(&signals.cookie_jar)?;
        let config = notify::Config::default()
            .with_follow_symlinks(false)
            .with_event_kinds(EventKindMask::CORE | EventKindMask::ACCESS_CLOSE);
        let (told, writers, root) = (signals.clone(), writers.clone(), folder.root.clone());
        let outer_rules = folder.outer_rule_files();
        let mut outer_folders =
            Vec::from_iter(outer_rules.iter().filter_map(|file| Some(file.parent()?.to_owned())));
        outer_folders.dedup();
        let on_event = move |mut event: notify::Result<notify::Event>| {
            if let Ok(event) = &mut event {
                writers.claims.hear(&root, event);
                // Outer rules reach as far as the workspace's top ones. What lies beside them is no news.
                if event.paths.iter().any(|path| outer_rules.contains(path)) {
                    event.paths.push(root.join(RULE_FILES[0]));
                }
                let is_beside = |path: &Path| outer_rules.iter().any(|file| file.parent() == path.parent());
                event.paths.retain(|path| *path == root || !is_beside(path));
            }
            told.on_event(event);
        };
        let mut watcher = RecommendedWatcher::new(on_event, config)?;
        watcher.watch(&signals.cookie_jar, RecursiveMode::NonRecursive)?;
        for folder in outer_folders {
            let _ = watcher.watch(&folder, RecursiveMode::NonRecursive);
        }
        if !os::WATCHES_EACH_FOLDER {
            watcher.watch(&folder.root, RecursiveMode::Recursive)?;
        }
        Ok(watcher)
    }
}
