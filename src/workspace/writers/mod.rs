//! The commands that are running, and so who may have made a write that is found on disk.
//!
//! An observed command is a candidate for every write between its two barriers. A supervised one
//! is the author of exactly the paths that it claimed.

pub mod claims;
pub mod flow;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use dashmap::DashMap;
use parking_lot::Mutex;

use self::claims::Claims;
use self::flow::Flow;
use super::actor::Actor;
use super::folder::git::Moment;
use crate::protocol::{Author, ChangeId, ItemId, Replacement, Result, Version};
use crate::store::{CommandRecord, Db, Source};

pub struct CommandPlan {
    pub actor: Actor,
    pub is_supervised: bool,
    pub is_background: bool,
    /// By path, the versions that the user agreed to lose.
    pub discardable: BTreeMap<String, Version>,
    pub git: GitUse,
    /// The command as its agent wrote it. A line that stands in it is typed.
    pub text: String,
}

/// What a command's text says of the git commands that it runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub enum GitUse {
    /// It names none that writes files, though a script that it runs may.
    #[default]
    None,
    Writes,
    Discards,
}

/// A command is kept until its writes are checked, which a failing store can put off past its end.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Running,
    /// It has ended, and the ledger may lack some of its writes.
    Unrecorded,
    /// It has ended, and the ledger has all its writes.
    Unchecked,
}

pub struct RunningCommand {
    pub(super) plan: CommandPlan,
    pub(super) stage: Mutex<Stage>,
    pub(super) git: Moment,
    /// The paths that it claimed under supervision.
    pub(super) claimed: Mutex<HashSet<String>>,
    pub(super) flow: Mutex<Flow>,
    pub(super) untold: Mutex<Untold>,
}

/// What a command's agent has yet to hear.
pub(super) struct Untold {
    /// The last change that it has heard of.
    pub since: ChangeId,
    pub notes: Vec<String>,
    pub replacements: Vec<Replacement>,
}

impl RunningCommand {
    /// `began` is the ledger's last change.
    pub(super) fn new(plan: CommandPlan, began: ChangeId, git: Moment) -> Self {
        let untold = Untold { since: began, notes: Vec::new(), replacements: Vec::new() }.into();
        Self {
            plan,
            stage: Stage::Running.into(),
            git,
            claimed: Mutex::default(),
            flow: Mutex::default(),
            untold,
        }
    }

    pub(super) fn is_overdue(&self) -> bool {
        *self.stage.lock() != Stage::Running
    }

    /// Whether a write of `path` that no claim covers may be its own.
    fn is_candidate(&self, path: &str) -> bool {
        let had_claim = || {
            let claimed = self.claimed.lock();
            Path::new(path).ancestors().filter_map(Path::to_str).any(|path| claimed.contains(path))
        };
        match *self.stage.lock() {
            Stage::Running => !self.plan.is_supervised,
            Stage::Unrecorded => !self.plan.is_supervised || had_claim(),
            Stage::Unchecked => false,
        }
    }

    /// Whether git may have discarded work for it, where that cannot be seen.
    fn may_discard(&self, root: &Path) -> bool {
        self.plan.git == GitUse::Discards
            || (self.plan.git == GitUse::None && self.git.may_have_discarded(root))
    }
}

/// Who made a write, or may have, and what is known of how.
pub(super) struct Attribution {
    pub authors: Vec<Author>,
    /// The first of the commands among them.
    pub item: Option<ItemId>,
    pub source: Source,
}

#[derive(Default)]
pub struct Writers {
    /// This process's, by tool call.
    pub running: DashMap<ItemId, Arc<RunningCommand>>,
    pub claims: Claims,
}

impl Writers {
    pub fn any_is_supervised(&self) -> bool {
        self.running.iter().any(|command| command.plan.is_supervised)
    }

    pub fn those(&self, is_wanted: impl Fn(&RunningCommand) -> bool) -> Vec<Arc<RunningCommand>> {
        self.running.iter().filter(|command| is_wanted(command)).map(|command| command.clone()).collect()
    }

    /// For a write that gave `path` the version `after`, and was no save.
    pub fn attribute(
        &self,
        candidates: &Candidates,
        root: &Path,
        path: &str,
        after: Option<Version>,
    ) -> Attribution {
        let own = |item: ItemId| self.running.get(&item).map(|command| command.clone());
        if let Some(authors) = self.claims.authors(root, path) {
            let item = authors[0].item();
            let source =
                item.and_then(own).map(|command| command.flow.lock().source(&root.join(path), after));
            let source = source.filter(|source| authors.len() == 1 || *source == Source::Append);
            return Attribution {
                authors,
                item,
                source: source.unwrap_or(Source::Unknown { may_discard: false }),
            };
        }
        let is_late = |record: &CommandRecord| own(record.item).is_some_and(|command| command.is_overdue());
        let is_sole = |record: &CommandRecord| record.is_sole && !is_late(record);
        let mut records = Vec::from_iter(&candidates.alive);
        records.retain(|record| own(record.item).is_none_or(|command| command.is_candidate(path)));
        let sole = Vec::from_iter(
            records.iter().filter(|record| is_sole(record)).map(|record| record.author.thread()),
        );
        records.retain(|record| is_sole(record) || !sole.contains(&record.author.thread()));
        records.sort_by_key(|record| !is_sole(record));
        // A job may run for hours beside the user, so a write that only jobs can have made counts as an outside one.
        let is_suspected =
            !sole.is_empty() || !candidates.dead.is_empty() || records.iter().any(|record| is_late(record));
        records.extend(&candidates.dead);
        let may_discard =
            records.iter().filter_map(|record| own(record.item)).any(|command| command.may_discard(root));
        let outside = sole.is_empty().then_some(Author::External);
        Attribution {
            authors: records.iter().map(|record| record.author.clone()).chain(outside).collect(),
            item: records.first().map(|record| record.item),
            source: if is_suspected { Source::Unknown { may_discard } } else { Source::Outside },
        }
    }
}

/// The commands of all processes that may write without a claim here.
pub(super) struct Candidates {
    alive: Vec<CommandRecord>,
    /// Those that a crash left unchecked.
    dead: Vec<CommandRecord>,
}

impl Candidates {
    /// With `only_dead`, what is being recorded happened before this process began.
    pub fn load(db: &Db, only_dead: bool) -> Result<Self> {
        Ok(Self { alive: if only_dead { Vec::new() } else { db.commands(true)? }, dead: db.commands(false)? })
    }
}
