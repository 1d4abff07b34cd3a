//! The user's requests to stop: Ctrl-C and, on Unix, `kill` or a closed terminal.

use crate::protocol::{ErrorKind, Result};

#[cfg(unix)]
pub struct Signals([tokio::signal::unix::Signal; 3]);
#[cfg(windows)]
pub struct Signals([tokio::signal::windows::CtrlC; 1]);

impl Signals {
    /// From now on these signals do not end the process by themselves.
    pub fn catch() -> Result<Self> {
        Self::listen().map_err(|cause| ErrorKind::Internal.because(format!("cannot catch Ctrl-C: {cause}")))
    }

    pub async fn next(&mut self) {
        futures_util::future::select_all(self.0.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    }

    #[cfg(unix)]
    fn listen() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
            signal(SignalKind::hangup())?,
        ]))
    }

    #[cfg(windows)]
    fn listen() -> std::io::Result<Self> {
        Ok(Self([tokio::signal::windows::ctrl_c()?]))
    }
}
