//! The tools by which agents work together. Each is the same operation that a client can ask for.

use std::fmt::Write;
use std::sync::{Arc, Weak};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::spawn::Spawned;
use super::{Sender, Team, Tree};
use crate::protocol::method::{AgentSpawn, Edges, ForkTurns};
use crate::protocol::{Agent, AgentPath, Edge, Error, ErrorKind, Result, Status, ThreadId};
use crate::tools::{Call, Effect, Tool, tool};

const DEFAULT_WAIT_MS: u64 = 600_000;
const MAX_WAIT_MS: u64 = 3_600_000;

/// Start a child agent on a task, in parallel with you. Its final answer reaches you as mail.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SpawnAgent {
    /// Lower-case letters, digits and underscores.
    task_name: String,
    /// The whole brief.
    message: String,
    /// How much of your conversation it sees: "all" (default), "none", or a number of turns.
    #[schemars(with = "Option<String>")]
    fork_turns: Option<ForkTurns>,
    /// "worker" or the read-only "explorer". Not with fork_turns "all".
    agent_type: Option<String>,
    /// provider/model; yours by default.
    model: Option<String>,
    /// Globs of the only files it may write.
    write_scope: Option<Vec<String>>,
    /// Its result starts a new turn for you if yours has ended.
    wake_parent: Option<bool>,
}

/// Send information to an agent. It does not wake one that is idle.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SendMessage {
    /// Your child's name, or a full path such as /root/tests.
    target: String,
    message: String,
}

/// Give an agent another task, waking it if it is idle.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct FollowupTask {
    target: String,
    message: String,
}

/// Wait for mail, which then arrives as input. Returns at once if no other agent is working.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WaitAgent {
    /// 600000 by default; at most an hour.
    timeout_ms: Option<u64>,
    /// Instead, wait until one of these agents stops running.
    targets: Option<Vec<String>>,
}

/// End an agent's turn. It keeps its context and can take new tasks.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct InterruptAgent {
    target: String,
}

/// Shut down an agent you no longer need, with its descendants.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CloseAgent {
    target: String,
}

/// Reopen a closed agent, with its history.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ResumeAgent {
    target: String,
}

/// List the agents of the team with their status.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListAgents {
    path_prefix: Option<String>,
}

/// A call, with the caller's tree.
struct Caller {
    tree: Arc<Tree>,
    id: ThreadId,
    call: Call,
}

impl Caller {
    fn find(&self, target: &str) -> Result<Agent> {
        self.tree.inspect(|registry| registry.agent(registry.find(self.id, target)?))
    }
}

pub(super) fn tools(team: &Weak<Team>) -> Vec<Arc<dyn Tool>> {
    vec![
        team_tool(team, "spawn_agent", spawn),
        team_tool(team, "send_message", |SendMessage { target, message }, caller| {
            send(target, message, false, caller)
        }),
        team_tool(team, "followup_task", |FollowupTask { target, message }, caller| {
            send(target, message, true, caller)
        }),
        team_tool(team, "wait_agent", wait),
        team_tool(team, "interrupt_agent", interrupt),
        team_tool(team, "close_agent", close),
        team_tool(team, "resume_agent", resume),
        team_tool(team, "list_agents", list),
    ]
}

fn team_tool<A, R>(team: &Weak<Team>, name: &str, run: fn(A, Caller) -> R) -> Arc<dyn Tool>
where
    A: DeserializeOwned + JsonSchema + Send + 'static,
    R: Future<Output = Result<String>> + Send + 'static,
{
    let team = team.clone();
    tool(name, Effect::Other, move |arguments, call: Call| {
        let tree = team.upgrade().and_then(|team| team.owned(call.turn.root));
        async move {
            let tree = tree.ok_or_else(|| ErrorKind::WrongState.because("the tree is shutting down"))?;
            run(arguments, Caller { tree, id: call.actor.thread, call }).await
        }
    })
}

async fn spawn(arguments: SpawnAgent, caller: Caller) -> Result<String> {
    let SpawnAgent { task_name, message, fork_turns, agent_type, model, write_scope, wake_parent } =
        arguments;
    let wake_parent = wake_parent == Some(true);
    let Spawned { agent, overlaps } = caller.tree.spawn(AgentSpawn {
        thread_id: caller.id,
        task_name,
        message,
        fork_turns,
        agent_type,
        model,
        write_scope,
        wake_parent,
    })?;
    let mut output = format!("Spawned {}.", agent.path);
    if agent.status == Status::Queued {
        output += " It is queued, and starts when a slot is free.";
    }
    if !overlaps.is_empty() {
        let _ = write!(
            output,
            " Its write_scope overlaps that of {}.",
            overlaps.iter().map(AgentPath::as_str).collect::<Vec<_>>().join(", ")
        );
    }
    Ok(output)
}

