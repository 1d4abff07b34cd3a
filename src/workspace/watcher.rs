//! The watcher: a thread that takes the baseline, then records and judges writes as they settle.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::commands::Commands;
use super::files::Files;
use super::history::History;
use super::ledger::Ledger;
use super::signals::{MAX_DELAY, Mode};
use crate::protocol::{ErrorKind, Event, Result};

/// Writes are recorded once none has come for this long, so a save by rename is one change.
const QUIET: Duration = Duration::from_millis(25);
/// How long a git operation may hold the recording back, so that it is one event.
const MAX_GIT_DELAY: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Watcher {
    pub(super) files: Arc<Files>,
    pub(super) commands: Arc<Commands>,
    pub(super) history: History,
}

impl Watcher {
    pub fn start(&self) -> Result<()> {
        self.files.ledger.signals.set_mode(Mode::Starting);
        let watcher = self.clone();
        let thread =
            std::thread::Builder::new().name("watcher".into()).spawn(move || watcher.watch_until_stopped());
        thread
            .map(drop)
            .map_err(|cause| ErrorKind::Internal.because(format!("cannot start the watcher: {cause}")))
    }

    /// Also waits for a write that is under way.
    pub fn stop(&self) {
        self.files.ledger.signals.set_mode(Mode::Off);
        self.files.ledger.await_writer();
    }

    pub fn state(&self) -> &'static str {
        match self.files.ledger.signals.mode() {
            Mode::Off => "off",
            Mode::Starting => "starting",
            Mode::Watching => "watching",
            Mode::Polling => "polling",
        }
    }

    /// How many files and folders there are to follow.
    pub fn size(&self) -> Result<(usize, usize)> {
        self.files.recorder.size()
    }

    /// Whether the system lets this process watch files.
    pub fn try_watching(&self) -> notify::Result<()> {
        self.files.recorder.new_watcher().map(drop)
    }

    /// Waits until the baseline is complete.
    pub async fn baseline(&self) {
        let signals = self.files.ledger.signals.clone();
        if signals.mode() == Mode::Starting {
            let _ = tokio::task::spawn_blocking(move || signals.await_baseline()).await;
        }
    }

    /// Takes the baseline, and settles what the last process left. Returns how many files there are.
    fn begin(&self) -> Result<usize> {
        let Ledger { store, signals, .. } = &*self.files.ledger;
        let baseline = self.files.recorder.take_baseline()?;
        self.files.judge.outside_writes()?;
        self.commands.check_orphans()?;
        self.files.settle_abandoned_buffers()?;
        if signals.mode() == Mode::Starting {
            signals.set_mode(baseline.mode);
        }
        if baseline.is_large {
            store.empty_log();
        }
        Ok(baseline.files)
    }

    fn round(&self) -> Result<()> {
        self.files.recorder.record_pending(false)?;
        self.files.judge.outside_writes()?;
        self.commands.check_unattended()?;
        self.history.prune_if_due()
    }

    fn watch_until_stopped(&self) {
        let Ledger { store, signals, outbox, .. } = &*self.files.ledger;
        match self.begin() {
            Ok(files) => outbox.emit(Event::WorkspaceReady { files }),
            Err(cause) => {
                signals.set_mode(Mode::Off);
                outbox.emit(Event::warning(format!(
                    "Only the files that agents read or edit are followed, and what commands write cannot be undone: {cause}"
                )));
            }
        }
        let (mut interval, mut failing) = (POLL_INTERVAL, false);
        while self.await_work(interval, failing) {
            outbox.room_blocking();
            // Another process knows best what its own commands write, so it gets to record that first.
            if store.read(|db| db.others_run_commands()).unwrap_or(false) {
                std::thread::sleep(MAX_DELAY + QUIET * 4);
            }
            let start = Instant::now();
            let recorded = self.round();
            interval = POLL_INTERVAL.max(start.elapsed() * 10);
            if let Err(cause) = &recorded
                && !failing
            {
                outbox.emit(Event::warning(format!("Outside writes are not being recorded: {cause}")));
            }
            failing = recorded.is_err();
        }
    }

    /// Sleeps until there are writes and they have settled, or a failed round is due again. False once the
    /// watcher is stopped.
    fn await_work(&self, poll_interval: Duration, failing: bool) -> bool {
        let signals = &self.files.ledger.signals;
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
            let git_is_busy = self.files.ledger.folder.git_is_busy();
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
}
