//! Asks git what is committed. Nothing here writes.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use crate::os;
use crate::protocol::Timestamp;
use crate::repository::{git_folder, work_tree};
use crate::store::Blob;
use crate::workspace::disk::MAX_STORED_BYTES;
use crate::workspace::versions::texts;

const HEAD_LOG: &str = "logs/HEAD";
/// How many of the commits that HEAD has left since some past time are looked into.
const MAX_PAST_HEADS: usize = 32;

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
    /// Each move of HEAD: the second of it, and the commit that it left. Oldest first.
    moves: Vec<(i64, String)>,
    /// How many of them came before the command began.
    earlier: usize,
}

impl Commits {
    pub fn since(start: &Start) -> Self {
        Self { start: start.clone(), repositories: HashMap::new() }
    }

    /// The file at each place where HEAD has been since the command began, oldest first. Empty if git cannot tell.
    pub fn versions(&mut self, file: &Path) -> Vec<Option<Blob>> {
        self.look_up(file, |repository| repository.earlier..repository.moves.len()).unwrap_or_default()
    }

    /// The same for the first places since `time`, and the present one.
    pub fn versions_since(&mut self, file: &Path, time: Timestamp) -> Vec<Option<Blob>> {
        let first_moves = |repository: &Repository| {
            let first = moves_before(&repository.moves, time);
            first..repository.moves.len().min(first + MAX_PAST_HEADS)
        };
        self.look_up(file, first_moves).unwrap_or_default()
    }

    fn look_up(
        &mut self,
        file: &Path,
        moves: impl Fn(&Repository) -> Range<usize>,
    ) -> Option<Vec<Option<Blob>>> {
        let top = work_tree(file)?;
        let name = file.strip_prefix(top).ok()?.to_str().filter(|name| !name.contains(['\n', '\r']))?;
        let name = name.replace(std::path::MAIN_SEPARATOR, "/");
        let repository = self
            .repositories
            .entry(top.into())
            .or_insert_with(|| Repository::open(top, &self.start))
            .as_mut()?;
        let heads = repository.moves[moves(repository)].iter().map(|(_, head)| head.as_str());
        let mut names: Vec<String> = heads.chain(["HEAD"]).map(|head| format!("{head}:{name}")).collect();
        names.dedup();
        names.iter().map(|name| repository.read(name)).collect()
    }
}

/// The log has whole seconds, so a move in the same second counts as later.
fn moves_before(moves: &[(i64, String)], time: Timestamp) -> usize {
    moves.iter().rposition(|(second, _)| *second < time.0 / 1000).map_or(0, |last| last + 1)
}

/// A line of the log is `OLD NEW NAME <EMAIL> SECONDS ZONE`, a tab, and a message.
fn parse_moves(log: &[u8]) -> Vec<(i64, String)> {
    let parse = |line: &str| {
        let entry = line.split('\t').next()?;
        Some((entry.rsplit(' ').nth(1)?.parse().ok()?, entry.split(' ').next()?.into()))
    };
    String::from_utf8_lossy(log).lines().filter_map(parse).collect()
}

impl Repository {
    fn open(top: &Path, start: &Start) -> Option<Self> {
        let file = git_folder(top)?.join(HEAD_LOG);
        let log = std::fs::read(&file).unwrap_or_default();
        let moves = parse_moves(&log);
        // For a nested repository there is only the time to go by.
        let known = start
            .log
            .as_ref()
            .filter(|(log, _)| *log == file)
            .and_then(|(_, length)| log.get(*length as usize..));
        let earlier = known.map_or_else(
            || moves_before(&moves, start.at),
            |since| moves.len().saturating_sub(parse_moves(since).len()),
        );
        let mut reader = git(top)
            .args(["cat-file", "--batch"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .ok()?;
        Some(Self { replies: BufReader::new(reader.stdout.take()?), reader, moves, earlier })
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
