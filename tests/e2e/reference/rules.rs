//! The three rules, checked after each step: never silent, never invent, and guesses set only the volume.
//!
//! The third rule needs no check of its own. The model knows nothing of likeness, so a reformatted or moved
//! line is simply gone, and the first two rules apply to it.
//!
//! A check must never fail on right behaviour, so these things are left unjudged:
//! - A line that may be committed, may be the writer's own, or may still be in its place as an equal line.
//! - The removal of a line that was brought back against another author's removal, which only ends that dispute.
//! - Lines lost while an unsupervised program of another call is running, which may be recorded later.
//! - Moves within a write that reorders several lines, as `sort` does.
//! - A line that is back, unless it was committed and unique, and was deleted on purpose and alone.
//! - Which merge is right when the agent's base is open, as after a partial read or a program of its own, and
//!   after a discard. Such a result must have no made-up line, and after a discard no doubled one.
//! - Whether a write should have been refused, merged or made a conflict, and needless replacements other than
//!   those of a rename.

use super::alignment::{Alignment, count, is_merge};
use super::authorship::{Actor, Actors, Facts, Line};
use super::edits::is_numbered;
use super::story::Story;
use super::{Files, PATHS, Path};
use crate::support::*;

/// What one step was meant to write.
pub struct Write {
    pub writer: Actor,
    /// Who else may be taken for the writer.
    pub suspects: Actors,
    pub kind: Kind,
    pub outputs: Vec<Output>,
    /// What the writing agent was told.
    pub result: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    WholeFileTool,
    EditTool,
    Typed,
    /// A program that builds on the present file.
    Reader,
    SlowReader,
    Blind,
    Discard,
    Save,
    Outside,
}

pub struct Output {
    pub path: Path,
    /// `None` deletes the file.
    pub text: Option<String>,
    pub repair: Repair,
}

/// What warpweft may write in place of an output.
#[derive(Clone, Debug)]
pub enum Repair {
    None,
    MergeOn(String),
    MergeOnUnknownBase,
    /// The commit with some of the work that git discarded.
    PutBack,
}

/// How much a run has judged.
#[derive(Debug, Default)]
pub struct Tally {
    pub refusals: usize,
    exact_outputs: usize,
    merges_on_known_base: usize,
    other_repairs: usize,
    unseen_lines_gone: usize,
    seen_lines_gone: usize,
    lines_back: usize,
    notices: usize,
}

impl Write {
    pub fn by_agent(agent: usize, kind: Kind, outputs: Vec<Output>, result: String) -> Self {
        Self { writer: Actor::Agent(agent), suspects: Actors::new(), kind, outputs, result: Some(result) }
    }

    fn writers(&self) -> Actors {
        self.suspects.iter().copied().chain([self.writer]).collect()
    }

    fn is_beside_other_program(&self) -> bool {
        self.suspects.iter().any(|suspect| matches!(suspect, Actor::Agent(_)))
    }

    fn is_by_tool(&self) -> bool {
        matches!(self.kind, Kind::WholeFileTool | Kind::EditTool)
    }

    /// Whether the line is certainly the uncommitted work of somebody else. For an outside program, the user's
    /// lines are its own. For a save, they are not, unless its buffer had them.
    fn is_by_other(&self, facts: &Facts) -> bool {
        let mut own = self.writers();
        own.remove(&Actor::Editor);
        if own.contains(&Actor::Outside) {
            own.insert(Actor::Editor);
        }
        !facts.may_be_committed && !facts.may_be_disputed && facts.authors.is_disjoint(&own)
    }

    /// What git discards counts as unseen, read or not.
    fn has_not_seen(&self, facts: &Facts) -> bool {
        self.kind == Kind::Discard || facts.seen_by.is_disjoint(&self.writers())
    }
}

impl Output {
    pub fn exact(path: Path, text: Option<String>) -> Self {
        Self { path, text, repair: Repair::None }
    }
}

/// Whether a replacement has the line in this list of its own.
fn names(row: &Value, list: &str, line: &str) -> bool {
    row[list].as_array().unwrap().iter().any(|named| named["text"] == line)
}

