//! Commands that have been started. Each is owned by the thread that asked for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use dashmap::DashMap;
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::process::ChildStdin;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::output::Output;
use crate::protocol::{ErrorKind, Result, ThreadId};
use crate::workspace::RunningCommand;

/// How many a thread may have running, and how many ended ones are kept for it to look at.
pub(super) const MAX_JOBS_PER_THREAD: usize = 16;

#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    Exited(i32),
    TimedOut(Duration),
    Stopped,
    Flooded,
    Failed(String),
}

/// What has happened since the last report.
pub struct Report {
    /// `None` while it runs.
    pub ending: Option<Ending>,
    pub output: String,
    /// On what it did to others' work and to protected paths.
    pub notes: Vec<String>,
}

#[derive(Default)]
pub struct Jobs {
    by_id: DashMap<u32, Arc<Job>>,
    last_id: AtomicU32,
}

pub struct Job {
    pub id: u32,
    pub is_sandboxed: bool,
    owner: ThreadId,
    pub(super) stop: CancellationToken,
    pub(super) input: tokio::sync::Mutex<Option<ChildStdin>>,
    pub(super) output: Mutex<Output>,
    pub(super) notes: Mutex<Vec<String>>,
    pub(super) ending: watch::Sender<Option<Ending>>,
    /// Changes with each piece of output.
    pub(super) printed: watch::Sender<usize>,
    /// `None` for a command that cannot write the workspace.
    pub(super) writes: Option<Arc<RunningCommand>>,
}

impl Jobs {
    pub fn get(&self, owner: ThreadId, id: u32) -> Result<Arc<Job>> {
        let job = self.by_id.get(&id).map(|job| job.clone()).filter(|job| job.owner == owner);
        job.ok_or_else(|| {
            ErrorKind::NotFound.because(format!(
                "you have no job {id}: it has ended and was reported, ended long ago, or warpweft was restarted"
            ))
        })
    }

    fn of(&self, owner: ThreadId) -> Vec<Arc<Job>> {
        self.by_id.iter().filter(|job| job.owner == owner).map(|job| job.clone()).collect()
    }

    pub fn running(&self, owner: ThreadId) -> usize {
        self.of(owner).iter().filter(|job| job.is_running()).count()
    }

    pub(super) fn add(
        &self,
        owner: ThreadId,
        is_sandboxed: bool,
        stop: CancellationToken,
        writes: Option<Arc<RunningCommand>>,
    ) -> Arc<Job> {
        let mut ended: Vec<_> = self.of(owner).into_iter().filter(|job| !job.is_running()).collect();
        ended.sort_by_key(|job| job.id);
        ended.iter().rev().skip(MAX_JOBS_PER_THREAD).for_each(|job| self.forget(job));
        let job = Arc::new(Job {
            id: self.last_id.fetch_add(1, Ordering::Relaxed) + 1,
            is_sandboxed,
            owner,
            stop,
            input: Default::default(),
            output: Default::default(),
            notes: Default::default(),
            ending: Default::default(),
            printed: Default::default(),
            writes,
        });
        self.by_id.insert(job.id, job.clone());
        job
    }

    pub(super) fn forget(&self, job: &Job) {
        self.by_id.remove(&job.id);
    }

    /// Stops and forgets a thread's jobs. Returns them, to wait for.
    pub fn stop_all(&self, owner: ThreadId) -> Vec<Arc<Job>> {
        let jobs = self.of(owner);
        for job in &jobs {
            job.stop();
            self.forget(job);
        }
        jobs
    }
}

impl Job {
    pub(super) fn is_running(&self) -> bool {
        self.ending.borrow().is_none()
    }

    pub(super) fn note(&self, checked: Result<Vec<String>>) {
        self.notes.lock().extend(checked.unwrap_or_else(|cause| {
            vec![format!("Its writes could not be checked against others' work: {cause}")]
        }));
    }

    pub fn may_write(&self) -> bool {
        self.writes.is_some()
    }

    pub fn stop(&self) {
        self.stop.cancel();
    }

    /// Its processes are gone, and its writes are checked.
    pub async fn ended(&self) {
        let _ = self.ending.subscribe().wait_for(Option::is_some).await;
    }

    /// It has ended, or has output that is not reported yet.
    pub async fn has_news(&self) {
        let mut printed = self.printed.subscribe();
        tokio::select! {
            () = self.ended() => {}
            _ = printed.wait_for(|_| !self.output.lock().is_empty()) => {}
        }
    }

    pub async fn send(&self, text: &str, closes: bool) -> std::io::Result<()> {
        let mut input = self.input.lock().await;
        input.as_mut().ok_or(std::io::ErrorKind::BrokenPipe)?.write_all(text.as_bytes()).await?;
        input.take_if(|_| closes);
        Ok(())
    }
}
