//! The `change/*`, `replacement/*` and `conflict/*` methods.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{App, Handle};
use crate::protocol::method::*;
use crate::protocol::{Change, Conflict, ConflictId, Error, Page, Replacement, Result};
use crate::store::ChangeFilter;
use crate::workspace::Workspace;

impl Handle for ChangeList {
    async fn handle(self, app: &App) -> Result<Page<Change>> {
        let Self { path, thread_id, page } = self;
        app.workspace()
            .run(move |workspace| {
                let path = path.map(|path| workspace.folder.resolve(path)).transpose()?;
                let changes = workspace.store().read(|db| {
                    db.changes_before(page.after()?, path.as_deref(), thread_id, page.limit() + 1)
                })?;
                Ok(page.page(changes.into_iter().map(|change| (change.id, change))))
            })
            .await
    }
}

impl Handle for ChangeContent {
    async fn handle(self, app: &App) -> Result<Content> {
        let blob = app.workspace().run(move |workspace| workspace.store().blob(self.version)).await?;
        Ok(match String::from_utf8(blob.bytes.into()) {
            Ok(text) => Content::Text { text },
            Err(other) => Content::Binary { base64: BASE64_STANDARD.encode(other.as_bytes()) },
        })
    }
}

impl Handle for ChangeUndo {
    async fn handle(self, app: &App) -> Result<Changes> {
        let filter = match (self.change_id, self.batch_id, self.thread_id, self.turn_id) {
            (Some(id), None, None, None) => ChangeFilter::Id(id),
            (None, Some(id), None, None) => ChangeFilter::Batch(id),
            (None, None, Some(thread), turn) => ChangeFilter::Work(thread, turn),
            _ => {
                return Err(Error::invalid(
                    "give one of changeId, batchId, or threadId with an optional turnId",
                ));
            }
        };
        Ok(Changes { changes: app.workspace().run(move |workspace| workspace.history.undo(filter)).await? })
    }
}

impl Handle for ChangeRestore {
    async fn handle(self, app: &App) -> Result<Changes> {
        let changes =
            app.workspace().run(move |workspace| workspace.history.restore(&self.path, self.version)).await?;
        Ok(Changes { changes })
    }
}

impl Handle for ChangePrune {
    async fn handle(self, app: &App) -> Result<Pruned> {
        app.workspace().run(move |workspace| workspace.history.prune(&self)).await
    }
}

impl Handle for ReplacementList {
    async fn handle(self, app: &App) -> Result<Page<Replacement>> {
        let Self { path, thread_id, page } = self;
        app.workspace()
            .run(move |workspace| {
                let path = path.map(|path| workspace.folder.resolve(path)).transpose()?;
                let replacements = workspace.store().read(|db| {
                    db.replacements_before(page.after()?, path.as_deref(), thread_id, page.limit() + 1)
                })?;
                Ok(page.page(replacements.into_iter().map(|replacement| (replacement.id, replacement))))
            })
            .await
    }
}

impl Handle for ConflictList {
    async fn handle(self, app: &App) -> Result<Page<Conflict>> {
        let after = self.page.after()?.unwrap_or(ConflictId(0));
        let conflicts = app.workspace().store().read(|db| db.conflicts(after, self.page.limit() + 1))?;
        Ok(self.page.page(conflicts.into_iter().map(|conflict| (conflict.id, conflict))))
    }
}

impl Handle for ConflictResolve {
    async fn handle(self, app: &App) -> Result<Changes> {
        let Self { conflict_id, choice, text } = self;
        let resolve = move |workspace: &Workspace| {
            workspace.history.resolve_conflict(conflict_id, choice, text.as_deref())
        };
        Ok(Changes { changes: app.workspace().run(resolve).await? })
    }
}
