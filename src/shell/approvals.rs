//! The one queue of questions for the user, from agents at any depth. Each ends in an answer.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::config::ApprovalPolicy;
use crate::outbox::{Outbox, Outgoing};
use crate::protocol::{Approval, ApprovalId, Decision, ErrorKind, Result};

pub struct Approvals {
    policy: ApprovalPolicy,
    outbox: Outbox,
    pending: Mutex<BTreeMap<ApprovalId, Approval>>,
}

struct Pending<'a>(&'a Approvals, ApprovalId);

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        self.0.pending.lock().remove(&self.1);
    }
}

impl Approvals {
    pub fn new(policy: ApprovalPolicy, outbox: Outbox) -> Self {
        Self { policy, outbox, pending: Mutex::default() }
    }

    /// Oldest first.
    pub fn pending(&self) -> Vec<Approval> {
        self.pending.lock().values().cloned().collect()
    }

    /// Says whether the user allowed it for good. The error tells the model why the answer is no.
    /// Dropping the future withdraws the question.
    pub async fn ask(&self, approval: Approval) -> Result<bool> {
        let denied = |why: &str| {
            ErrorKind::WrongState.because(format!(
            "the command was not run. It needs approval ({}), and {why}. Do without it, or say in your answer what you need",
            approval.reason
        ))
        };
        if self.policy == ApprovalPolicy::Never {
            return Err(denied("the config says never to ask"));
        }
        let (answer, answered) = oneshot::channel();
        self.pending.lock().insert(approval.id, approval.clone());
        let _pending = Pending(self, approval.id);
        self.outbox.push(Outgoing::Approval(approval.clone(), answer));
        match answered.await.map_err(|_| denied("there is nobody to ask"))? {
            Decision::Deny => Err(denied("the user denied it")),
            decision => Ok(decision == Decision::Always),
        }
    }
}
