//! Asks the user's leave for a call, and remembers an answer of "always" for the whole tree.

use super::Call;
use crate::protocol::{Approval, ApprovalId, Error, ErrorKind, Result};

pub(super) fn not_run() -> Error {
    ErrorKind::Cancelled.because("the turn was interrupted, and the command was not run")
}

impl Call {
    /// "Always" covers every later question with the same `rule`.
    pub(super) async fn ask(&self, rule: &[&str], command: &str, reason: &str) -> Result<()> {
        let (turn, actor) = (&self.turn, &self.actor);
        let rule = serde_json::json!(rule).to_string();
        if turn.store.read(|db| db.is_granted(turn.root, &rule))? {
            return Ok(());
        }
        let approval = Approval {
            id: ApprovalId::generate(),
            thread_id: actor.thread,
            agent_path: actor.path.clone(),
            command: command.into(),
            reason: reason.into(),
        };
        let always =
            self.blocked_on(turn.services.shell.approvals.ask(approval)).await.ok_or_else(not_run)??;
        if always { turn.store.write(|db| db.grant(turn.root, &rule)) } else { Ok(()) }
    }
}
