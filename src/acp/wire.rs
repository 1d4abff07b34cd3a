//! Lines on stdio. The SDK's own queues have no bound, so its output goes straight into an outbox,
//! and whatever produces messages waits for room there.

use std::io;

use agent_client_protocol::Lines;
use bytes::BytesMut;
use futures_util::{Sink, Stream, StreamExt, future, sink};
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio_util::codec::{Decoder, FramedRead, LinesCodec, LinesCodecError};

use super::failure;
use crate::outbox::{Outbox, Outgoing};
use crate::protocol::ErrorKind;

const MAX_MESSAGE_BYTES: usize = 16 << 20;

/// Answers a line that is too long or not UTF-8, and goes on with the next.
struct Messages {
    lines: LinesCodec,
    output: Outbox,
}

impl Decoder for Messages {
    type Item = String;
    type Error = io::Error;

    fn decode(&mut self, input: &mut BytesMut) -> io::Result<Option<String>> {
        loop {
            let error = match self.lines.decode(input) {
                Ok(Some(line)) if line.trim().is_empty() => continue,
                Ok(line) => return Ok(line),
                Err(LinesCodecError::Io(_)) => ErrorKind::Parse.because("a message must be UTF-8"),
                Err(LinesCodecError::MaxLineLengthExceeded) => ErrorKind::InvalidRequest
                    .because(format!("a message may have at most {} MiB", MAX_MESSAGE_BYTES >> 20)),
            };
            let response = json!({"jsonrpc": "2.0", "id": null, "error": failure(error)});
            self.output.push(Outgoing::Encoded(response.to_string()));
        }
    }

    /// A line that the end of the input cut off is no message.
    fn decode_eof(&mut self, input: &mut BytesMut) -> io::Result<Option<String>> {
        self.decode(input)
    }
}

pub(super) fn lines(
    output: Outbox,
) -> Lines<impl Sink<String, Error = io::Error> + Send, impl Stream<Item = io::Result<String>> + Send> {
    let outgoing = sink::unfold(output.clone(), |output, line| {
        output.push(Outgoing::Encoded(line));
        future::ok::<_, io::Error>(output)
    });
    let messages =
        Messages { lines: LinesCodec::new_with_max_length(MAX_MESSAGE_BYTES), output: output.clone() };
    let incoming = FramedRead::new(tokio::io::stdin(), messages).then(move |line| {
        let output = output.clone();
        async move {
            output.room().await;
            line
        }
    });
    Lines::new(outgoing, incoming)
}

/// Returns when the outbox is closed, or the client's end is.
pub(super) async fn write_all(output: Outbox) -> io::Result<()> {
    let mut stdout = tokio::io::stdout();
    while let Some(messages) = output.take().await {
        let mut batch = String::new();
        for message in messages {
            if let Outgoing::Encoded(line) = message {
                batch.extend([&line, "\n"]);
            }
        }
        let written = stdout.write_all(batch.as_bytes()).await.and(stdout.flush().await);
        written.inspect_err(|_| output.close())?;
    }
    Ok(())
}
