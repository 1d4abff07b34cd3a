//! What systems other than Linux do in place of its features.

use std::fs::File;
use std::io;
use std::process::{ExitCode, Stdio};
use std::sync::LazyLock;

use process_wrap::tokio::{ChildWrapper, CommandWrap, KillOnDrop};

use super::{Features, Launch, Pipes};

/// One watch covers the whole workspace, and the order of its events proves nothing.
pub const WATCHES_EACH_FOLDER: bool = false;

pub fn watch_limit() -> Option<usize> {
    None
}

/// These systems do not tell who has a file open.
pub struct WriterWatch;

impl WriterWatch {
    pub fn start(_: &File) -> Option<Self> {
        Some(Self)
    }

    pub fn exclusive(_: &File) -> Option<Self> {
        Some(Self)
    }

    pub fn saw_none(&self) -> bool {
        true
    }
}

/// These systems cannot hand a file to a command.
pub fn open_for_command(_: &std::path::Path) -> Option<File> {
    None
}

pub fn start_flush(file: &File) -> io::Result<()> {
    file.sync_data()
}

pub fn features() -> &'static Features {
    static FEATURES: LazyLock<Features> = LazyLock::new(|| {
        let missing = || Err("only the Linux build has it".into());
        Features { sandbox: missing(), namespaces: missing(), supervision: missing() }
    });
    &FEATURES
}

/// These systems start commands directly.
pub fn run_as_launcher() -> Option<ExitCode> {
    None
}

/// Runs the script in `$0`. On Unix a watchdog kills the group when the lifeline, its stderr, closes;
/// Windows does that for a job by itself.
const WRAPPER: &str = if cfg!(unix) {
    r#"({ read <&2; kill -KILL 0; } >/dev/null &); exec "$BASH" -c "$0" 2>&1"#
} else {
    r#"exec "$BASH" -c "$0" 2>&1"#
};

/// A command in a session or job of its own, which is killed whole.
pub struct Process {
    child: Box<dyn ChildWrapper>,
    /// Closes when this process dies, however it does.
    _lifeline: io::PipeWriter,
}

impl Process {
    pub fn spawn(launch: Launch) -> io::Result<(Self, Pipes)> {
        let (watched, _lifeline) = io::pipe()?;
        let mut bash = tokio::process::Command::new("bash");
        #[cfg(unix)]
        let mut launch = launch;
        #[cfg(unix)]
        let errors = launch.pipe_errors(&mut bash)?;
        if cfg!(windows) && launch.keeps_errors_apart {
            bash.args(["-c", &launch.script]).stderr(Stdio::piped());
        } else {
            bash.args(["-c", WRAPPER, &launch.script]).stderr(watched);
        }
        launch.configure(&mut bash);
        let mut command = CommandWrap::from(bash);
        #[cfg(unix)]
        command.wrap(process_wrap::tokio::ProcessSession);
        #[cfg(windows)]
        command.wrap(process_wrap::tokio::JobObject);
        let mut child = command.wrap(KillOnDrop).spawn()?;
        #[cfg(windows)]
        let errors = child.stderr().take();
        let pipes = Pipes {
            input: child.stdin().take(),
            output: child.stdout().take().ok_or(io::ErrorKind::BrokenPipe)?,
            errors,
        };
        Ok((Self { child, _lifeline }, pipes))
    }

    /// The exit code, once the command has ended or `stop` has come, and all that it started is gone.
    pub async fn run(&mut self, stop: impl Future) -> io::Result<i32> {
        tokio::select! {
            _ = self.child.inner_mut().wait() => {}
            _ = stop => {}
        }
        let _ = self.child.start_kill();
        self.child.inner_mut().wait().await.map(super::exit_code)
    }
}
