//! Commands write first and are checked afterwards. This module knows which are running, and so
//! who may have made a write.
//!
//! An observed command is a candidate for every write between its two barriers. A supervised one
//! is the author of exactly the paths that it claimed.

mod at_risk;
mod bases;
mod check;
mod claims;
mod git;
mod loss;
mod orphans;
mod overdue;
mod pause;
mod renames;
mod repair;
mod spans;
mod uncommitted;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use dashmap::DashMap;
use parking_lot::Mutex;

pub use at_risk::AtRisk;

use super::ledger::Ledger;
use super::observe::Present;
use super::{Actor, Workspace};
use crate::protocol::{Author, ChangeId, ItemId, Result, ThreadId, Version};
use crate::store::{CommandRecord, Db, job_bases};

pub struct CommandPlan {
    pub actor: Actor,
    pub is_supervised: bool,
    pub is_background: bool,
    /// By path, the versions that the user agreed to lose.
    pub discardable: BTreeMap<String, Version>,
    pub runs_git_discard: bool,
    /// The command as its agent wrote it. A line that stands in it is one that the agent knows.
    pub text: String,
}

impl CommandPlan {
    /// Whose bases say what the command knows. A job may write from what it read long ago, so it has a
    /// copy of its agent's from when it began.
    fn bases(&self) -> ThreadId {
        if self.is_background { job_bases(self.actor.item) } else { self.actor.thread }
    }
}

/// A command is kept until its writes are checked, which a failing store can put off past its end.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Running,
    /// It has ended, and the ledger may lack some of its writes.
    Unrecorded,
    /// It has ended, and the ledger has all its writes.
    Unchecked,
}

pub struct RunningCommand {
    plan: CommandPlan,
    stage: Mutex<Stage>,
    /// The ledger's last change when it began.
    began: ChangeId,
    checked: Mutex<check::Checked>,
    git: git::Start,
    /// The paths that it claimed under supervision, and whether git itself wrote each.
    claimed: Mutex<HashMap<String, bool>>,
}

impl RunningCommand {
    fn new(plan: CommandPlan, began: ChangeId, git: git::Start) -> Self {
        let (stage, checked) = (Stage::Running.into(), check::Checked::up_to(began).into());
        Self { plan, stage, began, git, checked, claimed: Mutex::default() }
    }

    fn is_overdue(&self) -> bool {
        *self.stage.lock() != Stage::Running
    }

    /// Whether a write of `path` that no claim covers may be its own.
    fn is_candidate(&self, path: &str) -> bool {
        let had_claim = || {
            let claimed = self.claimed.lock();
            Path::new(path).ancestors().filter_map(Path::to_str).any(|path| claimed.contains_key(path))
        };
        match *self.stage.lock() {
            Stage::Running => !self.plan.is_supervised,
            Stage::Unrecorded => !self.plan.is_supervised || had_claim(),
            Stage::Unchecked => false,
        }
    }

    /// Whether the command must keep this author's part in a change unless it has seen it. A job must
    /// also keep what its agent's other calls wrote after it began.
    fn is_other(&self, change: ChangeId, author: &Author) -> bool {
        let CommandPlan { actor, is_background, .. } = &self.plan;
        author.thread() != Some(actor.thread)
            || (*is_background && change > self.began && author.item() != Some(actor.item))
    }

    fn was_written_by_git(&self, path: &str) -> bool {
        self.claimed.lock().get(path) == Some(&true)
    }
}

#[derive(Default)]
pub(super) struct Commands {
    /// This process's, by tool call.
    running: DashMap<ItemId, Arc<RunningCommand>>,
    pub claims: Arc<claims::Claims>,
    /// Held while waiting for a claim, so that its holder cannot renew it for ever.
    turnstile: Mutex<()>,
}

impl Commands {
    pub fn any_is_supervised(&self) -> bool {
        self.running.iter().any(|command| command.plan.is_supervised)
    }

