//! The tools that run commands, and the decision of what must be asked first.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::ask::not_run;
use super::{Call, Effect, Tool, tool};
use crate::config::Sandbox;
use crate::protocol::{Error, ErrorKind, Result};
use crate::shell::{Ending, Job, Report, Request, Script, sandbox_hint};
use crate::workspace::AtRisk;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_TIMEOUT: Duration = Duration::from_secs(3600);
const BACKGROUND_TIMEOUT: Duration = Duration::from_secs(8 * 3600);
const DEFAULT_WAIT: Duration = Duration::from_secs(10);
/// How long a new background command is watched, so that one that fails at once says so.
const FIRST_LOOK: Duration = Duration::from_millis(250);
/// Linux allows one argument 128 KiB.
const MAX_COMMAND_BYTES: usize = 127 << 10;

/// Run a bash command and return its output. It can write only the workspace and the temp folder,
/// and has no network. Whatever it starts ends with it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Shell {
    command: String,
    /// Relative to the workspace.
    workdir: Option<String>,
    /// 120000 by default.
    timeout_ms: Option<u64>,
    /// Keep it running as a job, such as a server; see shell_job.
    background: Option<bool>,
    /// Ask the user to run it outside the sandbox, after the sandbox blocked it.
    unsandboxed: Option<bool>,
}

/// Get a background job's new output, waiting for some or for its end. Can first send it input, or stop it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ShellJob {
    id: u32,
    /// Text for its stdin, with any newline.
    input: Option<String>,
    close_input: Option<bool>,
    stop: Option<bool>,
    /// 10000 by default.
    wait_ms: Option<u64>,
}

pub(super) fn tools() -> Vec<Arc<dyn Tool>> {
    vec![tool("shell", Effect::Other, run), tool("shell_job", Effect::Other, attend)]
}

async fn run(
    Shell { command, workdir, timeout_ms, background, unsandboxed }: Shell,
    call: Call,
) -> Result<String> {
    if command.trim().is_empty() || command.len() > MAX_COMMAND_BYTES || command.contains('\0') {
        return Err(Error::invalid(format!(
            "a command must have 1 to {MAX_COMMAND_BYTES} bytes and no NUL: put long content in a file with write_file"
        )));
    }
    let shell = &call.turn.services.shell;
    let (script, folder) = (Arc::new(Script::parse(command)), shell.folder(workdir.as_deref())?);
    let is_background = background == Some(true);
    let (default, most) =
        if is_background { (BACKGROUND_TIMEOUT, BACKGROUND_TIMEOUT) } else { (DEFAULT_TIMEOUT, MAX_TIMEOUT) };
    let timeout = timeout_ms.map_or(default, Duration::from_millis).min(most);
    let (is_sandboxed, discardable) = clear(&call, &script, &folder, unsandboxed == Some(true)).await?;
    let may_write = !script.is_read_only && !call.turn.read_only;
    let request = Request {
        actor: call.actor.clone(),
        script: script.clone(),
        folder: folder.clone(),
        timeout,
        is_background,
        is_sandboxed,
        may_write,
        discardable,
    };
    let job = shell.start(request, &call.turn.cancel).await?.ok_or_else(not_run)?;
    if is_background {
        let _ = tokio::time::timeout(FIRST_LOOK, job.ended()).await;
    } else {
        job.ended().await;
    }
    let report = shell.report(&job).await;
    note_reads(&call, script, &folder, &report.output).await;
    describe(&job, report)
}

/// Asks the user where that is needed. Returns whether to confine the command, and what it may discard.
async fn clear(call: &Call, script: &Script, folder: &Path, asks_out: bool) -> Result<(bool, AtRisk)> {
    let services = &call.turn.services;
    let is_off = services.config.shell.sandbox == Sandbox::Off;
    if is_off && !call.turn.read_only {
        return Ok((false, AtRisk::default()));
    }
    let has_sandbox = services.shell.features().await?.sandbox.is_ok();
    let is_sandboxed = has_sandbox && !asks_out;
    let is_inside = |argument: &String| {
        let value = argument.strip_prefix('-').map_or(argument.as_str(), |option| {
            option.trim_start_matches(|c: char| c.is_alphanumeric() || "-=".contains(c))
        });
        services.workspace.folder.resolve(folder.join(value)).is_ok()
    };
    let is_harmless = || script.is_read_only && (is_off || script.arguments.iter().all(is_inside));
    let mut reasons = Vec::new();
    if has_sandbox && asks_out || !has_sandbox && !is_harmless() {
        if call.turn.read_only {
            return Err(Error::invalid(
                "this turn is read-only, so nothing may run outside the sandbox but plain reading commands in the workspace",
            ));
        }
        reasons.push(
            if has_sandbox {
                "it would run outside the sandbox"
            } else {
                "this system has no sandbox to confine it"
            }
            .to_owned(),
        );
    }
    let discardable = if call.turn.read_only {
        AtRisk::default()
    } else {
        services.shell.work_at_risk(&call.actor, script, folder).await?
    };
    reasons.extend(discardable.describe());
    if !reasons.is_empty() {
        ask(call, &script.text, folder, reasons.join(", and ")).await?;
    }
    Ok((is_sandboxed, discardable))
}

