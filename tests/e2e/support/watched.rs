//! State that background threads change and a test waits on. Their faults fail the test.

use std::panic::Location;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

/// Only a failing test waits this long.
const DEADLINE: Duration = Duration::from_secs(30);

/// What a failure message shows of the state.
pub trait Describe {
    fn describe(&self) -> String;
}

#[derive(Default)]
pub struct Watched<T> {
    state: Mutex<(T, Vec<String>)>,
    changed: Condvar,
}

impl<T: Describe> Watched<T> {
    pub fn with<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let result = change(&mut self.state.lock().0);
        self.changed.notify_all();
        result
    }

    pub fn fault(&self, fault: String) {
        self.state.lock().1.push(fault);
        self.changed.notify_all();
    }

    /// Blocks a background thread for as long as `holds` does.
    pub fn block_while(&self, holds: impl Fn(&T) -> bool) {
        self.changed.wait_while(&mut self.state.lock(), |(state, _)| holds(state));
    }

    #[track_caller]
    pub fn wait<R>(&self, what: &str, mut find: impl FnMut(&mut T) -> Option<R>) -> R {
        let (deadline, caller) = (Instant::now() + DEADLINE, Location::caller());
        let mut guard = self.state.lock();
        loop {
            let (state, faults) = &mut *guard;
            assert!(faults.is_empty(), "{}\n{}", faults.join("\n"), state.describe());
            if let Some(found) = find(state) {
                return found;
            }
            assert!(Instant::now() < deadline, "{caller} waited in vain for {what}\n{}", state.describe());
            self.changed.wait_until(&mut guard, deadline);
        }
    }

    /// Fails the test on a fault that no wait has reported.
    pub fn check(&self) {
        if !std::thread::panicking() {
            self.wait("nothing", |_| Some(()));
        }
    }
}

/// The start of `value`, for a failure message.
pub fn brief(value: impl std::fmt::Display) -> String {
    value.to_string().chars().take(500).collect()
}
