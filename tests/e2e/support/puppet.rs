//! One agent's model, answered step by step by the test.

use std::collections::VecDeque;
use std::io::Write;
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::model::State;
use super::watched::Watched;
use super::{Reply, Request};

#[derive(Clone)]
pub struct Puppet {
    pub path: String,
    pub(super) state: Arc<Watched<State>>,
}

/// A reply that is sent a part at a time.
#[must_use]
pub struct Paced {
    chunks: VecDeque<String>,
    stream: Arc<TcpStream>,
}

impl Puppet {
    /// Waits for the request that this agent is blocked on, and leaves it unanswered.
    #[track_caller]
    pub fn request(&self) -> Arc<Request> {
        self.held(|state, index| state.held[index].0.clone())
    }

    /// Waits until the agent has given up its unanswered request.
    #[track_caller]
    pub fn wait_hung_up(&self) {
        let what = format!("{} to hang up", self.path);
        self.state.wait(&what, |state| self.position(state).is_none().then_some(()));
    }

    /// Answers the agent's request, and waits for nothing after that.
    #[track_caller]
    pub fn answer(&self, reply: Reply) {
        self.pace(reply).finish();
    }

    #[track_caller]
    pub fn pace(&self, reply: Reply) -> Paced {
        let (request, stream) = self.held(|state, index| state.held.remove(index));
        Paced { chunks: reply.encode(request.format).into(), stream }
    }

    /// Gives the final answer.
    #[track_caller]
    pub fn say(&self, text: &str) {
        self.answer(Reply::say(text));
    }

    /// Makes one tool call and returns its output.
    #[track_caller]
    pub fn call(&self, name: &str, arguments: impl ToString) -> String {
        let [output] = self.calls([(name, arguments)]);
        output
    }

    /// Makes several tool calls in one response and returns their outputs.
    #[track_caller]
    pub fn calls<const N: usize>(&self, calls: [(&str, impl ToString); N]) -> [String; N] {
        let reply = Reply::calls(calls);
        let ids = reply.call_ids();
        self.answer(reply);
        let request = self.request();
        std::array::from_fn(|index| request.output_of(&ids[index]).expect("the call has no output").into())
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        self.call("read_file", json!({"path": path}))
    }

    #[track_caller]
    pub fn write(&self, path: &str, content: &str) -> String {
        self.call("write_file", json!({"path": path, "content": content}))
    }

    #[track_caller]
    pub fn edit(&self, path: &str, old: &str, new: &str) -> String {
        self.call("edit_file", json!({"path": path, "old_text": old, "new_text": new}))
    }

    /// Makes a tool call that will block. [`Self::output`] waits for its end.
    #[track_caller]
    pub fn begin(&self, name: &str, arguments: impl ToString) {
        self.answer(Reply::call(name, arguments));
    }

    /// The output of the latest tool call.
    #[track_caller]
    pub fn output(&self) -> String {
        self.request().outputs().pop().expect("no tool was called").into()
    }

    #[track_caller]
    fn held<R>(&self, take: impl Fn(&mut State, usize) -> R) -> R {
        let what = format!("a model request from {}", self.path);
        self.state.wait(&what, |state| self.position(state).map(|index| take(state, index)))
    }

    fn position(&self, state: &State) -> Option<usize> {
        state.held.iter().position(|(request, _)| request.agent == self.path)
    }
}

impl Paced {
    /// Sends events up to and including the next one that holds `text`.
    pub fn send_through(&mut self, text: &str) {
        let last = self.chunks.iter().position(|chunk| chunk.contains(text)).expect("no event has that text");
        self.send(last + 1);
    }

    /// Sends events for as long as the agent takes them, and returns whether it stopped doing so.
    pub fn stalls(&mut self) -> bool {
        self.stream.set_write_timeout(Some(Duration::from_millis(500))).unwrap();
        self.chunks.drain(..).any(|chunk| (&*self.stream).write_all(chunk.as_bytes()).is_err())
    }

    pub fn finish(mut self) {
        self.send(self.chunks.len());
    }

    fn send(&mut self, count: usize) {
        // The agent may have hung up, which is for the test to judge.
        _ = (&*self.stream).write_all(self.chunks.drain(..count).collect::<String>().as_bytes());
    }
}
