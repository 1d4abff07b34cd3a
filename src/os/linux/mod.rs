//! Linux's own features.

mod callers;
mod calls;
mod files;
mod filters;
mod landlock;
mod launcher;
mod namespaces;
mod probe;
mod process;
mod supervisor;

pub use files::{WriterWatch, open_for_command, start_flush};
pub use launcher::run_as_launcher;
pub use probe::features;
pub use process::Process;

/// The result of a system call that returns -1 and sets `errno` on failure.
fn check<T: Into<i64>>(result: T) -> std::io::Result<i64> {
    Some(result.into()).filter(|&result| result >= 0).ok_or_else(std::io::Error::last_os_error)
}

/// inotify watches one folder at a time, and reports all of them in one order.
pub const WATCHES_EACH_FOLDER: bool = true;

/// How many folders all the user's programs together may watch.
pub fn watch_limit() -> Option<usize> {
    let read = |file| std::fs::read_to_string(file).ok()?.trim().parse().ok();
    // The second is the limit of this user namespace.
    ["/proc/sys/fs/inotify/max_user_watches", "/proc/sys/user/max_inotify_watches"]
        .into_iter()
        .filter_map(read)
        .min()
}
