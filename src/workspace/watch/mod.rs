//! The watcher: a thread that takes the baseline, then records outside writes as they settle.
//!
//! Events only say where to look. Content decides whether anything changed, so our own writes, which
//! the ledger already has, are never reported.

mod ignores;
mod listing;
mod scan;
mod signals;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;

use self::ignores::RULE_FILES;
use self::scan::Scanner;
use self::signals::{Mode, NUDGE, Signals, State, cookie_prefix};
use super::Workspace;
use crate::os;
use crate::protocol::{ErrorKind, Event, Result};

/// Writes are recorded once none has come for this long, so a save by rename is one change.
const QUIET: Duration = Duration::from_millis(25);
const MAX_DELAY: Duration = Duration::from_millis(500);
/// How long a git operation may hold the recording back, so that it is one event.
const MAX_GIT_DELAY: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_secs(2);
const BARRIER_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Watch {
    signals: Arc<Signals>,
    /// Held while recording, so a barrier also waits for a batch that is under way.
    scanner: Mutex<Scanner>,
    ignores: Mutex<Option<ignore::IncrementalIgnore>>,
}

impl Watch {
    /// Makes the watcher's thread do a round soon.
    pub fn stir(&self) {
        self.signals.update(|_| {});
    }

    pub fn look_at(&self, path: PathBuf) {
        self.signals.update(|state| state.work.dirty.extend([path]));
    }
}

impl Workspace {
    pub fn start_watching(self: &Arc<Self>) -> Result<()> {
        self.watch.signals.set_mode(Mode::Starting);
        let workspace = self.clone();
        let thread =
            std::thread::Builder::new().name("watcher".into()).spawn(move || workspace.watch_until_stopped());
        thread
            .map(drop)
            .map_err(|cause| ErrorKind::Internal.because(format!("cannot start the watcher: {cause}")))
    }

    /// Also waits for a write that is under way.
    pub fn stop_watching(&self) {
        self.watch.signals.set_mode(Mode::Off);
        drop(self.ledger.lock());
    }