/// "Always" covers the same command, in the same folder, for the same reason, in the whole tree.
async fn ask(call: &Call, command: &str, folder: &Path, mut reason: String) -> Result<()> {
    if let Some(folder) = call.workspace().folder.relative(folder).filter(|folder| !folder.is_empty()) {
        reason = format!("in {folder}, {reason}");
    }
    call.ask(&[command.trim(), &reason], command, &reason).await
}

/// The lines that a command such as `cat` printed count as read.
async fn note_reads(call: &Call, script: Arc<Script>, folder: &Path, output: &str) {
    if script.shows.is_empty() {
        return;
    }
    script.shows.iter().for_each(|(path, _)| call.visit(folder.join(path)));
    let (actor, folder, output) = (call.actor.clone(), folder.to_owned(), output.to_owned());
    let note = move |workspace: &crate::workspace::Workspace| {
        for (path, lines) in &script.shows {
            // One that is missing, outside or not shown just stays unread.
            let _ = workspace.edits.read(&actor, &folder.join(path).to_string_lossy(), |text| {
                lines
                    .confirmed(&text.body, &output)
                    .map(|shown| ((), shown))
                    .ok_or_else(|| Error::invalid("not shown"))
            });
        }
        Ok(())
    };
    let _ = call.workspace().queue(note).await;
}

async fn attend(ShellJob { id, input, close_input, stop, wait_ms }: ShellJob, call: Call) -> Result<String> {
    let shell = &call.turn.services.shell;
    let job = shell.jobs.get(call.actor.thread, id)?;
    let wait = wait_ms.map_or(DEFAULT_WAIT, Duration::from_millis).min(MAX_TIMEOUT);
    let closes = close_input == Some(true);
    if input.is_some() || closes {
        let text = input.unwrap_or_default();
        // Input to an unconfined shell would be a new command that the user never saw.
        if !job.is_sandboxed && call.turn.services.config.shell.sandbox != Sandbox::Off && !text.is_empty() {
            ask(
                &call,
                &text,
                call.workspace().root(),
                format!("it is input to job {id}, which runs outside the sandbox"),
            )
            .await?;
        }
        if call.turn.read_only && job.may_write() {
            return Err(Error::invalid("this turn is read-only, so a job that can write takes no input"));
        }
        let sent = call
            .turn
            .cancel
            .run_until_cancelled(tokio::time::timeout(DEFAULT_WAIT, job.send(&text, closes)))
            .await;
        if !matches!(sent, Some(Ok(Ok(())))) {
            return Err(ErrorKind::WrongState.because(format!(
                "job {id} does not take input: it has ended, its input is closed, or it is not reading"
            )));
        }
    }
    if stop == Some(true) {
        job.stop();
        job.ended().await;
    }
    call.turn.cancel.run_until_cancelled(tokio::time::timeout(wait, job.has_news())).await;
    let mut report = shell.report(&job).await;
    if stop == Some(true) && report.ending == Some(Ending::Stopped) {
        report.ending = Some(Ending::Exited(0));
        report.notes.push(format!("Job {id} was stopped."));
    }
    describe(&job, report)
}

fn describe(job: &Job, Report { ending, output, mut notes }: Report) -> Result<String> {
    if let Some(Ending::Exited(code)) = ending.as_ref().filter(|_| job.is_sandboxed) {
        notes.extend(sandbox_hint(&output, *code != 0, job.may_write()).map(String::from));
    }
    if ending.is_none() {
        notes.push(format!("Job {} is running.", job.id));
    }
    let notes = notes.iter().map(|note| format!("[{note}]"));
    let text = Some(output)
        .filter(|output| !output.is_empty())
        .into_iter()
        .chain(notes)
        .collect::<Vec<_>>()
        .join("\n");
    let problem = match ending {
        None | Some(Ending::Exited(0)) => {
            return Ok(if text.is_empty() { "[no output]".into() } else { text });
        }
        Some(Ending::Exited(code)) => format!("the command failed with exit code {code}"),
        Some(Ending::TimedOut(limit)) => format!(
            "the command timed out after {limit:?} and was stopped; raise timeout_ms, or run it in the background"
        ),
        Some(Ending::Stopped) => "the turn was interrupted, and the command was stopped".into(),
        Some(Ending::Flooded) => {
            "the command printed without end and was stopped; send its output to a file, or narrow it".into()
        }
        Some(Ending::Failed(cause)) => format!("the command could not be run: {cause}"),
    };
    Err(Error::invalid(format!("{problem}\n{text}").trim_end()))
}
