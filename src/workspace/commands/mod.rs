//! Commands write first and are checked afterwards. This module knows which are running, and so
//! who may have made a write.
//!
//! An observed command is a candidate for every write between its two barriers. A supervised one
//! is the author of exactly the paths that it claimed.

mod at_risk;
mod check;
mod claims;
mod git;
mod repair;

use std::collections::HashSet;
use std::sync::Arc;

use dashmap::DashSet;
use parking_lot::Mutex;

pub use at_risk::AtRisk;
pub use git::git_folder;

use super::{Actor, Workspace};
use crate::protocol::{Author, ChangeId, ItemId, Result};
use crate::store::Db;

pub struct CommandPlan {
    pub actor: Actor,
    pub is_supervised: bool,
    pub is_background: bool,
    /// What the user agreed to discard.
    pub discardable: AtRisk,
    pub runs_git_discard: bool,
}

pub struct RunningCommand {
    plan: CommandPlan,
    /// Its changes up to this one have been checked.
    checked: Mutex<ChangeId>,
    git: git::Start,
    /// The files that git itself wrote, where supervision tells.
    written_by_git: Mutex<HashSet<String>>,
    /// Stands for the user beside an observed command that may run for hours.
    bystander: Option<ItemId>,
}

#[derive(Default)]
pub(super) struct Commands {
    /// The tool calls of this process's supervised commands.
    supervised: DashSet<ItemId>,
    pub claims: claims::Claims,
}

impl Commands {
    /// Who may have written `path`. Empty if no command can have.
    pub fn suspects(&self, db: &Db, path: &str) -> Result<Vec<Author>> {
        if let Some(author) = self.claims.author(path) {
            return Ok(vec![author]);
        }
        let mut authors = db.running_commands()?;
        authors.retain(
            |author| !matches!(author, Author::Agent { item_id, .. } if self.supervised.contains(item_id)),
        );
        authors.sort_by_key(|author| *author == Author::External);
        authors.dedup();
        Ok(authors)
    }
}

impl Workspace {
    /// Records every earlier write first.
    pub fn begin_command(&self, plan: CommandPlan) -> Result<Arc<RunningCommand>> {
        self.sync()?;
        let bystander = (plan.is_background && !plan.is_supervised).then(ItemId::generate);
        if plan.is_supervised {
            self.commands.supervised.insert(plan.actor.item);
        }
        let checked = self.store.write(|db| {
            db.begin_command(plan.actor.item, &plan.actor.author())?;
            bystander.map_or(Ok(()), |id| db.begin_command(id, &Author::External))?;
            db.last_change()
        })?;
        let git = git::Start::now(&self.root);
        Ok(Arc::new(RunningCommand {
            plan,
            checked: checked.into(),
            git,
            written_by_git: Mutex::default(),
            bystander,
        }))
    }

    /// Checks what a command that is still running has written so far. Returns notes for its agent.
    pub fn check_command(&self, command: &RunningCommand) -> Result<Vec<String>> {
        self.sync()?;
        self.lock()?.check(command)
    }

    pub fn end_command(&self, command: &RunningCommand) -> Result<Vec<String>> {
        let item = command.plan.actor.item;
        let synced = self.sync();
        self.commands.claims.release(item);
        // If this fails, the command stays supervised, so that it is a candidate for nothing.
        self.store
            .write(|db| [item].into_iter().chain(command.bystander).try_for_each(|id| db.end_command(id)))?;
        self.commands.supervised.remove(&item);
        synced.and_then(|()| self.lock()?.check(command))
    }
}
