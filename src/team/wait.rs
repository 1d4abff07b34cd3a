//! Waiting for mail or for other agents. Nobody polls, and no set of waits can block for good.

use tokio::sync::oneshot;

use super::registry::Node;
use super::tree::{State, Tree};
use crate::protocol::{Error, Result, ThreadId};

pub(super) struct Waiter {
    id: ThreadId,
    targets: Vec<ThreadId>,
    /// Takes why the wait ended.
    wake: oneshot::Sender<String>,
}

impl Tree {
    /// Resolves to why the wait ended. Dropping the receiver ends it too.
    pub(super) fn wait(&self, id: ThreadId, targets: &[String]) -> Result<oneshot::Receiver<String>> {
        let state = &mut *self.state.lock();
        let targets: Vec<_> =
            targets.iter().map(|target| state.registry.find(id, target)).collect::<Result<_>>()?;
        if targets.contains(&id) {
            return Err(Error::invalid("an agent cannot wait for itself: name others, or give no targets"));
        }
        self.catch_up(state);
        let (wake, woken) = oneshot::channel();
        state.waiters.push(Waiter { id, targets, wake });
        self.settle_waits(state);
        Ok(woken)
    }

    /// Ends the waits that have a reason to end. Call it after any change to mail or turns.
    pub(super) fn settle_waits(&self, state: &mut State) {
        for waiter in std::mem::take(&mut state.waiters).into_iter().filter(|waiter| !waiter.wake.is_closed())
        {
            match reason_to_wake(state, &waiter) {
                Some(reason) => drop(waiter.wake.send(reason)),
                None => state.waiters.push(waiter),
            }
        }
        // A turn that was told to stop is about to end its wait, and may yet send mail.
        let turns = || state.registry.nodes().filter_map(|node| node.turn.as_ref());
        if state.waiters.is_empty()
            || turns().count() > state.waiters.len()
            || turns().any(|turn| turn.stop.is_some())
            || state.registry.nodes().any(Node::is_owed_a_turn)
        {
            return;
        }
        // Everyone in a turn is waiting, so the last to begin has to act.
        let Some(last) = state.waiters.pop() else { return };
        let others: Vec<&str> = state
            .waiters
            .iter()
            .filter_map(|waiter| state.registry.get(waiter.id).ok())
            .map(|node| node.path().as_str())
            .collect();
        let mut reason = String::from("No other agent is working, so there is nothing to wait for.");
        reason.extend((!others.is_empty()).then(|| format!(" Also waiting: {}.", others.join(", "))));
        let _ = last.wake.send(reason);
    }
}

fn reason_to_wake(state: &State, waiter: &Waiter) -> Option<String> {
    let unread = state.registry.get(waiter.id).ok()?.unread;
    let stopped = waiter
        .targets
        .iter()
        .filter_map(|&id| state.registry.get(id).ok())
        .filter(|node| node.turn.is_none() && !node.is_owed_a_turn());
    let describe = |node: &Node| format!("{} is {}.", node.path(), node.record.state.status.as_str());
    match stopped.map(describe).collect::<Vec<_>>().join(" ") {
        _ if unread.user_input > 0 => Some("The user wrote to you.".into()),
        _ if unread.mail > 0 && waiter.targets.is_empty() => Some("Mail arrived.".into()),
        stopped => Some(stopped).filter(|stopped| !stopped.is_empty()),
    }
}
