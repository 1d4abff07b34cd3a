//! A scripted model on loopback. It holds each request for its agent's puppet, unless a script answers.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use serde_json::{Value, json};

use super::watched::{Describe, Watched, brief};
use super::{Format, Puppet, Reply, Request};

type Script = Arc<dyn Fn(&Request) -> Option<Reply> + Send + Sync>;

pub struct Model {
    pub address: SocketAddr,
    state: Arc<Watched<State>>,
}

#[derive(Default)]
pub(super) struct State {
    /// Unanswered requests, oldest first. One leaves when its sender hangs up.
    pub held: Vec<(Arc<Request>, Arc<TcpStream>)>,
    counts: BTreeMap<String, usize>,
    script: Option<Script>,
    /// What `GET` finds, by path.
    pages: BTreeMap<String, Value>,
    connections: usize,
    stopped: bool,
}

impl Describe for State {
    fn describe(&self) -> String {
        let last = |request: &Request| brief(format!("{:?}", request.entries.last()));
        let held = self.held.iter().map(|(request, _)| format!("\n  {}: {}", request.agent, last(request)));
        format!("model requests so far: {:?}\nunanswered:{}", self.counts, held.collect::<String>())
    }
}

impl Model {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model = Self { address: listener.local_addr().unwrap(), state: Arc::default() };
        model.publish("/v1/models", json!({"data": []}));
        let state = model.state.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !state.with(|state| state.stopped)) {
                let (state, stream) = (state.clone(), Arc::new(stream));
                state.with(|state| state.connections += 1);
                thread::spawn(move || {
                    serve(&state, &stream);
                    state.with(|state| {
                        state.held.retain(|(_, held)| !Arc::ptr_eq(held, &stream));
                        state.connections -= 1;
                    });
                });
            }
        });
        model
    }

    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    pub fn agent(&self, path: &str) -> Puppet {
        Puppet { path: path.into(), state: self.state.clone() }
    }

    /// Answers requests from now on. Those it returns `None` for go to the puppets. It may block.
    pub fn script(&self, script: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static) {
        self.state.with(|state| state.script = Some(Arc::new(script)));
    }

    /// Answers a `GET` of this path from now on.
    pub fn publish(&self, path: &str, page: Value) {
        self.state.with(|state| state.pages.insert(path.into(), page));
    }

    /// How many requests this agent has made.
    pub fn request_count(&self, path: &str) -> usize {
        self.state.with(|state| state.counts.get(path).copied().unwrap_or(0))
    }

    /// Waits until the requests of processes that have ended are gone.
    #[track_caller]
    pub fn wait_disconnected(&self) {
        self.state.wait("every connection to close", |state| (state.connections == 0).then_some(()));
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.state.with(|state| state.stopped = true);
        // Wakes the thread that accepts connections, so that it ends.
        _ = TcpStream::connect(self.address);
        self.state.check();
    }
}

/// Returns when the other side hangs up.
fn serve(state: &Watched<State>, stream: &Arc<TcpStream>) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    let mut reader = BufReader::new(&**stream);
    loop {
        let mut lines = reader.by_ref().lines().map_while(Result::ok);
        let start = lines.next()?;
        let path = start.split([' ', '?']).nth(1)?.to_owned();
        let headers: BTreeMap<_, _> = lines
            .map_while(|line| {
                line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().into()))
            })
            .collect();
        if start.starts_with("GET ") {
            let page = state.with(|state| state.pages.get(&path).map(Value::to_string));
            let reply = page.map_or(Reply::fail(404, "no such page"), |page| Reply::raw(&page));
            (&**stream).write_all(reply.encode(Format::Chat).concat().as_bytes()).ok()?;
            continue;
        }
        let length = headers.get("content-length").and_then(|length: &String| length.parse().ok());
        let mut body = vec![0; length?];
        reader.read_exact(&mut body).ok()?;
        let request = Request::parse(&path, headers, &body)
            .map_err(|fault| state.fault(format!("invalid model request to {path}: {}", brief(fault))))
            .ok()?;
        let script = state.with(|state| {
            *state.counts.entry(request.agent.clone()).or_default() += 1;
            state.script.clone()
        });
        match script.and_then(|script| script(&request)) {
            Some(reply) => (&**stream).write_all(reply.encode(request.format).concat().as_bytes()).ok()?,
            None => state.with(|state| state.held.push((Arc::new(request), stream.clone()))),
        }
    }
}
