//! The start and the end of a story in which a writer meets another author's lines.

use super::*;

/// Whose lines the writer meets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Author {
    RunningAgent,
    FinishedAgent,
    User,
}

impl Author {
    pub const ALL: [Self; 3] = [Self::RunningAgent, Self::FinishedAgent, Self::User];

    /// The name that [`assert_replaced`] uses.
    pub fn name(self) -> &'static str {
        if self == Self::User { "user" } else { "/root/a" }
    }

    /// The root reads the file, and this author then gives it a text that the root has not seen.
    #[track_caller]
    pub fn writes(self, project: Project, path: &str, content: &str) -> Scene {
        eprintln!("{self:?} writes {path}: {content:?}");
        let scene = Scene::of(project);
        scene.root.read(path);
        if self == Self::User {
            scene.project.write(path, content);
            settle(&scene.project, &scene.client);
            return scene;
        }
        let child = scene.spawn("a");
        child.read(path);
        assert_ok(&child.write(path, content));
        if self == Self::FinishedAgent {
            scene.finish(&child, "done");
        }
        scene
    }

    /// As [`Self::writes`], with the line `THEIRS` added to `f.txt`.
    #[track_caller]
    pub fn adds_line(self, project: Project) -> Scene {
        self.writes(project, FILE, &lines(&[THEIRS]))
    }
}

/// For [`lines`]: a line is added after line 2.
pub const THEIRS: (usize, &str) = (2, "line 2\nTHEIRS");

/// Runs a script that must work, as the user does in a terminal.
#[track_caller]
pub fn user_runs(project: &Project, script: &str) {
    let output = Command::new("bash")
        .args(["-ec", script])
        .envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")])
        .current_dir(&project.workspace)
        .output()
        .unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
}

/// Commits every file on `main`, and adds a branch `other` on which line 10 of `f.txt` is `OTHER`.
pub fn with_branch(project: Project) -> Project {
    let script = "git init -b main; git config user.name test; git config user.email test@example.com
        git add .; git commit -m first
        git switch -c other; sed 's/^line 10$/OTHER/' f.txt > new; mv new f.txt; git commit -am other
        git switch main";
    user_runs(&project, script);
    project
}

/// Ends the root's turn, compacts its history, and starts its next turn.
#[track_caller]
pub fn compact(scene: &Scene) {
    scene.end_turn("done");
    scene.client.request("thread/compact", json!({"threadId": scene.thread}));
    scene.end_turn("notes");
    scene.next_turn("go on");
}

/// Has the agent take a step, and returns the notices and mail that it gets there.
#[track_caller]
pub fn news(agent: &Puppet) -> String {
    let known = agent.request().entries.len();
    agent.call("list_files", json!({"glob": "nothing"}));
    let request = agent.request();
    let messages = request.entries[known..].iter().filter_map(|entry| match entry {
        Entry::Text { text, .. } => Some(text.as_str()),
        _ => None,
    });
    messages.collect::<Vec<_>>().join("\n")
}

/// Newest first.
pub fn replacements(client: &Client) -> Vec<Value> {
    client.list("replacement/list", json!({}))
}

/// Asserts all replacements, oldest first, each as `WRITER over AUTHOR in PATH: -removed +brought back`.
/// One whose writer had seen the lines ends in `(seen)`. An outside program is called `user` too.
#[track_caller]
pub fn assert_replaced(client: &Client, expected: &[&str]) {
    let describe = |row: &Value| {
        let list = |field: &str| row[field].as_array().unwrap().iter();
        let names = |field| Vec::from_iter(list(field).map(|it| it["agentPath"].as_str().unwrap_or("user")));
        let (writers, authors) = (names("writers").join(" or "), names("authors").join(" or "));
        let mut words = vec![format!("{writers} over {authors} in {}:", text(&row["path"]))];
        words.extend(list("removed").map(|line| format!("-{}", text(&line["text"]))));
        words.extend(list("broughtBack").map(|line| format!("+{}", text(&line["text"]))));
        words.extend((row["wasSeen"] == true).then(|| "(seen)".into()));
        words.join(" ")
    };
    assert_eq!(Vec::from_iter(replacements(client).iter().rev().map(describe)), expected);
}

/// Asserts that one conflict is open, over a write that stays, and that it proposes this text.
#[track_caller]
pub fn assert_proposes(client: &Client, path: &str, proposed: &str) {
    let conflict = only_conflict(client);
    assert_fits(&conflict, json!({"kind": "overwritten", "path": path}));
    assert_eq!(client.content(&conflict["proposed"]), proposed);
}
