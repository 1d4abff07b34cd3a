//! The editor's one open buffer. All text is ASCII, so a column is a byte offset.

use super::Path;
use super::authorship::Actors;
use crate::support::*;

pub struct Buffer {
    pub path: Path,
    pub text: String,
    /// The file when it last agreed with the buffer.
    pub synced: String,
    /// The agents that have read the unsaved text.
    pub readers: Actors,
    /// The unsaved text as it was before the server edited or saved it in this step.
    pub taken_typing: Option<String>,
    uri: String,
    version: i32,
    /// How many messages the server had sent when it was opened.
    opened_after: usize,
    /// The ids of the server's requests that it has answered.
    answered: Vec<Value>,
}

impl Buffer {
    pub fn open(scene: &Scene, path: Path) -> Self {
        let (uri, text) = (scene.project.uri(path), scene.project.read(path));
        let document = json!({"uri": uri, "languageId": "", "version": 1, "text": text});
        report(scene, "didOpen", json!({"textDocument": document}));
        let (synced, readers, opened_after) = (text.clone(), Actors::new(), scene.client.messages().len());
        Self {
            path,
            text,
            synced,
            readers,
            taken_typing: None,
            uri,
            version: 1,
            opened_after,
            answered: Vec::new(),
        }
    }

    pub fn is_dirty(&self) -> bool {
        self.text != self.synced
    }

    pub fn set(&mut self, scene: &Scene, text: String) {
        (self.text, self.version) = (text, self.version + 1);
        let document = json!({"uri": self.uri, "version": self.version});
        report(
            scene,
            "didChange",
            json!({"textDocument": document, "contentChanges": [{"text": self.text}]}),
        );
    }

    pub fn save(&self, scene: &Scene) {
        scene.project.write(self.path, &self.text);
        report(scene, "didSave", json!({"textDocument": {"uri": self.uri}}));
    }

    pub fn close(self, scene: &Scene) {
        report(scene, "didClose", json!({"textDocument": {"uri": self.uri}}));
    }

    /// Applies edits and saves as the server asks, until the tool call has ended.
    pub fn serve_until_end_of(&mut self, scene: &Scene, call: &str) {
        loop {
            let next = scene.client.peek(self.opened_after, |message| match message["method"].as_str() {
                Some("workspace/applyEdit" | "buffer/save") => !self.answered.contains(&message["id"]),
                Some("item/completed") => message["params"]["item"]["callId"] == call,
                _ => false,
            });
            if next["method"] == "item/completed" {
                return;
            }
            self.taken_typing.get_or_insert_with(|| self.text.clone());
            let question = scene.client.question(text(&next["method"]));
            self.answered.push(question.id().clone());
            if next["method"] == "buffer/save" {
                self.save(scene);
                question.answer(Value::Null);
            } else {
                self.set(scene, self.edited(&question.params["edit"]["documentChanges"][0]));
                question.answer(json!({"applied": true}));
            }
        }
    }

    fn edited(&self, change: &Value) -> String {
        assert_eq!(change["textDocument"], json!({"uri": self.uri, "version": self.version}));
        let offset = |position: &Value| {
            let [line, column] = ["line", "character"].map(|key| position[key].as_u64().unwrap() as usize);
            self.text.split_inclusive('\n').take(line).map(str::len).sum::<usize>() + column
        };
        let mut edited = self.text.clone();
        for edit in change["edits"].as_array().unwrap().iter().rev() {
            let range = offset(&edit["range"]["start"])..offset(&edit["range"]["end"]);
            edited.replace_range(range, text(&edit["newText"]));
        }
        edited
    }
}

/// Returns once the server has taken the notification in.
fn report(scene: &Scene, method: &str, params: Value) {
    scene.client.notify(&format!("textDocument/{method}"), params);
    scene.client.request("server/status", json!({}));
}
