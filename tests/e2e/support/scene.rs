//! The usual start of a story: a server whose root agent is in its first turn.

use serde_json::{Value, json};

use super::{Client, Project, Puppet, assert_ok, text};

pub struct Scene {
    // Dropped first, so that the process ends before its folders go.
    pub client: Client,
    pub project: Project,
    /// The root's thread id.
    pub thread: String,
    pub root: Puppet,
}

impl Scene {
    pub const PROMPT: &str = "FIRST-PROMPT";

    #[track_caller]
    pub fn new() -> Self {
        Self::of(Project::new())
    }

    #[track_caller]
    pub fn of(project: Project) -> Self {
        Self::with_capabilities(project, json!({}))
    }

    #[track_caller]
    pub fn with_capabilities(project: Project, capabilities: Value) -> Self {
        let client = project.serve_with(capabilities);
        let scene = Self { thread: client.start_thread(), root: project.agent("/root"), client, project };
        scene.next_turn(Self::PROMPT);
        scene
    }

    /// Starts a turn of the root, and waits for its first model request.
    #[track_caller]
    pub fn next_turn(&self, prompt: &str) {
        self.client.start_turn(&self.thread, prompt);
        self.root.request();
    }

    /// Has the root give its final answer, and waits for the turn to complete.
    #[track_caller]
    pub fn end_turn(&self, answer: &str) {
        self.root.say(answer);
        let turn = self.client.turn_end(&self.thread);
        assert_eq!(turn["status"], "completed", "{turn}");
    }

    /// Has the root spawn a child with no history, and waits for the child's first model request.
    #[track_caller]
    pub fn spawn(&self, name: &str) -> Puppet {
        let arguments =
            json!({"task_name": name, "message": format!("TASK-OF-{name}"), "fork_turns": "none"});
        assert_ok(&self.root.call("spawn_agent", arguments));
        let child = self.project.agent(&format!("/root/{name}"));
        child.request();
        child
    }

    /// Has a child give its final answer, and waits until the result is in its parent's mailbox.
    #[track_caller]
    pub fn finish(&self, child: &Puppet, answer: &str) -> Value {
        child.say(answer);
        self.client.wait("agent/result", json!({"path": child.path}))
    }

    #[track_caller]
    pub fn thread_of(&self, child: &Puppet) -> String {
        let agents = self.client.list("agent/list", json!({"threadId": self.thread, "edges": "all"}));
        let agent = agents.iter().find(|agent| agent["path"] == child.path).expect("no such agent");
        text(&agent["threadId"]).into()
    }

    /// The agent as `agent/read` gives it.
    #[track_caller]
    pub fn describe(&self, agent: &Puppet) -> Value {
        let thread = if agent.path == self.root.path { self.thread.clone() } else { self.thread_of(agent) };
        self.client.request("agent/read", json!({"threadId": thread}))["agent"].take()
    }

    /// Kills the server with `kill -9`, starts another, and resumes the root.
    #[track_caller]
    pub fn crash_and_resume(&mut self) {
        self.client.kill();
        self.project.model.wait_disconnected();
        self.client = self.project.serve();
        self.client.request("thread/resume", json!({"threadId": self.thread}));
    }
}
