//! The part of the sandbox that needs namespaces: a private loopback, and mounts.
//!
//! All commands of a process share one user and one network namespace, so a server that one starts
//! can be reached by the next. Each has mounts of its own.

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::mount::{
    MountFlags, MountPropagationFlags, mount, mount_bind, mount_bind_recursive, mount_change,
};
use rustix::thread::{UnshareFlags, move_into_link_name_space};
use serde::{Deserialize, Serialize};

use super::check;
use super::launcher::HOLD;
use super::process::THIS_PROGRAM;
use crate::os::Bounds;

const READY: &str = "ready\n";

/// The server's handles, which keep the namespaces alive with no process in them.
pub(super) struct Held {
    user: File,
    network: File,
}

/// Where a launcher finds those handles.
#[derive(Serialize, Deserialize)]
pub(super) struct Namespaces {
    user: PathBuf,
    network: PathBuf,
}

impl Held {
    pub fn create() -> io::Result<Self> {
        let mut holder = Command::new(THIS_PROGRAM)
            .arg(HOLD)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let mut report = String::new();
        let read = holder.stdout.take().map_or(Ok(0), |output| BufReader::new(output).read_line(&mut report));
        let held = read.and_then(|_| {
            if report == READY { Self::adopt(holder.id()) } else { Err(io::Error::other(report.trim())) }
        });
        holder.wait().and(held)
    }

    /// Users stay who they are. Root keeps its rights over other users' files.
    fn adopt(holder: u32) -> io::Result<Self> {
        let holder = PathBuf::from(format!("/proc/{holder}"));
        let (user, group) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
        for (map, id) in [("uid_map", user), ("gid_map", group)] {
            if user != 0 || fs::write(holder.join(map), format!("0 0 {}", u32::MAX)).is_err() {
                fs::write(holder.join("setgroups"), "deny")?;
                fs::write(holder.join(map), format!("{id} {id} 1"))?;
            }
        }
        Ok(Self { user: File::open(holder.join("ns/user"))?, network: File::open(holder.join("ns/net"))? })
    }

    pub fn namespaces(&self) -> Namespaces {
        let path = |handle: &File| format!("/proc/{}/fd/{}", std::process::id(), handle.as_raw_fd()).into();
        Namespaces { user: path(&self.user), network: path(&self.network) }
    }
}

/// Runs in the holder.
pub(super) fn hold() -> io::Result<()> {
    unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNET)?;
    let socket = rustix::net::socket(rustix::net::AddressFamily::INET, rustix::net::SocketType::DGRAM, None)?;
    // SAFETY: all zeroes is a valid `ifreq`.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
    request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
    // SAFETY: the call reads one `ifreq`, which outlives it.
    check(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) })?;
    io::stdout().write_all(READY.as_bytes())?;
    io::stdin().read(&mut [0]).map(drop)
}

impl Namespaces {
    /// Runs in a launcher. Landlock then bars the command from changing these mounts.
    pub fn enter(&self, bounds: &Bounds) -> io::Result<()> {
        let (user, network) = (File::open(&self.user)?, File::open(&self.network)?);
        move_into_link_name_space(user.as_fd(), None)?;
        if !bounds.network {
            move_into_link_name_space(network.as_fd(), None)?;
        }
        unshare(UnshareFlags::NEWNS)?;
        mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?;
        // A mount point cannot be renamed, so nothing protected can be swapped out with its folder.
        let is_writable = |path: &&Path| bounds.writable.iter().any(|folder| path.starts_with(folder));
        let mut pinned: Vec<&Path> =
            bounds.protected.iter().filter_map(|path| path.parent()).filter(is_writable).collect();
        pinned.extend(bounds.writable.iter().map(PathBuf::as_path));
        pinned.sort();
        pinned.dedup();
        pinned.iter().try_for_each(|&folder| mount_bind_recursive(folder, folder))?;
        // Landlock does not cover modes, owners and times; a read-only mount does.
        set_read_only(Path::new("/"), true, libc::AT_RECURSIVE)?;
        for folder in pinned {
            // One that was read-only to begin with stays so.
            let _ =
                set_read_only(folder, false, libc::AT_RECURSIVE).or_else(|_| set_read_only(folder, false, 0));
        }
        for path in bounds.read_only.iter().chain(&bounds.protected) {
            mount_bind_recursive(path, path)?;
            set_read_only(path, true, libc::AT_RECURSIVE)?;
        }
        for folder in &bounds.writable {
            if folder
                .parent()
                .is_some_and(|parent| bounds.read_only.iter().any(|path| parent.starts_with(path)))
            {
                let _ = set_read_only(folder, false, 0);
            }
        }
        for path in &bounds.hidden {
            match path.metadata() {
                Ok(metadata) if metadata.is_dir() => {
                    mount("hidden", path, "tmpfs", MountFlags::RDONLY, c"mode=0555")?
                }
                Ok(_) => mount_bind("/dev/null", path)?,
                Err(_) => {}
            }
        }
        // Terminals of its own, and none of the user's.
        if Path::new("/dev/pts").is_dir() {
            mount("devpts", "/dev/pts", "devpts", MountFlags::empty(), c"newinstance,ptmxmode=0666")?;
        }
        Ok(())
    }
}

fn unshare(flags: UnshareFlags) -> io::Result<()> {
    // SAFETY: only `UnshareFlags::FILES` is unsafe, and no caller passes it.
    Ok(unsafe { rustix::thread::unshare_unsafe(flags) }?)
}

fn set_read_only(path: &Path, is_read_only: bool, flags: libc::c_int) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    let (attr_set, attr_clr) =
        if is_read_only { (libc::MOUNT_ATTR_RDONLY, 0) } else { (0, libc::MOUNT_ATTR_RDONLY) };
    let attributes = libc::mount_attr { attr_set, attr_clr, propagation: 0, userns_fd: 0 };
    // SAFETY: the call reads the string and the struct, whose size it is given, and both outlive it.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            flags,
            &attributes,
            size_of_val(&attributes),
        )
    };
    check(result).map(drop)
}
