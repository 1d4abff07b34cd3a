//! One story: its state, the choice of each step, the agents' turns, and the log that a failure prints.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::authorship::{Actor, Authorship};
use super::commands::SlowReader;
use super::editor::Buffer;
use super::edits::Dice;
use super::rules::Tally;
use super::{Files, PATHS, Path, STEPS_IN_STORY, TIERS};
use crate::ledger::git;
use crate::support::*;

const STEPS_IN_LOG: usize = 40;

pub struct Story<'a> {
    /// The root only looks on. The agents are its children.
    pub scene: Scene,
    pub dice: Dice,
    pub is_supervised: bool,
    pub agents: Vec<Agent>,
    pub buffer: Option<Buffer>,
    pub slow_reader: Option<SlowReader>,
    /// The disk after the last step.
    pub files: Files,
    /// Every state of the disk so far, and every unsaved text that was built on.
    pub history: Vec<Files>,
    /// The last commit, if there is a repository.
    pub head: Option<Files>,
    /// What an outside program last read.
    pub outside_copies: Files,
    pub authorship: Authorship,
    /// The id of the newest change before this step.
    pub last_change: i64,
    pub tally: &'a mut Tally,
    seed: u64,
    /// One entry for each step.
    log: Vec<String>,
}

pub struct Agent {
    pub puppet: Puppet,
    pub thread: String,
    pub is_running: bool,
    /// Each file as the agent remembers it.
    pub memory: Files,
    /// The files that it has had to do with, and for each whether its memory is certainly its base.
    pub knows_base: BTreeMap<Path, bool>,
    /// The files that it has not had to do with since its history was compacted.
    pub forgotten: BTreeSet<Path>,
    /// The replacements of its lines that its next request must tell it of.
    pub untold: Vec<Value>,
}

fn capabilities() -> Value {
    json!({"workspace": {"applyEdit": true}, "experimental": {"bufferSave": true}})
}

impl<'a> Story<'a> {
    pub fn new(seed: u64, supervise: bool, tally: &'a mut Tally) -> Self {
        let mut dice = Dice::new(seed);
        let sandbox = if cfg!(feature = "linux") { "workspace" } else { "off" };
        let project = Project::new()
            .config(&format!("[shell]\nsandbox = '{sandbox}'\nsupervise = {supervise}\napproval = 'never'"));
        let files = Files::from_iter(PATHS[..2].iter().map(|path| (*path, dice.text())));
        files.iter().for_each(|(path, text)| project.write(path, text));
        let head = (!dice.one_in(4)).then(|| files.clone());
        if head.is_some() {
            ["init -b main", "add .", "commit -m first"].into_iter().for_each(|it| git(&project, it));
        }
        let scene = Scene::with_capabilities(project, capabilities());
        let agents = ["a", "b", "c"].map(|name| scene.spawn(name)).map(|puppet| Agent {
            thread: scene.thread_of(&puppet),
            puppet,
            is_running: true,
            memory: Files::new(),
            knows_base: BTreeMap::new(),
            forgotten: BTreeSet::new(),
            untold: Vec::new(),
        });
        let mut story = Self {
            is_supervised: scene.client.request("server/status", json!({}))["attribution"] == "supervised",
            scene,
            dice,
            agents: agents.into(),
            buffer: None,
            slow_reader: None,
            history: vec![files.clone()],
            outside_copies: files.clone(),
            authorship: Authorship::new(&files),
            files,
            log: vec![format!("At first, with{} a repository:", if head.is_some() { "" } else { "out" })],
            head,
            last_change: 0,
            tally,
            seed,
        };
        story.files.clone().iter().for_each(|(path, text)| story.tell_text(path, Some(text)));
        story
    }

