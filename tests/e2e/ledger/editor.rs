//! An editor's buffer for `f.txt`, with its own reading of LSP positions.

use super::*;

pub struct Buffer<'a> {
    scene: &'a Scene,
    pub text: String,
    pub version: i32,
}

/// The root has read the file, and the client applies edits, and saves if it `can_save`.
pub fn editor_scene(project: Project, can_save: bool) -> Scene {
    let capabilities = json!({"workspace": {"applyEdit": true}, "experimental": {"bufferSave": can_save}});
    let scene = Scene::with_capabilities(project, capabilities);
    scene.root.read(FILE);
    scene
}

impl<'a> Buffer<'a> {
    pub fn open(scene: &'a Scene) -> Self {
        Self::open_with(scene, scene.project.read(FILE))
    }

    pub fn open_with(scene: &'a Scene, text: String) -> Self {
        let buffer = Self { scene, text, version: 1 };
        let document = json!({"uri": buffer.uri(), "languageId": "", "version": 1, "text": buffer.text});
        buffer.notify("didOpen", json!({"textDocument": document}));
        buffer
    }

    pub fn uri(&self) -> String {
        self.scene.project.uri(FILE)
    }

    /// Types `new` over the first `old`.
    pub fn replace(&mut self, old: &str, new: &str) {
        let start = self.text.find(old).expect("the buffer has that text");
        let range = json!({"start": self.position(start), "end": self.position(start + old.len())});
        self.text.replace_range(start..start + old.len(), new);
        self.changed(json!({"range": range, "text": new}));
    }

    pub fn set(&mut self, text: String) {
        self.text = text;
        self.changed(json!({"text": self.text}));
    }

    pub fn reload(&mut self) {
        self.set(self.scene.project.read(FILE));
    }

    pub fn save(&self) {
        self.scene.project.write(FILE, &self.text);
        self.report("didSave");
    }

    /// Sends `didSave` or `didClose`.
    pub fn report(&self, event: &str) {
        self.notify(event, json!({"textDocument": {"uri": self.uri()}}));
    }

    /// Applies the next `workspace/applyEdit`, and returns its edits.
    pub fn take_edit(&mut self) -> Value {
        let question = self.scene.client.question("workspace/applyEdit");
        let change = question.params["edit"]["documentChanges"][0].clone();
        assert_eq!(change["textDocument"], json!({"uri": self.uri(), "version": self.version}));
        for edit in change["edits"].as_array().unwrap().iter().rev() {
            let range = self.offset(&edit["range"]["start"])..self.offset(&edit["range"]["end"]);
            self.text.replace_range(range, text(&edit["newText"]));
        }
        self.changed(json!({"text": self.text}));
        question.answer(json!({"applied": true}));
        change["edits"].clone()
    }

    /// Does what the next `buffer/save` asks.
    pub fn take_save(&self) {
        let question = self.scene.client.question("buffer/save");
        assert_eq!(question.params, json!({"uri": self.uri(), "version": self.version}));
        self.save();
        question.answer(Value::Null);
    }

    fn changed(&mut self, change: Value) {
        self.version += 1;
        let document = json!({"uri": self.uri(), "version": self.version});
        self.notify("didChange", json!({"textDocument": document, "contentChanges": [change]}));
    }

    /// Returns once the server has taken it in.
    fn notify(&self, method: &str, params: Value) {
        self.scene.client.notify(&format!("textDocument/{method}"), params);
        self.scene.client.request("server/status", json!({}));
    }

    fn position(&self, offset: usize) -> Value {
        let before = &self.text[..offset];
        let column = before.rsplit('\n').next().unwrap().encode_utf16().count();
        json!({"line": before.matches('\n').count(), "character": column})
    }

    fn offset(&self, position: &Value) -> usize {
        let mut offsets = (0..=self.text.len()).filter(|&offset| self.text.is_char_boundary(offset));
        offsets.find(|&offset| self.position(offset) == *position).expect("the position is in the text")
    }
}
