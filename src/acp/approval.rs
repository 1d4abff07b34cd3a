//! Puts an approval, from an agent at any depth, to the user as a permission request.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::acp::{self, PermissionOptionKind as Kind};
use super::content::{fenced, one_line};
use super::folder::Folder;
use crate::protocol::{Approval, Decision, ThreadId};

const OPTIONS: [(&str, &str, Kind, Decision); 3] = [
    ("allow", "Allow", Kind::AllowOnce, Decision::Allow),
    ("always", "Allow for the rest of this session", Kind::AllowAlways, Decision::Always),
    ("deny", "Deny", Kind::RejectOnce, Decision::Deny),
];

impl Folder {
    /// The request is withdrawn if its turn ends first.
    pub fn ask(self: &Arc<Self>, approval: Approval, mut answer: oneshot::Sender<Decision>) {
        let Approval { id, thread_id, agent_path, command, reason } = approval;
        let call = self.state.lock().calls.get(&thread_id).map_or(id.to_string(), ToString::to_string);
        let fields = acp::ToolCallUpdateFields::new()
            .title(format!("{agent_path}: {}", one_line(&command)))
            .content(vec![format!("{}\nIt needs approval:\n{}", fenced(&command), fenced(&reason)).into()]);
        let request = acp::RequestPermissionRequest::new(
            self.session_of(thread_id).to_string(),
            acp::ToolCallUpdate::new(call, fields),
            OPTIONS.map(|(id, name, kind, _)| acp::PermissionOption::new(id, name, kind)).into(),
        );
        self.show_asking(thread_id, true);
        let (folder, asked) = (self.clone(), self.client.send_request(request));
        tokio::spawn(async move {
            let response = tokio::select! {
                response = asked.block_task() => response,
                () = answer.closed() => return,
            };
            folder.show_asking(thread_id, false);
            if let Ok(response) = response {
                let _ = answer.send(decision(response.outcome).unwrap_or(Decision::Deny));
            }
        });
    }

    fn show_asking(&self, thread: ThreadId, is_asking: bool) {
        if let Some(agent) = self.agent(thread) {
            self.show_state(&agent, is_asking);
        }
    }
}

fn decision(outcome: acp::RequestPermissionOutcome) -> Option<Decision> {
    let acp::RequestPermissionOutcome::Selected(selected) = outcome else { return None };
    OPTIONS.into_iter().find(|(id, ..)| **id == *selected.option_id.0).map(|(.., decision)| decision)
}