    pub fn watcher_state(&self) -> &'static str {
        match self.watch.signals.state.lock().mode {
            Mode::Off => "off",
            Mode::Starting => "starting",
            Mode::Watching => "watching",
            Mode::Polling => "polling",
        }
    }

    /// How many files and folders there are to follow.
    pub fn size(&self) -> Result<(usize, usize)> {
        listing::list(self, "", 1).map(|listing| (listing.files.len(), listing.folders.len()))
    }

    pub fn try_watcher(&self) -> notify::Result<()> {
        self.new_watcher().map(drop)
    }

    /// Waits until the baseline is complete.
    pub async fn baseline(self: &Arc<Self>) {
        let signals = self.watch.signals.clone();
        let is_starting = |state: &mut State| state.mode == Mode::Starting;
        if is_starting(&mut signals.state.lock()) {
            let _ = tokio::task::spawn_blocking(move || {
                signals.progressed.wait_while(&mut signals.state.lock(), is_starting)
            })
            .await;
        }
    }

    /// A barrier: returns once the baseline is complete and every earlier write is in the ledger.
    pub(super) fn sync(&self) -> Result<()> {
        let signals = &self.watch.signals;
        let mut state = signals.state.lock();
        signals.progressed.wait_while(&mut state, |state| state.mode == Mode::Starting);
        if state.mode == Mode::Off {
            return Ok(());
        }
        drop(state);
        if !self.hear_earlier_writes() {
            signals.state.lock().work.rescan = true;
        }
        self.record_pending(true)
    }

    /// Waits for the events of all earlier writes. False where the system cannot promise them.
    pub(super) fn hear_earlier_writes(&self) -> bool {
        let signals = &self.watch.signals;
        let mut state = signals.state.lock();
        // Events come in order, so once a file made now is reported, so is every earlier write.
        state.cookies_made += 1;
        let number = state.cookies_made;
        let cookie = self.cookie_jar().join(format!("{}{number}", cookie_prefix()));
        let is_ordered =
            os::WATCHES_EACH_FOLDER && state.mode == Mode::Watching && std::fs::File::create(&cookie).is_ok();
        let is_pending = |state: &mut State| state.cookies_seen < number;
        let has_heard = is_ordered
            && !signals.progressed.wait_while_for(&mut state, is_pending, BARRIER_TIMEOUT).timed_out();
        drop(state);
        let _ = std::fs::remove_file(cookie);
        has_heard
    }

    /// Makes the watchers of other processes look at the ledger.
    pub(super) fn nudge_other_processes(&self) {
        let _ = std::fs::write(self.cookie_jar().join(NUDGE), "");
    }

    fn cookie_jar(&self) -> PathBuf {
        self.store.folder().join("signals")
    }

    fn watch_until_stopped(&self) {
        let warn = |message: String| self.outbox.emit(Event::warning(message));
        let signals = &self.watch.signals;
        let started = self.watch.scanner.lock().start(self, self.new_watcher());
        match started {
            Ok(files) => self.outbox.emit(Event::WorkspaceReady { files }),
            Err(cause) => {
                signals.set_mode(Mode::Off);
                warn(format!(
                    "Only the files that agents read or edit are followed, and what commands write cannot be undone: {cause}"
                ));
            }
        }
        let (mut interval, mut failing) = (POLL_INTERVAL, false);
        let mut unwatched = self.last_change();
        while self.await_work(interval, failing) {
            self.outbox.room_blocking();
            // Another process knows best what its own commands write, so it gets to record that first.
            if self.store.read(|db| db.others_run_commands()).unwrap_or(false) {
                std::thread::sleep(MAX_DELAY + QUIET * 4);
            }
            let start = Instant::now();
            if !failing {
                unwatched = self.last_change();
            }
            let recorded = self
                .record_pending(false)
                .and_then(|()| self.check_orphans(unwatched))
                .and_then(|()| self.check_overdue())
                .and_then(|()| self.prune_if_due());
            interval = POLL_INTERVAL.max(start.elapsed() * 10);
            if let Err(cause) = &recorded
                && !failing
            {
                warn(format!("Outside writes are not being recorded: {cause}"));
            }
            failing = recorded.is_err();
        }
    }

    fn new_watcher(&self) -> notify::Result<RecommendedWatcher> {
        let (signals, jar) = (self.watch.signals.clone(), self.cookie_jar());
        std::fs::create_dir_all(&jar)?;
        let config = notify::Config::default()
            .with_follow_symlinks(false)
            .with_event_kinds(EventKindMask::CORE | EventKindMask::ACCESS_CLOSE);
        let (claims, root) = (self.commands.claims.clone(), self.root.clone());
        let outer_rules = self.outer_rule_files();
        let mut outer_folders =
            Vec::from_iter(outer_rules.iter().filter_map(|file| Some(file.parent()?.to_owned())));
        outer_folders.dedup();
        let on_event = move |mut event: notify::Result<notify::Event>| {
            if let Ok(event) = &mut event {
                claims.hear(&root, event);
                // Outer rules reach as far as the workspace's top ones. What lies beside them is no news.
                if event.paths.iter().any(|path| outer_rules.contains(path)) {
                    event.paths.push(root.join(RULE_FILES[0]));
                }
                let is_beside = |path: &Path| outer_rules.iter().any(|file| file.parent() == path.parent());
                event.paths.retain(|path| *path == root || !is_beside(path));
            }
            signals.on_event(event, &jar);
        };
        let mut watcher = RecommendedWatcher::new(on_event, config)?;
        watcher.watch(&self.cookie_jar(), RecursiveMode::NonRecursive)?;
        for folder in outer_folders {
            let _ = watcher.watch(&folder, RecursiveMode::NonRecursive);
        }
        if !os::WATCHES_EACH_FOLDER {
            watcher.watch(&self.root, RecursiveMode::Recursive)?;
        }
        Ok(watcher)
    }

    /// Sleeps until there are writes and they have settled, or a failed round is due again. False once the
    /// watcher is stopped.
    fn await_work(&self, poll_interval: Duration, failing: bool) -> bool {
        let signals = &self.watch.signals;
        let mut state = signals.state.lock();
        if state.mode == Mode::Polling {
            state.work.rescan |= signals
                .stirred
                .wait_while_for(&mut state, |state| !state.is_stirred, poll_interval)
                .timed_out();
        } else if failing {
            signals.stirred.wait_while_for(&mut state, |state| !state.is_stirred, poll_interval);
        } else {
            signals.stirred.wait_while(&mut state, |state| !state.is_stirred && state.mode != Mode::Off);
        }
        drop(state);
        let start = Instant::now();
        let mut git_was_busy = false;
        loop {
            signals.state.lock().is_stirred = false;
            std::thread::sleep(QUIET);
            // git moves HEAD just after it drops its lock.
            let git_is_busy = self.git_is_busy();
            let is_git = std::mem::replace(&mut git_was_busy, git_is_busy) || git_is_busy;
            let state = signals.state.lock();
            let goes_on = if is_git {
                start.elapsed() < MAX_GIT_DELAY
            } else {
                state.is_stirred && start.elapsed() < MAX_DELAY
            };
            if !goes_on || state.mode == Mode::Off {
                return state.mode != Mode::Off;
            }
        }
    }

    fn record_pending(&self, is_barrier: bool) -> Result<()> {
        let mut scanner = self.watch.scanner.lock();
        let due = self.commands.claims.due(&self.root);
        let mut work = std::mem::take(&mut self.watch.signals.state.lock().work);
        work.dirty.extend(due.paths(&self.root));
        if is_barrier && work.dirty.is_empty() && !work.rescan {
            return Ok(());
        }
        scanner
            .record(self, work, is_barrier)
            .inspect_err(|_| self.watch.signals.state.lock().work.rescan = true)?;
        if self.commands.claims.lapse(due) {
            self.watch.stir();
        }
        Ok(())
    }
}
