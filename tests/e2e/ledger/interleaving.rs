//! Seeded stories in which agents, the user and an outside program edit one file from stale copies.
//!
//! Every line is unique, so its fate can be followed: once acknowledged, it is in the file or in an
//! open conflict, unless an author who had it in their copy replaced it.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::editor::{Buffer, editor_scene};
use super::*;

/// Replaces a line of a copy, or adds one after it.
#[derive(Clone, Copy, Debug)]
struct Stroke {
    line: usize,
    replaces: bool,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Read(usize),
    /// The agent, and its tool.
    Write(usize, &'static str, Stroke),
    Type(Stroke),
    Save,
    Reload,
    /// It first takes a fresh copy, or works from its last one.
    Outside(bool, Stroke),
}

fn step() -> impl Strategy<Value = Step> {
    let stroke = || (0..100_usize, any::<bool>()).prop_map(|(line, replaces)| Stroke { line, replaces });
    let tool = prop::sample::select(vec!["write_file", "edit_file", "apply_patch"]);
    prop_oneof![
        2 => (0..3_usize).prop_map(Step::Read),
        7 => (0..3_usize, tool, stroke()).prop_map(|(agent, tool, stroke)| Step::Write(agent, tool, stroke)),
        2 => stroke().prop_map(Step::Type),
        1 => Just(Step::Save),
        1 => Just(Step::Reload),
        1 => (any::<bool>(), stroke()).prop_map(|(is_fresh, stroke)| Step::Outside(is_fresh, stroke)),
    ]
}

/// A stroke worked out on a copy.
struct Edit {
    old: String,
    /// What takes the place of `old`.
    new: String,
    copy: String,
}

struct Story<'a> {
    scene: &'a Scene,
    /// Each with the file as it remembers it.
    agents: Vec<(Puppet, String)>,
    buffer: Buffer<'a>,
    is_dirty: bool,
    outside_copy: String,
    /// The lines that must be somewhere.
    owed: BTreeSet<String>,
    /// Those that agents wrote. An outside program may drop any other line unnoticed.
    by_agents: BTreeSet<String>,
}

impl Story<'_> {
    fn play(&mut self, step: Step, line: String) {
        let plan = |copy: &str, stroke: Stroke| {
            let old = copy.split_inclusive('\n').cycle().nth(stroke.line).unwrap().to_owned();
            let new = format!("{}{line}\n", if stroke.replaces { "" } else { &old });
            Edit { copy: copy.replacen(&old, &new, 1), old, new }
        };
        let project = &self.scene.project;
        match step {
            Step::Read(agent) => {
                let (puppet, copy) = &mut self.agents[agent];
                let shown = puppet.read(FILE);
                *copy = shown.split_inclusive('\n').map(|line| line.split_once('\t').unwrap().1).collect();
            }
            Step::Write(agent, tool, stroke) => {
                let edit = plan(&self.agents[agent].1, stroke);
                if self.write(agent, tool, &edit) {
                    self.acknowledge(&edit, &line);
                    self.by_agents.insert(line);
                    self.agents[agent].1 = edit.copy;
                }
            }
            Step::Type(stroke) => {
                let edit = plan(&self.buffer.text, stroke);
                self.buffer.replace(&edit.old, &edit.new);
                self.acknowledge(&edit, &line);
                self.is_dirty = true;
            }
            Step::Save => {
                self.buffer.save();
                self.is_dirty = false;
                self.catch_up();
            }
            Step::Reload if self.is_dirty => {}
            Step::Reload => self.buffer.reload(),
            Step::Outside(is_fresh, stroke) => {
                if is_fresh {
                    self.outside_copy = project.read(FILE);
                }
                let edit = plan(&self.outside_copy, stroke);
                let on_disk = project.read(FILE);
                for dropped in on_disk.lines().filter(|line| !edit.copy.contains(line)) {
                    if !self.by_agents.contains(dropped) {
                        self.owed.remove(dropped);
                    }
                }
                project.write(FILE, &edit.copy);
                self.acknowledge(&edit, &line);
                self.outside_copy = edit.copy;
                self.catch_up();
            }
        }
    }

    /// Returns whether it was acknowledged.
    fn write(&mut self, agent: usize, tool: &str, Edit { old, new, copy }: &Edit) -> bool {
        let added: String = new.lines().map(|line| format!("+{line}\n")).collect();
        let arguments = match tool {
            "write_file" => json!({"path": FILE, "content": copy}),
            "edit_file" => json!({"path": FILE, "old_text": old, "new_text": new}),
            _ => patch(&format!("*** Update File: {FILE}\n@@\n-{old}{added}")),
        };
        let puppet = &self.agents[agent].0;
        let arguments = arguments.to_string();
        let seen = self.scene.client.messages().len();
        puppet.begin(tool, &arguments);
        let next = self.scene.client.peek(seen, |message| {
            message["method"] == "workspace/applyEdit"
                || (message["method"] == "item/completed"
                    && message["params"]["item"]["arguments"] == arguments)
        });
        if next["method"] == "workspace/applyEdit" {
            self.buffer.take_edit();
            self.buffer.take_save();
            self.is_dirty = false;
        }
        let output = puppet.output();
        let is_refused = output.starts_with("Error:");
        assert!(!is_refused || output.contains("kept as conflict"), "{output}");
        !is_refused
    }

    fn acknowledge(&mut self, edit: &Edit, line: &str) {
        if !edit.new.contains(&edit.old) {
            self.owed.remove(edit.old.trim_end());
        }
        self.owed.insert(line.into());
    }

    /// Has the ledger look at the disk, by a read of an agent that writes nothing.
    fn catch_up(&self) {
        self.scene.root.read(FILE);
    }

    fn check(&self) {
        let client = &self.scene.client;
        let kept = conflicts(client).into_iter().filter(|conflict| conflict["kind"] == "overwritten");
        let mut everywhere = self.scene.project.read(FILE);
        everywhere.extend(kept.map(|conflict| client.content(&conflict["proposed"])));
        everywhere.extend(self.is_dirty.then_some(self.buffer.text.as_str()));
        let lost: Vec<_> = self.owed.iter().filter(|line| !everywhere.contains(*line)).collect();
        assert!(lost.is_empty(), "lost: {lost:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24, max_shrink_iters: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn no_acknowledged_line_is_lost_and_undo_then_redo_changes_nothing(
        steps in prop::collection::vec(step(), 1..40),
    ) {
        let first: String = (0..12).map(|number| format!("<first {number}>\n")).collect();
        let scene @ Scene { project, client, .. } = &editor_scene(Project::new().file(FILE, &first), true);
        let agents = ["a", "b", "c"].map(|name| (scene.spawn(name), first.clone()));
        agents.iter().for_each(|(agent, _)| assert_ok(&agent.read(FILE)));
        let mut story = Story {
            scene,
            agents: agents.into(),
            buffer: Buffer::open(scene),
            is_dirty: false,
            owed: first.lines().map(String::from).collect(),
            outside_copy: first,
            by_agents: BTreeSet::new(),
        };
        for (number, step) in steps.into_iter().chain([Step::Save]).enumerate() {
            story.play(step, format!("<step {number}>"));
            story.check();
        }

        let last = project.read(FILE);
        for (agent, _) in &story.agents {
            let undo = client.try_request("change/undo", json!({"threadId": scene.thread_of(agent)}));
            if let Some(change) = undo.ok().and_then(|undo| undo["changes"].get(0).cloned()) {
                assert_ne!(project.read(FILE), last);
                client.request("change/undo", json!({"changeId": change["id"]}));
            }
            assert_eq!(project.read(FILE), last);
        }
    }
}
