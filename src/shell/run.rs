//! A command from its start to its report: bounds, barriers, output, and the check of its writes.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::process::ChildStdout;
use tokio_util::sync::CancellationToken;

use super::bounds::Access;
use super::job::MAX_JOBS_PER_THREAD;
use super::protected::Snapshot;
use super::supervise::CommandSupervisor;
use super::{Ending, Job, Report, Script, Shell};
use crate::os::{Launch, Pipes, Process};
use crate::protocol::{ErrorKind, Event, Result};
use crate::workspace::{Actor, AtRisk, CommandPlan, Workspace};

/// The client is streamed this much of a command's output.
const MAX_STREAMED_BYTES: usize = 1 << 20;
/// A command that prints more is stopped.
const MAX_OUTPUT_BYTES: usize = 256 << 20;
/// How long a process that could not be killed may hold the output open.
const DRAIN: Duration = Duration::from_millis(500);

pub struct Request {
    pub actor: Actor,
    pub script: Arc<Script>,
    pub folder: PathBuf,
    pub timeout: Duration,
    pub is_background: bool,
    pub is_sandboxed: bool,
    pub may_write: bool,
    /// What the user agreed to discard.
    pub discardable: AtRisk,
}

impl Shell {
    /// `None` if `cancel` comes while the command waits for the baseline.
    pub async fn start(
        self: &Arc<Self>,
        request: Request,
        cancel: &CancellationToken,
    ) -> Result<Option<Arc<Job>>> {
        let Request { actor, script, folder, is_background, is_sandboxed, may_write, discardable, timeout } =
            request;
        if self.jobs.running(actor.thread) >= MAX_JOBS_PER_THREAD {
            return Err(ErrorKind::Limit
                .because(format!("you have {MAX_JOBS_PER_THREAD} commands running: stop one first")));
        }
        let mut launch = Launch { takes_input: is_background, ..self.launch(script.text.clone(), folder) };
        let is_supervised = !script.elevates && self.supervises().await?;
        if may_write && cancel.run_until_cancelled(self.workspace.watcher.baseline()).await.is_none() {
            return Ok(None);
        }
        let has_mounts = is_sandboxed && self.features().await?.namespaces.is_ok();
        let snapshot =
            (is_sandboxed && may_write).then(|| self.snapshots.take(self.workspace.root(), has_mounts));
        if is_sandboxed {
            let access = match &snapshot {
                Some(snapshot) => Access::AllBut(snapshot.mounted.clone()),
                None if script.is_read_only => Access::Caches,
                None => Access::None,
            };
            self.confine(&mut launch, access)?;
        }
        let plan = CommandPlan {
            actor: actor.clone(),
            is_supervised,
            is_background,
            discardable: discardable.versions(),
            git: script.git,
            text: script.text.clone(),
        };
        let writes = if may_write {
            Some(self.workspace.queue(|workspace| workspace.commands.begin(plan)).await?)
        } else {
            None
        };
        if let Some(writes) = writes.clone().filter(|_| is_supervised) {
            launch.supervisor = Some(Box::new(CommandSupervisor {
                pauses: self.workspace.commands.pauses(writes),
                script,
                protected: snapshot.as_ref().map(|snapshot| snapshot.mounted.clone()).unwrap_or_default(),
                witness: snapshot.as_ref().map(|snapshot| Box::new(snapshot.witness()) as _),
            }));
        }
        let job = self.jobs.add(actor.thread, is_sandboxed, cancel.child_token(), writes);
        let (shell, running) = (self.clone(), job.clone());
        tokio::spawn(async move {
            let streams_to = (!is_background).then_some(&actor);
            let ending = shell.run(&running, launch, timeout, streams_to).await;
            shell.settle(&running, snapshot).await;
            running
                .ending
                .send_replace(Some(ending.unwrap_or_else(|cause| Ending::Failed(cause.to_string()))));
        });
        Ok(Some(job))
    }

    async fn run(
        &self,
        job: &Job,
        launch: Launch,
        timeout: Duration,
        streams_to: Option<&Actor>,
    ) -> std::io::Result<Ending> {
        if job.stop.is_cancelled() {
            return Ok(Ending::Stopped);
        }
        let (mut process, Pipes { input, mut output, .. }) = Process::spawn(launch)?;
        *job.input.lock().await = input;
        let mut cut_short = None;
        let stop = async {
            cut_short = Some(tokio::select! {
                () = tokio::time::sleep(timeout) => Ending::TimedOut(timeout),
                () = job.stop.cancelled() => Ending::Stopped,
                true = self.copy(job, &mut output, streams_to) => Ending::Flooded,
            });
        };
        let code = process.run(stop).await?;
        let _ = tokio::time::timeout(DRAIN, self.copy(job, &mut output, streams_to)).await;
        job.input.lock().await.take();
        job.output.lock().finish();
        Ok(cut_short.unwrap_or(Ending::Exited(code)))
    }

    /// Reads output to its end, or until there has been too much, which is what it returns. Safe to cancel.
    async fn copy(&self, job: &Job, output: &mut ChildStdout, streams_to: Option<&Actor>) -> bool {
        let mut chunk = Vec::with_capacity(32 << 10);
        while output.read_buf(&mut chunk).await.is_ok_and(|count| count > 0) {
            let text = job.output.lock().push(&chunk);
            let before = *job.printed.borrow();
            job.printed.send_replace(before + chunk.len());
            chunk.clear();
            if let Some(actor) = streams_to.filter(|_| before < MAX_STREAMED_BYTES) {
                self.outbox.delta(actor.thread, actor.item, &text);
            }
            if before > MAX_OUTPUT_BYTES {
                return true;
            }
        }
        false
    }

    /// Checks what an ended command wrote.
    async fn settle(&self, job: &Job, snapshot: Option<Snapshot>) {
        let Some(writes) = job.writes.clone() else { return };
        let outbox = self.outbox.clone();
        let check = move |workspace: &Workspace| {
            let put_back =
                snapshot.map(|snapshot| snapshot.put_back(workspace.store().folder())).unwrap_or_default();
            put_back.iter().for_each(|line| outbox.emit(Event::warning(line)));
            Ok([put_back, workspace.commands.end(&writes)?].concat())
        };
        job.note(self.workspace.queue(check).await);
    }

    /// A job is forgotten once its end is reported.
    pub async fn report(&self, job: &Job) -> Report {
        if let Some(writes) = job.writes.clone().filter(|_| job.is_running()) {
            job.note(self.workspace.queue(move |workspace| workspace.commands.check(&writes)).await);
        }
        let ending = job.ending.borrow().clone();
        if ending.is_some() {
            self.jobs.forget(job);
        }
        Report { ending, output: job.output.lock().take(), notes: std::mem::take(&mut job.notes.lock()) }
    }
}
