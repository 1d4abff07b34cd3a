//! Reads a response's server-sent events into a draft, within bounds on size and silence.

use std::io;
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use sse_stream::SseByteStream;
use tokio::time::timeout;

use super::Progress;
use super::draft::Draft;
use super::failure::{Failure, Retry};
use super::format::Format;
use crate::http::root_cause;

pub const MAX_EVENT: usize = 32 << 20;
const MAX_RESPONSE: usize = 256 << 20;
/// While events keep coming, their text is shown after this many bytes of them.
const BATCH: usize = 256 << 10;
/// How long the body may stay open after the end marker before its connection is given up.
const LINGER: Duration = Duration::from_millis(250);

/// Succeeds only if the format's end marker arrives.
pub async fn read<E: std::error::Error + Send + Sync + 'static>(
    body: impl Stream<Item = Result<Bytes, E>>,
    format: &dyn Format,
    stall: Duration,
    draft: &mut Draft,
    progress: &mut dyn Progress,
) -> Result<(), Failure> {
    // Bytes of the body so far, and how many it may reach before the next event ends.
    let (received, limit) = (AtomicUsize::new(0), AtomicUsize::new(MAX_EVENT));
    let is_too_large = || received.load(Relaxed) > limit.load(Relaxed);
    let mut events = pin!(SseByteStream::new(body.map(|chunk| {
        let chunk = chunk.map_err(io::Error::other)?;
        received.fetch_add(chunk.len(), Relaxed);
        if is_too_large() { Err(io::Error::from(io::ErrorKind::FileTooLarge)) } else { Ok(chunk) }
    })));

    let mut shown_at = 0;
    while !draft.ended {
        // The connection's task hands over one HTTP chunk at a time. Giving it a turn before text is
        // shown joins the deltas that have arrived, and waits for none that has not.
        let arrived = tokio::select! {
            biased;
            event = events.next(), if received.load(Relaxed) - shown_at < BATCH => Some(event),
            () = tokio::task::yield_now() => None,
        };
        let event = match arrived {
            Some(event) => event,
            None => {
                draft.show(progress);
                shown_at = received.load(Relaxed);
                let outbox = progress.outbox();
                outbox.room().await;
                timeout(stall, events.next()).await.map_err(|_| stalled(stall))?
            }
        };
        let event = match event {
            Some(Ok(event)) => event,
            Some(Err(_)) if is_too_large() => return Err(Retry::Never.because("the response is too large")),
            Some(Err(error)) => {
                return Err(Retry::WithBackoff.because(format!("the stream broke: {}", root_cause(&error))));
            }
            None => return Err(Retry::WithBackoff.because("the stream stopped before its end marker")),
        };
        limit.store(MAX_RESPONSE.min(received.load(Relaxed) + MAX_EVENT), Relaxed);
        if let Some(data) = event.data.filter(|data| !data.is_empty()) {
            format.decode(&data, draft)?;
        }
    }
    draft.show(progress);
    // Only a body that was read to its end leaves its connection fit for the next request.
    let _ = timeout(LINGER, events.count()).await;
    Ok(())
}

pub fn stalled(stall: Duration) -> Failure {
    Retry::WithBackoff
        .because(format!("the provider sent nothing for {} s", stall.as_secs()))
        .advise("If the model is that slow, raise the provider's `stall_seconds`")
}
