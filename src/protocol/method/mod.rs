//! Every request beyond LSP's own. A method is its params type, which knows its name and result.

mod agent;
mod ledger;
mod server;
mod thread;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::agent::*;
pub use self::ledger::*;
pub use self::server::*;
pub use self::thread::*;
use super::*;

pub trait Method: Serialize + DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &'static str;
    type Result: Serialize + DeserializeOwned + JsonSchema + Clone + Send + 'static;
}

/// Calls `$apply!` with the table of requests that a client may send: `"name": Params => Result,`.
#[macro_export]
macro_rules! client_methods {
    ($apply:ident) => {
        $apply! {
            "thread/start": ThreadStart => ThreadResult,
            "thread/list": ThreadList => Page<Thread>,
            "thread/resume": ThreadResume => ResumedThread,
            "thread/read": ThreadRead => Page<Item>,
            "thread/fork": ThreadFork => ThreadResult,
            "thread/compact": ThreadCompact => TurnResult,
            "thread/rename": ThreadRename => ThreadResult,
            "thread/delete": ThreadDelete => Empty,
            "turn/start": TurnStart => TurnResult,
            "turn/steer": TurnSteer => TurnResult,
            "turn/interrupt": TurnInterrupt => Empty,
            "agent/list": AgentList => Page<Agent>,
            "agent/read": AgentRead => AgentResult,
            "agent/spawn": AgentSpawn => AgentResult,
            "agent/send": AgentSend => Sent,
            "agent/unload": AgentUnload => AgentResult,
            "agent/close": AgentClose => AgentResult,
            "agent/resume": AgentResume => AgentResult,
            "change/list": ChangeList => Page<Change>,
            "change/content": ChangeContent => Content,
            "change/undo": ChangeUndo => Changes,
            "change/restore": ChangeRestore => Changes,
            "change/prune": ChangePrune => Pruned,
            "replacement/list": ReplacementList => Page<Replacement>,
            "conflict/list": ConflictList => Page<Conflict>,
            "conflict/resolve": ConflictResolve => Changes,
            "approval/list": ApprovalList => Page<Approval>,
            "model/list": ModelList => ModelPage,
            "server/status": ServerStatus => ServerState,
            "server/check": ServerCheck => Checkup,
        }
    };
}

/// Calls `$apply!` with the table of requests that the server may send.
#[macro_export]
macro_rules! server_methods {
    ($apply:ident) => {
        $apply! {
            "approval/request": Approval => ApprovalAnswer,
            "buffer/save": BufferSave => Option<BufferSaved>,
        }
    };
}

macro_rules! implement {
    ($($name:literal: $params:ty => $result:ty,)*) => {$(
        impl Method for $params {
            const NAME: &'static str = $name;
            type Result = $result;
        }
    )*};
}
client_methods!(implement);
server_methods!(implement);
