//! The rules of a tree, as a small model with no store, tasks or locks. Agents are indexes; 0 is the root.

use std::collections::VecDeque;

pub const MAX_RUNNING: usize = 2;
pub const MAX_QUEUED: usize = 2;
pub const MAX_AGENTS: usize = 7;
pub const MAX_DEPTH: usize = 2;
pub const MAX_MAIL: usize = 4;

/// The `data.kind` of a refusal.
pub type Verdict = Result<(), &'static str>;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Phase {
    #[default]
    Resting,
    /// In line for a slot, at the start of a turn or after a wait.
    InLine,
    /// Blocked on a model request.
    Asking,
    Waiting,
}

#[derive(Clone, Debug)]
pub struct Letter {
    /// The path of the agent that it is from or about. Empty for the user's.
    pub source: String,
    pub text: String,
}

#[derive(Default)]
pub struct Member {
    pub path: String,
    pub parent: Option<usize>,
    pub is_closed: bool,
    pub status: &'static str,
    pub phase: Phase,
    pub unread: Vec<Letter>,
    pub read: Vec<Letter>,
    wakes_parent: bool,
    is_owed_a_turn: bool,
    has_user_input: bool,
}

pub struct Reference {
    pub members: Vec<Member>,
    line: VecDeque<usize>,
    /// With the target, if there is one. Oldest first.
    waits: Vec<(usize, Option<usize>)>,
}

fn require(holds: bool, kind: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(kind) }
}

impl Reference {
    pub fn new() -> Self {
        let root = Member { path: "/root".into(), status: "idle", ..Member::default() };
        Self { members: vec![root], line: VecDeque::new(), waits: Vec::new() }
    }

