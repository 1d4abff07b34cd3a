//! Where the content of a supervised command's writes came from.
//!
//! Data flows from a file to the process that opens it, on through pipes, to a parent that captures a child's
//! output, and through other files. A write is made from its file only if such a path leads from a read of it.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::os::{Caller, ProcessId, Stream};
use crate::protocol::{Timestamp, Version};
use crate::store::Source;

/// How many of a file's latest readers are remembered, and how far back a write is traced.
const MAX_READERS: usize = 16;
const MAX_TRACED: usize = 4096;
/// Past twice this many processes and pipes, those that have been idle the longest are forgotten.
const KEPT_NODES: usize = 16_384;

/// What a program is, as far as the check of its writes goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Program {
    GitDiscard,
    /// Git opens files to compare them, so none of its reads is the base of a write. `git apply` is [`Self::Other`].
    Git,
    Other,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Node {
    Process(ProcessId),
    Pipe(u64),
    File(PathBuf),
}

#[derive(Default)]
struct Inputs {
    nodes: HashSet<Node>,
    /// The pipes that its children write and that it may be reading.
    captured: HashSet<u64>,
    /// For a pipe, the parent that set it up. It, or a subshell with its variables, is the writer if no other is seen.
    feeder: Option<ProcessId>,
    used_at: u64,
}

struct Reading {
    reader: ProcessId,
    version: Version,
    at: Timestamp,
}

/// The latest write of a file.
#[derive(Clone, Copy)]
struct Writing {
    writer: ProcessId,
    program: Program,
    only_appends: bool,
}

#[derive(Default)]
pub struct Flow {
    inputs: HashMap<Node, Inputs>,
    /// The pipes that some process has as its stdin, and so no parent captures.
    consumed: HashSet<u64>,
    /// By file, oldest first.
    readings: HashMap<PathBuf, Vec<Reading>>,
    writings: HashMap<PathBuf, Writing>,
    clock: u64,
}

impl Flow {
    fn inputs(&mut self, node: Node) -> &mut Inputs {
        self.clock += 1;
        let inputs = self.inputs.entry(node).or_default();
        inputs.used_at = self.clock;
        inputs
    }

    /// Notes where a process that was just seen for the first time, or has started another program, reads and writes.
    pub fn connect(&mut self, caller: &Caller) {
        let process = Node::Process(caller.id);
        match &caller.input {
            Some(Stream::Pipe(pipe)) => {
                self.consumed.insert(*pipe);
                let feeder = &mut self.inputs(Node::Pipe(*pipe)).feeder;
                *feeder = feeder.or(caller.fed_by);
                self.inputs(process.clone()).nodes.insert(Node::Pipe(*pipe));
            }
            Some(Stream::File(file)) => self.pass_on(caller.id, file),
            None => {}
        }
        match &caller.output {
            Some(Stream::Pipe(pipe)) => {
                self.inputs(Node::Pipe(*pipe)).nodes.insert(process);
                if let Some(parent) = caller.captured_by {
                    self.inputs(Node::Process(parent)).captured.insert(*pipe);
                }
            }
            Some(Stream::File(file)) => _ = self.inputs(Node::File(file.clone())).nodes.insert(process),
            None => {}
        }
        if self.inputs.len() > self.writings.len() + 2 * KEPT_NODES {
            self.forget_idle();
        }
    }

    fn forget_idle(&mut self) {
        let is_file = |node: &Node| matches!(node, Node::File(file) if self.writings.contains_key(file));
        let mut ages = Vec::from_iter(
            self.inputs.iter().filter(|(node, _)| !is_file(node)).map(|(_, inputs)| inputs.used_at),
        );
        let oldest = ages.len().saturating_sub(KEPT_NODES);
        let oldest = *ages.select_nth_unstable(oldest).1;
        self.inputs.retain(|node, inputs| inputs.used_at >= oldest || is_file(node));
        let pipes: HashSet<u64> = self
            .inputs
            .keys()
            .filter_map(|node| if let Node::Pipe(pipe) = node { Some(*pipe) } else { None })
            .collect();
        self.consumed.retain(|pipe| pipes.contains(pipe));
        self.inputs.values_mut().for_each(|inputs| inputs.captured.retain(|pipe| pipes.contains(pipe)));
    }

    pub fn has_written(&self, file: &Path) -> bool {
        self.writings.contains_key(file)
    }

    pub fn last_writer(&self, file: &Path) -> Option<ProcessId> {
        self.writings.get(file).map(|writing| writing.writer)
    }

    /// Notes that a process reads what the command itself wrote, if it did write `file`.
    pub fn pass_on(&mut self, reader: ProcessId, file: &Path) {
        // The file may be removed or written again before the reader's own writes are traced.
        if let Some(writers) = self.inputs.get(&Node::File(file.into())).map(|inputs| inputs.nodes.clone()) {
            self.inputs(Node::Process(reader)).nodes.extend(writers);
        }
    }

