//! The tree, as one of its turns sees it.

use super::registry::{Node, Wake};
use super::tree::Tree;
use crate::agent::Host;
use crate::guidance::Role;
use crate::protocol::method::Edges;
use crate::protocol::{ConflictId, Event, Result, ThreadId, Usage};
use crate::store::Unread;

const MAX_CONFLICTS_LISTED: usize = 50;

pub(super) struct Member<'a> {
    pub tree: &'a Tree,
    pub id: ThreadId,
}

impl Host for Member<'_> {
    fn unread(&self) -> Unread {
        let state = &mut *self.tree.state.lock();
        self.tree.catch_up(state);
        state.registry.get(self.id).map(|node| node.unread).unwrap_or_default()
    }

    fn delivered(&self, left: Unread, is_owed_a_turn: bool) {
        if let Ok(node) = self.tree.state.lock().registry.get_mut(self.id) {
            let wake = node.wake.unwrap_or(Wake { read_only: node.record.state.read_only });
            (node.unread, node.wake) = (left, is_owed_a_turn.then_some(wake));
        }
    }

    fn charge(&self, usage: Usage, goes_on: bool) {
        let state = &mut *self.tree.state.lock();
        let Ok(node) = state.registry.get_mut(self.id) else { return };
        let stored = &mut node.record.state;
        let context_tokens = usage.input_tokens.saturating_add(usage.output_tokens);
        let new_input =
            usage.input_tokens.saturating_sub(std::mem::replace(&mut stored.context_tokens, context_tokens));
        state.tokens_spent = state.tokens_spent.saturating_add(new_input).saturating_add(usage.output_tokens);
        stored.usage += usage;
        node.turn.iter_mut().for_each(|turn| turn.usage += usage);
        if goes_on {
            self.tree.services.outbox.emit(Event::AgentStatus(node.agent()));
            let total = node.record.state.usage;
            if let Err(cause) = self.tree.commit(state, |db| db.set_usage(self.id, total, context_tokens)) {
                tracing::warn!(%cause, "the count of tokens is not stored until the turn ends");
            }
        }
    }

    fn answered(&self, text: String) {
        if let Ok(Node { turn: Some(turn), .. }) = self.tree.state.lock().registry.get_mut(self.id) {
            turn.answers.push(text);
        }
    }

    fn out_of_budget(&self) -> Option<String> {
        let limit = self.tree.services.config.limits.max_tokens;
        let is_spent = self.tree.state.lock().tokens_spent >= limit;
        is_spent.then(|| {
            format!(
                "the tree's token budget is spent (max_tokens = {limit}); the user's next input renews it"
            )
        })
    }

    fn take_compaction_request(&self) -> bool {
        let state = &mut *self.tree.state.lock();
        let turn = state.registry.get_mut(self.id).ok().and_then(|node| node.turn.as_mut());
        turn.is_some_and(|turn| std::mem::take(&mut turn.wants_compaction))
    }

    fn check_role(&self, role: &Role) -> Result<()> {
        self.tree.check_role(role)
    }

    fn situation(&self) -> Option<String> {
        let children =
            self.tree.inspect(|registry| registry.descendants(self.id, Edges::Open)).unwrap_or_default();
        let children = children
            .iter()
            .map(|child| format!("\n{} ({}): {}", child.path, child.role, child.status.as_str()));
        let conflicts =
            self.tree.services.workspace.store().read(|db| db.conflicts(ConflictId(0), MAX_CONFLICTS_LISTED));
        let conflicts = conflicts.iter().flatten().map(|conflict| {
            format!("\nConflict {} in {}: {}", conflict.id, conflict.path, conflict.summary())
        });
        let lines: String = children.chain(conflicts).collect();
        (!lines.is_empty()).then(|| format!("[Your agents and the open conflicts, as they stand]{lines}"))
    }
}
