//! What file events, the watcher's thread and barriers tell each other.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::folder::disk;
use crate::os;

/// Past this many paths a rescan is cheaper.
const MAX_DIRTY: usize = 20_000;
/// The longest that a stream of writes holds their recording back.
pub(super) const MAX_DELAY: Duration = Duration::from_millis(500);
const BARRIER_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Mode {
    /// Only the files that tools touch are followed.
    #[default]
    Off,
    Starting,
    Watching,
    Polling,
}

pub struct Signals {
    /// The folder in which barriers, and other processes, make files for the watcher to report.
    pub cookie_jar: PathBuf,
    pub state: Mutex<State>,
    /// Wakes the watcher's thread.
    pub stirred: Condvar,
    /// Wakes barriers.
    pub progressed: Condvar,
}

#[derive(Default)]
pub struct State {
    pub mode: Mode,
    pub work: Work,
    /// Whether anything came since the thread last looked.
    pub is_stirred: bool,
    pub cookies_made: u64,
    pub cookies_seen: u64,
}

#[derive(Default)]
pub struct Work {
    pub dirty: BTreeSet<PathBuf>,
    /// Events were lost.
    pub rescan: bool,
}

impl Signals {
    pub fn new(cookie_jar: PathBuf) -> Self {
        Self { cookie_jar, state: Mutex::default(), stirred: Condvar::new(), progressed: Condvar::new() }
    }

    pub fn mode(&self) -> Mode {
        self.state.lock().mode
    }

    pub fn await_baseline(&self) {
        self.progressed.wait_while(&mut self.state.lock(), |state| state.mode == Mode::Starting);
    }

    /// Makes the watcher's thread do a round soon.
    pub fn stir(&self) {
        self.update(|_| {});
    }

    pub fn look_at(&self, path: PathBuf) {
        self.update(|state| state.work.dirty.extend([path]));
    }

    /// Waits for the events of all earlier writes. False where the system cannot promise them.
    pub fn hear_earlier_writes(&self) -> bool {
        let mut state = self.state.lock();
        // Events come in order, so once a file made now is reported, so is every earlier write.
        state.cookies_made += 1;
        let number = state.cookies_made;
        let cookie = self.cookie_jar.join(format!("{}{number}", cookie_prefix()));
        let is_ordered =
            os::WATCHES_EACH_FOLDER && state.mode == Mode::Watching && std::fs::File::create(&cookie).is_ok();
        let is_pending = |state: &mut State| state.cookies_seen < number;
        let has_heard = is_ordered
            && !self.progressed.wait_while_for(&mut state, is_pending, BARRIER_TIMEOUT).timed_out();
        drop(state);
        let _ = std::fs::remove_file(cookie);
        has_heard
    }

    /// Makes the watchers of other processes look at the ledger.
    pub fn nudge_other_processes(&self) {
        let _ = std::fs::write(self.cookie_jar.join(NUDGE), "");
    }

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

    pub fn on_event(&self, event: notify::Result<notify::Event>) {
        let Some(event) = event.ok().filter(|event| !event.need_rescan()) else {
            return self.update(|state| state.work.rescan = true);
        };
        for path in event.paths {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if !path.starts_with(&self.cookie_jar) {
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
                self.stir();
            }
        }
    }
}

/// The file by which a process makes the others look at the ledger.
const NUDGE: &str = "nudge";

/// A barrier makes a file with this and its number as its name, and waits until that is reported.
fn cookie_prefix() -> String {
    format!("{}-", std::process::id())
}
