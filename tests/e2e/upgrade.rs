//! State that a released build wrote is whole after an upgrade.
//!
//! `fixtures/format-2.sql` holds this story. Every file but `new.txt` began as twenty numbered lines.
//!
//! 1. The root read `f.txt`, `refused.txt` and three lines of `partial.txt`, and spawned `a` and `b`.
//! 2. `a` edited `f.txt` and created `new.txt`. A command of `b` and an outside program changed `f.txt`.
//! 3. An outside program changed `refused.txt`, so the root's rewrite of it became conflict 1.
//! 4. `b` edited `overwritten.txt`, and an outside program saved over that, which opened conflict 2.
//! 5. `a` finished. The root sent it a message and ended its own turn. Then `b` finished.

use std::fs;

use crate::ledger::{FILE, assert_no_conflict, changes, conflicts, lines};
use crate::support::*;

const EDITS: [(usize, &str); 3] = [(2, "TOOL"), (6, "COMMAND"), (10, "OUTSIDE")];

/// A server on the old database and its files. The root is resumed, and idle.
fn upgraded() -> Scene {
    let project = Project::new()
        .file(FILE, lines(&EDITS))
        .file("new.txt", "new\n")
        .file("refused.txt", lines(&[(2, "THEIRS")]))
        .file("overwritten.txt", lines(&[(15, "SAVED")]))
        .file("partial.txt", lines(&[]));
    // The name of the state's folder depends on the workspace's path, so a first run makes the folder.
    project.serve().stop();
    let folder = fs::read_dir(project.home.join("workspaces")).unwrap().next().unwrap().unwrap().path();
    fs::remove_dir_all(&folder).unwrap();
    fs::create_dir(&folder).unwrap();
    let database = rusqlite::Connection::open(folder.join("state.db")).unwrap();
    database.execute_batch(include_str!("fixtures/format-2.sql")).unwrap();
    drop(database);

    let client = project.serve();
    let [root] = client.list("thread/list", json!({})).try_into().expect("one thread is stored");
    assert_fits(&root, json!({"name": Scene::PROMPT, "status": "completed"}));
    client.request("thread/resume", json!({"threadId": root["id"]}));
    Scene { thread: text(&root["id"]).into(), root: project.agent("/root"), client, project }
}

fn thread_of(scene: &Scene, path: &str) -> String {
    scene.thread_of(&scene.project.agent(path))
}

#[test]
fn threads_keep_their_children_and_their_items() {
    let scene @ Scene { client, thread, .. } = &upgraded();
    assert_fits(
        &json!(client.list("agent/list", json!({"threadId": thread}))),
        json!([
            {"path": "/root/a", "nickname": "Twill", "status": "completed", "unreadMail": 1},
            {"path": "/root/b", "nickname": "Satin", "status": "completed", "unreadMail": 0},
        ]),
    );
    for (thread, count, facts) in [
        (thread.clone(), 12, [Scene::PROMPT, "[lines 1 to 3 of 20", "ANSWER-OF-a", "ANSWER-OF-root"]),
        (thread_of(scene, "/root/a"), 6, ["TASK-OF-a", "Updated f.txt.", "Created new.txt.", "ANSWER-OF-a"]),
        (thread_of(scene, "/root/b"), 7, ["TASK-OF-b", "sed -i", "Updated overwritten.txt.", "ANSWER-OF-b"]),
    ] {
        let history = client.history(&thread);
        assert_eq!(history.len(), count);
        assert_has(&json!(history).to_string(), &facts);
    }
}

#[test]
fn unread_mail_arrives_once() {
    let mut scene = upgraded();
    for _ in 0..2 {
        scene.next_turn("go on");
        let request = scene.root.request();
        assert_eq!(["ANSWER-OF-root", "ANSWER-OF-a", "ANSWER-OF-b"].map(|it| request.count(it)), [1, 1, 1]);
        assert_ok(&scene.root.call("followup_task", json!({"target": "a", "message": "again"})));
        let request = scene.project.agent("/root/a").request();
        assert_eq!(["TASK-OF-a", "UNREAD-MESSAGE"].map(|it| request.count(it)), [1, 1]);
        scene.crash_and_resume();
    }
}

#[test]
fn changes_keep_their_authors_and_contents_and_none_is_added() {
    let Scene { client, .. } = &upgraded();
    let [a, b] = ["/root/a", "/root/b"].map(|path| json!({"agentPath": path}));
    let outside = json!({"kind": "external"});
    let expected = [
        (FILE, &a, "tool", Some(lines(&[])), lines(&EDITS[..1])),
        ("new.txt", &a, "tool", None, "new\n".into()),
        (FILE, &b, "command", Some(lines(&EDITS[..1])), lines(&EDITS[..2])),
        (FILE, &outside, "write", Some(lines(&EDITS[..2])), lines(&EDITS)),
        ("refused.txt", &outside, "write", Some(lines(&[])), lines(&[(2, "THEIRS")])),
        ("overwritten.txt", &b, "tool", Some(lines(&[])), lines(&[(5, "LOST")])),
        ("overwritten.txt", &outside, "write", Some(lines(&[(5, "LOST")])), lines(&[(15, "SAVED")])),
    ];
    let changes = changes(client);
    assert_eq!(changes.len(), expected.len(), "{changes:#?}");
    for (change, (path, author, cause, before, after)) in changes.iter().zip(expected) {
        assert_fits(change, json!({"path": path, "authors": [author], "cause": cause}));
        assert_eq!(change["before"].is_string().then(|| client.content(&change["before"])), before);
        assert_eq!(client.content(&change["after"]), after);
    }
}

#[test]
fn open_conflicts_can_be_resolved_either_way() {
    for (choice, refused, overwritten) in [("proposed", "MINE", "LOST"), ("current", "THEIRS", "line 5")] {
        let Scene { client, project, .. } = &upgraded();
        let authors = |agent: &str| json!([{"agentPath": agent}, {"kind": "external"}]);
        assert_fits(
            &json!(conflicts(client)),
            json!([
                {"id": 1, "path": "refused.txt", "kind": "refused", "authors": authors("/root")},
                {"id": 2, "path": "overwritten.txt", "kind": "overwritten", "authors": authors("/root/b")},
            ]),
        );
        for id in [1, 2] {
            client.request("conflict/resolve", json!({"conflictId": id, "choice": choice}));
        }
        assert_eq!(project.read("refused.txt"), lines(&[(2, refused), (10, "ALSO")]));
        assert_eq!(project.read("overwritten.txt"), lines(&[(5, overwritten), (15, "SAVED")]));
        assert_no_conflict(client);
    }
}

#[test]
fn a_stale_rewrite_is_merged_on_the_stored_base() {
    let scene @ Scene { root, project, .. } = &upgraded();
    scene.next_turn("go on");
    assert_ok(&root.write(FILE, &lines(&[(18, "MINE")])));
    assert_eq!(project.read(FILE), lines(&EDITS).replace("line 18", "MINE"));
}

#[test]
fn a_partial_read_still_allows_no_rewrite() {
    let scene @ Scene { root, project, .. } = &upgraded();
    scene.next_turn("go on");
    assert_refused(&root.write("partial.txt", "line 1\nMINE\nline 3\n"), &["not read", "line 4"]);
    assert_eq!(project.read("partial.txt"), lines(&[]));
}

#[test]
fn an_agents_work_can_be_undone() {
    let scene @ Scene { client, project, .. } = &upgraded();
    client.request("change/undo", json!({"threadId": thread_of(scene, "/root/a")}));
    assert_eq!(project.read(FILE), lines(&EDITS[1..]));
    assert!(!project.exists("new.txt"));
}
