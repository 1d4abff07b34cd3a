//! The `thread/*`, `turn/*` and `agent/*` methods.

use super::{App, Handle};
use crate::protocol::method::*;
use crate::protocol::{Agent, Item, Page, Result, Thread, ThreadId};
use crate::team::Sender;

fn agent(app: &App, id: ThreadId) -> Result<AgentResult> {
    app.team.inspect(id, |registry| {
        Ok(AgentResult { agent: registry.agent(id)?, subtree_usage: registry.subtree_usage(id)? })
    })
}

impl Handle for ThreadStart {
    async fn handle(self, app: &App) -> Result<ThreadResult> {
        Ok(ThreadResult { thread: app.team.start_thread(self)? })
    }
}

impl Handle for ThreadList {
    async fn handle(self, app: &App) -> Result<Page<Thread>> {
        app.team.list_threads(&self.page)
    }
}

impl Handle for ThreadResume {
    async fn handle(self, app: &App) -> Result<ResumedThread> {
        let id = self.thread_id;
        app.team.tree(id)?.inspect(|registry| {
            Ok(ResumedThread { thread: registry.thread(id)?, agents: registry.descendants(id, Edges::Open)? })
        })
    }
}

impl Handle for ThreadRead {
    async fn handle(self, app: &App) -> Result<Page<Item>> {
        app.team.read_thread(self)
    }
}

impl Handle for ThreadFork {
    async fn handle(self, app: &App) -> Result<ThreadResult> {
        Ok(ThreadResult { thread: app.team.fork_thread(self.thread_id)? })
    }
}

impl Handle for ThreadCompact {
    async fn handle(self, app: &App) -> Result<TurnResult> {
        Ok(TurnResult { turn: app.team.tree(self.thread_id)?.compact(self.thread_id)? })
    }
}

impl Handle for ThreadRename {
    async fn handle(self, app: &App) -> Result<ThreadResult> {
        Ok(ThreadResult { thread: app.team.rename_thread(self.thread_id, &self.name)? })
    }
}

impl Handle for ThreadDelete {
    async fn handle(self, app: &App) -> Result<Empty> {
        app.team.delete_thread(self.thread_id).await.map(|()| Empty {})
    }
}

impl Handle for TurnStart {
    async fn handle(self, app: &App) -> Result<TurnResult> {
        Ok(TurnResult { turn: app.team.tree(self.thread_id)?.start_turn(self)? })
    }
}

impl Handle for TurnSteer {
    async fn handle(self, app: &App) -> Result<TurnResult> {
        Ok(TurnResult { turn: app.team.tree(self.thread_id)?.steer(self.thread_id, &self.input)? })
    }
}

impl Handle for TurnInterrupt {
    async fn handle(self, app: &App) -> Result<Empty> {
        app.team.tree(self.thread_id)?.interrupt(Sender::User, self.thread_id, self.subtree)?.ended().await;
        Ok(Empty {})
    }
}

impl Handle for AgentList {
    async fn handle(self, app: &App) -> Result<Page<Agent>> {
        let after: Option<String> = self.page.after()?;
        let agents =
            app.team.inspect(self.thread_id, |registry| registry.descendants(self.thread_id, self.edges))?;
        let rest = agents.into_iter().filter(|agent| Some(agent.path.as_str()) > after.as_deref());
        Ok(self.page.page(rest.map(|agent| (agent.path.clone(), agent))))
    }
}

impl Handle for AgentRead {
    async fn handle(self, app: &App) -> Result<AgentResult> {
        agent(app, self.thread_id)
    }
}

impl Handle for AgentSpawn {
    async fn handle(self, app: &App) -> Result<AgentResult> {
        agent(app, app.team.tree(self.thread_id)?.spawn(self)?.agent.thread_id)
    }
}

impl Handle for AgentSend {
    async fn handle(self, app: &App) -> Result<Sent> {
        let tree = app.team.tree(self.thread_id)?;
        let (sender, recipient) = match &self.target {
            Some(target) => (
                Sender::Agent(self.thread_id),
                tree.inspect(|registry| registry.find(self.thread_id, target))?,
            ),
            None => (Sender::User, self.thread_id),
        };
        Ok(Sent { mail_id: tree.send(sender, recipient, self.message, self.trigger_turn)? })
    }
}

impl Handle for AgentUnload {
    async fn handle(self, app: &App) -> Result<AgentResult> {
        app.team.unload(self.thread_id)?;
        agent(app, self.thread_id)
    }
}

impl Handle for AgentClose {
    async fn handle(self, app: &App) -> Result<AgentResult> {
        app.team.tree(self.thread_id)?.close(Sender::User, self.thread_id)?.ended().await;
        agent(app, self.thread_id)
    }
}

impl Handle for AgentResume {
    async fn handle(self, app: &App) -> Result<AgentResult> {
        app.team.tree(self.thread_id)?.reopen(self.thread_id)?;
        agent(app, self.thread_id)
    }
}