    pub fn step(&mut self) {
        self.log.push(format!("Step {}:", self.log.len()));
        let newest = self.scene.client.request("change/list", json!({"limit": 1}));
        self.last_change = newest["data"][0]["id"].as_i64().unwrap_or(0);
        let (agent, path) = (self.pick_agent(), self.pick_path());
        if self.is_buffer_behind_and_dirty() {
            return if self.dice.one_in(5) { self.reload() } else { self.save() };
        }
        if self.slow_reader.as_ref().is_some_and(|reader| reader.is_overtaken(&self.files)) {
            return self.release_slow_reader();
        }
        match self.dice.rng.u32(..200) {
            0..30 => self.read(agent, path),
            30..36 => self.read_part(agent, path),
            36..54 => self.write_file(agent, path),
            54..72 => self.edit_file(agent, path),
            72..82 => self.patch_file(agent, path),
            82..84 => self.move_by_patch(agent, path),
            84 => self.delete_by_patch(agent, path),
            85..103 => self.type_in_command(agent, path),
            103..117 => self.filter(agent, path),
            117..124 => self.start_slow_reader(agent, path),
            124..131 => self.write_blindly(agent, path),
            131..136 => self.discard(agent, path),
            136..140 => self.append(agent, path),
            140..142 => self.carry_line(agent, path),
            142..144 => self.rename_by_command(agent, path),
            144..156 => self.type_in_buffer(path),
            156..162 => self.save(),
            162..167 => self.reload(),
            167..169 => self.open(path),
            169..181 => self.write_outside(path),
            181 => self.rename_outside(path),
            182..185 => self.commit(),
            185..197 => self.finish(agent),
            197..199 => self.compact(agent),
            _ => self.kill(agent, path),
        }
    }

    /// An agent that is not waiting for a command. One that has finished tends to rest for a while.
    fn pick_agent(&mut self) -> usize {
        let waiting = self.slow_reader.as_ref().and_then(SlowReader::waiting_agent);
        loop {
            let agent = self.dice.rng.usize(..self.agents.len());
            if Some(agent) != waiting && (self.agents[agent].is_running || self.dice.one_in(5)) {
                return agent;
            }
        }
    }

    /// Mostly the first file that exists, so that authors meet.
    fn pick_path(&mut self) -> Path {
        let busiest =
            self.slow_reader.as_ref().map(|reader| reader.path).or(self.files.keys().next().copied());
        match (self.dice.rng.u8(..20), busiest) {
            (0..12, Some(path)) => path,
            (12..19, Some(path)) => self.dice.rng.choice(self.files.keys().copied()).unwrap_or(path),
            _ => self.dice.rng.choice(PATHS).unwrap(),
        }
    }

    /// Where the file can be renamed to. A file with unsaved typing is not renamed.
    pub fn new_name_for(&self, path: Path) -> Option<Path> {
        let free = PATHS.into_iter().find(|path| !self.files.contains_key(path));
        free.filter(|_| self.files.contains_key(path) && self.unsaved(path).is_none())
    }

    /// Has the model follow a rename.
    pub fn follow_rename(&mut self, from: Path, to: Path) {
        let text = self.files.remove(from).unwrap();
        self.authorship.rename(from, to, &text);
        self.files.insert(to, text);
        self.history.push(self.files.clone());
        for agent in &mut self.agents {
            agent.knows_base.extend([(from, false), (to, false)]);
            agent.forgotten.remove(to);
        }
    }

    /// Starts a turn if the agent has none, makes a tool call, and returns the call's id.
    pub fn begin(&mut self, agent: usize, tool: &str, arguments: Value) -> String {
        if !std::mem::replace(&mut self.agents[agent].is_running, true) {
            self.tell(format!("{} starts a turn.", self.name(agent)));
            let task = json!({"threadId": self.agents[agent].thread, "message": "go", "triggerTurn": true});
            self.scene.client.request("agent/send", task);
            self.next_request(agent);
        }
        self.tell(format!("{} calls {tool} {arguments}", self.name(agent)));
        let reply = Reply::call(tool, arguments);
        let call = reply.call_ids().remove(0);
        self.agents[agent].puppet.answer(reply);
        call
    }

    /// Waits for the output of a call.
    pub fn output(&mut self, agent: usize, call: &str) -> String {
        if let Some(buffer) = self.buffer.as_mut().filter(|buffer| buffer.is_dirty()) {
            buffer.serve_until_end_of(&self.scene, call);
        }
        self.next_request(agent).output_of(call).expect("the call has no output").into()
    }

