//! Asks git what is committed. Nothing here writes.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde::{Deserialize, Serialize};

use super::disk::MAX_STORED_BYTES;
use crate::os;
use crate::protocol::Timestamp;
use crate::repository::{git_folder, work_tree};
use crate::store::Blob;

const HEAD_LOG: &str = "logs/HEAD";
/// How much of the end of that log is read, and how many of the commits that HEAD has left are looked into.
const MAX_LOG_BYTES: u64 = 64 << 10;
const MAX_PAST_HEADS: usize = 32;
/// Git keeps one of these while a merge, a rebase or their like waits to be finished or aborted.
const UNFINISHED: [&str; 5] =
    ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"];

/// The workspace's repository at some moment.
#[derive(Clone, Serialize, Deserialize)]
pub struct Moment {
    at: Timestamp,
    /// The log of HEAD, and its length.
    log: Option<(PathBuf, u64)>,
    index: Option<[u64; 4]>,
    is_mid_merge: bool,
}

impl Moment {
    pub fn now(root: &Path) -> Self {
        let Some(git) = git_folder(root) else { return Self::at(Timestamp::now()) };
        let log = git.join(HEAD_LOG);
        Self {
            at: Timestamp::now(),
            log: log.metadata().ok().filter(|_| log.to_str().is_some()).map(|metadata| (log, metadata.len())),
            index: fingerprint(&git.join("index")),
            is_mid_merge: UNFINISHED.iter().any(|name| git.join(name).exists()),
        }
    }

    /// For a moment of which only the time is known.
    pub fn at(at: Timestamp) -> Self {
        Self { at, log: None, index: None, is_mid_merge: false }
    }

    /// Whether git has written files since, and not to finish or abort a merge.
    pub fn may_have_discarded(&self, root: &Path) -> bool {
        !self.is_mid_merge && git_folder(root).and_then(|git| fingerprint(&git.join("index"))) != self.index
    }
}

fn fingerprint(file: &Path) -> Option<[u64; 4]> {
    Some(os::fingerprint(&file.metadata().ok()?))
}

/// Committed versions of files, from whichever repository each is in.
#[derive(Default)]
pub struct Commits(HashMap<PathBuf, Option<Repository>>);

struct Repository {
    reader: Child,
    replies: BufReader<ChildStdout>,
    /// The stamp from before git was started, which may keep what it has read of the refs.
    stamp: u64,
    log: PathBuf,
    /// Oldest first.
    moves: Vec<Move>,
}

/// An entry in the log of HEAD.
struct Move {
    offset: u64,
    second: i64,
    /// The commit that HEAD left.
    left: String,
}

impl Commits {
    /// A number that changes whenever the committed version of `file` may have.
    pub fn stamp(file: &Path) -> u64 {
        let files = git_folder(file).map(|git| [HEAD_LOG, "index"].map(|name| fingerprint(&git.join(name))));
        let mix = |hash: u64, part: u64| (hash.rotate_left(29) ^ part).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        files.into_iter().flatten().flatten().flatten().fold(1, mix)
    }

    /// [`Self::stamp`] as it was no later than when the versions of `file` were read.
    pub fn stamp_when_read(&self, file: &Path) -> u64 {
        let repository = work_tree(file).and_then(|top| self.0.get(top)?.as_ref());
        repository.map_or_else(|| Self::stamp(file), |repository| repository.stamp)
    }

    /// The file at each place where HEAD has been since a moment, oldest first, and so last where it is now.
    /// `None` if git cannot tell.
    pub fn versions(&mut self, file: &Path, since: &Moment) -> Option<Vec<Option<Blob>>> {
        let top = work_tree(file)?;
        let name = file.strip_prefix(top).ok()?.to_str().filter(|name| !name.contains(['\n', '\r']))?;
        let name = name.replace(std::path::MAIN_SEPARATOR, "/");
        let repository = self.0.entry(top.into()).or_insert_with(|| Repository::open(top)).as_mut()?;
        // The log has whole seconds, so a move in the same second counts as later.
        let is_later = |entry: &&Move| match &since.log {
            Some((log, length)) if *log == repository.log => entry.offset >= *length,
            _ => entry.second >= since.at.0 / 1000,
        };
        let later = Vec::from_iter(repository.moves.iter().rev().take_while(is_later));
        let heads = later.iter().rev().take(MAX_PAST_HEADS).map(|entry| entry.left.as_str());
        let mut names = Vec::from_iter(heads.chain(["HEAD"]).map(|head| format!("{head}:{name}")));
        names.dedup();
        let mut versions = names.iter().map(|name| repository.read(name)).collect::<Option<Vec<_>>>()?;
        versions.dedup();
        Some(versions)
    }
}

/// A line of the log is `OLD NEW NAME <EMAIL> SECONDS ZONE`, a tab, and a message.
fn latest_moves(log: &Path) -> std::io::Result<Vec<Move>> {
    let (mut file, mut bytes) = (File::open(log)?, Vec::new());
    let mut offset = file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(MAX_LOG_BYTES)))?;
    let is_cut = offset > 0;
    file.read_to_end(&mut bytes)?;
    let moves = bytes.split_inclusive(|&byte| byte == b'\n').map(|line| {
        offset += line.len() as u64;
        let text = String::from_utf8_lossy(line);
        let entry = text.split('\t').next()?.trim_end();
        let left = entry.split(' ').next().filter(|commit| commit.contains(|c| c != '0'))?;
        Some(Move {
            offset: offset - line.len() as u64,
            second: entry.rsplit(' ').nth(1)?.parse().ok()?,
            left: left.into(),
        })
    });
    Ok(moves.skip(usize::from(is_cut)).flatten().collect())
}

impl Repository {
    /// Git is set up to write nothing, fetch nothing and start no helper.
    fn open(top: &Path) -> Option<Self> {
        let (log, stamp) = (git_folder(top)?.join(HEAD_LOG), Commits::stamp(top));
        let mut git = Command::new("git");
        git.current_dir(top).args([
            "--no-optional-locks",
            "-c",
            "core.fsmonitor=false",
            "-c",
            "protocol.allow=never",
        ]);
        git.args(["cat-file", "--batch"]).env("GIT_NO_LAZY_FETCH", "1");
        let mut reader =
            git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
        let moves = latest_moves(&log).unwrap_or_default();
        Some(Self { replies: BufReader::new(reader.stdout.take()?), reader, stamp, log, moves })
    }

    /// `Some(None)` if the commit has no such file.
    fn read(&mut self, name: &str) -> Option<Option<Blob>> {
        self.reader.stdin.as_mut()?.write_all(format!("{name}\n").as_bytes()).ok()?;
        let mut header = String::new();
        self.replies.read_line(&mut header).ok().filter(|&count| count > 0)?;
        let Ok(size) = header.trim_end().rsplit(' ').next()?.parse::<u64>() else { return Some(None) };
        let (mut content, mut bytes) = ((&mut self.replies).take(size + 1), Vec::new());
        if size > MAX_STORED_BYTES {
            std::io::copy(&mut content, &mut std::io::sink()).ok()?;
            return None;
        }
        content.read_to_end(&mut bytes).ok()?;
        bytes.pop();
        // What a work tree holds for a file in Git LFS cannot be compared with its commit.
        (!bytes.starts_with(b"version https://git-lfs")).then(|| Some(Blob::new(bytes)))
    }
}

impl Drop for Repository {
    fn drop(&mut self) {
        let _ = self.reader.kill().and_then(|()| self.reader.wait());
    }
}
