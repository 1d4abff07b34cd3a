//! A headless client for `warpweft serve`. It checks every message, both ways, against `schema/`.

use std::io::Write;
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::thread;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::inbox::{Inbox, read_stderr, read_stdout};
use super::watched::{Describe, Watched};
use super::{schema, text};

pub struct Client {
    process: Mutex<Child>,
    stdin: Mutex<Option<ChildStdin>>,
    inbox: Arc<Watched<Inbox>>,
    next_id: AtomicI64,
}

#[derive(Debug)]
pub struct RpcError {
    pub code: i64,
    pub kind: String,
    pub message: String,
}

/// A request from the server.
#[must_use]
pub struct Question<'a> {
    pub params: Value,
    message: Value,
    client: &'a Client,
}

pub fn frame(body: impl ToString) -> String {
    let body = body.to_string();
    format!("Content-Length: {}\r\n\r\n{body}", body.len())
}

/// Whether `value` has every field of `pattern`, at any depth. Lists match item by item.
fn fits(value: &Value, pattern: &Value) -> bool {
    match (value, pattern) {
        (_, Value::Object(fields)) => {
            fields.iter().all(|(key, pattern)| value.get(key).is_some_and(|value| fits(value, pattern)))
        }
        (Value::Array(values), Value::Array(patterns)) => {
            values.len() == patterns.len() && values.iter().zip(patterns).all(|(value, it)| fits(value, it))
        }
        _ => value == pattern,
    }
}

/// Asserts that `value` has every field of `pattern`, at any depth. Lists match item by item.
#[track_caller]
pub fn assert_fits(value: &Value, pattern: Value) {
    assert!(fits(value, &pattern), "expected {pattern:#}\nfound {value:#}");
}

impl Client {
    pub fn launch(command: &mut Command) -> Self {
        let mut process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let inbox = Arc::<Watched<Inbox>>::default();
        let (for_stdout, stdout) = (inbox.clone(), process.stdout.take().unwrap());
        let (for_stderr, stderr) = (inbox.clone(), process.stderr.take().unwrap());
        thread::spawn(move || read_stdout(&for_stdout, stdout));
        thread::spawn(move || read_stderr(&for_stderr, stderr));
        Self { stdin: process.stdin.take().into(), process: process.into(), inbox, next_id: 1000.into() }
    }

    #[track_caller]
    pub fn send_raw(&self, bytes: impl AsRef<[u8]>) {
        let sent = self.stdin.lock().as_mut().expect("stdin is closed").write_all(bytes.as_ref());
        assert!(sent.is_ok(), "the server stopped reading; its stderr:\n{}", self.stderr());
    }

    #[track_caller]
    pub fn notify(&self, method: &str, params: Value) {
        self.send_raw(frame(json!({"jsonrpc": "2.0", "method": method, "params": params})));
    }

