//! Keeps glibc's allocator from holding on to memory. With another allocator these do nothing.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

const TRIM_INTERVAL: Duration = Duration::from_secs(5);

/// glibc gives threads up to eight heaps a core, and each keeps the most that it ever held.
/// Call this before any thread is started.
pub fn limit_heaps() {
    // SAFETY: the call takes plain integers, and no other thread is allocating.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 2);
    }
}

/// Gives the pages that a burst of work left free back to the system, unless that was just done.
pub fn trim_heaps() {
    static LAST: Mutex<Option<Instant>> = Mutex::new(None);
    let mut last = LAST.lock();
    if last.get_or_insert_with(Instant::now).elapsed() > TRIM_INTERVAL {
        *last = Some(Instant::now());
        // SAFETY: the call takes a plain integer, and locks each heap itself.
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        unsafe {
            libc::malloc_trim(0);
        }
    }
}
