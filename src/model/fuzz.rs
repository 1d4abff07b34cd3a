//! The fuzz target for providers' events.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use super::draft::Draft;
use super::format::{self, Target};
use super::{Entry, Progress, Request, Stream};
use crate::config::Api;
use crate::outbox::Outbox;
use crate::protocol::{AgentPath, ItemBody, ItemId, ThreadId};

const APIS: [Api; 3] = [Api::Chat, Api::Responses, Api::Anthropic];

#[derive(Default)]
struct Shown(Outbox);

impl Progress for Shown {
    fn delta(&mut self, _: ItemId, _: Stream, text: &str) {
        assert!(!text.is_empty());
    }

    fn retrying(&mut self, _: u32, _: Duration, _: &str) {}

    fn outbox(&self) -> &Outbox {
        &self.0
    }
}

fn target(api: Api) -> Target<'static> {
    Target { format: format::of(api), name: "p/m", max_output_tokens: None }
}

/// The input is an event stream, in which a failure starts a retry. Whatever reply it gives has
/// distinct call ids, and goes back to every provider as valid JSON.
pub fn events(input: &[u8]) {
    let input = String::from_utf8_lossy(input);
    for api in APIS {
        let (mut draft, mut shown) = (Draft::default(), Shown::default());
        for data in input.lines().filter_map(|line| line.strip_prefix("data: ")) {
            match format::of(api).decode(data, &mut draft) {
                Ok(()) => draft.show(&mut shown),
                Err(_) => draft.restart(),
            }
        }
        let (items, mut ids) = (draft.finish(&target(api), &[]).items, HashSet::new());
        for item in &items {
            if let ItemBody::ToolCall(call) = &item.body {
                assert!(!call.call_id.is_empty() && ids.insert(&call.call_id));
            }
        }
        let step = ItemId::generate();
        let history: Vec<_> = items.into_iter().map(|item| Arc::new(Entry::new(item, step))).collect();
        APIS.into_iter().for_each(|api| check_request(&target(api), &history));
    }
}

fn check_request(target: &Target, history: &[Arc<Entry>]) {
    let (agent, root) = (&AgentPath::root(), ThreadId::generate());
    let request = Request { instructions: "", tools: &[], history, agent, root, effort: None };
    let body = Vec::from_iter(target.format.body(target, &request)).concat();
    serde_json::from_slice::<serde::de::IgnoredAny>(&body).expect("a request is JSON");
}