async fn send(target: String, message: String, trigger_turn: bool, caller: Caller) -> Result<String> {
    let Agent { thread_id, path, status, .. } = caller.find(&target)?;
    caller.tree.send(Sender::Agent(caller.id), thread_id, message, trigger_turn)?;
    Ok(if trigger_turn || status.is_active() {
        format!("Sent to {path}.")
    } else {
        format!("Queued for {path}, which is not running and will read it in its next turn.")
    })
}

async fn wait(WaitAgent { timeout_ms, targets }: WaitAgent, caller: Caller) -> Result<String> {
    let timeout = timeout_ms.unwrap_or(DEFAULT_WAIT_MS);
    if timeout > MAX_WAIT_MS {
        return Err(Error::invalid(format!("timeout_ms may be at most {MAX_WAIT_MS}, one hour")));
    }
    let woken = caller.tree.wait(caller.id, &targets.unwrap_or_default())?;
    // The block drops `woken` at the timeout, so an agent that queues for its slot is not taken to be waiting.
    let wait = async move { tokio::time::timeout(Duration::from_millis(timeout), woken).await };
    match caller.call.blocked_on(wait).await {
        Some(Ok(Ok(reason))) => Ok(reason),
        Some(_) => Ok("The wait timed out. The other agents are still working.".into()),
        None => Err(ErrorKind::Cancelled.because("the turn was interrupted during the wait")),
    }
}

async fn interrupt(InterruptAgent { target }: InterruptAgent, caller: Caller) -> Result<String> {
    let Agent { thread_id, path, status, .. } = caller.find(&target)?;
    let ending = caller.tree.interrupt(Sender::Agent(caller.id), thread_id, false)?;
    caller.call.turn.cancel.run_until_cancelled(ending.ended()).await;
    Ok(if status.is_active() {
        format!("Interrupted {path}.")
    } else {
        format!("{path} was not running: it is {}.", status.as_str())
    })
}

async fn close(CloseAgent { target }: CloseAgent, caller: Caller) -> Result<String> {
    let Agent { thread_id, path, .. } = caller.find(&target)?;
    let ending = caller.tree.close(Sender::Agent(caller.id), thread_id)?;
    caller.call.turn.cancel.run_until_cancelled(ending.ended()).await;
    Ok(format!("Closed {path}."))
}

async fn resume(ResumeAgent { target }: ResumeAgent, caller: Caller) -> Result<String> {
    let Agent { thread_id, path, .. } = caller.find(&target)?;
    caller.tree.reopen(thread_id)?;
    Ok(format!("{path} is open. followup_task gives it work."))
}

async fn list(ListAgents { path_prefix }: ListAgents, caller: Caller) -> Result<String> {
    let prefix = match path_prefix.as_deref().map(|prefix| prefix.trim_end_matches('/')) {
        None | Some("") => AgentPath::root(),
        Some(prefix) => caller.call.actor.path.resolve(prefix)?,
    };
    caller.tree.inspect(|registry| {
        let mut lines = Vec::new();
        for node in registry
            .subtree(registry.root, Edges::All)?
            .into_iter()
            .filter(|node| node.path().is_within(&prefix))
        {
            let Agent { thread_id, parent_id, path, role, status, reason, edge, unread_mail, .. } =
                node.agent();
            if parent_id.is_some_and(|parent| registry.check_open(parent).is_err()) {
                continue;
            }
            let mut line =
                format!("{path} ({role}): {}", if edge == Edge::Closed { "closed" } else { status.as_str() });
            line.extend(reason.filter(|_| edge == Edge::Open).map(|reason| format!(" ({reason:.200})")));
            line.extend((unread_mail > 0).then(|| format!(", {unread_mail} unread")));
            line.extend((thread_id == caller.id).then_some(", you"));
            lines.push(line);
        }
        Ok(if lines.is_empty() { format!("No agent is at or below {prefix}.") } else { lines.join("\n") })
    })
}
