//! A stdio server's process, and the transport over its pipes.

use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use parking_lot::Mutex;
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::sink_stream::SinkStreamTransport;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::process::ChildStderr;
use tokio::sync::SetOnce;
use tokio_util::codec::{AnyDelimiterCodec, FramedRead, FramedWrite, LinesCodec, LinesCodecError};
use tokio_util::sync::CancellationToken;

use super::Host;
use crate::config::McpServer;
use crate::os::{Launch, Pipes, Process};

/// How long a server has to exit by itself once its input is closed.
pub const GRACE: Duration = Duration::from_millis(500);
const MAX_MESSAGE_BYTES: usize = 16 << 20;
const TAIL_BYTES: usize = 8 << 10;
/// Between two answers. Many servers print a banner or a log line where they should not.
const MAX_STRAY_LINES: usize = 1000;
const MAX_LINES: usize = 100_000;
const HUNG_UP: &str = "it closed its input or output";
/// All that a server inherits unasked, in upper or lower case: what it takes to run and to download a program.
const INHERITED: &str = "PATH HOME USER LOGNAME SHELL TERM LANG LC_ALL TZ TMPDIR \
    HTTP_PROXY HTTPS_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS \
    APPDATA LOCALAPPDATA USERPROFILE USERNAME SYSTEMROOT SYSTEMDRIVE PROGRAMFILES COMSPEC PATHEXT TEMP TMP";

/// What is known of a server's process, for error messages.
#[derive(Default)]
pub struct Child {
    /// The first reason that it is of no more use.
    ending: SetOnce<String>,
    stderr: Mutex<Vec<u8>>,
    unanswered: Mutex<Unanswered>,
}

/// Its stdout since its last answer.
#[derive(Default)]
struct Unanswered {
    lines: usize,
    strays: usize,
    last_stray: Bytes,
}

/// The process is killed soon after `stop`.
pub fn start(
    command: &str,
    config: &McpServer,
    host: &Host,
    stop: CancellationToken,
) -> Result<(impl Transport<RoleClient> + use<>, Arc<Child>), String> {
    let words = shlex::try_join([command].into_iter().chain(config.args.iter().map(String::as_str)))
        .map_err(|_| "its `command` or `args` hold a NUL")?;
    let is_inherited = |name: &String| {
        config.env_vars.contains(name) || INHERITED.split(' ').any(|kept| kept.eq_ignore_ascii_case(name))
    };
    let withheld = std::env::vars_os()
        .filter_map(|(name, _)| name.into_string().ok())
        .filter(|name| !is_inherited(name));
    let set = config.env.iter().map(|(name, value)| (name.clone(), Some(value.into())));
    let launch = Launch {
        script: format!("exec -- {words}"),
        folder: host.folder.clone(),
        environment: withheld.map(|name| (name, None)).chain(set).collect(),
        takes_input: true,
        keeps_errors_apart: true,
        ..Launch::default()
    };
    let (process, pipes) = Process::spawn(launch).map_err(|cause| cause.to_string())?;
    let Pipes { input: Some(input), output, errors: Some(errors) } = pipes else {
        return Err("it has no pipes".into());
    };
    let child = Arc::new(Child::default());
    host.tasks.spawn(child.clone().attend(process, errors, stop));

    let requests = FramedWrite::new(input, LinesCodec::new()).with(|message: ClientJsonRpcMessage| {
        ready(serde_json::to_string(&message).map_err(|cause| LinesCodecError::Io(cause.into())))
    });
    let reader = child.clone();
    let lines = FramedRead::new(
        output,
        AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), MAX_MESSAGE_BYTES),
    );
    let messages = lines.scan((), move |(), line| {
        let message = line.map_err(|_| "it sent a message of over 16 MiB").and_then(|line| reader.read(line));
        ready(message.map_err(|fault| reader.ending.set(fault.into())).ok())
    });
    Ok((SinkStreamTransport::new(requests, messages.filter_map(ready)), child))
}

/// An error in place of an answer that cannot be read, so that its call does not wait for the timeout.
fn unreadable_answer(line: &[u8], cause: &serde_json::Error) -> Option<ServerJsonRpcMessage> {
    #[derive(Deserialize)]
    struct Envelope {
        jsonrpc: String,
        id: RequestId,
        method: Option<IgnoredAny>,
    }
    let Envelope { jsonrpc, id, method } = serde_json::from_slice(line).ok()?;
    let error = json!({ "code": -32700, "message": format!("its answer is malformed: {cause}") });
    serde_json::from_value(json!({ "jsonrpc": jsonrpc, "id": id, "error": error }))
        .ok()
        .filter(|_| method.is_none())
}

impl Child {
    async fn attend(self: Arc<Self>, mut process: Process, mut errors: ChildStderr, stop: CancellationToken) {
        let mut was_killed = false;
        let kill = async {
            stop.run_until_cancelled(self.keep_tail(&mut errors)).await;
            stop.cancelled().await;
            tokio::time::sleep(GRACE).await;
            was_killed = true;
        };
        let code = process.run(kill).await;
        let _ = tokio::time::timeout(GRACE, self.keep_tail(&mut errors)).await;
        let _ = self.ending.set(match code {
            Ok(_) if was_killed => HUNG_UP.into(),
            Ok(code) => format!("it exited with code {code}"),
            Err(cause) => cause.to_string(),
        });
    }

    async fn keep_tail(&self, errors: &mut ChildStderr) {
        let mut chunk = Vec::with_capacity(TAIL_BYTES);
        while errors.read_buf(&mut chunk).await.is_ok_and(|count| count > 0) {
            let mut tail = self.stderr.lock();
            tail.append(&mut chunk);
            let excess = tail.len().saturating_sub(TAIL_BYTES);
            tail.drain(..excess);
        }
    }

    /// The message on a line of its stdout, if there is one. An error ends the session.
    fn read(&self, line: Bytes) -> Result<Option<ServerJsonRpcMessage>, &'static str> {
        let message =
            serde_json::from_slice(&line).map_or_else(|cause| unreadable_answer(&line, &cause), Some);
        let unanswered = &mut *self.unanswered.lock();
        unanswered.lines += 1;
        match message {
            Some(JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_)) => {
                *unanswered = Unanswered::default()
            }
            None => (unanswered.strays, unanswered.last_stray) = (unanswered.strays + 1, line),
            Some(_) => {}
        }
        if unanswered.strays > MAX_STRAY_LINES || unanswered.lines > MAX_LINES {
            return Err("it printed without end");
        }
        Ok(message)
    }

    /// Why its pipes broke.
    pub async fn ending(&self) -> String {
        let ending = tokio::time::timeout(4 * GRACE, self.ending.wait()).await;
        ending.map_or(HUNG_UP.into(), String::clone)
    }

    /// Sentences to follow a cause.
    pub fn last_words(&self) -> String {
        let quote = |what: &str, bytes: &[u8]| match String::from_utf8_lossy(bytes).trim() {
            "" => String::new(),
            text => format!(". {what}: {text}"),
        };
        quote("Its stdout had a line that is no MCP message", &self.unanswered.lock().last_stray)
            + &quote("Its stderr ended with", &self.stderr.lock())
    }
}
