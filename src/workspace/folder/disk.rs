//! Reads a file, and replaces it only if it still holds what was read.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::os::{self, WriterWatch};
use crate::protocol::{Timestamp, Version};
use crate::store::Blob;

/// Larger files are followed by size and time only, and their bytes are not kept.
pub const MAX_STORED_BYTES: u64 = 32 << 20;
/// The mode of a new file, which stands for "whatever the umask gives".
pub const NEW_FILE: u32 = u32::MAX;
const TEMP_SUFFIX: &str = ".warpweft-tmp";
/// File times come from a coarse clock, which may lag by this many milliseconds.
pub const CLOCK_LAG: i64 = 10;
/// How long a program that is writing a file is waited for.
const PATIENCE: Duration = Duration::from_millis(100);

pub struct OnDisk {
    pub version: Version,
    /// `None` when it is too large.
    pub blob: Option<Blob>,
    pub mode: u32,
    pub stamp: i64,
    pub changed_at: Timestamp,
}

pub fn is_temp(name: &str) -> bool {
    name.ends_with(TEMP_SUFFIX)
}

/// `None` when no regular file is there.
pub fn metadata(path: &Path) -> io::Result<Option<Metadata>> {
    match fs::symlink_metadata(path) {
        Ok(metadata) => Ok(Some(metadata).filter(Metadata::is_file)),
        Err(cause) if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(cause) => Err(cause),
    }
}

/// Equal stamps mean equal content. A file changed too recently for its times to show a second
/// change has the stamp 0, which equals nothing.
pub fn stamp(metadata: &Metadata, now: Timestamp) -> i64 {
    let changed_at = os::changed_at(metadata).0;
    let resolution = if changed_at % 1000 == 0 { 2000 } else { 2 * CLOCK_LAG };
    let mix = |hash: u64, part: u64| (hash.rotate_left(29) ^ part).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    if now.0 - changed_at < resolution {
        0
    } else {
        os::fingerprint(metadata).into_iter().fold(1, mix) as i64 | 1
    }
}

/// Whether some program is part-way through writing the file, as far as the system tells.
pub fn is_being_written(path: &Path) -> bool {
    os::open_plain(path).is_ok_and(|file| WriterWatch::start(&file).is_none())
}

/// What to do about a program that is part-way through writing a file that is to be read.
#[derive(Clone, Copy, PartialEq)]
pub enum Writers {
    Ignore,
    /// Give it a moment to finish.
    Await,
    /// Fail with `WouldBlock`.
    Refuse,
}

pub fn read(path: &Path) -> io::Result<Option<OnDisk>> {
    read_once(path, false)
}

