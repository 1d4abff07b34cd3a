//! What happens while a supervised command is paused before it reads or writes a file.
//!
//! What the path holds is recorded first, so that nothing replaced goes unkept and the version that a program
//! reads is known. A claim is a short lease: a second command waits until the first one's write has landed.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Commands;
use crate::os::{self, Caller, OpenMode, PausedWrite, ProcessId, WriterWatch};
use crate::protocol::{Result, Timestamp, Version};
use crate::workspace::folder::disk::{self, Writers};
use crate::workspace::ledger::Ledger;
use crate::workspace::text::MAX_TEXT_BYTES;
use crate::workspace::writers::RunningCommand;
use crate::workspace::writers::claims::{Claim, SETTLED};
use crate::workspace::writers::flow::Program;

/// The longest that a command waits for another to close a file.
const LEASE: Duration = Duration::from_millis(500);
/// How often a file is stored again because it changed while it was being stored.
const ATTEMPTS: usize = 5;
/// How long it is remembered whether a folder is ignored.
const IGNORED_FOR: Duration = Duration::from_secs(1);

fn fingerprint(file: &Path) -> Option<[u64; 4]> {
    file.symlink_metadata().ok().map(|metadata| os::fingerprint(&metadata))
}

/// A failure here is logged and the call goes ahead: refusing it would leave something like a checkout half done.
pub struct Pauses {
    commands: Arc<Commands>,
    command: Arc<RunningCommand>,
    ignored_folders: HashMap<PathBuf, bool>,
    ignored_since: Instant,
    /// The last file that the command set out to remove or rename, if the ledger does not have it.
    leaving: Option<PathBuf>,
}

impl Pauses {
    pub(super) fn new(commands: Arc<Commands>, command: Arc<RunningCommand>) -> Self {
        Self {
            commands,
            command,
            ignored_folders: HashMap::new(),
            ignored_since: Instant::now(),
            leaving: None,
        }
    }

    fn ledger(&self) -> &Ledger {
        &self.commands.files.ledger
    }

    /// The ledger path of a file, unless it is outside the workspace or in an ignored folder.
    fn followed_path(&mut self, file: &Path) -> Option<String> {
        let folder = &self.commands.files.ledger.folder;
        let path = folder.relative(file).filter(|path| !path.is_empty())?;
        let Some((parent, _)) = path.rsplit_once('/') else { return Some(path) };
        if self.ignored_since.elapsed() > IGNORED_FOR {
            (self.ignored_folders, self.ignored_since) = (HashMap::new(), Instant::now());
        }
        let is_ignored =
            *self.ignored_folders.entry(parent.into()).or_insert_with(|| folder.is_ignored(parent, true));
        (!is_ignored).then_some(path)
    }

    pub fn connect(&self, caller: &Caller) {
        self.command.flow.lock().connect(caller);
    }

    /// `file` may have symlinks and `..` in it.
    pub fn follows(&mut self, file: &Path) -> bool {
        let may_be_elsewhere =
            || file.starts_with(&self.ledger().folder.root) && file.iter().any(|name| name == "..");
        may_be_elsewhere() || self.followed_path(file).is_some() || self.command.flow.lock().has_written(file)
    }

    pub fn before_read(&mut self, reader: ProcessId, program: Program, file: &Path) {
        self.command.flow.lock().pass_on(reader, file);
        let Some(path) = self.followed_path(file).filter(|_| program == Program::Other) else { return };
        let holder = self.ledger().writers.claims.get(&path);
        // A file that another command has emptied and not filled yet is no version to make anything from.
        if let Some(holder) = holder
            .filter(|holder| holder.item != self.command.plan.actor.item && holder.at.elapsed() < SETTLED)
        {
            await_landing(&holder, file);
        }
        self.note_read(reader, &path, file);
    }

    fn note_read(&self, reader: ProcessId, path: &str, file: &Path) {
        match self.version_on_disk(path, file) {
            Ok(version) => version
                .into_iter()
                .for_each(|version| self.command.flow.lock().read(reader, file, version, Timestamp::now())),
            Err(cause) => tracing::warn!(%cause, path, "what a command reads is not known"),
        }
    }