    pub fn call(&mut self, agent: usize, tool: &str, arguments: Value) -> String {
        let call = self.begin(agent, tool, arguments);
        self.output(agent, &call)
    }

    fn next_request(&mut self, agent: usize) -> Arc<Request> {
        let request = self.agents[agent].puppet.request();
        self.check_author_is_told(agent, &notices(&request));
        request
    }

    fn finish(&mut self, agent: usize) {
        self.tell(format!("{} has no turn from now on.", self.name(agent)));
        if std::mem::take(&mut self.agents[agent].is_running) {
            self.agents[agent].puppet.say("done");
            self.scene.client.turn_end(&self.agents[agent].thread);
            self.authorship.end_turn(agent);
        }
        self.check_nothing_is_written();
    }

    /// The agent keeps its memory, as a model may believe that it does.
    fn compact(&mut self, agent: usize) {
        self.call(agent, "list_files", json!({}));
        self.tell(format!("The history of {} is compacted.", self.name(agent)));
        let Agent { puppet, thread, knows_base, forgotten, .. } = &mut self.agents[agent];
        self.scene.client.request("thread/compact", json!({"threadId": thread}));
        puppet.call("list_files", json!({}));
        puppet.say("NOTES");
        assert!(puppet.request().has("NOTES"));
        knows_base.values_mut().for_each(|knows| *knows = false);
        forgotten.extend(PATHS);
        self.check_nothing_is_written();
    }

    fn kill(&mut self, agent: usize, path: Path) {
        let can_cut_short = self.slow_reader.is_none() && self.unsaved(path).is_none();
        let write = (can_cut_short && self.dice.rng.bool()).then(|| self.write_and_hang(agent, path));
        self.tell("The server is killed and started again. The editor's buffer is lost.");
        let scene = &mut self.scene;
        scene.client.kill();
        scene.project.model.wait_disconnected();
        scene.client = scene.project.serve_with(capabilities());
        scene.client.request("thread/resume", json!({"threadId": scene.thread}));
        scene.next_turn("go on");
        (self.buffer, self.slow_reader) = (None, None);
        for agent in 0..self.agents.len() {
            self.agents[agent].is_running = false;
            self.authorship.end_turn(agent);
        }
        match write {
            Some(write) => self.check(write),
            None => self.check_nothing_is_written(),
        }
    }

    pub fn name(&self, agent: usize) -> &str {
        &self.agents[agent].puppet.path
    }

    /// Whether an author in the protocol stands for this actor. The user and outside programs are one author.
    pub fn is_actor(&self, author: &Value, actor: Actor) -> bool {
        match actor {
            Actor::Agent(agent) => author["agentPath"] == self.name(agent),
            Actor::Editor | Actor::Outside => author["kind"] != "agent",
        }
    }

    /// Adds to the log of this step.
    pub fn tell(&mut self, event: impl AsRef<str>) {
        let entry = self.log.last_mut().unwrap();
        event.as_ref().lines().for_each(|line| entry.extend(["\n  ", line]));
    }

    pub fn tell_text(&mut self, title: &str, text: Option<&String>) {
        let Some(text) = text else { return self.tell(format!("{title}: no file")) };
        self.tell(format!("{title}:"));
        text.lines().enumerate().for_each(|(index, line)| self.tell(format!("{:4} |{line}|", index + 1)));
    }
}

/// The messages that the agent got since its model last answered.
pub fn notices(request: &Request) -> String {
    let texts = request.entries.iter().rev().map_while(|entry| match entry {
        Entry::Text { role, text } if role != "assistant" => Some(text.as_str()),
        _ => None,
    });
    texts.collect::<Vec<_>>().join("\n")
}

impl Drop for Story<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let latest = self.log[self.log.len().saturating_sub(STEPS_IN_LOG)..].join("\n");
            eprintln!(
                "{latest}\nThis story failed (supervised: {}). REFERENCE_SEED={} REFERENCE_STEPS={} repeats it.",
                self.is_supervised,
                self.seed,
                TIERS * STEPS_IN_STORY
            );
        }
    }
}