impl Story<'_> {
    pub fn check_nothing_is_written(&mut self) {
        let on_disk = self.read_disk();
        assert_eq!(on_disk, self.files, "never invent: a file changed in a step that writes nothing");
        self.sync_buffer();
    }

    pub fn check_rename(&mut self, from: Path, to: Path) {
        self.follow_rename(from, to);
        self.check_nothing_is_written();
        assert_eq!(json!(self.new_replacements()), json!([]), "a rename is no replacement");
    }

    pub fn check(&mut self, write: Write) {
        write.result.iter().for_each(|result| self.tell(result));
        let (on_disk_before, after) = (self.files.clone(), self.read_disk());
        let readers = self.buffer.as_ref().map(|buffer| buffer.readers.clone()).unwrap_or_default();
        let typed_path = self.follow_taken_typing(&readers);
        for path in PATHS {
            match write.outputs.iter().find(|output| output.path == path) {
                Some(output) if typed_path == Some(path) && !write.is_by_tool() => {
                    let repair = match (&output.repair, on_disk_before.get(path)) {
                        (Repair::None, Some(base)) => Repair::MergeOn(base.clone()),
                        _ => Repair::PutBack,
                    };
                    self.check_not_invented(&write, output, &repair, after.get(path));
                }
                Some(output) => {
                    let is_open = self.unsaved(path).is_some() && write.kind == Kind::Typed;
                    let repair = if is_open { &Repair::MergeOnUnknownBase } else { &output.repair };
                    self.check_not_invented(&write, output, repair, after.get(path));
                    self.check_repair_is_told(&write, output, after.get(path));
                }
                None => assert_eq!(after.get(path), self.files.get(path), "never invent: {path} changed"),
            }
        }

        let mut new = Facts::written_by(write.writers());
        new.may_be_disputed = write.is_beside_other_program();
        if write.kind == Kind::Save {
            new.seen_by.extend(readers);
        }
        let may_reformat = !write.is_by_tool() && (write.kind != Kind::Typed || !write.suspects.is_empty());
        let gone = self.authorship.follow(&self.files, &after, new, may_reformat);
        let back = self.authorship.take_undone_deletions(&after);
        let rows = self.new_replacements();
        if !write.is_beside_other_program() {
            self.check_not_silent(&write, &gone, &back, &rows);
            if rows.is_empty() {
                self.note_deletion(&write, &gone, &after);
            }
        }
        let is_back = |path: Path, line: &str| {
            rows.iter().any(|row| row["path"] == path && names(row, "broughtBack", line))
        };
        self.authorship.dispute(&after, is_back);
        if matches!(write.kind, Kind::WholeFileTool | Kind::Typed) {
            let Output { path, text, .. } = &write.outputs[0];
            let alignment =
                Alignment::new(text.as_ref().unwrap(), after.get(path).map_or("", String::as_str));
            self.authorship.spell_out(write.writer, path, |index| alignment.sources(index).next().is_some());
        }
        self.history.push(after.clone());
        self.files = after;
        self.sync_buffer();
    }

    /// Reads all files, and logs those that changed.
    fn read_disk(&mut self) -> Files {
        let read = |path| Some((path, std::fs::read_to_string(self.scene.project.path(path)).ok()?));
        let on_disk = Files::from_iter(PATHS.into_iter().filter_map(read));
        for path in PATHS {
            if on_disk.get(path) != self.files.get(path) {
                self.tell_text(path, on_disk.get(path));
            }
        }
        on_disk
    }

    /// If the write went through the unsaved buffer, the user's typing is a change of its own that came first.
    fn follow_taken_typing(&mut self, readers: &Actors) -> Option<Path> {
        let buffer = self.buffer.as_mut()?;
        let (path, mut typed) = (buffer.path, self.files.clone());
        typed.insert(path, buffer.taken_typing.take()?);
        let mut new = Facts::written_by([Actor::Editor].into());
        new.seen_by.extend(readers);
        self.authorship.follow(&self.files, &typed, new, true);
        self.authorship.take_undone_deletions(&typed);
        self.history.push(typed.clone());
        self.files = typed;
        self.tell("The write went through the unsaved buffer.");
        Some(path)
    }

    fn check_not_invented(
        &mut self,
        write: &Write,
        output: &Output,
        repair: &Repair,
        after: Option<&String>,
    ) {
        let path = output.path;
        if after == output.text.as_ref() {
            self.tally.exact_outputs += 1;
            return;
        }
        self.tell_text("The writer's own output", output.text.as_ref());
        let existed = self.history.iter().any(|files| files.get(path) == after);
        let [ours, theirs, merged] =
            [output.text.as_ref(), self.files.get(path), after].map(|text| text.cloned().unwrap_or_default());
        // Both sides may add the same line at different places, so only a line of the base can be doubled.
        let base = match repair {
            Repair::MergeOn(base) => base,
            _ if write.kind == Kind::Discard => &ours,
            _ => "",
        };
        let is_doubled = |line: &&str| {
            let is_single = count(base, line) == 1 && count(&ours, line).max(count(&theirs, line)) < 2;
            is_numbered(line) && is_single && count(&merged, line) > 1
        };
        let is_from_either = |line| count(&merged, line) <= count(&ours, line) + count(&theirs, line);
        let is_from_history =
            |line| self.history.iter().flat_map(Files::values).any(|text| count(text, line) > 0);
        let is_allowed = match repair {
            Repair::None => false,
            _ if existed && (!write.is_by_tool() || self.unsaved(path).is_some()) => return,
            Repair::MergeOn(base) => is_merge(base, &ours, &theirs, &merged),
            Repair::MergeOnUnknownBase => merged.lines().all(is_from_either),
            Repair::PutBack => merged.lines().all(|line| is_from_either(line) || is_from_history(line)),
        };
        if let Repair::MergeOn(base) = repair {
            self.tell_text("Its base", Some(base));
            self.tally.merges_on_known_base += 1;
        } else {
            self.tally.other_repairs += 1;
        }
        assert!(is_allowed, "never invent: {path} is not the output, and the allowed repair is {repair:?}");
        assert_eq!(merged.lines().find(is_doubled), None, "never invent: a line of {path} is doubled");
    }

    fn check_repair_is_told(&self, write: &Write, output: &Output, after: Option<&String>) {
        let is_repaired = !write.is_by_tool() && after != output.text.as_ref();
        if let Some(result) = write.result.as_ref().filter(|_| is_repaired) {
            let is_told = result.contains("put back") && result.contains(output.path);
            assert!(is_told, "never silent: the writer is not told what was put back in {}", output.path);
        }
    }

    fn check_not_silent(&mut self, write: &Write, gone: &[Line], back: &[Line], rows: &[Value]) {
        // The user's typing may be recorded before its save, so a save answers only for unseen lines.
        let is_running = |facts: &Facts| !facts.may_be_finished && write.kind != Kind::Save;
        let gone = gone.iter().filter(|line| write.has_not_seen(&line.facts) || is_running(&line.facts));
        // An edit of the present file may make a deleted line's text by chance.
        let is_from_copy = !matches!(write.kind, Kind::EditTool | Kind::Reader);
        let back = back.iter().filter(|line| is_from_copy && write.has_not_seen(&line.facts));
        let owed = gone.map(|line| (line, "removed")).chain(back.map(|line| (line, "broughtBack")));
        for (line, list) in owed.filter(|(line, _)| write.is_by_other(&line.facts)) {
            let is_of = |row: &Value, field: &str, actor| {
                row[field].as_array().unwrap().iter().any(|author| self.is_actor(author, actor))
            };
            let is_its_row = |row: &&Value| {
                write.outputs.iter().any(|output| row["path"] == output.path)
                    && write.writers().into_iter().any(|writer| is_of(row, "writers", writer))
                    && line.facts.authors.iter().any(|author| is_of(row, "authors", *author))
                    && names(row, list, &line.text)
            };
            let Some(row) = rows.iter().find(is_its_row) else {
                panic!(
                    "never silent: no replacement has {line:?} as {list}; the new ones are {}",
                    json!(rows)
                );
            };
            let is_unseen = write.has_not_seen(&line.facts);
            if let Some(result) = write.result.as_ref().filter(|_| is_unseen) {
                let is_told = result.contains("replaced") && result.contains(text(&row["path"]));
                assert!(is_told, "never silent: the writer is not told of {row}");
            }
            let is_author = |agent: &usize| {
                line.facts.authors.contains(&Actor::Agent(*agent))
                    && is_of(row, "authors", Actor::Agent(*agent))
            };
            for agent in Vec::from_iter((0..self.agents.len()).filter(is_author)) {
                self.agents[agent].untold.push(row.clone());
            }
            match (list, is_unseen) {
                ("removed", true) => self.tally.unseen_lines_gone += 1,
                ("removed", false) => self.tally.seen_lines_gone += 1,
                _ => self.tally.lines_back += 1,
            }
        }
    }

    /// A replacement whose lines were all put back meanwhile needs no notice.
    pub fn check_author_is_told(&mut self, agent: usize, notices: &str) {
        for row in std::mem::take(&mut self.agents[agent].untold) {
            if notices.contains("replaced") && notices.contains(text(&row["path"])) {
                self.tally.notices += 1;
                continue;
            }
            let rows = self.scene.client.list("replacement/list", json!({"path": row["path"]}));
            let is_stored = rows.iter().any(|it| it["id"] == row["id"] && it["changeId"] == row["changeId"]);
            assert!(
                !is_stored,
                "never silent: {} is not told of {row}, but only:\n{notices}",
                self.name(agent)
            );
        }
    }

    /// Notes a write that did nothing but delete one committed line, and so replaced nobody's work.
    fn note_deletion(&mut self, write: &Write, gone: &[Line], after: &Files) {
        let ([Line { path, text, facts }], [_]) = (gone, &write.outputs[..]) else { return };
        let committed = self.head.as_ref().unwrap_or(&self.history[0]);
        let copies = |files: &Files| files.get(path).map_or(0, |file| count(file, text));
        let length = |files: &Files| files.get(path).map_or(0, |file| file.lines().count());
        let is_alone = length(after) + 1 == length(&self.files);
        let is_unique = is_numbered(text) && [committed, &self.files, after].map(copies) == [1, 1, 0];
        if is_alone && is_unique && !facts.may_be_disputed {
            let mut facts = Facts::written_by(write.writers());
            facts.seen_by.extend(self.buffer.iter().flat_map(|buffer| &buffer.readers));
            self.authorship.note_deletion(Line { path, text: text.clone(), facts });
        }
    }

    /// The replacements that the changes of this step have left.
    fn new_replacements(&self) -> Vec<Value> {
        let page = self.scene.client.request("replacement/list", json!({"limit": 10}));
        let rows = page["data"].as_array().unwrap().iter();
        rows.filter(|row| row["changeId"].as_i64() > Some(self.last_change)).cloned().collect()
    }
}
