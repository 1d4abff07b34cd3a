//! Asks a model for its next response, in its provider's wire format.
//!
//! `catalog` finds the provider, `format` writes the request and reads each event into a `draft`,
//! `endpoint` makes one HTTP attempt, and [`Model::respond`] decides whether to make another.

mod body;
mod catalog;
mod draft;
mod endpoint;
mod entry;
mod events;
mod failure;
mod family;
mod format;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod listing;
mod ollama;
mod overflow;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

use crate::outbox::Outbox;
use crate::protocol::{AgentPath, Effort, Item, ItemId, Result, ThreadId, Usage};
pub use catalog::Models;
use draft::Draft;
use endpoint::Endpoint;
use entry::Extra;
pub use entry::{Entry, ToolSpec};
use failure::{Failure, Retry};
use family::Family;
use format::Target;

const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(200))
    .with_factor(3.0)
    .with_jitter()
    .without_max_times();

/// For a model that nothing is known of. If it is too large, the first overflow corrects it.
const DEFAULT_WINDOW: u64 = 128_000;

/// One model at one provider.
#[derive(Clone)]
pub struct Model {
    name: Arc<str>,
    endpoint: Arc<Endpoint>,
}

pub struct Request<'a> {
    pub instructions: &'a str,
    pub tools: &'a [&'a ToolSpec],
    pub history: &'a [Arc<Entry>],
    /// Sent as the `x-warpweft-agent` header.
    pub agent: &'a AgentPath,
    /// The key of the provider's prompt cache, which a tree shares.
    pub root: ThreadId,
    /// Without it, the provider decides.
    pub effort: Option<Effort>,
}

#[derive(Debug)]
pub struct Reply {
    /// Reasoning, messages and tool calls, in order. No message is blank, and no call id is in the history.
    /// A call that was cut off has its output already, and must not be run.
    pub items: Vec<Item>,
    pub usage: Usage,
    /// Whether the response stopped at the limit on output tokens.
    pub cut_off: bool,
    /// Whether the model declined to answer, or a content filter stopped it. The message says so.
    pub refused: bool,
}

/// The kinds of item whose text is shown while it arrives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Message,
    Reasoning,
}

/// Hears of a response while it arrives.
pub trait Progress: Send {
    /// More text of the item that has this id in the [`Reply`].
    ///
    /// A retry repeats no text. If it words an item differently, that item gets no more deltas, and
    /// if it leaves one out, the reply lacks it: the reply is what counts.
    fn delta(&mut self, item: ItemId, stream: Stream, text: &str);
    /// Retry number `attempt`, counted from 1, starts after `delay`.
    fn retrying(&mut self, attempt: u32, delay: Duration, reason: &str);
    /// Reading pauses while this is full.
    fn outbox(&self) -> &Outbox;
}

impl Model {
    /// As `provider/model`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether this is one of OpenAI's models, which are trained on `apply_patch`.
    pub fn prefers_patch(&self) -> bool {
        family::prefers_patch(&self.name)
    }

    /// The most tokens in a prompt. It may change when the provider lists its models or refuses a prompt.
    pub fn context_window(&self) -> u64 {
        self.known_window().unwrap_or(DEFAULT_WINDOW)
    }

    fn known_window(&self) -> Option<u64> {
        let told = self.endpoint.windows.get(self.name()).map(|window| *window);
        self.endpoint.context_window.into_iter().chain(told).min().or_else(|| Family::of(&self.name).window)
    }

    /// Streams one response, with retries. Dropping the future cancels the request.
    pub async fn respond(&self, request: Request<'_>, progress: &mut impl Progress) -> Result<Reply> {
        let endpoint = &self.endpoint;
        let mut draft = Draft::default();
        let mut backoff = BACKOFF.build();
        let mut retries = 0;
        loop {
            while let Some(delay) = endpoint.held_for() {
                progress.retrying(retries.max(1), delay, "the provider asked for a pause");
                tokio::time::sleep(delay).await;
            }
            let Err(failure) = self.attempt(&request, &mut draft, progress).await else {
                return Ok(draft.finish(&self.target(), request.history));
            };
            if let Some(window) = failure.overflow.and_then(|overflow| overflow.window) {
                endpoint.windows.insert(self.name().into(), window);
            }
            let reason = endpoint.describe(&failure);
            // Otherwise the thread could never be used with this model again.
            if let Some(extra) = failure.refused
                && request.history.iter().filter(|entry| entry.withhold(extra, &self.name)).count() > 0
            {
                let what = if extra == Extra::Images { "the images" } else { "earlier reasoning" };
                retries += 1;
                progress.retrying(retries, Duration::ZERO, &format!("going on without {what}: {reason}"));
                continue;
            }
            if retries >= failure.retry.limit() {
                return Err(failure.into_error(&self.name, &reason));
            }
            retries += 1;
            let delay = match failure.retry {
                Retry::After(delay) => delay,
                _ => backoff.next().unwrap_or_default(),
            };
            tracing::info!(model = self.name(), retries, ?delay, reason, "retrying a model request");
            progress.retrying(retries, delay, &reason);
            draft.restart();
            tokio::time::sleep(delay).await;
        }
    }

    async fn attempt(
        &self,
        request: &Request<'_>,
        draft: &mut Draft,
        progress: &mut dyn Progress,
    ) -> Result<(), Failure> {
        let body = self.endpoint.format.body(&self.target(), request);
        self.endpoint.attempt(body, request.agent, draft, progress).await?;
        self.check_prompt_was_read(request, draft.usage.input_tokens).await?;
        draft.check_answered()
    }

    fn target(&self) -> Target<'_> {
        Target {
            format: self.endpoint.format,
            name: &self.name,
            max_output_tokens: self.endpoint.max_output_tokens,
        }
    }
}
