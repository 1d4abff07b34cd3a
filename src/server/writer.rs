//! Writes the outbox to the client. Everything that waits goes out in one write.

use std::io::Write;
use std::sync::Arc;

use serde::Serialize;
use tokio::sync::oneshot;

use super::client::Client;
use super::diagnostics::Diagnostics;
use super::progress::Progress;
use crate::os;
use crate::outbox::Outgoing;
use crate::protocol::method::{ApprovalAnswer, Method};
use crate::protocol::{Approval, Decision, Event};

/// A buffer that one large batch blew up past this size is not kept.
const KEPT_CAPACITY: usize = 64 << 10;

#[derive(Serialize)]
struct Notification<'a> {
    jsonrpc: &'static str,
    #[serde(flatten)]
    event: &'a Event,
}

/// Returns when the outbox is closed, or the client's end is.
pub(super) async fn write_all(client: Arc<Client>) -> std::io::Result<()> {
    let output = Arc::new(os::unbuffered_stdout()?);
    let (mut batch, mut body) = (Vec::new(), Vec::new());
    let (mut diagnostics, mut progress) = (Diagnostics::default(), Progress::default());
    while let Some(messages) = client.outbox.take().await {
        for message in messages {
            body.clear();
            match message {
                Outgoing::Encoded(json) => body.extend_from_slice(json.as_bytes()),
                Outgoing::Event(event) => {
                    serde_json::to_writer(&mut body, &Notification { jsonrpc: "2.0", event: &event })?;
                    client.peer.get().inspect(|peer| diagnostics.follow(peer, &event));
                    progress.follow(&client, &event);
                }
                Outgoing::Approval(approval, answer) => {
                    tokio::spawn(ask_approval(client.clone(), approval, answer));
                    continue;
                }
            }
            write!(batch, "Content-Length: {}\r\n\r\n", body.len())?;
            batch.extend_from_slice(&body);
        }
        client.peer.get().inspect(|peer| diagnostics.publish(&client, peer));
        let output = output.clone();
        let written = tokio::task::spawn_blocking(move || (&*output).write_all(&batch).map(|()| batch));
        batch = written.await?.inspect_err(|_| client.outbox.close())?;
        for buffer in [&mut batch, &mut body] {
            buffer.clear();
            buffer.shrink_to(KEPT_CAPACITY);
        }
    }
    Ok(())
}

/// The question is withdrawn if its turn ends first.
async fn ask_approval(client: Arc<Client>, approval: Approval, mut answer: oneshot::Sender<Decision>) {
    let reply = tokio::select! {
        reply = client.ask(Approval::NAME, approval) => reply,
        () = answer.closed() => None,
    };
    if let Some(ApprovalAnswer { decision }) = reply {
        let _ = answer.send(decision);
    }
}
