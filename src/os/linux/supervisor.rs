//! Hears of each call by which a command may change a file, before the call is made.
//!
//! It records and never refuses, and it is no security boundary: a program can change a path after
//! it has been read here.

use std::ffi::OsStr;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};

use super::check;
use crate::os::{PausedWrite, Supervisor};

pub(super) const WRITE_FLAGS: [libc::c_int; 4] = [libc::O_WRONLY, libc::O_RDWR, libc::O_CREAT, libc::O_TRUNC];

pub(super) struct Call {
    pub number: i64,
    /// For each path: the argument that holds its folder, if any, and the one that holds it.
    paths: &'static [(Option<usize>, usize)],
    follows_symlink: bool,
    pub flags: Flags,
}

/// Where a call has the flags that say whether it writes.
#[derive(Clone, Copy)]
pub(super) enum Flags {
    None,
    Argument(usize),
    /// First in the struct that this argument points to.
    Behind(usize),
}

const fn opens(number: i64, paths: &'static [(Option<usize>, usize)], flags: Flags) -> Call {
    Call { number, paths, follows_symlink: true, flags }
}

const fn names(number: i64, paths: &'static [(Option<usize>, usize)]) -> Call {
    Call { number, paths, follows_symlink: false, flags: Flags::None }
}

pub(super) const CALLS: &[Call] = &[
    opens(libc::SYS_openat, &[(Some(0), 1)], Flags::Argument(2)),
    opens(libc::SYS_openat2, &[(Some(0), 1)], Flags::Behind(2)),
    opens(libc::SYS_truncate, &[(None, 0)], Flags::None),
    names(libc::SYS_unlinkat, &[(Some(0), 1)]),
    names(libc::SYS_linkat, &[(Some(2), 3)]),
    names(libc::SYS_renameat2, &[(Some(0), 1), (Some(2), 3)]),
    #[cfg(target_arch = "aarch64")]
    names(38, &[(Some(0), 1), (Some(2), 3)]), // renameat, which libc does not name here
    #[cfg(target_arch = "x86_64")]
    names(libc::SYS_renameat, &[(Some(0), 1), (Some(2), 3)]),
    #[cfg(target_arch = "x86_64")]
    names(libc::SYS_rename, &[(None, 0), (None, 1)]),
    #[cfg(target_arch = "x86_64")]
    names(libc::SYS_unlink, &[(None, 0)]),
    #[cfg(target_arch = "x86_64")]
    names(libc::SYS_link, &[(None, 1)]),
    #[cfg(target_arch = "x86_64")]
    opens(libc::SYS_open, &[(None, 0)], Flags::Argument(1)),
    #[cfg(target_arch = "x86_64")]
    opens(libc::SYS_creat, &[(None, 0)], Flags::None),
];

/// Runs in the command's process, just before it becomes bash.
pub(super) fn hand_over(listener: OwnedFd, server: &UnixStream) -> io::Result<()> {
    let (mut space, descriptors) =
        ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], [listener.as_fd()]);
    let mut attached = SendAncillaryBuffer::new(&mut space);
    attached.push(SendAncillaryMessage::ScmRights(&descriptors));
    Ok(sendmsg(server, &[IoSlice::new(&[0])], &mut attached, SendFlags::NOSIGNAL).map(drop)?)
}

fn take_over(launcher: &UnixStream) -> Option<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    rustix::io::retry_on_intr(|| {
        recvmsg(launcher, &mut [IoSliceMut::new(&mut [0])], &mut attached, RecvFlags::CMSG_CLOEXEC)
    })
    .ok()?;
    attached.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    })
}

/// Returns when the last process of the command is gone.
pub(super) fn supervise(launcher: &UnixStream, mut on_write: Supervisor) {
    const SYNC_WAKE_UP: u64 = 1;
    let Some(listener) = take_over(launcher) else { return };
    let raw = listener.as_raw_fd();
    // SAFETY: the call takes a plain integer. It asks for a direct switch between command and supervisor.
    unsafe { libc::ioctl(raw, libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
    loop {
        let mut ready = [PollFd::new(&listener, PollFlags::IN)];
        if rustix::io::retry_on_intr(|| poll(&mut ready, None)).is_err()
            || ready[0].revents().contains(PollFlags::HUP)
        {
            return;
        }
        // SAFETY: all zeroes is a valid `seccomp_notif`, and what the kernel asks for.
        let mut paused: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: the call fills one `seccomp_notif`. It fails if the caller was killed meanwhile.
        if check(unsafe { libc::ioctl(raw, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut paused) }).is_err() {
            continue;
        }
        let mut reply = libc::seccomp_notif_resp {
            id: paused.id,
            val: 0,
            error: 0,
            flags: libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
        };
        match CALLS.iter().find(|call| call.number == i64::from(paused.data.nr)) {
            Some(call) => writes(call, paused.pid, paused.data.args).for_each(&mut on_write),
            // Writes through io_uring would go unseen, so programs are told that there is none.
            None => (reply.error, reply.flags) = (-libc::ENOSYS, 0),
        }
        // SAFETY: the call reads one `seccomp_notif_resp`.
        unsafe { libc::ioctl(raw, libc::SECCOMP_IOCTL_NOTIF_SEND, &reply) };
    }
}

fn writes(call: &'static Call, pid: u32, arguments: [u64; 6]) -> impl Iterator<Item = PausedWrite> {
    let may_write = match call.flags {
        Flags::Behind(index) => {
            let mut flags = [0; 8];
            read_memory(pid, arguments[index], &mut flags);
            WRITE_FLAGS.iter().any(|&flag| u64::from_ne_bytes(flags) & flag as u64 != 0)
        }
        _ => true,
    };
    call.paths.iter().filter(move |_| may_write).filter_map(move |&(folder, name)| {
        let path = read_path(
            pid,
            folder.map_or(libc::AT_FDCWD, |folder| arguments[folder] as i32),
            arguments[name],
        )?;
        let followed = call.follows_symlink.then(|| path.canonicalize().ok()).flatten();
        let path = followed.or_else(|| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?)))?;
        Some(PausedWrite {
            path,
            by_git: std::fs::read(format!("/proc/{pid}/comm")).is_ok_and(|name| name == b"git\n"),
        })
    })
}

fn read_path(pid: u32, folder: i32, address: u64) -> Option<PathBuf> {
    let mut bytes = [0; libc::PATH_MAX as usize];
    let count = read_memory(pid, address, &mut bytes);
    let path = Path::new(OsStr::from_bytes(&bytes[..memchr::memchr(0, &bytes[..count])?]));
    // These name the command's own descriptors, which here would be ours.
    if ["/proc", "/dev/fd", "/dev/stdin", "/dev/stdout", "/dev/stderr"]
        .iter()
        .any(|special| path.starts_with(special))
    {
        return None;
    }
    if path.is_absolute() {
        return Some(path.into());
    }
    let folder = if folder == libc::AT_FDCWD {
        format!("/proc/{pid}/cwd")
    } else {
        format!("/proc/{pid}/fd/{folder}")
    };
    Some(std::fs::read_link(folder).ok()?.join(path))
}

/// Returns how much could be read, which is less where the memory ends.
fn read_memory(pid: u32, address: u64, bytes: &mut [u8]) -> usize {
    let local = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
    let remote = libc::iovec { iov_base: address as *mut _, iov_len: bytes.len() };
    // SAFETY: the kernel writes no more than `bytes` holds, and checks the other process's address itself.
    usize::try_from(unsafe { libc::process_vm_readv(pid as i32, &local, 1, &remote, 1, 0) }).unwrap_or(0)
}
