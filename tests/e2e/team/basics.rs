//! Spawning, forks, mail and results.

use super::*;

#[test]
fn a_result_wakes_a_waiting_parent_and_reaches_it_once() {
    for format in Format::ALL {
        let scene = Scene::of(Project::new().format(format));
        let child = scene.spawn("a");
        let spawned =
            scene.client.wait("agent/spawned", json!({"path": "/root/a", "parentId": scene.thread}));
        scene.root.begin("wait_agent", json!({}));
        child.write("made.txt", "made\n");
        let result = scene.finish(&child, "CHILD-ANSWER");
        assert_fits(
            &result,
            json!({"threadId": spawned["threadId"], "status": "completed", "files": ["made.txt"]}),
        );
        assert_has(text(&result["text"]), &["CHILD-ANSWER"]);
        assert_ok(&scene.root.output());
        assert_has(&scene.root.request().text(), &["CHILD-ANSWER", "made.txt"]);

        assert_ok(&scene.root.call("wait_agent", json!({})));
        scene.end_turn("done");
        scene.next_turn("again");
        assert_eq!(scene.root.request().count("CHILD-ANSWER"), 1);
        assert_eq!(scene.client.seen("agent/result").len(), 1);
    }
}

#[test]
fn a_full_fork_inherits_the_conversation_and_an_empty_one_only_its_task() {
    let scene = Scene::of(Project::new().file("a.txt", "TOOL-OUTPUT\n"));
    scene.root.answer(Reply::say("COMMENTARY").and_call("read_file", json!({"path": "a.txt"})));
    scene.end_turn("FIRST-ANSWER");
    scene.next_turn("SECOND-PROMPT");
    for (name, fork_turns, inherits) in
        [("all", json!("all"), true), ("unset", json!(null), true), ("none", json!("none"), false)]
    {
        let arguments = json!({"task_name": name, "message": "THE-TASK", "fork_turns": fork_turns});
        let path = format!("/root/{name}");
        assert_has(&scene.root.call("spawn_agent", arguments), &[&path]);
        let request = scene.project.agent(&path).request();
        assert_has(&request.text(), &[&path]);
        assert_eq!(request.count("THE-TASK"), 1);
        for earlier in [Scene::PROMPT, "FIRST-ANSWER", "SECOND-PROMPT"] {
            assert_eq!(request.has(earlier), inherits, "{name}: {earlier}");
        }
        assert!(request.outputs().is_empty() && !request.has("COMMENTARY"), "{request:#?}");
    }
}

#[test]
fn a_name_is_taken_once() {
    let scene = Scene::new();
    let spawn = ("spawn_agent", json!({"task_name": "twin", "message": "work"}));
    let [first, second] = scene.root.calls([spawn.clone(), spawn]);
    assert_ok(&first);
    assert_refused(&second, &["/root/twin"]);
    assert_eq!(scene.client.list("agent/list", json!({"threadId": scene.thread})).len(), 1);
}

#[test]
fn messages_arrive_at_the_next_step_in_order() {
    let scene = Scene::new();
    let [a, b] = ["a", "b"].map(|name| scene.spawn(name));
    assert_refused(&a.call("send_message", letter("b", "lost")), &["/root/b"]);
    assert_refused(&a.call("send_message", letter("/root/b", "")), &["empty"]);
    for message in ["NOTE-1", "NOTE-2"] {
        assert_ok(&a.call("send_message", letter("/root/b", message)));
    }
    let sent = json!({"kind": "message", "author": "/root/a", "recipient": "/root/b", "text": "NOTE-1"});
    let queued = scene.client.wait("agent/mail", json!({"state": "queued", "mail": sent}));

    b.call("list_files", json!({}));
    scene.client.wait("agent/mail", json!({"state": "delivered", "mailId": queued["mailId"]}));
    let seen = b.request().text();
    assert_eq!(seen.matches("NOTE-").count(), 2);
    assert!(seen.find("NOTE-1") < seen.find("NOTE-2") && seen.contains("/root/a"), "{seen}");
}

