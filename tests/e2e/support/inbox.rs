//! Reads a server's stdout. Anything but a well-framed message that fits the schema is a fault.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read};

use serde_json::Value;

use super::schema;
use super::watched::{Describe, Watched, brief};

#[derive(Default)]
pub struct Inbox {
    /// Every message so far, and whether a wait has taken it.
    pub messages: Vec<(Value, bool)>,
    /// By id: the method of each unanswered request, and the schema's verdict on its params.
    pub asked: HashMap<i64, (String, Result<(), String>)>,
    pub stderr: String,
    pub paused: bool,
    /// How many of stdout and stderr have ended.
    pub ended_streams: usize,
}

impl Describe for Inbox {
    fn describe(&self) -> String {
        let latest = &self.messages[self.messages.len().saturating_sub(15)..];
        let latest: String = latest.iter().map(|(message, _)| format!("\n  {}", brief(message))).collect();
        format!("the server's latest messages:{latest}\nits stderr:\n{}", self.stderr)
    }
}

pub fn read_stdout(inbox: &Watched<Inbox>, stdout: impl Read) {
    let mut stdout = BufReader::new(stdout);
    while let Some(message) = next_message(&mut stdout).transpose() {
        inbox.block_while(|inbox| inbox.paused);
        match message.and_then(|message| check(inbox, &message).map(|()| message)) {
            Ok(message) => inbox.with(|inbox| inbox.messages.push((message, false))),
            Err(fault) => inbox.fault(fault),
        }
    }
    inbox.with(|inbox| inbox.ended_streams += 1);
}

pub fn read_stderr(inbox: &Watched<Inbox>, stderr: impl Read) {
    for line in BufReader::new(stderr).split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line);
        inbox.with(|inbox| inbox.stderr.extend([&line, "\n"]));
        if line.contains("panicked at") {
            inbox.fault("the server panicked".into());
        }
    }
    inbox.with(|inbox| inbox.ended_streams += 1);
}

/// `None` at the end of the stream, which a kill may put in the middle of a frame.
fn next_message(stdout: &mut impl BufRead) -> Result<Option<Value>, String> {
    let mut head = String::new();
    for _ in 0..2 {
        stdout.read_line(&mut head).map_err(|error| error.to_string())?;
    }
    let length = head.strip_prefix("Content-Length: ").and_then(|rest| rest.strip_suffix("\r\n\r\n"));
    let Some(length) = length.and_then(|length| length.parse().ok()) else {
        let is_cut = head.matches('\n').count() < 2
            && head.bytes().zip("Content-Length: ".bytes()).all(|(a, b)| a == b);
        return if is_cut { Ok(None) } else { Err(format!("stdout holds no frame: {:?}", brief(head))) };
    };
    let mut body = vec![0; length];
    if stdout.read_exact(&mut body).is_err() {
        return Ok(None);
    }
    serde_json::from_slice(&body).map_err(|error| format!("a frame holds no JSON: {error}"))
}

fn check(inbox: &Watched<Inbox>, message: &Value) -> Result<(), String> {
    let asked = |id: &Value| inbox.with(|inbox| inbox.asked.remove(&id.as_i64()?));
    let parts = (message["method"].as_str(), message.get("id"), message.get("result"), message.get("error"));
    match (message["jsonrpc"] == "2.0").then_some(parts) {
        Some((Some(method), id, None, None)) => {
            let section = if id.is_some() { "serverRequests" } else { "notifications" };
            schema::check(section, method, "params", &message["params"])
        }
        Some((None, Some(id), Some(result), None)) => asked(id).map_or(Ok(()), |(method, verdict)| {
            verdict.map_err(|fault| format!("the server accepted a request although {fault}"))?;
            schema::check("requests", &method, "result", result)
        }),
        Some((None, Some(id), None, Some(error))) => {
            asked(id);
            schema::check_error(error)
        }
        _ => Err(format!("this is no JSON-RPC 2.0 message: {}", brief(message))),
    }
}