    /// The ledger gets it first, unless it is a new file of the command's own, which may be gone again in a moment.
    fn version_on_disk(&self, path: &str, file: &Path) -> Result<Option<Version>> {
        let (ledger, Ok(Some(metadata))) = (self.ledger(), disk::metadata(file)) else { return Ok(None) };
        let known = ledger.store.read(|db| db.file(path))?;
        match known {
            Some(known) if known.stamp != 0 && known.stamp == disk::stamp(&metadata, Timestamp::now()) => {
                return Ok(known.version);
            }
            None if metadata.len() > MAX_TEXT_BYTES as u64 || ledger.folder.is_ignored(path, false) => {
                return Ok(None);
            }
            _ => {}
        }
        let found = ledger.read_disk(path, Writers::Ignore)?.map(|file| file.version);
        if known.map_or(self.command.flow.lock().has_written(file), |known| known.version == found) {
            return Ok(found);
        }
        Ok(ledger.record_file(path, self.writers_of(path))?.map(|file| file.version))
    }

    /// The paused command cannot finish a write of its own, so that is not waited for.
    fn writers_of(&self, path: &str) -> Writers {
        if self.ledger().buffers.is_open(path) { Writers::Await } else { Writers::Ignore }
    }

    /// With `is_streamed`, the file is to be written from start to end, and may be returned already open and empty.
    pub fn before_write(
        &mut self,
        writer: ProcessId,
        program: Program,
        write: &PausedWrite,
        is_streamed: bool,
    ) -> Option<File> {
        let (commands, command) = (self.commands.clone(), self.command.clone());
        let turn = |path: &Option<String>| path.as_ref().map(|_| commands.turnstile.lock());
        match write {
            PausedWrite::Open { path: file, mode } => {
                let path = self.followed_path(file);
                let _turn = turn(&path);
                let is_continued = path.as_ref().is_some_and(|path| self.keep(path, file, Some(writer)));
                if let Some(path) =
                    path.as_ref().filter(|_| *mode == OpenMode::Update && program == Program::Other)
                {
                    self.note_read(writer, path, file);
                }
                let opened = path
                    .as_ref()
                    .and_then(|path| self.open_emptied(path, file, is_streamed && !is_continued));
                command.flow.lock().write(writer, program, file, *mode == OpenMode::Append, is_continued);
                path.into_iter().for_each(|path| self.claim(path, file));
                opened
            }
            PausedWrite::Remove(file) => {
                let path = self.followed_path(file);
                let _turn = turn(&path);
                path.iter().for_each(|path| _ = self.keep(path, file, None));
                command.flow.lock().remove(writer, program, file);
                self.note_leaving(path.as_deref(), file);
                path.into_iter().for_each(|path| self.claim(path, file));
                None
            }
            PausedWrite::Rename { from, to } => {
                let (source, target) = (self.followed_path(from), self.followed_path(to));
                let _turn = turn(&source).or_else(|| turn(&target));
                source.iter().for_each(|path| _ = self.keep(path, from, None));
                let maker = command.flow.lock().last_writer(from).unwrap_or(writer);
                target.iter().for_each(|path| _ = self.keep(path, to, Some(maker)));
                command.flow.lock().rename(writer, program, from, to);
                self.note_leaving(source.as_deref(), from);
                [(source, from), (target, to)]
                    .into_iter()
                    .for_each(|(path, file)| path.into_iter().for_each(|path| self.claim(path, file)));
                None
            }
        }
    }

    /// Temporary files are forgotten once they are gone, so that a long job takes no more memory than a short one.
    fn note_leaving(&mut self, path: Option<&str>, file: &Path) {
        let next = (!path.is_some_and(|path| self.is_recorded(path))).then(|| file.into());
        if let Some(last) =
            std::mem::replace(&mut self.leaving, next).filter(|last| last != file && !last.exists())
        {
            self.command.flow.lock().forget(&last);
        }
    }

