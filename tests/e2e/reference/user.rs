//! The steps of the user: typing, saving and reloading in the editor, outside writes, and commits.

use super::Path;
use super::authorship::Actor;
use super::editor::Buffer;
use super::rules::{Kind, Output, Write};
use super::story::Story;
use crate::ledger::git;
use crate::support::*;

impl Story<'_> {
    /// The buffer's text, if it is this file's and has unsaved typing.
    pub fn unsaved(&self, path: Path) -> Option<&String> {
        self.buffer.as_ref().filter(|buffer| buffer.path == path && buffer.is_dirty()).map(|it| &it.text)
    }

    /// The unsaved text that the server has edited or saved in this step.
    pub fn typing_before_this_step(&self, path: Path) -> Option<&String> {
        self.buffer.as_ref().filter(|buffer| buffer.path == path)?.taken_typing.as_ref()
    }

    /// The file then has no one present version, so the story goes on with a save or a reload.
    pub fn is_buffer_behind_and_dirty(&self) -> bool {
        self.buffer.as_ref().is_some_and(|it| it.is_dirty() && self.files.get(it.path) != Some(&it.synced))
    }

    /// A buffer that agrees with the disk is clean, and its user has seen the file.
    pub fn sync_buffer(&mut self) {
        if let Some(buffer) = self.buffer.as_mut().filter(|it| self.files.get(it.path) == Some(&it.text)) {
            buffer.synced = buffer.text.clone();
            buffer.readers.clear();
            self.authorship.show_all(Actor::Editor, buffer.path);
        }
    }

    pub fn open(&mut self, path: Path) {
        if self.buffer.as_ref().is_some_and(Buffer::is_dirty) {
            return self.save();
        }
        self.tell(format!("The user closes any buffer, and opens {path} if it exists."));
        self.buffer.take().into_iter().for_each(|buffer| buffer.close(&self.scene));
        self.buffer = self.files.contains_key(path).then(|| Buffer::open(&self.scene, path));
        self.check_nothing_is_written();
    }

    pub fn type_in_buffer(&mut self, path: Path) {
        if self.buffer.as_ref().is_some_and(|buffer| !buffer.is_dirty()) && !self.dice.one_in(3) {
            self.reload();
        }
        let Some(buffer) = &mut self.buffer else { return self.open(path) };
        let (path, text) = (buffer.path, self.dice.edit(&buffer.text).result);
        buffer.set(&self.scene, text.clone());
        self.tell_text(&format!("The user types, and the buffer of {path} holds"), Some(&text));
        self.check_nothing_is_written();
    }

    pub fn reload(&mut self) {
        self.tell("The user reloads the buffer, or closes it if its file is gone.");
        let Some(mut buffer) = self.buffer.take() else { return };
        match self.files.get(buffer.path) {
            Some(text) => {
                buffer.set(&self.scene, text.clone());
                self.buffer = Some(buffer);
            }
            None => buffer.close(&self.scene),
        }
        self.check_nothing_is_written();
    }

    pub fn save(&mut self) {
        self.tell("The user saves the buffer, if there is one.");
        let Some(buffer) = &self.buffer else { return };
        buffer.save(&self.scene);
        self.check_user_write(Actor::Editor, Kind::Save, buffer.path, buffer.text.clone());
    }

    pub fn write_outside(&mut self, path: Path) {
        let is_fresh = !self.dice.one_in(3) || !self.outside_copies.contains_key(path);
        if is_fresh {
            let text = self.files.get(path).cloned().unwrap_or_else(|| self.dice.text());
            self.outside_copies.insert(path, text);
            self.authorship.show_all(Actor::Outside, path);
        }
        let text = self.dice.edit(&self.outside_copies[path]).result;
        self.tell(format!(
            "An outside program writes {path} from a {} copy.",
            if is_fresh { "fresh" } else { "stale" }
        ));
        self.scene.project.write(path, &text);
        self.outside_copies.insert(path, text.clone());
        self.check_user_write(Actor::Outside, Kind::Outside, path, text);
    }

    fn check_user_write(&mut self, writer: Actor, kind: Kind, path: Path, text: String) {
        // A read has the ledger look at the file at once, while the watcher waits for writes to settle.
        self.scene.root.read(path);
        let outputs = vec![Output::exact(path, Some(text))];
        self.check(Write { writer, suspects: self.suspects(false), kind, outputs, result: None });
    }

    pub fn rename_outside(&mut self, from: Path) {
        let Some(to) = self.new_name_for(from).filter(|_| self.slow_reader.is_none()) else {
            return self.write_outside(from);
        };
        self.tell(format!("An outside program renames {from} to {to}."));
        let Scene { project, client, .. } = &self.scene;
        std::fs::rename(project.path(from), project.path(to)).unwrap();
        let is_arrival =
            |change: &Value| change["path"] == to && change["id"].as_i64() > Some(self.last_change);
        client.wait_where("change/recorded", |event| {
            event["changes"].as_array().unwrap().iter().any(is_arrival)
        });
        self.check_rename(from, to);
    }

    pub fn commit(&mut self) {
        self.tell("The user commits all files, if there is a repository.");
        if let Some(head) = &mut self.head {
            ["add -A", "commit --allow-empty -m next"]
                .into_iter()
                .for_each(|it| git(&self.scene.project, it));
            *head = self.files.clone();
            self.authorship.commit();
        }
        self.check_nothing_is_written();
    }
}
