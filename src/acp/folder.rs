//! One folder's runtime, and the prompts that run in it. A prompt ends when its whole tree is quiet.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::commands::Command;
use super::{Connection, acp, content, failure, v1};
use crate::app::App;
use crate::outbox::Outbox;
use crate::protocol::method::{ThreadCompact, TurnInterrupt, TurnStart};
use crate::protocol::*;

pub(super) type Reply = v1::Responder<acp::PromptResponse>;

pub(super) struct Folder {
    pub app: Arc<App>,
    /// The folder as the client names it, which may be through a symlink.
    pub cwd: PathBuf,
    pub client: Connection,
    /// What waits to be written to the client.
    pub output: Outbox,
    pub has_subagents: bool,
    pub state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    pub agents: HashMap<ThreadId, Agent>,
    /// The session used last. It gets what belongs to no agent.
    pub latest: Option<ThreadId>,
    /// The tool call that each agent began last.
    pub calls: HashMap<ThreadId, ItemId>,
    prompts: HashMap<ThreadId, Prompt>,
}

struct Prompt {
    reply: Reply,
    first: TurnId,
    /// The root's latest turn, once the first has ended.
    ended: Option<Turn>,
    is_cancelled: bool,
}

impl Folder {
    pub fn enter(&self, root: Agent) {
        let mut state = self.state.lock();
        state.latest = Some(root.thread_id);
        state.agents.insert(root.thread_id, root);
    }

    pub fn agent(&self, thread: ThreadId) -> Option<Agent> {
        self.state.lock().agents.get(&thread).cloned()
    }

    /// The session in which an agent's work shows.
    pub fn session_of(&self, thread: ThreadId) -> ThreadId {
        let state = self.state.lock();
        state.agents.get(&thread).filter(|_| !self.has_subagents).map_or(thread, |agent| agent.root_id)
    }

    pub fn send(&self, session: ThreadId, update: acp::SessionUpdate) {
        // This fails only once the client is gone.
        let _ = self.client.send_notification(acp::SessionNotification::new(session.to_string(), update));
    }

    /// Waits until the client has caught up with what was sent.
    pub async fn room(&self) {
        // The connection gets a turn, to move its queue into the output.
        tokio::task::yield_now().await;
        self.output.room().await;
    }

    /// Returns once the work has started, so that a cancel which follows finds it.
    pub async fn prompt(self: Arc<Self>, root: ThreadId, blocks: Vec<acp::ContentBlock>, reply: Reply) {
        let started = match self.admit(root).and_then(|()| Command::parse(&blocks)) {
            Ok(None) => self.start_turn(root, blocks).await,
            Ok(Some(Command::Compact)) => {
                self.app.call(ThreadCompact { thread_id: root }).await.map(|it| it.turn)
            }
            Ok(Some(Command::Ledger(command))) => {
                tokio::spawn(async move {
                    respond(reply, self.run(root, command).await.map(|()| acp::StopReason::EndTurn));
                });
                return;
            }
            Err(error) => Err(error),
        };
        match started {
            Ok(turn) => {
                let prompt = Prompt { reply, first: turn.id, ended: None, is_cancelled: false };
                self.state.lock().prompts.insert(root, prompt);
            }
            Err(error) => respond(reply, Err(error)),
        }
    }

    fn admit(&self, root: ThreadId) -> Result<()> {
        let mut state = self.state.lock();
        if state.agents.get(&root).is_some_and(|agent| agent.parent_id.is_some()) {
            return Err(Error::invalid("a subagent takes no prompts: ask its root"));
        }
        if state.prompts.contains_key(&root) {
            return Err(
                ErrorKind::InvalidRequest.because("this session is busy: wait for its prompt, or cancel it")
            );
        }
        state.latest = Some(root);
        Ok(())
    }

    async fn start_turn(&self, thread_id: ThreadId, blocks: Vec<acp::ContentBlock>) -> Result<Turn> {
        let input =
            blocks.into_iter().map(|block| content::input(block, &self.cwd)).collect::<Result<_>>()?;
        let start =
            TurnStart { thread_id, input, model: None, effort: None, read_only: false, wake_parents: true };
        Ok(self.app.call(start).await?.turn)
    }

    pub fn cancel(self: Arc<Self>, thread_id: ThreadId) {
        if let Some(prompt) = self.state.lock().prompts.get_mut(&thread_id) {
            prompt.is_cancelled = true;
        }
        tokio::spawn(async move {
            if let Err(error) = self.app.call(TurnInterrupt { thread_id, subtree: true }).await {
                self.say(self.session_of(thread_id), &error.message);
            }
        });
    }

    pub fn turn_ended(&self, thread: ThreadId, turn: Turn) {
        if let Some(prompt) = self.state.lock().prompts.get_mut(&thread)
            && (prompt.first == turn.id || prompt.ended.is_some())
        {
            prompt.ended = Some(turn);
        }
    }

    pub fn went_quiet(self: &Arc<Self>, root: ThreadId) {
        let mut state = self.state.lock();
        let Some(turn) = state.prompts.get_mut(&root).and_then(|prompt| prompt.ended.take()) else { return };
        let Some(Prompt { reply, is_cancelled, .. }) = state.prompts.remove(&root) else { return };
        let reason = turn.reason.unwrap_or_default();
        let outcome = match turn.status {
            _ if is_cancelled => Ok(acp::StopReason::Cancelled),
            Status::Errored => Err(ErrorKind::Provider.because(reason)),
            // Apart from the user, only the token budget interrupts a root.
            Status::Interrupted => {
                self.say(root, &format!("Stopped: {reason}"));
                Ok(acp::StopReason::MaxTokens)
            }
            _ => Ok(acp::StopReason::EndTurn),
        };
        respond(reply, outcome);
        let workspace = self.app.workspace().clone();
        tokio::spawn(async move {
            workspace
                .run(|workspace| {
                    workspace.files.forget_saved_buffers();
                    Ok(())
                })
                .await
        });
    }
}

fn respond(reply: Reply, outcome: Result<acp::StopReason>) {
    let _ = reply.respond_with_result(outcome.map(acp::PromptResponse::new).map_err(failure));
}