    fn supervised(&self, item: &ItemId) -> Option<Arc<RunningCommand>> {
        self.running.get(item).map(|command| command.clone()).filter(|command| command.plan.is_supervised)
    }

    /// Who may have written `path`. Empty if no command can have.
    pub fn suspects(&self, db: &Db, root: &Path, path: &str) -> Result<Vec<Author>> {
        if let Some(authors) = self.claims.authors(root, path) {
            return Ok(authors);
        }
        let mut commands = db.commands(true)?;
        commands.retain_mut(|command| {
            let Some(own) = self.running.get(&command.item) else { return true };
            command.is_sole &= !own.is_overdue();
            own.is_candidate(path)
        });
        let sole: Vec<_> = commands.iter().filter(|it| it.is_sole).map(|it| it.author.thread()).collect();
        commands.retain(|command| command.is_sole || !sole.contains(&command.author.thread()));
        let outside = (sole.is_empty() && !commands.is_empty()).then_some(Author::External);
        Ok(commands.into_iter().map(|command| command.author).chain(outside).collect())
    }
}

impl Ledger<'_> {
    /// [`Self::present`], once what the agent's own jobs and overdue commands wrote there is checked and in its base.
    pub(super) fn present_to(&self, actor: &Actor, path: &str) -> Result<Present> {
        let running = self.workspace.commands.running.iter().map(|command| command.clone());
        let is_own = |job: &Arc<RunningCommand>| {
            job.plan.actor.thread == actor.thread && (job.plan.is_supervised || job.is_overdue())
        };
        let (jobs, present) = (Vec::from_iter(running.filter(is_own)), self.present(path)?);
        let mut may_have_changed = false;
        for job in jobs {
            may_have_changed |= self.check_early(&job, path)?;
        }
        if may_have_changed { self.present(path) } else { Ok(present) }
    }
}

impl Workspace {
    /// Records every earlier write first.
    pub fn begin_command(&self, plan: CommandPlan) -> Result<Arc<RunningCommand>> {
        self.check_overdue()?;
        self.sync()?;
        let began = self.store.read(|db| db.last_change())?;
        let CommandPlan { actor: Actor { item, turn_started, .. }, is_supervised, is_background, .. } = plan;
        // A job may run for hours beside the user, and only this process can tell a supervised command's writes.
        let is_sole = !is_background && !is_supervised;
        let (author, discardable) = (plan.actor.author(), plan.discardable.clone());
        let record =
            CommandRecord { item, author, is_sole, is_job: is_background, began, turn_started, discardable };
        let command = Arc::new(RunningCommand::new(plan, began, git::Start::now(&self.root)));
        self.commands.running.insert(item, command.clone());
        let stored = self.store.write(|db| db.begin_command(&record));
        stored.inspect_err(|_| drop(self.commands.running.remove(&item)))?;
        Ok(command)
    }

    /// Checks what a command that is still running has written so far. Returns notes for its agent.
    pub fn check_command(&self, command: &RunningCommand) -> Result<Vec<String>> {
        self.sync()?;
        self.lock()?.check(command)
    }

    /// If this fails the command is overdue, and is checked once that works again.
    pub fn end_command(&self, command: &RunningCommand) -> Result<Vec<String>> {
        let put_off = |stage| {
            *command.stage.lock() = stage;
            self.watch.stir();
        };
        let synced = self.sync().inspect_err(|_| put_off(Stage::Unrecorded));
        self.commands.claims.release(command.plan.actor.item);
        synced?;
        self.check_and_forget(command).inspect_err(|_| put_off(Stage::Unchecked))
    }

    fn check_and_forget(&self, command: &RunningCommand) -> Result<Vec<String>> {
        let (ledger, item) = (self.lock()?, command.plan.actor.item);
        let notes = ledger.check(command)?;
        ledger.write(|db| db.end_command(item))?;
        self.commands.running.remove(&item);
        Ok(notes)
    }
}