    fn lineage(&self, agent: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(agent), |&agent| self.members[agent].parent)
    }

    pub fn is_open(&self, agent: usize) -> bool {
        self.lineage(agent).all(|agent| !self.members[agent].is_closed)
    }

    pub fn subtree(&self, top: usize) -> Vec<usize> {
        (0..self.members.len()).filter(|&agent| self.lineage(agent).any(|it| it == top)).collect()
    }

    pub fn slots_in_use(&self) -> usize {
        self.members[1..].iter().filter(|member| member.phase == Phase::Asking).count()
    }

    pub fn is_busy(&self, agent: usize) -> bool {
        self.members[agent].phase != Phase::Resting
    }

    fn open_children(&self) -> usize {
        (1..self.members.len()).filter(|&agent| self.is_open(agent)).count()
    }

    fn check_queue(&self) -> Verdict {
        let queued = self.members.iter().filter(|member| member.status == "queued").count();
        require(self.slots_in_use() < MAX_RUNNING || queued < MAX_QUEUED, "limit")
    }

    fn post(&mut self, from: Option<usize>, to: usize, text: &str) {
        let source = from.map(|from| self.members[from].path.clone()).unwrap_or_default();
        self.members[to].unread.push(Letter { source, text: text.into() });
    }

    fn tell_parent(&mut self, child: usize, text: &str) {
        if let Some(parent) = self.members[child].parent {
            self.post(Some(child), parent, text);
        }
    }

    fn wake(&mut self, agent: usize) {
        self.members[agent].is_owed_a_turn = self.is_busy(agent);
        if !self.is_busy(agent) {
            (self.members[agent].status, self.members[agent].phase) = ("queued", Phase::InLine);
            self.line.push_back(agent);
        }
    }

    /// The agent reads its inbox and asks the model.
    pub fn step(&mut self, agent: usize) {
        let member = &mut self.members[agent];
        member.read.append(&mut member.unread);
        (member.status, member.phase) = ("running", Phase::Asking);
        (member.is_owed_a_turn, member.has_user_input) = (false, false);
    }

    fn ended_waits(&mut self) -> Vec<usize> {
        let is_over = |&(agent, target): &(usize, Option<usize>)| {
            let member = &self.members[agent];
            member.has_user_input || target.map_or(!member.unread.is_empty(), |it| !self.is_busy(it))
        };
        let (mut over, mut rest): (Vec<_>, Vec<_>) = self.waits.iter().copied().partition(is_over);
        if (0..self.members.len()).filter(|&agent| self.is_busy(agent)).count() == rest.len() {
            over.extend(rest.pop());
        }
        self.waits = rest;
        over.into_iter().map(|(agent, _)| agent).collect()
    }

    /// Lets the tree run until every turn is blocked.
    pub fn settle(&mut self) {
        for agent in self.ended_waits() {
            self.members[agent].phase = Phase::InLine;
            self.line.push_back(agent);
        }
        for agent in std::mem::take(&mut self.line) {
            if agent == 0 || self.slots_in_use() < MAX_RUNNING {
                self.step(agent);
            } else {
                self.line.push_back(agent);
            }
        }
    }

    pub fn spawn(&mut self, parent: usize, name: &str, task: &str, wakes_parent: bool) -> Verdict {
        let path = format!("{}/{name}", self.members[parent].path);
        require(self.is_open(parent), "wrongState")?;
        require(self.lineage(parent).count() <= MAX_DEPTH, "limit")?;
        require(self.members.iter().all(|member| member.path != path), "wrongState")?;
        require(self.open_children() < MAX_AGENTS, "limit")?;
        self.check_queue()?;
        let child = self.members.len();
        self.members.push(Member { path, parent: Some(parent), wakes_parent, ..Member::default() });
        self.post(Some(parent), child, task);
        self.wake(child);
        Ok(())
    }

    /// `from` is `None` for the user.
    pub fn send(&mut self, from: Option<usize>, to: usize, text: &str, wakes: bool) -> Verdict {
        let starts = wakes && !self.is_busy(to);
        require(self.is_open(to), "wrongState")?;
        require(!wakes || to != 0, "invalidParams")?;
        require(starts || self.members[to].unread.len() < MAX_MAIL, "limit")?;
        require(from != Some(to), "invalidParams")?;
        require(from.is_none_or(|from| self.is_open(from)), "wrongState")?;
        if starts {
            self.check_queue()?;
        }
        self.post(from, to, text);
        if from.is_none() {
            self.tell_parent(to, text);
        }
        if wakes {
            self.wake(to);
        }
        Ok(())
    }

    pub fn prompt_root(&mut self) -> Verdict {
        require(!self.is_busy(0), "wrongState")?;
        self.members[0].has_user_input = true;
        self.wake(0);
        Ok(())
    }

    pub fn wait(&mut self, agent: usize, target: Option<usize>) {
        self.waits.push((agent, target));
        self.members[agent].phase = Phase::Waiting;
        // A wait that is over at once keeps its slot.
        if self.ended_waits().contains(&agent) {
            self.step(agent);
        }
    }

    pub fn finish(&mut self, agent: usize, status: &'static str, text: &str) {
        let member = &mut self.members[agent];
        (member.status, member.phase) = (status, Phase::Resting);
        let (parent, goes_on) = (member.parent.filter(|_| member.wakes_parent), member.is_owed_a_turn);
        self.tell_parent(agent, text);
        parent.into_iter().chain(goes_on.then_some(agent)).for_each(|agent| self.wake(agent));
    }

    fn end_turn(&mut self, agent: usize, status: &'static str) {
        if self.is_busy(agent) {
            self.tell_parent(agent, status);
            self.members[agent].status = status;
        }
        (self.members[agent].phase, self.members[agent].is_owed_a_turn) = (Phase::Resting, false);
        self.line.retain(|&it| it != agent);
        self.waits.retain(|&(it, _)| it != agent);
    }

    /// By the user, or by the end of the process.
    pub fn interrupt(&mut self, agents: &[usize]) {
        agents.iter().for_each(|&agent| self.end_turn(agent, "interrupted"));
    }

    pub fn close(&mut self, top: usize) -> Verdict {
        require(top != 0, "invalidParams")?;
        for agent in self.subtree(top) {
            self.end_turn(agent, "shutdown");
            self.members[agent].status = "shutdown";
        }
        self.members[top].is_closed = true;
        Ok(())
    }

    pub fn reopen(&mut self, agent: usize) -> Verdict {
        require(self.members[agent].parent.is_none_or(|parent| self.is_open(parent)), "wrongState")?;
        let was_closed = std::mem::take(&mut self.members[agent].is_closed);
        let fits = self.open_children() <= MAX_AGENTS;
        self.members[agent].is_closed = was_closed && !fits;
        require(fits, "limit")
    }

    pub fn unload(&self, agent: usize) -> Verdict {
        require(!self.is_busy(agent), "wrongState")
    }
}
