//! Finds out from `/proc` which process a paused thread belongs to, and what that is connected to.

use std::collections::HashMap;
use std::io::Read;
use std::time::{Duration, Instant};

use crate::os::{Caller, ProcessId, Stream, Supervisor};

/// After this long without a call, a thread's number may be another's.
const TRUSTED: Duration = Duration::from_secs(1);
const MAX_REMEMBERED: usize = 8192;
const MAX_ANCESTORS: usize = 32;
const ARGUMENT_BYTES: u64 = 2048;

pub(super) struct Callers {
    launcher: u32,
    /// By thread: its process, and when that was last confirmed.
    threads: HashMap<u32, (ProcessId, Instant)>,
    processes: HashMap<ProcessId, Caller>,
}

impl Callers {
    pub fn new(launcher: u32) -> Self {
        Self { launcher, threads: HashMap::new(), processes: HashMap::new() }
    }

    /// The process of a thread that is about to use a file. `None` if it is gone.
    pub fn of(&mut self, thread: u32, supervisor: &mut dyn Supervisor) -> Option<&Caller> {
        let id = self.process_of(thread)?;
        if !self.processes.contains_key(&id) {
            self.load(id, supervisor, MAX_ANCESTORS);
        }
        let caller = self.processes.get_mut(&id)?;
        if caller.arguments.is_empty() {
            caller.arguments = arguments(id.number);
        }
        Some(caller)
    }

    /// A thread is about to start another program, and has set up its streams for that.
    pub fn starts_program(&mut self, thread: u32, supervisor: &mut dyn Supervisor) {
        if let Some(id) = self.process_of(thread) {
            self.load(id, supervisor, MAX_ANCESTORS);
        }
    }

    fn process_of(&mut self, thread: u32) -> Option<ProcessId> {
        if self.threads.len() > MAX_REMEMBERED {
            *self = Self::new(self.launcher);
        }
        let id = match self.threads.get(&thread) {
            Some((id, at)) if at.elapsed() < TRUSTED => *id,
            _ => {
                let status = std::fs::read(format!("/proc/{thread}/status")).ok()?;
                let status = String::from_utf8_lossy(&status);
                let number =
                    status.lines().find_map(|line| line.strip_prefix("Tgid:"))?.trim().parse().ok()?;
                identify(number)?.0
            }
        };
        self.threads.insert(thread, (id, Instant::now()));
        Some(id)
    }

    /// A subshell may open nothing itself, and still be what connects its children to a pipe.
    fn load(&mut self, id: ProcessId, supervisor: &mut dyn Supervisor, ancestors: usize) {
        let parent = identify(id.number).filter(|(_, parent)| *parent != self.launcher);
        let parent = parent.and_then(|(_, parent)| Some(identify(parent)?.0));
        if let Some(parent) = parent.filter(|parent| ancestors > 0 && !self.processes.contains_key(parent)) {
            self.load(parent, supervisor, ancestors - 1);
        }
        let (input, output) = (stream(id.number, 0), stream(id.number, 1));
        let fed_by = parent.filter(|parent| stream(parent.number, 0) != input);
        let captured_by = parent.filter(|parent| stream(parent.number, 1) != output);
        let caller = Caller { id, arguments: Vec::new(), input, output, fed_by, captured_by };
        supervisor.connect(&caller);
        self.processes.insert(id, caller);
    }
}

/// A process's id, and its parent's number.
pub(super) fn identify(number: u32) -> Option<(ProcessId, u32)> {
    const PARENT: usize = 1;
    const STARTED: usize = 19;
    // The name in brackets may hold anything, so fields are counted from its end.
    let stat = std::fs::read(format!("/proc/{number}/stat")).ok()?;
    let fields =
        Vec::from_iter(str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?.split_whitespace());
    Some((
        ProcessId { number, started: fields.get(STARTED)?.parse().ok()? },
        fields.get(PARENT)?.parse().ok()?,
    ))
}

fn stream(process: u32, descriptor: u32) -> Option<Stream> {
    let target = std::fs::read_link(format!("/proc/{process}/fd/{descriptor}")).ok()?;
    if target.is_absolute() {
        return (!target.starts_with("/dev") || target.starts_with("/dev/shm"))
            .then_some(Stream::File(target));
    }
    target.to_str()?.split_once(":[")?.1.strip_suffix(']')?.parse().ok().map(Stream::Pipe)
}

fn arguments(process: u32) -> Vec<String> {
    let mut bytes = Vec::with_capacity(ARGUMENT_BYTES as usize);
    let _ = std::fs::File::open(format!("/proc/{process}/cmdline"))
        .and_then(|file| file.take(ARGUMENT_BYTES).read_to_end(&mut bytes));
    let bytes = bytes.strip_suffix(&[0]).unwrap_or(&bytes);
    bytes.split(|&byte| byte == 0).map(|argument| String::from_utf8_lossy(argument).into()).collect()
}