pub fn read_beside(path: &Path, writers: Writers) -> io::Result<Option<OnDisk>> {
    let start = Instant::now();
    while writers != Writers::Ignore && start.elapsed() < PATIENCE {
        match read_once(path, true) {
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock && writers == Writers::Await => {}
            Ok(None) if was_just_backed_up(path) => {}
            outcome => return outcome,
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    read_once(path, writers == Writers::Refuse)
}

/// Vim and Emacs save by renaming the file to `NAME~` and writing a new one.
fn was_just_backed_up(path: &Path) -> bool {
    let mut backup = path.as_os_str().to_owned();
    backup.push("~");
    let is_fresh =
        |backup: Metadata| Timestamp::now().0 - os::changed_at(&backup).0 < PATIENCE.as_millis() as i64;
    fs::symlink_metadata(backup).is_ok_and(is_fresh)
}

/// With `bars_writers`, none can have the file open or open it while it is read. A look beforehand
/// would not do: a writer that it held up goes on to empty the file just as it is read.
fn read_once(path: &Path, bars_writers: bool) -> io::Result<Option<OnDisk>> {
    let now = Timestamp::now();
    let Some(metadata) = metadata(path)? else { return Ok(None) };
    if bars_writers && metadata.len() > MAX_STORED_BYTES && is_being_written(path) {
        return Err(io::ErrorKind::WouldBlock.into());
    }
    let content = || {
        let file = os::open_plain(path)?;
        let _lease =
            bars_writers.then(|| WriterWatch::start(&file).ok_or(io::ErrorKind::WouldBlock)).transpose()?;
        read_all(&file, metadata.len())
    };
    let blob = match (metadata.len() <= MAX_STORED_BYTES).then(content) {
        Some(Err(cause)) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
        bytes => bytes.transpose()?.map(Blob::new),
    };
    let by_size_and_time =
        || Version::of(format!("{} {:?}", metadata.len(), metadata.modified().ok()).as_bytes());
    Ok(Some(OnDisk {
        version: blob.as_ref().map_or_else(by_size_and_time, |blob| blob.version),
        blob,
        mode: os::mode(&metadata),
        stamp: stamp(&metadata, now),
        changed_at: os::changed_at(&metadata),
    }))
}

fn read_all(file: &File, size: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(size as usize + 1);
    file.take(2 * MAX_STORED_BYTES).read_to_end(&mut bytes).map(|_| bytes)
}

/// Where a file's next content is staged. The name is fixed, so what a crash leaves can be found.
pub fn temp_path(path: &Path) -> PathBuf {
    let name = Version::of(path.file_name().unwrap_or_default().as_encoded_bytes());
    path.with_file_name(format!(".{name:.12}{TEMP_SUFFIX}"))
}

/// Atomically turns `expected` into `new`, where `None` is no file. Returns false, with nothing
/// changed, if the file holds something else or another program is writing it.
pub fn replace(path: &Path, expected: Option<&Blob>, new: Option<&Blob>, mode: u32) -> io::Result<bool> {
    let temp = Temp(temp_path(path));
    let Some(expected) = expected else {
        let Some(new) = new else { return Ok(true) };
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        temp.stage(new, mode, None)?;
        return match os::rename_new(&temp.0, path) {
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Ok(false),
            done => done.map(|()| true),
        };
    };
    let old = match os::open_plain(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(false),
        opened => opened?,
    };
    if let Some(new) = new {
        temp.stage(new, mode, Some(&old))?;
    }
    let Some(writers) = WriterWatch::start(&old) else { return Ok(false) };
    let holds = |file: &Path, blob: &Blob| {
        let bytes = os::open_plain(file).and_then(|file| read_all(&file, blob.bytes.len() as u64));
        bytes.is_ok_and(|bytes| bytes == blob.bytes)
    };
    let is_intact = |file: &Path| holds(file, expected) && writers.saw_none();
    // Checked before the swap, so that nobody writes to a new file that is about to be taken back.
    if !is_intact(path) {
        return Ok(false);
    }
    match if new.is_some() { os::exchange(path, &temp.0) } else { fs::rename(path, &temp.0) } {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(false),
        moved => moved?,
    }
    // Checked again once it is out of reach, so that no write slips in between.
    if is_intact(&temp.0) {
        return Ok(true);
    }
    let is_back = match new {
        Some(new) => os::exchange(&temp.0, path).is_ok() && holds(&temp.0, new),
        None => os::rename_new(&temp.0, path).is_ok(),
    };
    if is_back {
        return Ok(false);
    }
    let aside = temp.0.with_extension("displaced");
    fs::rename(&temp.0, &aside)?;
    Err(io::Error::other(format!(
        "another program wrote it at the same moment, and that is kept in {}",
        aside.display()
    )))
}

/// A staging file, removed on drop.
struct Temp(PathBuf);

impl Temp {
    fn stage(&self, content: &Blob, mode: u32, replaces: Option<&File>) -> io::Result<()> {
        let _ = fs::remove_file(&self.0);
        let mut file = File::create_new(&self.0)?;
        os::set_access(&file, Some(mode).filter(|&mode| mode != NEW_FILE), replaces)?;
        file.write_all(&content.bytes)?;
        os::start_flush(&file)
    }
}

impl Drop for Temp {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

#[cfg(all(test, target_os = "linux", feature = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_never_read_between_being_emptied_and_filled() {
        let folder = tempfile::tempdir().unwrap();
        let path = &folder.path().join("saved");
        let save = || fs::write(path, "whole").unwrap();
        save();
        std::thread::scope(|scope| {
            let editor = scope.spawn(|| (0..2000).for_each(|_| save()));
            while !editor.is_finished() {
                if let Ok(file) = read_beside(path, Writers::Refuse) {
                    assert_eq!(file.unwrap().version, Version::of(b"whole"));
                }
            }
        });
        assert!(read_beside(path, Writers::Refuse).is_ok());
    }
}
