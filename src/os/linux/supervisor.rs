//! Hears of each call by which a command may read or change a file, before the call is made.
//!
//! It records and never refuses, and it is no security boundary: a program can change a path after
//! it has been read here.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};

use super::callers::Callers;
use super::calls::{Arguments, CALLS, Call, HARMLESS_FLAGS};
use super::check;
use super::files::real_path;
use crate::os::{OpenMode, PausedWrite, Supervisor};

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
pub(super) fn supervise(launcher: &UnixStream, launcher_number: u32, supervisor: &mut dyn Supervisor) {
    const SYNC_WAKE_UP: u64 = 1;
    let Some(listener) = take_over(launcher) else { return };
    let (raw, mut callers) = (listener.as_raw_fd(), Callers::new(launcher_number));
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
        let arguments = Arguments { thread: paused.pid, values: paused.data.args };
        match CALLS.iter().find(|(number, _)| *number == i64::from(paused.data.nr)) {
            Some(&(_, call)) => {
                if let Some(file) = hear(call, &arguments, &mut callers, supervisor)
                    && answer_with(&listener, paused.id, &file).is_ok()
                {
                    continue;
                }
            }
            // Writes through io_uring would go unseen, so programs are told that there is none.
            None => (reply.error, reply.flags) = (-libc::ENOSYS, 0),
        }
        // SAFETY: the call reads one `seccomp_notif_resp`.
        unsafe { libc::ioctl(raw, libc::SECCOMP_IOCTL_NOTIF_SEND, &reply) };
    }
}

/// Ends a paused open with a descriptor of `file` as its result.
fn answer_with(listener: &OwnedFd, call: u64, file: &File) -> io::Result<i64> {
    let flags = libc::SECCOMP_ADDFD_FLAG_SEND as u32;
    let added = libc::seccomp_notif_addfd {
        id: call,
        flags,
        srcfd: file.as_raw_fd() as u32,
        newfd: 0,
        newfd_flags: 0,
    };
    // SAFETY: the call reads one `seccomp_notif_addfd`.
    check(unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &added) })
}

/// Returns the file that is to be the call's result, if the supervisor has opened it.
fn hear(
    call: Call,
    arguments: &Arguments,
    callers: &mut Callers,
    supervisor: &mut dyn Supervisor,
) -> Option<File> {
    let name = |path| entry(&arguments.path(path)?);
    let file = |path| arguments.path(path).and_then(|path| real_path(&path).or_else(|| entry(&path)));
    let write = match call {
        Call::Execute => {
            callers.starts_program(arguments.thread, supervisor);
            return None;
        }
        Call::Open(path, flags) => {
            let flags = Some(arguments.flags(flags)).filter(|flags| flags & HARMLESS_FLAGS == 0)?;
            let Some(mode) = write_mode(flags) else {
                let path = real_path(&arguments.path(path).filter(|path| supervisor.follows(path))?)?;
                let caller = callers.of(arguments.thread, supervisor)?;
                supervisor.read(caller, &path);
                return None;
            };
            PausedWrite::Open { path: file(path)?, mode }
        }
        Call::Truncate(path) => PausedWrite::Open { path: file(path)?, mode: OpenMode::Overwrite },
        Call::Link(path) => PausedWrite::Open { path: name(path)?, mode: OpenMode::Overwrite },
        Call::Remove(path) => PausedWrite::Remove(name(path)?),
        Call::Rename(from, to) => PausedWrite::Rename { from: name(from)?, to: name(to)? },
    };
    let caller = callers.of(arguments.thread, supervisor)?;
    supervisor.write(caller, &write)
}

/// `None` for an open that only reads.
fn write_mode(flags: libc::c_int) -> Option<OpenMode> {
    const REDIRECT: libc::c_int = libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC;
    Some(match flags & libc::O_ACCMODE {
        _ if flags & !libc::O_LARGEFILE == REDIRECT => OpenMode::Replace,
        _ if flags & libc::O_TRUNC != 0 => OpenMode::Overwrite,
        libc::O_RDONLY if flags & libc::O_CREAT == 0 => return None,
        libc::O_WRONLY if flags & libc::O_APPEND != 0 => OpenMode::Append,
        libc::O_WRONLY => OpenMode::Overwrite,
        _ => OpenMode::Update,
    })
}

/// The path with no symlink among its folders. Its last name is not followed, and need not exist.
fn entry(path: &Path) -> Option<PathBuf> {
    Some(real_path(path.parent()?)?.join(path.file_name()?))
}
