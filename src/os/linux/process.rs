//! The server's end of a launcher.

use std::io;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use tokio::process::{Child, Command};

use super::launcher::{LAUNCH, Plan};
use super::namespaces::Namespaces;
use super::{probe, supervisor};
use crate::os::{Launch, Pipes};

/// Still this program when its file has been replaced or deleted.
pub(super) const THIS_PROGRAM: &str = "/proc/self/exe";

/// A running command. Dropping it kills the command and all that it started.
pub struct Process {
    launcher: Child,
    control: UnixStream,
}

impl Process {
    pub fn spawn(launch: Launch) -> io::Result<(Self, Pipes)> {
        let namespaces = launch.bounds.as_ref().and_then(|_| probe::namespaces());
        Self::spawn_in(launch, namespaces)
    }

    pub(super) fn spawn_in(mut launch: Launch, namespaces: Option<Namespaces>) -> io::Result<(Self, Pipes)> {
        let (control, theirs) = UnixStream::pair()?;
        let mut command = Command::new(THIS_PROGRAM);
        launch.configure(&mut command);
        let errors = launch.pipe_errors(&mut command)?;
        let plan = Plan { bounds: launch.bounds, namespaces, supervised: launch.supervisor.is_some() };
        command
            .arg0("warpweft")
            .args([LAUNCH, &serde_json::to_string(&plan)?, &launch.script])
            .stderr(OwnedFd::from(theirs));
        let mut launcher = command.spawn()?;
        if let (Some(mut supervisor), Some(number)) = (launch.supervisor, launcher.id()) {
            let socket = control.try_clone()?;
            // Not in the runtime's pool, which is bounded: jobs would fill it and stall all file work.
            let thread = std::thread::Builder::new().name("supervisor".into());
            thread.spawn(move || supervisor::supervise(&socket, number, &mut *supervisor))?;
        }
        let pipes = Pipes {
            input: launcher.stdin.take(),
            output: launcher.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?,
            errors,
        };
        Ok((Self { launcher, control }, pipes))
    }

    /// The exit code, once the command has ended or `stop` has come, and all that it started is gone.
    pub async fn run(&mut self, stop: impl Future) -> io::Result<i32> {
        tokio::select! {
            _ = self.launcher.wait() => {}
            _ = stop => self.control.shutdown(Shutdown::Write)?,
        }
        self.launcher.wait().await.map(crate::os::exit_code)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.control.shutdown(Shutdown::Write);
    }
}
