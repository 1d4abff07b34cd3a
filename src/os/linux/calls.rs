//! The system calls that supervision pauses, and how their arguments are read.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// An open with one of these reaches no file's content.
pub(super) const HARMLESS_FLAGS: libc::c_int = libc::O_DIRECTORY | libc::O_PATH;

/// The argument that holds a path's folder, if any, and the one that holds the path.
#[derive(Clone, Copy)]
pub(super) struct PathArgument(Option<usize>, usize);

#[derive(Clone, Copy)]
pub(super) enum Call {
    Open(PathArgument, Flags),
    /// The path gets new content, or comes to exist.
    Truncate(PathArgument),
    Link(PathArgument),
    Remove(PathArgument),
    Rename(PathArgument, PathArgument),
    Execute,
}

/// Where an open has its flags.
#[derive(Clone, Copy)]
pub(super) enum Flags {
    Argument(usize),
    /// First in the struct that this argument points to.
    Behind(usize),
    #[cfg(target_arch = "x86_64")]
    Fixed(libc::c_int),
}

const fn at(folder: usize) -> PathArgument {
    PathArgument(Some(folder), folder + 1)
}

const fn plain(path: usize) -> PathArgument {
    PathArgument(None, path)
}

pub(super) const CALLS: &[(i64, Call)] = &[
    (libc::SYS_openat, Call::Open(at(0), Flags::Argument(2))),
    (libc::SYS_openat2, Call::Open(at(0), Flags::Behind(2))),
    (libc::SYS_execve, Call::Execute),
    (libc::SYS_execveat, Call::Execute),
    (libc::SYS_truncate, Call::Truncate(plain(0))),
    (libc::SYS_unlinkat, Call::Remove(at(0))),
    (libc::SYS_linkat, Call::Link(at(2))),
    (libc::SYS_renameat2, Call::Rename(at(0), at(2))),
    #[cfg(target_arch = "aarch64")]
    (38, Call::Rename(at(0), at(2))), // renameat, which libc does not name here
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_renameat, Call::Rename(at(0), at(2))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rename, Call::Rename(plain(0), plain(1))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_unlink, Call::Remove(plain(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_link, Call::Link(plain(1))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, Call::Open(plain(0), Flags::Argument(1))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_creat, Call::Open(plain(0), Flags::Fixed(libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC))),
];

/// The arguments of one paused call.
pub(super) struct Arguments {
    pub thread: u32,
    pub values: [u64; 6],
}

impl Arguments {
    pub fn flags(&self, flags: Flags) -> libc::c_int {
        match flags {
            Flags::Argument(index) => self.values[index] as libc::c_int,
            Flags::Behind(index) => {
                let mut bytes = [0; 8];
                self.read_memory(self.values[index], &mut bytes);
                u64::from_ne_bytes(bytes) as libc::c_int
            }
            #[cfg(target_arch = "x86_64")]
            Flags::Fixed(flags) => flags,
        }
    }

    /// Absolute, but with its symlinks as they are.
    pub fn path(&self, PathArgument(folder, name): PathArgument) -> Option<PathBuf> {
        let mut bytes = [0; libc::PATH_MAX as usize];
        let count = self.read_memory(self.values[name], &mut bytes);
        let path = Path::new(OsStr::from_bytes(&bytes[..memchr::memchr(0, &bytes[..count])?]));
        let within = |link: &str, rest: &Path| {
            Some(std::fs::read_link(format!("/proc/{}/{link}", self.thread)).ok()?.join(rest))
        };
        // These name the command's own descriptors, which here would be ours.
        if let Ok(rest) = path.strip_prefix("/proc/self/fd").or_else(|_| path.strip_prefix("/dev/fd")) {
            let mut names = rest.iter();
            let link = format!("fd/{}", names.next()?.to_str()?);
            return within(&link, Some(names.as_path()).filter(|rest| *rest != Path::new(""))?);
        }
        match folder.map_or(libc::AT_FDCWD, |folder| self.values[folder] as i32) {
            _ if ["/proc", "/dev/stdin", "/dev/stdout", "/dev/stderr"]
                .iter()
                .any(|special| path.starts_with(special)) =>
            {
                None
            }
            _ if path.is_absolute() => Some(path.into()),
            libc::AT_FDCWD => within("cwd", path),
            folder => within(&format!("fd/{folder}"), path),
        }
    }

    /// Returns how much could be read, which is less where the memory ends.
    fn read_memory(&self, address: u64, bytes: &mut [u8]) -> usize {
        let local = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
        let remote = libc::iovec { iov_base: address as *mut _, iov_len: bytes.len() };
        // SAFETY: the kernel writes no more than `bytes` holds, and checks the other process's address itself.
        usize::try_from(unsafe { libc::process_vm_readv(self.thread as i32, &local, 1, &remote, 1, 0) })
            .unwrap_or(0)
    }
}
