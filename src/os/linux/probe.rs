//! Finds out what this kernel allows, once, by launching real commands.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, mpsc};

use tokio::io::AsyncReadExt;

use super::landlock;
use super::namespaces::{Held, Namespaces};
use super::process::Process;
use crate::os::{Bounds, Caller, Features, Launch, PausedWrite, Supervisor};

static PROBED: LazyLock<(Features, Option<Held>)> = LazyLock::new(probe);

/// The first call blocks for some milliseconds, and must be made on one of the runtime's blocking threads.
pub fn features() -> &'static Features {
    &PROBED.0
}

pub(super) fn namespaces() -> Option<Namespaces> {
    PROBED.1.as_ref().map(Held::namespaces)
}

fn probe() -> (Features, Option<Held>) {
    let confined = || Launch {
        bounds: Some(Bounds { writable: vec![std::env::temp_dir()], ..Bounds::default() }),
        ..Launch::default()
    };
    let held = Held::create().and_then(|held| attempt(confined(), Some(held.namespaces())).map(|()| held));
    let held = held.map_err(|cause| format!("user namespaces are not allowed here ({cause})"));
    let sandbox = match landlock::version() {
        0 => Err("this kernel has no Landlock, or has it turned off".into()),
        // Version 2 cannot stop truncation, which read-only mounts do.
        2.. if held.is_ok() => Ok(()),
        3.. => attempt(confined(), None).map_err(|cause| cause.to_string()),
        _ => {
            Err("this kernel's Landlock is too old: it takes Linux 6.2, or 5.19 with user namespaces".into())
        }
    };
    let (seen, paths) = mpsc::channel();
    let supervised = Launch { supervisor: Some(Box::new(Listener(seen))), ..Launch::default() };
    let supervision = match attempt(supervised, None) {
        Err(cause) => Err(format!("seccomp notification is taken or not allowed here ({cause})")),
        Ok(()) if paths.try_iter().any(|path| path == Path::new("/dev/null")) => Ok(()),
        Ok(()) => Err("a command's memory may not be read here (see kernel.yama.ptrace_scope)".into()),
    };
    let namespaces = sandbox.clone().and_then(|()| held.as_ref().map(drop).map_err(String::clone));
    tracing::info!(?sandbox, ?namespaces, ?supervision, "probed the system");
    (Features { sandbox, namespaces, supervision }, held.ok())
}

/// Passes on the paths that a command writes.
struct Listener(mpsc::Sender<PathBuf>);

impl Supervisor for Listener {
    fn write(&mut self, _: &Caller, write: &PausedWrite) -> Option<File> {
        write.paths().for_each(|path| drop(self.0.send(path.into())));
        None
    }
}

fn attempt(launch: Launch, namespaces: Option<Namespaces>) -> io::Result<()> {
    tokio::runtime::Handle::current().block_on(async {
        let (mut process, mut pipes) = Process::spawn_in(
            Launch { script: ": > /dev/null".into(), folder: "/".into(), ..launch },
            namespaces,
        )?;
        if process.run(std::future::pending::<()>()).await? == 0 {
            return Ok(());
        }
        let mut output = String::new();
        pipes.output.read_to_string(&mut output).await?;
        Err(io::Error::other(output.trim()))
    })
}
