//! A turn's execution slot. It is given back on drop, and lent out while the turn is blocked.

use std::pin::pin;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub struct Slot {
    /// `None` for a root, which is not counted.
    pool: Option<Arc<Semaphore>>,
    permit: Mutex<Option<OwnedSemaphorePermit>>,
}

impl Slot {
    pub fn new(pool: Option<Arc<Semaphore>>) -> Self {
        Self { pool, permit: Mutex::default() }
    }

    pub fn is_held(&self) -> bool {
        self.permit.lock().is_some()
    }

    /// Whether the turn may run now.
    pub fn try_take(&self) -> bool {
        let Some(pool) = self.pool.clone() else { return true };
        *self.permit.lock() = pool.try_acquire_owned().ok();
        self.is_held()
    }

    /// Waits its turn, first in first out.
    pub async fn take(&self) {
        if let Some(pool) = self.pool.clone().filter(|_| !self.is_held()) {
            let permit = pool.acquire_owned().await.ok();
            *self.permit.lock() = permit;
        }
    }

    pub fn give_back(&self) {
        self.permit.lock().take();
    }

    /// Keeps the slot if `event` needs no waiting for.
    pub(super) async fn lend<T>(&self, event: impl Future<Output = T>) -> T {
        let mut event = pin!(event);
        if let std::task::Poll::Ready(value) = futures_util::poll!(&mut event) {
            return value;
        }
        self.give_back();
        let value = event.await;
        self.take().await;
        value
    }
}
