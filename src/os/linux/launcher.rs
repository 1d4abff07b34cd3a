//! The launcher: this same program, started once for each command to confine it and clean up after it.
//!
//! It stays outside the sandbox, and adopts whatever the command orphans. Its stderr is a socket to
//! the server. When that closes, however the server ended, it kills everything below it.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use rustix::process::{self, Pid, Signal, WaitOptions};
use serde::{Deserialize, Serialize};

use super::namespaces::{self, Namespaces};
use super::{callers, filters, landlock, supervisor};
use crate::os::Bounds;

/// The first argument that makes this program a launcher.
pub(super) const LAUNCH: &str = "--launch-command";
/// The first argument that makes it create namespaces, and hold them until its stdin closes.
pub(super) const HOLD: &str = "--hold-namespaces";
const SETUP_FAILED: u8 = 125;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Plan {
    pub bounds: Option<Bounds>,
    pub namespaces: Option<Namespaces>,
    pub supervised: bool,
}

/// `None` unless this process was started as a launcher. Call it first, while there is one thread.
pub fn run_as_launcher() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    let result = match arguments.next()?.to_str()? {
        LAUNCH => launch(arguments.next()?, arguments.next()?),
        HOLD => namespaces::hold().map(|()| 0),
        _ => return None,
    };
    Some(ExitCode::from(result.unwrap_or_else(|cause| {
        let _ = writeln!(io::stdout(), "warpweft could not start the command: {cause}");
        SETUP_FAILED
    })))
}

fn launch(plan: OsString, script: OsString) -> io::Result<u8> {
    let plan: Plan = serde_json::from_slice(plan.as_encoded_bytes())?;
    // In a session of its own it outlives a signal to the server's group, and has no terminal.
    process::setsid()?;
    process::set_child_subreaper(Some(process::getpid()))?;
    let mut server = UnixStream::from(io::stderr().as_fd().try_clone_to_owned()?);
    let bash = start_bash(plan, script, server.try_clone()?)?;
    std::thread::Builder::new().stack_size(64 << 10).spawn(move || {
        let _ = server.read(&mut [0]);
        let _ = process::kill_process(bash, Signal::KILL);
    })?;
    let status = loop {
        match process::wait(WaitOptions::empty()) {
            Ok(Some((child, status))) if child == bash => break status,
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(cause) => return Err(cause.into()),
        }
    };
    let _ = process::kill_process_group(bash, Signal::KILL);
    kill_descendants();
    Ok(status.exit_status().unwrap_or_else(|| 128 + status.terminating_signal().unwrap_or(0)) as u8)
}

fn start_bash(plan: Plan, script: OsString, server: UnixStream) -> io::Result<Pid> {
    let mut bash = Command::new("bash");
    // Entering the folder again puts it on the new mounts.
    bash.arg("-c").arg(script).stderr(io::stdout()).process_group(0).current_dir(std::env::current_dir()?);
    let (mut rules, mut denials) = (None, None);
    if let Some(bounds) = &plan.bounds {
        plan.namespaces.as_ref().map_or(Ok(()), |namespaces| namespaces.enter(bounds))?;
        rules = Some(landlock::rules(bounds, plan.namespaces.is_some())?);
        denials = Some(filters::denials(bounds.network || plan.namespaces.is_some())?);
    }
    let pauses = plan.supervised.then(filters::pauses).transpose()?;
    let confine = move || {
        rules.take().map_or(Ok(()), landlock::enforce)?;
        denials.as_deref().map_or(Ok(()), filters::enforce)?;
        if let Some(pauses) = &pauses {
            supervisor::hand_over(filters::listen(pauses)?, &server)?;
        }
        Ok(process::set_parent_process_death_signal(Some(Signal::KILL))?)
    };
    // SAFETY: this process has one thread, so the forked child may do anything that it could.
    unsafe { bash.pre_exec(confine) };
    let child = bash.spawn().map_err(|cause| io::Error::other(format!("bash: {cause}")))?;
    Ok(Pid::from_child(&child))
}

/// Each child that dies leaves its own children to us, so this goes on until none is left.
fn kill_descendants() {
    loop {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            Ok(None) => {
                let killed =
                    children().filter(|&child| process::kill_process(child, Signal::KILL).is_ok()).count();
                if killed == 0 || process::wait(WaitOptions::empty()).is_err() {
                    return;
                }
            }
            Err(_) => return,
        }
    }
}

fn children() -> impl Iterator<Item = Pid> {
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| {
        let (child, parent) = callers::identify(entry.file_name().to_str()?.parse().ok()?)?;
        Pid::from_raw(child.number as i32).filter(|_| parent == std::process::id())
    })
}
