//! Runs requests: in order for one thread, side by side for different ones.
//!
//! Cancelling removes a request that still waits its turn. One that has begun runs to its end.

use std::sync::Arc;

use dashmap::DashMap;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use serde::Deserialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::client::Client;
use super::message::Request;
use super::methods::Methods;
use crate::protocol::{ErrorKind, ThreadId};

const MAX_IN_FLIGHT: usize = 4096;

pub(super) struct Requests {
    client: Arc<Client>,
    methods: Methods,
    /// The end of the latest request for each thread.
    lanes: DashMap<ThreadId, Shared<BoxFuture<'static, ()>>>,
    waiting: DashMap<Value, CancellationToken>,
    tasks: TaskTracker,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Addressed {
    thread_id: ThreadId,
}

impl Requests {
    pub fn new(client: Arc<Client>, methods: Methods) -> Arc<Self> {
        Arc::new(Self {
            client,
            methods,
            lanes: DashMap::new(),
            waiting: DashMap::new(),
            tasks: TaskTracker::new(),
        })
    }

    pub fn start(self: &Arc<Self>, request: Request) {
        if self.tasks.len() >= MAX_IN_FLIGHT {
            let message =
                format!("{MAX_IN_FLIGHT} requests are unanswered: wait for some before sending more");
            return self.client.respond(&request.id, Err(ErrorKind::Limit.because(message)));
        }
        let (done, ended) = tokio::sync::oneshot::channel::<()>();
        let ended = ended.map(drop).boxed().shared();
        let lane = request.params.parse().ok().map(|Addressed { thread_id }| thread_id);
        let earlier = lane.and_then(|thread| self.lanes.insert(thread, ended.clone()));
        let cancel = CancellationToken::new();
        self.waiting.insert(request.id.clone(), cancel.clone());
        let this = self.clone();
        self.tasks.spawn(async move {
            let its_turn = async {
                futures_util::future::OptionFuture::from(earlier.clone()).await;
                this.client.outbox.room().await;
            };
            let may_run = cancel.run_until_cancelled(its_turn).await.is_some();
            this.waiting.remove(&request.id);
            if may_run {
                this.client.send(this.methods.call(&request).await);
            } else {
                this.client
                    .respond(&request.id, Err(ErrorKind::Cancelled.because("the request was cancelled")));
                futures_util::future::OptionFuture::from(earlier).await;
            }
            lane.and_then(|thread| this.lanes.remove_if(&thread, |_, latest| latest.ptr_eq(&ended)));
            drop(done);
        });
    }

    pub fn cancel(&self, id: &Value) {
        if let Some(token) = self.waiting.get(id) {
            token.cancel();
        }
    }

    /// Waits for the requests under way.
    pub async fn finish(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }
}
