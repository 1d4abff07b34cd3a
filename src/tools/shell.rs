//! The tool that runs commands.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Effect, Tool, tool};
use crate::config::Sandbox;
use crate::protocol::{Approval, ApprovalId, Error, ErrorKind, Result};
use crate::shell::{self, Command, Ending};

const DEFAULT_TIMEOUT_MS: u64 = 120_000;
const MAX_TIMEOUT_MS: u64 = 3_600_000;

/// Run a bash command with no input, and return its output. Use the file tools to read and edit.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Shell {
    command: String,
    /// Relative to the workspace.
    workdir: Option<String>,
    /// 120000 by default.
    timeout_ms: Option<u64>,
    /// Ask the user to run it outside the sandbox.
    unsandboxed: Option<bool>,
}

pub(super) fn tools() -> Vec<Arc<dyn Tool>> {
    vec![tool("shell", Effect::WritesFiles, run)]
}

async fn run(arguments: Shell, call: Call) -> Result<String> {
    let Shell { command: script, workdir, timeout_ms, unsandboxed } = arguments;
    let (services, actor) = (&call.turn.services, &call.actor);
    let workspace = &services.workspace;
    let folder = workspace.root().join(workspace.resolve(workdir.unwrap_or_default())?);
    if !folder.is_dir() {
        return Err(Error::file(folder.display(), "is no folder, so it cannot be the workdir"));
    }
    if services.config.shell.sandbox != Sandbox::Off {
        let reason = if unsandboxed == Some(true) {
            "it asks to run outside the sandbox"
        } else {
            "there is no sandbox to confine it"
        };
        let approval = Approval {
            id: ApprovalId::generate(),
            thread_id: actor.thread,
            agent_path: actor.path.clone(),
            command: script.clone(),
            reason: reason.into(),
        };
        let answer = call.blocked_on(services.approvals.ask(approval, &call.turn.grants)).await;
        answer.ok_or_else(|| {
            ErrorKind::Cancelled.because("the turn was interrupted, and the command was not run")
        })??;
    }
    let timeout = Duration::from_millis(timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS).min(MAX_TIMEOUT_MS));
    let command = Command { script, folder, secrets: services.models.key_variables(), timeout };
    let (before, after) = (actor.clone(), actor.clone());
    workspace.run(move |workspace| workspace.begin_command(&before)).await?;
    let ran =
        shell::run(command, &call.turn.cancel, |text| services.outbox.delta(actor.thread, actor.item, text))
            .await;
    workspace.run(move |workspace| workspace.end_command(&after)).await?;
    let (ending, output) =
        ran.map_err(|cause| ErrorKind::Internal.because(format!("cannot run bash: {cause}")))?;
    match ending {
        Ending::Exited(status) if status.success() => {
            Ok(if output.is_empty() { "[no output]".into() } else { output })
        }
        Ending::Exited(status) => Err(Error::invalid(format!("the command failed ({status})\n{output}"))),
        Ending::TimedOut => Err(Error::invalid(format!(
            "the command timed out after {timeout:?} and was stopped; raise timeout_ms if it needs longer\n{output}"
        ))),
        Ending::Interrupted => {
            Err(Error::invalid(format!("the turn was interrupted, and the command was stopped\n{output}")))
        }
    }
}
