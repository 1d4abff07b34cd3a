//! File leases, early writeback, and where an open file really is.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

const F_SETSIG: libc::c_int = 10;

/// A read lease. While it is held, a program that opens the file for writing waits and is noticed.
pub struct WriterWatch<'a> {
    /// `None` where no lease is to be had: on another user's file, or on some file systems.
    leased: Option<&'a File>,
}

impl<'a> WriterWatch<'a> {
    /// `None` if some program has the file open for writing.
    pub fn start(file: &'a File) -> Option<Self> {
        Self::lease(file, libc::F_RDLCK)
    }

    /// Makes readers wait too. `None` if some program has the file open at all.
    pub fn exclusive(file: &'a File) -> Option<Self> {
        Self::lease(file, libc::F_WRLCK)
    }

    fn lease(file: &'a File, kind: libc::c_int) -> Option<Self> {
        // A broken lease sends a signal. The default one would kill us; SIGURG is ignored.
        match control(file, F_SETSIG, libc::SIGURG).and_then(|_| control(file, libc::F_SETLEASE, kind)) {
            Ok(_) => Some(Self { leased: Some(file) }),
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock && !is_remote(file) => None,
            Err(_) => Some(Self { leased: None }),
        }
    }

    pub fn saw_none(&self) -> bool {
        self.leased
            .is_none_or(|file| control(file, libc::F_GETLEASE, 0).is_ok_and(|lease| lease == libc::F_RDLCK))
    }
}

impl Drop for WriterWatch<'_> {
    fn drop(&mut self) {
        if let Some(file) = self.leased {
            let _ = control(file, libc::F_SETLEASE, libc::F_UNLCK);
        }
    }
}

/// The path with no symlink in it, if something is there. It takes three calls, however long the path is.
pub(super) fn real_path(path: &Path) -> Option<PathBuf> {
    location(&rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?)
}

fn location(file: &impl AsRawFd) -> Option<PathBuf> {
    std::fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).ok()
}

/// Opens a file for appending, to be handed to a confined command. That command may have put a symlink into the
/// path meanwhile, so what was opened must prove to be a plain file at exactly this place.
pub fn open_for_command(path: &Path) -> Option<File> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let place = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
    if location(&place)? != path || !place.metadata().ok()?.is_file() {
        return None;
    }
    File::options().read(true).append(true).open(format!("/proc/self/fd/{}", place.as_raw_fd())).ok()
}

/// NFS and SMB refuse a lease that their server has not granted, whether or not anyone writes.
fn is_remote(file: &File) -> bool {
    const NFS_CIFS_SMB2: [u32; 3] = [0x6969, 0xFF53_4D42, 0xFE53_4D42];
    rustix::fs::fstatfs(file).is_ok_and(|system| NFS_CIFS_SMB2.contains(&(system.f_type as u32)))
}

fn control(file: &File, command: libc::c_int, argument: libc::c_int) -> io::Result<libc::c_int> {
    // SAFETY: the descriptor is open, and each command used here takes a plain integer.
    let result = unsafe { libc::fcntl(file.as_raw_fd(), command, argument) };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Starts writing a file's data out, as ext4 does on a plain rename, so that the data reaches the
/// disk before the rename does and a power cut leaves no empty file.
pub fn start_flush(file: &File) -> io::Result<()> {
    // SAFETY: the descriptor is open, and the call touches no memory of ours.
    match unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) } {
        0 => Ok(()),
        _ => file.sync_data(),
    }
}