#[test]
fn a_message_waits_for_an_idle_child_and_a_followup_wakes_it() {
    let scene = Scene::new();
    let child = scene.spawn("a");
    assert_refused(&child.call("followup_task", letter("/root", "work")), &["root"]);
    scene.finish(&child, "FIRST-ANSWER");
    assert_ok(&scene.root.call("send_message", letter("a", "QUIET-NOTE")));
    assert_fits(&scene.describe(&child), json!({"status": "completed", "unreadMail": 1}));

    assert_ok(&scene.root.call("followup_task", letter("a", "SECOND-TASK")));
    assert_has(&child.request().text(), &["FIRST-ANSWER", "QUIET-NOTE", "SECOND-TASK"]);
    scene.finish(&child, "SECOND-ANSWER");
    scene.root.call("wait_agent", json!({}));
    assert_eq!(["FIRST-ANSWER", "SECOND-ANSWER"].map(|answer| scene.root.request().count(answer)), [1, 1]);
}

#[test]
fn mail_and_results_survive_a_kill() {
    let mut scene = Scene::new();
    let child = scene.spawn("a");
    scene.root.call("send_message", letter("a", "QUEUED-NOTE"));
    scene.end_turn("done");
    scene.finish(&child, "LATE-ANSWER");
    assert_eq!(scene.describe(&scene.root)["status"], "completed", "a result wakes no idle parent");
    scene.crash_and_resume();

    scene.next_turn("again");
    assert_eq!(scene.root.request().count("LATE-ANSWER"), 1);
    assert_ok(&scene.root.call("followup_task", letter("a", "more")));
    assert_eq!(child.request().count("QUEUED-NOTE"), 1);
}

#[test]
fn a_failed_child_tells_its_parent_why() {
    let scene = Scene::new();
    let child = scene.spawn("a");
    scene.root.begin("wait_agent", json!({}));
    child.answer(Reply::fail(400, "CAUSE-OF-FAILURE"));
    scene.client.wait("agent/result", json!({"path": "/root/a", "status": "errored"}));
    assert_eq!(scene.root.request().count("CAUSE-OF-FAILURE"), 1);
}

#[test]
fn a_wait_ends_on_its_timeout_or_on_user_input_and_stops_no_child() {
    let scene = Scene::new();
    let child = scene.spawn("a");
    assert_ok(&scene.root.call("wait_agent", json!({"timeout_ms": 1})));
    scene.root.begin("wait_agent", json!({"targets": ["a"]}));
    scene.client.request("turn/steer", input(&scene.thread, "STEERING"));
    assert!(scene.root.request().has("STEERING"));
    assert_eq!(scene.describe(&child)["status"], "running");
}

#[test]
fn agents_are_listed_for_the_model_and_the_client() {
    let scene = Scene::new();
    let [a, b] = ["a", "b"].map(|name| scene.spawn(name));
    a.call("spawn_agent", json!({"task_name": "deep", "message": "work"}));
    scene.project.agent("/root/a/deep").request();
    scene.finish(&b, "done");

    assert_has(
        &scene.root.call("list_agents", json!({})),
        &["/root/a/deep", "/root/b", "running", "completed"],
    );
    let below_a = scene.root.call("list_agents", json!({"path_prefix": "/root/a"}));
    assert!(below_a.contains("/root/a/deep") && !below_a.contains("/root/b"), "{below_a}");
    assert_fits(
        &json!(scene.client.list("agent/list", json!({"threadId": scene.thread, "limit": 2}))),
        json!([
            {"path": "/root/a", "parentId": scene.thread, "status": "running"},
            {"path": "/root/a/deep", "parentId": scene.thread_of(&a), "status": "running"},
            {"path": "/root/b", "parentId": scene.thread, "status": "completed"},
        ]),
    );
}

#[test]
fn more_children_than_slots_all_report_once() {
    const CHILDREN: usize = 20;
    let project = Project::new().config("limits.max_running = 3");
    project.model.script(|request| {
        let spawn = |number| ("spawn_agent", json!({"task_name": format!("c{number}"), "message": "work"}));
        Some(match request.agent.as_str() {
            "/root" if request.outputs().is_empty() => Reply::calls((0..CHILDREN).map(spawn)),
            "/root" if request.count("ANSWER-OF") < CHILDREN => Reply::call("wait_agent", json!({})),
            "/root" => return None,
            child => Reply::say(&format!("ANSWER-OF {child}.")),
        })
    });
    let scene = Scene::of(project);
    for number in 0..CHILDREN {
        assert_eq!(scene.root.request().count(&format!("ANSWER-OF /root/c{number}.")), 1);
    }
    scene.end_turn("done");
    assert_fits(
        &scene.client.request("server/status", json!({})),
        json!({"slotsInUse": 0, "queuedTurns": 0}),
    );
}
