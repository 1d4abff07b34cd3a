//! Starting, listing, reading and resuming threads, in one process and across several.

use crate::support::*;

#[test]
fn threads_are_listed_newest_first_in_pages() {
    let project = Project::new();
    project.model.script(|_| Some(Reply::say("ok")));
    let client = project.serve();
    let mut expected = Vec::new();
    for number in 0..5 {
        let (thread, prompt) = (client.start_thread(), format!("task {number}"));
        client.start_turn(&thread, &prompt);
        client.turn_end(&thread);
        expected.insert(0, json!({"id": thread, "name": prompt, "status": "completed"}));
    }
    assert_fits(&client.request("thread/list", json!({"limit": 2}))["data"], json!(expected[..2]));
    assert_fits(&json!(client.list("thread/list", json!({"limit": 2}))), json!(expected));
}

#[test]
fn a_history_is_what_the_notifications_showed() {
    let scene = Scene::of(Project::new().file("a.txt", "ALPHA\n"));
    scene.root.answer(Reply::say("Looking.").and_call("read_file", json!({"path": "a.txt"})));
    scene.end_turn("It says alpha.");

    let mut history = scene.client.list("thread/read", json!({"threadId": scene.thread, "limit": 2}));
    let mut shown: Vec<_> = scene.client.seen("item/completed").iter().map(|it| it["item"].clone()).collect();
    let backwards =
        scene.client.list("thread/read", json!({"threadId": scene.thread, "newestFirst": true, "limit": 2}));
    assert!(backwards.iter().rev().eq(&history));
    for items in [&mut history, &mut shown] {
        items.retain(|item| item["type"] != "context");
    }
    assert_eq!(history, shown);
    assert_has(text(&history[2]["output"]), &["ALPHA"]);
    assert_fits(
        &json!(history),
        json!([
            {"type": "userMessage", "text": Scene::PROMPT},
            {"type": "message", "text": "Looking.", "isFinal": false},
            {"type": "toolCall", "name": "read_file"},
            {"type": "message", "text": "It says alpha.", "isFinal": true},
        ]),
    );
}

#[test]
fn a_resumed_thread_continues_from_the_same_request() {
    for format in Format::ALL {
        let mut scene = Scene::of(Project::new().format(format).file("a.txt", "ALPHA\n"));
        scene.root.call("read_file", json!({"path": "a.txt"}));
        let (before, history) = (scene.root.request(), scene.client.history(&scene.thread));
        scene.end_turn("FIRST-ANSWER");
        scene.crash_and_resume();

        assert!(scene.client.history(&scene.thread).starts_with(&history));
        scene.next_turn("SECOND-PROMPT");
        let after = scene.root.request();
        assert!(after.entries.starts_with(&before.entries), "{before:#?}\n{after:#?}");
        assert_has(&after.text(), &["FIRST-ANSWER", "SECOND-PROMPT"]);
    }
}

#[test]
fn resuming_registers_children_and_loads_none() {
    let mut scene = Scene::new();
    let child = scene.spawn("a");
    scene.finish(&child, "CHILD-ANSWER");
    scene.end_turn("done");
    scene.crash_and_resume();
    let resumed = scene.client.request("thread/resume", json!({"threadId": scene.thread}));
    assert_fits(&resumed["agents"], json!([{"path": "/root/a", "status": "completed", "loaded": false}]));
    assert_eq!(scene.client.list("thread/list", json!({})).len(), 1, "only roots are listed");
}

#[test]
fn an_ephemeral_thread_is_not_stored() {
    let project = Project::new();
    let client = project.serve();
    let started = client.request("thread/start", json!({"ephemeral": true}));
    let thread = text(&started["thread"]["id"]);
    client.start_turn(thread, "forget this");
    project.agent("/root").say("ok");
    assert_eq!(client.turn_end(thread)["status"], "completed");
    client.stop();

    let client = project.serve();
    assert!(client.list("thread/list", json!({})).is_empty());
    assert_eq!(client.refusal("thread/resume", json!({"threadId": thread})).kind, "notFound");
}

#[test]
fn an_unknown_thread_is_not_found() {
    let project = Project::new();
    let client = project.serve();
    for method in ["thread/resume", "thread/read", "turn/start", "turn/steer", "turn/interrupt", "agent/list"]
    {
        let error = client.refusal(method, input("00000000-0000-7000-8000-000000000000", "go"));
        assert_eq!(error.kind, "notFound", "{method}: {error:?}");
    }
}

#[test]
fn a_second_process_reads_a_tree_and_owns_it_once_the_first_has_ended() {
    let scene = Scene::new();
    scene.end_turn("FIRST-ANSWER");
    let second = scene.project.serve();
    assert_eq!(second.history(&scene.thread), scene.client.history(&scene.thread));
    assert_eq!(second.refusal("thread/resume", json!({"threadId": scene.thread})).kind, "ownedElsewhere");

    scene.client.kill();
    second.request("thread/resume", json!({"threadId": scene.thread}));
    second.start_turn(&scene.thread, "go on");
    assert!(scene.root.request().has("FIRST-ANSWER"));
}
