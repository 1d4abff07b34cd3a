//! The client as something to send to, and to ask.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use dashmap::DashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::message;
use crate::app::App;
use crate::outbox::{Outbox, Outgoing};
use crate::protocol::Result;

pub(super) struct Client {
    pub outbox: Outbox,
    /// Set by `initialize`.
    pub peer: OnceLock<Peer>,
    asked: DashMap<u64, oneshot::Sender<Box<RawValue>>>,
    last_id: AtomicU64,
    is_gone: AtomicBool,
}

pub(super) struct Peer {
    pub app: Arc<App>,
    pub capabilities: Value,
    /// The workspace as the client names it, which may be through a symlink.
    pub root: std::path::PathBuf,
}

impl Peer {
    /// Whether the client declared the capability at this JSON pointer.
    pub fn can(&self, pointer: &str) -> bool {
        self.capabilities
            .pointer(pointer)
            .is_some_and(|value| !matches!(value, Value::Null | Value::Bool(false)))
    }
}

/// Withdraws a request that is dropped unanswered.
struct Asked<'a>(&'a Client, u64);

impl Drop for Asked<'_> {
    fn drop(&mut self) {
        if self.0.asked.remove(&self.1).is_some() {
            self.0.notify("$/cancelRequest", json!({"id": self.1}));
        }
    }
}

impl Client {
    pub fn new(outbox: Outbox) -> Self {
        Self {
            outbox,
            peer: OnceLock::new(),
            asked: DashMap::new(),
            last_id: AtomicU64::new(0),
            is_gone: AtomicBool::new(false),
        }
    }

    pub fn send(&self, json: String) {
        self.outbox.push(Outgoing::Encoded(json));
    }

    pub fn respond(&self, id: &Value, result: Result<Value>) {
        self.send(message::response(id, result));
    }

    pub fn notify(&self, method: &str, params: impl Serialize) {
        self.send(message::notification(method, params));
    }

    /// `None` if the client answers with an error or something else, or goes away.
    pub async fn ask<T: DeserializeOwned>(&self, method: &str, params: impl Serialize) -> Option<T> {
        if self.is_gone.load(Ordering::Acquire) {
            return None;
        }
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let (answer, answered) = oneshot::channel();
        self.asked.insert(id, answer);
        let _asked = Asked(self, id);
        self.send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string());
        serde_json::from_str(answered.await.ok()?.get()).ok()
    }

    pub fn answered(&self, id: &Value, result: Option<Box<RawValue>>) {
        if let (Some((_, answer)), Some(result)) = (id.as_u64().and_then(|id| self.asked.remove(&id)), result)
        {
            let _ = answer.send(result);
        }
    }

    /// No more answers will come.
    pub fn hang_up(&self) {
        self.is_gone.store(true, Ordering::Release);
        self.asked.clear();
    }
}
