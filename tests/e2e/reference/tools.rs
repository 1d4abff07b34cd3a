//! The steps in which an agent reads, or writes from its memory with a file tool.

use super::Path;
use super::authorship::Actor;
use super::edits::{Edit, join};
use super::rules::{Kind, Output, Repair, Write};
use super::story::Story;
use crate::support::*;

impl Story<'_> {
    pub fn read(&mut self, agent: usize, path: Path) {
        let present = self.unsaved(path).or(self.files.get(path)).cloned();
        if present.is_some() && self.unsaved(path).is_none() && self.dice.one_in(8) {
            assert_ok(&self.call(agent, "shell", json!({"command": format!("cat {path}")})));
        } else {
            let output = self.call(agent, "read_file", json!({"path": path}));
            assert_eq!(shown_lines(&output), present.clone().unwrap_or_default(), "{output}");
        }
        self.note_read(agent, path, 0..usize::MAX);
        self.agents[agent].memory.remove(path);
        if let Some(text) = present {
            self.remember(agent, path, text, true);
        }
        self.check_nothing_is_written();
    }

    /// An agent that remembers nothing else of the file takes the part for the whole.
    pub fn read_part(&mut self, agent: usize, path: Path) {
        let (first, limit) = (self.dice.rng.usize(..10), self.dice.rng.usize(2..8));
        let output =
            self.call(agent, "read_file", json!({"path": path, "offset": first + 1, "limit": limit}));
        self.note_read(agent, path, first..first + limit);
        if !output.starts_with("Error:") {
            self.agents[agent].memory.entry(path).or_insert(shown_lines(&output));
        }
        self.check_nothing_is_written();
    }

    fn note_read(&mut self, agent: usize, path: Path, lines: std::ops::Range<usize>) {
        self.authorship.show(Actor::Agent(agent), path, lines);
        if let Some(buffer) = self.buffer.as_mut().filter(|buffer| buffer.path == path && buffer.is_dirty()) {
            buffer.readers.insert(Actor::Agent(agent));
            self.authorship.show_all(Actor::Agent(agent), path);
        }
        self.blur_base(agent, path);
    }

    /// The agent has had to do with the file in a way that leaves its base open.
    pub fn blur_base(&mut self, agent: usize, path: Path) {
        self.agents[agent].knows_base.insert(path, false);
        self.agents[agent].forgotten.remove(path);
    }

    pub fn remember(&mut self, agent: usize, path: Path, text: String, is_base: bool) {
        self.blur_base(agent, path);
        self.agents[agent].knows_base.insert(path, is_base);
        self.agents[agent].memory.insert(path, text);
    }

    /// What the agent writes as the whole file: its memory with an edit, or else something new.
    pub fn compose(&mut self, agent: usize, path: Path) -> Output {
        let text = match self.agents[agent].memory.get(path) {
            Some(memory) => self.dice.edit(memory).result,
            None => self.dice.text(),
        };
        Output { path, text: Some(text), repair: self.repair_from_memory(agent, path) }
    }

    /// Whether a whole text that was just written is certainly its agent's base. If it was merged on an open base,
    /// the file may hold more work of the agent's own programs.
    pub fn becomes_base(&self, output: &Output) -> bool {
        matches!(output.repair, Repair::MergeOn(_))
            || std::fs::read_to_string(self.scene.project.path(output.path)).ok() == output.text
    }

    fn repair_from_memory(&self, agent: usize, path: Path) -> Repair {
        match self.agents[agent].knows_base.get(path) {
            Some(true) => Repair::MergeOn(self.agents[agent].memory[path].clone()),
            Some(false) => Repair::MergeOnUnknownBase,
            None => Repair::None,
        }
    }

    pub fn write_file(&mut self, agent: usize, path: Path) {
        let output = self.compose(agent, path);
        let must_read = self.files.contains_key(path) && self.agents[agent].forgotten.contains(path);
        let arguments = json!({"path": path, "content": output.text});
        let Some(result) = self.try_tool(agent, "write_file", arguments) else { return };
        assert!(
            !must_read,
            "{path} was replaced whole by an agent that had not read it since its compaction"
        );
        self.remember(agent, path, output.text.clone().unwrap(), self.becomes_base(&output));
        self.check(Write::by_agent(agent, Kind::WholeFileTool, vec![output], result));
    }

    pub fn edit_file(&mut self, agent: usize, path: Path) {
        let Some(edit) = self.plan_edit(agent, path) else { return self.read(agent, path) };
        let arguments = json!({"path": path, "old_text": edit.old, "new_text": edit.new});
        if let Some(result) = self.try_tool(agent, "edit_file", arguments) {
            self.check_edit(agent, path, path, edit, result);
        }
    }

    pub fn patch_file(&mut self, agent: usize, path: Path) {
        let Some(edit) = self.plan_edit(agent, path) else { return self.read(agent, path) };
        let arguments = patch(&format!("*** Update File: {path}\n{}", hunk(&edit)));
        if let Some(result) = self.try_tool(agent, "apply_patch", arguments) {
            self.check_edit(agent, path, path, edit, result);
        }
    }

    pub fn move_by_patch(&mut self, agent: usize, from: Path) {
        let (Some(edit), Some(to)) = (self.plan_edit(agent, from), self.new_name_for(from)) else {
            return self.read(agent, from);
        };
        let arguments = patch(&format!("*** Update File: {from}\n*** Move to: {to}\n{}", hunk(&edit)));
        if let Some(result) = self.try_tool(agent, "apply_patch", arguments) {
            self.check_edit(agent, from, to, edit, result);
        }
    }

    pub fn delete_by_patch(&mut self, agent: usize, path: Path) {
        if let Some(result) =
            self.try_tool(agent, "apply_patch", patch(&format!("*** Delete File: {path}\n")))
        {
            self.blur_base(agent, path);
            self.check(Write::by_agent(agent, Kind::EditTool, vec![Output::exact(path, None)], result));
        }
    }

    fn plan_edit(&mut self, agent: usize, path: Path) -> Option<Edit> {
        let edit = self.dice.edit(self.agents[agent].memory.get(path)?);
        (!edit.old.is_empty()).then_some(edit)
    }

    /// Any refusal is allowed, as long as nothing is written.
    fn try_tool(&mut self, agent: usize, tool: &str, arguments: Value) -> Option<String> {
        let result = self.call(agent, tool, arguments);
        if !result.starts_with("Error:") {
            return Some(result);
        }
        self.tell(&result);
        self.tally.refusals += 1;
        self.check_nothing_is_written();
        None
    }

    /// An edit is made in the present file where its old text is, or else in the agent's memory and then merged.
    fn check_edit(&mut self, agent: usize, from: Path, to: Path, edit: Edit, result: String) {
        let on_disk = self.files.get(from).cloned().unwrap_or_default();
        let present = self.typing_before_this_step(from).unwrap_or(&on_disk);
        let in_place = present.replacen(&edit.old, &edit.new, 1);
        let repair = self.repair_from_memory(agent, from);
        let is_base = matches!(repair, Repair::MergeOn(_)) && from == to;
        let output = if present.contains(&edit.old) && self.scene.project.read(to) == in_place {
            Output::exact(to, Some(in_place))
        } else {
            Output { path: to, text: Some(edit.result.clone()), repair }
        };
        let lines = Vec::from_iter(on_disk.lines());
        let is_quoted = |index: usize| edit.old.lines().any(|line| line == lines[index]);
        self.authorship.spell_out(Actor::Agent(agent), from, is_quoted);
        let mut outputs = vec![output];
        if from != to {
            self.follow_rename(from, to);
            outputs.push(Output::exact(from, None));
        }
        self.remember(agent, to, edit.result, is_base);
        self.check(Write::by_agent(agent, Kind::EditTool, outputs, result));
    }
}

fn shown_lines(output: &str) -> String {
    join(output.lines().filter_map(|line| Some(line.split_once('\t')?.1)))
}

fn hunk(edit: &Edit) -> String {
    let removed = join(edit.old.lines().map(|line| format!("-{line}")));
    let added = join(edit.new.lines().map(|line| format!("+{line}")));
    format!("@@\n{removed}{added}")
}
