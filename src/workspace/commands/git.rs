//! Asks git what is committed. Nothing here writes.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use crate::os;
use crate::protocol::Timestamp;
use crate::repository::{git_folder, work_tree};
use crate::store::Blob;
use crate::workspace::disk::MAX_STORED_BYTES;
use crate::workspace::versions::texts;

const HEAD_LOG: &str = "logs/HEAD";

/// The workspace's repository when a command began.
#[derive(Clone)]
pub(super) struct Start {
    at: Timestamp,
    /// The log of HEAD, and its length.
    log: Option<(PathBuf, u64)>,
    index: Option<[u64; 4]>,
}

impl Start {
    pub fn now(root: &Path) -> Self {
        let log = git_folder(root)
            .map(|git| git.join(HEAD_LOG))
            .and_then(|log| Some((log.clone(), log.metadata().ok()?.len())));
        Self { at: Timestamp::now(), log, index: index_fingerprint(root) }
    }

    /// For a command of which only the time is known. git counts as having been at work.
    pub fn at(at: Timestamp) -> Self {
        Self { at, log: None, index: None }
    }

    pub fn has_index_changed(&self, root: &Path) -> bool {
        index_fingerprint(root) != self.index
    }
}

fn index_fingerprint(root: &Path) -> Option<[u64; 4]> {
    Some(os::fingerprint(&git_folder(root)?.join("index").metadata().ok()?))
}

/// git, set up to write nothing, fetch nothing and start no helper.
fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(folder).args([
        "--no-optional-locks",
        "-c",
        "core.fsmonitor=false",
        "-c",
        "protocol.allow=never",
    ]);
    git.env("GIT_NO_LAZY_FETCH", "1").stdin(Stdio::null()).stderr(Stdio::null());
    git
}

/// Committed versions of files, from whichever repository each is in.
pub(super) struct Commits {
    start: Start,
    repositories: HashMap<PathBuf, Option<Repository>>,
}

struct Repository {
    reader: Child,
    replies: BufReader<ChildStdout>,
    /// Where HEAD has been since the command began, oldest first.
    heads: Vec<String>,
}

impl Commits {
    pub fn since(start: &Start) -> Self {
        Self { start: start.clone(), repositories: HashMap::new() }
    }

    /// The file at each place where HEAD has been, oldest first. Empty if git cannot tell.
    pub fn versions(&mut self, file: &Path) -> Vec<Option<Blob>> {
        let mut look_up = || {
            let top = work_tree(file)?;
            let name = file
                .strip_prefix(top)
                .ok()?
                .to_str()
                .filter(|name| !name.contains(['\n', '\r']))?
                .replace(std::path::MAIN_SEPARATOR, "/");
            let repository = self
                .repositories
                .entry(top.into())
                .or_insert_with(|| Repository::open(top, &self.start))
                .as_mut()?;
            repository
                .heads
                .clone()
                .iter()
                .map(|head| repository.read(&format!("{head}:{name}")))
                .collect::<Option<Vec<_>>>()
        };
        look_up().unwrap_or_default()
    }
}

impl Repository {
    fn open(top: &Path, start: &Start) -> Option<Self> {
        let file = git_folder(top)?.join(HEAD_LOG);
        let log = std::fs::read(&file).unwrap_or_default();
        // For a nested repository there is only the time to go by, in whole seconds.
        let known = start.log.as_ref().filter(|(log, _)| *log == file).map(|(_, length)| *length as usize);
        let log = known.and_then(|length| log.get(length..)).unwrap_or(&log);
        // A line of the log is `OLD NEW NAME <EMAIL> SECONDS ZONE`, a tab, and a message.
        let moved_from = |line: &str| {
            let entry = line.split('\t').next()?;
            let seconds: i64 = entry.rsplit(' ').nth(1)?.parse().ok()?;
            entry
                .split(' ')
                .next()
                .filter(|_| known.is_some() || seconds >= start.at.0 / 1000)
                .map(String::from)
        };
        let mut heads: Vec<String> =
            String::from_utf8_lossy(log).lines().rev().map_while(moved_from).collect();
        heads.reverse();
        heads.push("HEAD".into());
        heads.dedup();
        let mut reader = git(top)
            .args(["cat-file", "--batch"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .ok()?;
        Some(Self { replies: BufReader::new(reader.stdout.take()?), reader, heads })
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

/// Whether two versions differ at most in line ends, which git may convert.
pub(super) fn is_same(a: Option<&Blob>, b: Option<&Blob>) -> bool {
    a == b || (a.is_some() && b.is_some() && texts([a, b]).is_some_and(|[a, b]| a.body == b.body))
}
