//! Draws a tree of agents, one line each.

use super::text::{self, CYAN, DIM, GREEN, RED, YELLOW, paint};
use crate::protocol::{Agent, Edge, Status, Usage};

pub fn status(status: Status) -> String {
    let style = match status {
        Status::Running => CYAN,
        Status::Completed => GREEN,
        Status::Queued | Status::Interrupted => YELLOW,
        Status::Errored => RED,
        Status::Idle | Status::Shutdown => DIM,
    };
    paint(style, status.as_str())
}

pub fn usage(agents: &[Agent]) -> Usage {
    let mut total = Usage::default();
    agents.iter().for_each(|agent| total += agent.usage);
    total
}

/// Each agent comes after its parent. `activity` says what one is doing, if that is known.
pub fn lines(agents: &[Agent], activity: impl Fn(&Agent) -> Option<String>) -> Vec<String> {
    text::columns(agents.iter().zip(branches(agents)).map(|(agent, branch)| {
        let notes = [
            (agent.edge == Edge::Closed).then(|| paint(DIM, "closed")),
            (agent.unread_mail > 0).then(|| paint(YELLOW, format!("{} unread", agent.unread_mail))),
            activity(agent).or_else(|| agent.reason.as_ref().map(|reason| text::brief(reason, 200))),
        ];
        [
            paint(DIM, branch) + &text::name(&agent.path),
            status(agent.status),
            paint(DIM, text::tokens(agent.usage)),
            notes.into_iter().flatten().collect::<Vec<_>>().join("  "),
        ]
    }))
}

/// The lines that lead to each agent. They are found from the bottom up, since a line continues
/// only if a sibling comes later.
fn branches(agents: &[Agent]) -> Vec<String> {
    let top = agents.first().map_or(0, |agent| agent.path.depth());
    let mut continues: Vec<bool> = Vec::new();
    let mut branch = |agent: &Agent| {
        continues.resize(agent.path.depth().saturating_sub(top), false);
        let Some((own, above)) = continues.split_last_mut() else { return String::new() };
        let above: String = above.iter().map(|&more| if more { "│  " } else { "   " }).collect();
        above + if std::mem::replace(own, true) { "├─ " } else { "└─ " }
    };
    let mut branches: Vec<String> = agents.iter().rev().map(&mut branch).collect();
    branches.reverse();
    branches
}
