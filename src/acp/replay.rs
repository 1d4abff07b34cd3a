//! Sends a stored tree to the client, a page at a time.

use std::collections::HashMap;

use super::folder::Folder;
use super::show;
use crate::protocol::method::{AgentList, ChangeList, Edges, ThreadRead};
use crate::protocol::{Change, ItemId, PageParams, Result, ThreadId};

impl Folder {
    /// Without subagents, children show only through the root's calls that started and awaited them.
    pub async fn replay(&self, root: ThreadId) -> Result<()> {
        let mut children =
            self.app.list(usize::MAX, |page| AgentList { thread_id: root, edges: Edges::All, page }).await?;
        // A name can be used again, so the order of paths may put a child before its parent.
        children.sort_by_key(|child| child.path.depth());
        for child in &children {
            self.state.lock().agents.insert(child.thread_id, child.clone());
            self.show_state(child, false);
        }
        self.replay_thread(root).await?;
        for child in children.iter().filter(|_| self.has_subagents) {
            self.replay_thread(child.thread_id).await?;
        }
        Ok(())
    }

    async fn replay_thread(&self, thread_id: ThreadId) -> Result<()> {
        let mut changes: HashMap<ItemId, Vec<Change>> = HashMap::new();
        let newest_first = self
            .app
            .list(usize::MAX, |page| ChangeList { path: None, thread_id: Some(thread_id), page })
            .await?;
        for change in newest_first.into_iter().rev() {
            if let Some((_, call)) = show::call_of(&change) {
                changes.entry(call).or_default().push(change);
            }
        }
        let mut page = PageParams::default();
        loop {
            let items = self.app.call(ThreadRead { thread_id, newest_first: false, page }).await?;
            for item in items.data {
                let changes = changes.remove(&item.id).unwrap_or_default();
                self.show_item(thread_id, item, &changes).await;
            }
            self.room().await;
            if items.next_cursor.is_none() {
                return Ok(());
            }
            page = PageParams { limit: None, cursor: items.next_cursor };
        }
    }
}