    /// Sends a request and returns its id. Params that the schema refuses must get an error.
    #[track_caller]
    pub fn send(&self, method: &str, params: Value) -> i64 {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let verdict = schema::check("requests", method, "params", &params);
        self.inbox.with(|inbox| inbox.asked.insert(id, (method.into(), verdict)));
        self.send_raw(frame(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})));
        id
    }

    #[track_caller]
    pub fn reply(&self, id: impl Into<Value>) -> Result<Value, RpcError> {
        let id = id.into();
        let mut reply =
            self.take(&format!("the reply to {id}"), |it| it["method"].is_null() && it["id"] == id);
        let Some(error) = reply.get("error") else { return Ok(reply["result"].take()) };
        let (kind, message) = (text(&error["data"]["kind"]).into(), text(&error["message"]).into());
        Err(RpcError { code: error["code"].as_i64().unwrap(), kind, message })
    }

    #[track_caller]
    pub fn try_request(&self, method: &str, params: Value) -> Result<Value, RpcError> {
        self.reply(self.send(method, params))
    }

    #[track_caller]
    pub fn request(&self, method: &str, params: Value) -> Value {
        self.try_request(method, params).expect(method)
    }

    /// The error that this request must get.
    #[track_caller]
    pub fn refusal(&self, method: &str, params: Value) -> RpcError {
        self.try_request(method, params).expect_err(method)
    }

    /// The rows of every page of a list.
    #[track_caller]
    pub fn list(&self, method: &str, mut params: Value) -> Vec<Value> {
        let mut rows = Vec::new();
        loop {
            let mut page = self.request(method, params.clone());
            rows.append(page["data"].as_array_mut().unwrap());
            params["cursor"] = page["nextCursor"].take();
            if params["cursor"].is_null() {
                return rows;
            }
        }
    }

    /// The params of the oldest notification that has the fields of `pattern` and was not yet taken.
    #[track_caller]
    pub fn wait(&self, method: &str, pattern: Value) -> Value {
        let wanted = json!({"method": method, "params": pattern});
        self.take(&wanted.to_string(), |message| fits(message, &wanted))["params"].take()
    }

    #[track_caller]
    pub fn wait_where(&self, method: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        self.take(method, |message| message["method"] == method && wanted(&message["params"]))["params"]
            .take()
    }

    /// Waits for such a message among those after the first `seen`, and leaves it untaken.
    #[track_caller]
    pub fn peek(&self, seen: usize, wanted: impl Fn(&Value) -> bool) -> Value {
        self.inbox.wait("a message", |inbox| {
            inbox.messages[seen..].iter().map(|(message, _)| message).find(|message| wanted(message)).cloned()
        })
    }

    /// Waits for a request such as `approval/request`, `workspace/applyEdit` or `buffer/save`.
    #[track_caller]
    pub fn question(&self, method: &str) -> Question<'_> {
        let message = self.take(method, |message| message["method"] == method);
        Question { params: message["params"].clone(), message, client: self }
    }

    /// Every message so far, taken or not.
    pub fn messages(&self) -> Vec<Value> {
        self.inbox.with(|inbox| inbox.messages.iter().map(|(message, _)| message.clone()).collect())
    }

    /// The ids of the requests answered so far, in order.
    pub fn answered(&self) -> Vec<i64> {
        let replies = self.messages().into_iter().filter(|message| message["method"].is_null());
        replies.filter_map(|reply| reply["id"].as_i64()).collect()
    }

    /// The params of every such message so far, taken or not.
    pub fn seen(&self, method: &str) -> Vec<Value> {
        let messages = self.messages().into_iter().filter(|message| message["method"] == method);
        messages.map(|mut message| message["params"].take()).collect()
    }

    /// Returns the new thread's id.
    #[track_caller]
    pub fn start_thread(&self) -> String {
        text(&self.request("thread/start", json!({}))["thread"]["id"]).into()
    }

    /// Returns the new turn.
    #[track_caller]
    pub fn start_turn(&self, thread: &str, prompt: &str) -> Value {
        self.request("turn/start", input(thread, prompt))["turn"].take()
    }

    /// Waits for the thread's next turn to end, and returns that turn.
    #[track_caller]
    pub fn turn_end(&self, thread: &str) -> Value {
        self.wait("turn/completed", json!({"threadId": thread}))["turn"].take()
    }

    #[track_caller]
    pub fn history(&self, thread: &str) -> Vec<Value> {
        self.list("thread/read", json!({"threadId": thread}))
    }

    /// The text of a stored version.
    #[track_caller]
    pub fn content(&self, version: &Value) -> String {
        text(&self.request("change/content", json!({"version": version}))["text"]).into()
    }

    /// Stops or resumes the reading of stdout.
    pub fn pause(&self, paused: bool) {
        self.inbox.with(|inbox| inbox.paused = paused);
    }

    pub fn pid(&self) -> u32 {
        self.process.lock().id()
    }

    pub fn stderr(&self) -> String {
        self.inbox.with(|inbox| inbox.stderr.clone())
    }

    pub fn close_stdin(&self) {
        self.stdin.lock().take();
    }

    /// Waits for the process to end, having read all that it wrote.
    #[track_caller]
    pub fn wait_exit(&self) -> ExitStatus {
        self.inbox.wait("the server to exit", |inbox| (inbox.ended_streams == 2).then_some(()));
        self.process.lock().wait().unwrap()
    }

    /// Ends the process as LSP says.
    #[track_caller]
    pub fn stop(&self) {
        self.request("shutdown", Value::Null);
        self.notify("exit", Value::Null);
        assert_eq!(self.wait_exit().code(), Some(0));
    }

    /// `kill -9`.
    pub fn kill(&self) {
        let mut process = self.process.lock();
        process.kill().and_then(|()| process.wait()).unwrap();
        self.pause(false);
    }

    #[track_caller]
    fn take(&self, what: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        let mut checked = 0;
        self.inbox.wait(what, |inbox| {
            let from = std::mem::replace(&mut checked, inbox.messages.len());
            let (message, taken) =
                inbox.messages[from..].iter_mut().find(|(it, taken)| !taken && wanted(it))?;
            *taken = true;
            Some(message.clone())
        })
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.kill();
        if thread::panicking() {
            eprintln!("{}", self.inbox.with(|inbox| inbox.describe()));
        }
        self.inbox.check();
    }
}

impl Question<'_> {
    pub fn id(&self) -> &Value {
        &self.message["id"]
    }

    #[track_caller]
    pub fn answer(self, result: Value) {
        schema::check("serverRequests", text(&self.message["method"]), "result", &result).unwrap();
        self.client.send_raw(frame(json!({"jsonrpc": "2.0", "id": self.id(), "result": result})));
    }

    /// Answers as a client that does not know the method.
    #[track_caller]
    pub fn fail(self) {
        let error = json!({"code": -32601, "message": "method not found"});
        self.client.send_raw(frame(json!({"jsonrpc": "2.0", "id": self.id(), "error": error})));
    }
}

/// The params of `turn/start` and `turn/steer`.
pub fn input(thread: &str, text: &str) -> Value {
    json!({"threadId": thread, "input": [{"type": "text", "text": text}]})
}
