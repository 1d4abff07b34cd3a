//! File metadata and renames, on Unix and elsewhere.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::Path;

pub use system::*;

use crate::protocol::Timestamp;

/// The standard library's stdout would send a message's header and its body in separate writes.
pub fn unbuffered_stdout() -> io::Result<File> {
    #[cfg(unix)]
    let own = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned();
    #[cfg(windows)]
    let own = std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned();
    own.map(File::from)
}

/// Swaps two files in three renames, for a file system that cannot do it in one.
fn exchange_in_steps(a: &Path, b: &Path) -> io::Result<()> {
    let aside = b.with_extension("aside.warpweft-tmp");
    fs::hard_link(a, &aside).or_else(|_| fs::copy(a, &aside).map(drop))?;
    fs::rename(b, a).inspect_err(|_| drop(fs::remove_file(&aside)))?;
    fs::rename(aside, b)
}

fn rename_new_in_steps(from: &Path, to: &Path) -> io::Result<()> {
    if to.symlink_metadata().is_ok() {
        Err(io::ErrorKind::AlreadyExists.into())
    } else {
        fs::rename(from, to)
    }
}

#[cfg(unix)]
mod system {
    pub use std::os::unix::fs::symlink;
    use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

    use rustix::fs::{CWD, Mode, OFlags, RenameFlags, renameat_with};
    use rustix::io::Errno;
    use xattr::FileExt;

    use super::*;

    /// Opens for reading, without following a symlink or waiting on a pipe.
    pub fn open_plain(path: &Path) -> io::Result<File> {
        Ok(rustix::fs::open(path, OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?
            .into())
    }

    pub fn mode(metadata: &Metadata) -> u32 {
        metadata.mode() & 0o7777
    }

    /// A time that programs cannot set back.
    pub fn changed_at(metadata: &Metadata) -> Timestamp {
        Timestamp(metadata.ctime().saturating_mul(1000) + metadata.ctime_nsec() / 1_000_000)
    }

    /// What changes when the content does.
    pub fn fingerprint(metadata: &Metadata) -> [u64; 4] {
        let nanos = |seconds: i64, nanos: i64| seconds.wrapping_mul(1_000_000_000).wrapping_add(nanos) as u64;
        let (modified, changed) =
            (nanos(metadata.mtime(), metadata.mtime_nsec()), nanos(metadata.ctime(), metadata.ctime_nsec()));
        [metadata.len(), metadata.ino(), modified, changed]
    }

    /// Gives a new file its mode, and as far as this user may, the owner and attributes of the file it replaces.
    pub fn set_access(file: &File, mode: Option<u32>, replaces: Option<&File>) -> io::Result<()> {
        if let Some(old) = replaces {
            let (user, group) = old.metadata().map(|old| (old.uid(), old.gid()))?;
            let _ = fchown(file, Some(user), Some(group)).or_else(|_| fchown(file, None, Some(group)));
            copy_attributes(old, file);
        }
        match mode {
            Some(mode) if mode != self::mode(&file.metadata()?) => {
                file.set_permissions(fs::Permissions::from_mode(mode))
            }
            _ => Ok(()),
        }
    }

    /// Linux's ACLs are among them. The mode alone would give a file's group all that its ACL gives to anyone.
    fn copy_attributes(from: &File, to: &File) {
        let names = [from, to].into_iter().flat_map(FileExt::list_xattr).flatten();
        for name in names {
            let _ = match from.get_xattr(&name) {
                Ok(Some(value)) => to.set_xattr(&name, &value),
                // The folder's default, which the old file did not have.
                _ => to.remove_xattr(&name),
            };
        }
    }

    pub fn exchange(a: &Path, b: &Path) -> io::Result<()> {
        rename_with(a, b, RenameFlags::EXCHANGE, exchange_in_steps)
    }

    /// Fails with `AlreadyExists` rather than replace anything.
    pub fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
        rename_with(from, to, RenameFlags::NOREPLACE, rename_new_in_steps)
    }

    /// Network file systems refuse the flags.
    fn rename_with(
        a: &Path,
        b: &Path,
        flags: RenameFlags,
        in_steps: fn(&Path, &Path) -> io::Result<()>,
    ) -> io::Result<()> {
        match renameat_with(CWD, a, CWD, b, flags) {
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => in_steps(a, b),
            done => Ok(done?),
        }
    }
}

#[cfg(not(unix))]
mod system {
    pub use std::os::windows::fs::symlink_file as symlink;

    use super::*;

    pub fn open_plain(path: &Path) -> io::Result<File> {
        File::open(path)
    }

    pub fn mode(metadata: &Metadata) -> u32 {
        if metadata.permissions().readonly() { 0o444 } else { 0o644 }
    }

    pub fn changed_at(metadata: &Metadata) -> Timestamp {
        metadata.modified().map(Timestamp::from).unwrap_or_default()
    }

    pub fn fingerprint(metadata: &Metadata) -> [u64; 4] {
        let created = metadata.created().map(Timestamp::from).unwrap_or_default();
        [metadata.len(), changed_at(metadata).0 as u64, created.0 as u64, 0]
    }

    pub fn set_access(_: &File, _: Option<u32>, _: Option<&File>) -> io::Result<()> {
        Ok(())
    }

    pub fn exchange(a: &Path, b: &Path) -> io::Result<()> {
        exchange_in_steps(a, b)
    }

    pub fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
        rename_new_in_steps(from, to)
    }
}
