//! The user's requests to stop: Ctrl-C and, on Unix, `kill` or a closed terminal.

use crate::protocol::{ErrorKind, Result};

#[cfg(unix)]
pub struct Signals(Vec<tokio::signal::unix::Signal>);
#[cfg(windows)]
pub struct Signals([tokio::signal::windows::CtrlC; 1]);

impl Signals {
    /// From now on these signals do not end the process by themselves. One that is ignored stays so.
    pub fn catch() -> Result<Self> {
        Self::listen().map_err(|cause| ErrorKind::Internal.because(format!("cannot catch Ctrl-C: {cause}")))
    }

    pub async fn next(&mut self) {
        if self.0.is_empty() {
            return std::future::pending().await;
        }
        futures_util::future::select_all(self.0.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    }

    #[cfg(unix)]
    fn listen() -> std::io::Result<Self> {
        let heeded = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP]
            .into_iter()
            .filter(|&signal| !crate::os::is_ignored(signal));
        heeded
            .map(|signal| tokio::signal::unix::signal(signal.into()))
            .collect::<std::io::Result<_>>()
            .map(Self)
    }

    #[cfg(windows)]
    fn listen() -> std::io::Result<Self> {
        Ok(Self([tokio::signal::windows::ctrl_c()?]))
    }
}