    pub fn read(&mut self, reader: ProcessId, file: &Path, version: Version, at: Timestamp) {
        let readings = self.readings.entry(file.into()).or_default();
        readings.retain(|reading| reading.reader != reader);
        readings.drain(..readings.len().saturating_sub(MAX_READERS - 1));
        readings.push(Reading { reader, version, at });
    }

    /// `is_continued` says that the ledger has yet to record the last write, so that both make one change.
    pub fn write(
        &mut self,
        writer: ProcessId,
        program: Program,
        file: &Path,
        appends: bool,
        is_continued: bool,
    ) {
        let only_appends =
            appends && (!is_continued || self.writings.get(file).is_none_or(|last| last.only_appends));
        self.writings.insert(file.into(), Writing { writer, program, only_appends });
        let inputs = self.inputs(Node::File(file.into()));
        if !appends {
            inputs.nodes.clear();
        }
        inputs.nodes.insert(Node::Process(writer));
    }

    /// The content is that of whoever wrote `from`, and not of the process that renames it. The call may yet
    /// fail, as it does between file systems, so what is known of `from` stays.
    pub fn rename(&mut self, mover: ProcessId, program: Program, from: &Path, to: &Path) {
        let moved = Writing { writer: mover, program, only_appends: false };
        let writing = *self.writings.entry(from.into()).or_insert(moved);
        self.writings.insert(to.into(), Writing { only_appends: false, ..writing });
        let nodes = self.inputs.get(&Node::File(from.into())).map(|inputs| inputs.nodes.clone());
        self.inputs(Node::File(to.into())).nodes = nodes.unwrap_or_default();
    }

    pub fn remove(&mut self, remover: ProcessId, program: Program, file: &Path) {
        self.inputs.remove(&Node::File(file.into()));
        self.writings.insert(file.into(), Writing { writer: remover, program, only_appends: false });
    }

    /// For a file that is gone, and that the ledger never had.
    pub fn forget(&mut self, file: &Path) {
        self.inputs.remove(&Node::File(file.into()));
        self.writings.remove(file);
        self.readings.remove(file);
    }

    /// Where the latest write of `file` came from. It gave the file the version `after`.
    pub fn source(&mut self, file: &Path, after: Option<Version>) -> Source {
        let was_read = self.readings.contains_key(file);
        let writer = match self.writings.get(file) {
            Some(Writing { program: Program::GitDiscard, .. }) => return Source::GitDiscard,
            Some(Writing { program: Program::Git, .. }) => return Source::Git,
            _ if after.is_none() => return Source::Blind { was_read },
            Some(Writing { only_appends: true, .. }) => return Source::Append,
            Some(writing) if was_read => writing.writer,
            _ => return Source::Blind { was_read },
        };
        let readings = self.readings_behind(file);
        // A writer's own read, or its own last write, outdates what others had passed to it.
        let latest = &readings[readings.iter().rposition(|reading| reading.reader == writer).unwrap_or(0)..];
        let passed = Vec::from_iter(latest.iter().filter(|reading| reading.reader != writer));
        let source = match latest.last() {
            None => return Source::Blind { was_read },
            Some(last) if passed.iter().any(|other| other.version != last.version) => {
                Source::Unknown { may_discard: false }
            }
            Some(last) => Source::Read { version: last.version, at: last.at },
        };
        after.into_iter().for_each(|after| self.read(writer, file, after, Timestamp(0)));
        source
    }

    /// The reads of `file` that can have reached its latest write, oldest first.
    fn readings_behind(&self, file: &Path) -> Vec<&Reading> {
        let readings = self.readings.get(file).map_or(&[][..], Vec::as_slice);
        let start = Node::File(file.into());
        let (mut reached, mut pending) = (HashSet::from([start.clone()]), vec![start]);
        let is_reached =
            |reached: &HashSet<Node>, reading: &Reading| reached.contains(&Node::Process(reading.reader));
        while let Some(node) = pending.pop()
            && reached.len() < MAX_TRACED
            && !readings.iter().all(|reading| is_reached(&reached, reading))
        {
            let Some(Inputs { nodes, captured, feeder, .. }) = self.inputs.get(&node) else { continue };
            let captured =
                captured.iter().filter(|pipe| !self.consumed.contains(pipe)).map(|&pipe| Node::Pipe(pipe));
            let feeder = feeder.filter(|_| nodes.is_empty()).map(Node::Process);
            pending.extend(
                nodes
                    .iter()
                    .cloned()
                    .chain(captured)
                    .chain(feeder)
                    .filter(|input| reached.insert(input.clone())),
            );
        }
        readings.iter().filter(|reading| is_reached(&reached, reading)).collect()
    }
}
