//! Shows a working tree through `$/progress`, in clients that display it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::watch;

use super::client::Client;
use crate::protocol::{Event, ThreadId};

/// The working agents of each tree that is not quiet.
#[derive(Default)]
pub(super) struct Progress(HashMap<ThreadId, watch::Sender<BTreeSet<ThreadId>>>);

impl Progress {
    pub fn follow(&mut self, client: &Arc<Client>, event: &Event) {
        match event {
            Event::ThreadQuiet { thread_id } => drop(self.0.remove(thread_id)),
            Event::AgentStatus(agent) if !agent.status.is_active() => {
                if let Some(working) = self.0.get(&agent.root_id) {
                    working.send_if_modified(|working| working.remove(&agent.thread_id));
                }
            }
            Event::AgentStatus(agent)
                if client.peer.get().is_some_and(|peer| peer.can("/window/workDoneProgress")) =>
            {
                let working = self.0.entry(agent.root_id).or_insert_with(|| {
                    let (working, changes) = watch::channel(BTreeSet::new());
                    tokio::spawn(report(client.clone(), changes));
                    working
                });
                working.send_if_modified(|working| working.insert(agent.thread_id));
            }
            _ => {}
        }
    }
}

async fn report(client: Arc<Client>, mut working: watch::Receiver<BTreeSet<ThreadId>>) {
    let token = uuid::Uuid::now_v7().to_string();
    if client.ask::<Value>("window/workDoneProgress/create", json!({"token": token})).await.is_none() {
        return;
    }
    let send = |value: Value| client.notify("$/progress", json!({"token": token, "value": value}));
    send(json!({"kind": "begin", "title": "warpweft"}));
    while working.changed().await.is_ok() {
        let count = working.borrow_and_update().len();
        send(json!({"kind": "report", "message": format!("{count} working")}));
    }
    send(json!({"kind": "end"}));
}
