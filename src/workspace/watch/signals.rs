//! What file events, the watcher's thread and barriers tell each other.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use parking_lot::{Condvar, Mutex};

use crate::workspace::disk;

/// Past this many paths a rescan is cheaper.
const MAX_DIRTY: usize = 20_000;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Mode {
    /// Only the files that tools touch are followed.
    #[default]
    Off,
    Starting,
    Watching,
    Polling,
}

#[derive(Default)]
pub(super) struct Signals {
    pub state: Mutex<State>,
    /// Wakes the watcher's thread.
    pub stirred: Condvar,
    /// Wakes barriers.
    pub progressed: Condvar,
}

#[derive(Default)]
pub(super) struct State {
    pub mode: Mode,
    pub work: Work,
    /// Whether anything came since the thread last looked.
    pub is_stirred: bool,
    pub cookies_made: u64,
    pub cookies_seen: u64,
}

#[derive(Default)]
pub(super) struct Work {
    pub dirty: BTreeSet<PathBuf>,
    /// Events were lost.
    pub rescan: bool,
}

impl Signals {
    pub fn update(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        change(&mut state);
        if state.work.dirty.len() > MAX_DIRTY {
            state.work = Work { dirty: BTreeSet::new(), rescan: true };
        }
        if !std::mem::replace(&mut state.is_stirred, true) {
            self.stirred.notify_one();
        }
    }

    pub fn set_mode(&self, mode: Mode) {
        self.update(|state| state.mode = mode);
        self.progressed.notify_all();
    }

    pub fn on_event(&self, event: notify::Result<notify::Event>, cookie_jar: &Path) {
        let Some(event) = event.ok().filter(|event| !event.need_rescan()) else {
            return self.update(|state| state.work.rescan = true);
        };
        for path in event.paths {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if !path.starts_with(cookie_jar) {
                if !disk::is_temp(&name) {
                    self.update(|state| state.work.dirty.extend([path]));
                }
            } else if let Some(number) =
                name.strip_prefix(&cookie_prefix()).and_then(|number| number.parse().ok())
            {
                let mut state = self.state.lock();
                state.cookies_seen = state.cookies_seen.max(number);
                self.progressed.notify_all();
            } else if name == NUDGE {
                self.update(|_| {});
            }
        }
    }
}

/// The file by which a process makes the others look at the ledger.
pub(super) const NUDGE: &str = "nudge";

/// A barrier makes a file with this and its number as its name, and waits until that is reported.
pub(super) fn cookie_prefix() -> String {
    format!("{}-", std::process::id())
}