    fn is_recorded(&self, path: &str) -> bool {
        self.ledger().store.read(|db| db.file(path)).is_ok_and(|file| file.is_some())
    }

    /// Records what a file holds before `writer` changes it, or before it is taken from its path. Returns true if
    /// that is left out because the command's last write of the file and this one make one change.
    fn keep(&self, path: &str, file: &Path, writer: Option<ProcessId>) -> bool {
        match self.ledger().writers.claims.get(path) {
            Some(holder) if holder.item != self.command.plan.actor.item => await_landing(&holder, file),
            Some(holder) if !holder.is_shared() => {
                let last_writer = self.command.flow.lock().last_writer(file);
                if writer.map_or_else(|| !self.is_recorded(path), |writer| last_writer == Some(writer)) {
                    return true;
                }
            }
            _ => {}
        }
        let mut seen = fingerprint(file);
        for _ in 0..ATTEMPTS {
            if let Err(cause) = self.record(path, file) {
                tracing::warn!(%cause, path, "what a command replaces was not kept");
            }
            if std::mem::replace(&mut seen, fingerprint(file)) == seen {
                break;
            }
        }
        false
    }

    fn record(&self, path: &str, file: &Path) -> Result<()> {
        let on_disk =
            disk::metadata(file).ok().flatten().map(|metadata| disk::stamp(&metadata, Timestamp::now()));
        let known = self.ledger().store.read(|db| db.file(path))?.map(|file| file.stamp);
        if known == on_disk && known != Some(0) {
            return Ok(());
        }
        self.ledger().record_file(path, self.writers_of(path)).map(drop)
    }

    fn claim(&self, path: String, file: &Path) {
        let (actor, ledger) = (&self.command.plan.actor, self.ledger());
        self.command.claimed.lock().insert(path.clone());
        ledger.writers.claims.take(path, actor.item, actor.author(), fingerprint(file));
        ledger.signals.stir();
    }

    /// Does the shell's `>` for it, so that another program's append cannot be lost. The file is emptied while no
    /// other program has it open and it holds what the ledger has, and the command then adds to its end.
    fn open_emptied(&self, path: &str, file: &Path, is_streamed: bool) -> Option<File> {
        let ledger = self.ledger();
        let is_allowed = || ledger.folder.resolve_for_write(path).is_ok_and(|resolved| resolved == path);
        let mut opened =
            (is_streamed && self.is_recorded(path) && is_allowed()).then(|| os::open_for_command(file))??;
        for _ in 0..ATTEMPTS {
            let known = ledger.store.read(|db| db.file(path)).ok().flatten().and_then(|file| file.version);
            if empty_if_unchanged(&opened, file, known).is_some() && opened.rewind().is_ok() {
                return Some(opened);
            }
            std::thread::sleep(Duration::from_micros(200));
            let _ = ledger.record_file(path, Writers::Ignore);
        }
        // Closing it is a file event too, which is no other program's.
        self.claim(path.into(), file);
        None
    }
}

fn empty_if_unchanged(mut opened: &File, file: &Path, known: Option<Version>) -> Option<()> {
    let (_lease, mut bytes) = (WriterWatch::exclusive(opened)?, Vec::new());
    opened.rewind().and_then(|()| opened.take(disk::MAX_STORED_BYTES).read_to_end(&mut bytes)).ok()?;
    let is_in_place = fingerprint(file) == Some(os::fingerprint(&opened.metadata().ok()?));
    (is_in_place && known == Some(Version::of(&bytes))).then(|| opened.set_len(0).ok())?
}

fn await_landing(holder: &Claim, file: &Path) {
    let start = Instant::now();
    let is_pending = || holder.at.elapsed() < SETTLED && fingerprint(file) == holder.fingerprint;
    while (is_pending() || disk::is_being_written(file)) && start.elapsed() < LEASE {
        std::thread::sleep(Duration::from_micros(100));
    }
}
