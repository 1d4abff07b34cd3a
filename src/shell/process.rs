//! One command in a process group of its own, which is killed whole when the command ends.

use std::io;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use process_wrap::tokio::{CommandWrap, KillOnDrop};
use tokio::io::AsyncReadExt;
use tokio_util::sync::CancellationToken;

use super::output::Output;

/// How long output may go on after the command has ended.
const DRAIN: Duration = Duration::from_millis(200);

pub struct Command {
    pub script: String,
    pub folder: PathBuf,
    /// Variables that it must not inherit.
    pub secrets: Vec<String>,
    pub timeout: Duration,
}

pub enum Ending {
    Exited(ExitStatus),
    TimedOut,
    Interrupted,
}

pub async fn run(
    command: Command,
    cancel: &CancellationToken,
    mut show: impl FnMut(&str) + Send,
) -> io::Result<(Ending, String)> {
    let mut wrap = CommandWrap::with_new("bash", |bash| {
        bash.arg("-c").arg(format!("exec 2>&1; {}", command.script)).current_dir(&command.folder);
        bash.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        command.secrets.iter().for_each(|name| _ = bash.env_remove(name));
    });
    #[cfg(unix)]
    wrap.wrap(process_wrap::tokio::ProcessSession);
    let mut child = wrap.wrap(KillOnDrop).spawn()?;
    let mut stdout = child.stdout().take().ok_or(io::ErrorKind::BrokenPipe)?;
    let mut output = Output::default();
    let mut copy = async || {
        let mut chunk = Vec::with_capacity(16 << 10);
        while stdout.read_buf(&mut chunk).await.is_ok_and(|count| count > 0) {
            show(&output.push(&chunk));
            chunk.clear();
        }
    };
    let ending = tokio::select! {
        status = child.inner_mut().wait() => Ending::Exited(status?),
        () = tokio::time::sleep(command.timeout) => Ending::TimedOut,
        () = cancel.cancelled() => Ending::Interrupted,
        never = async { copy().await; std::future::pending().await } => never,
    };
    let _ = child.start_kill();
    let _ = child.inner_mut().wait().await;
    let _ = tokio::time::timeout(DRAIN, copy()).await;
    Ok((ending, output.into_text()))
}
