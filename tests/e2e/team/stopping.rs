//! Interrupt, Stop, unload, close and resume.

use super::*;

/// `/root/a` and its child `/root/a/b`, both blocked on the model.
fn family(scene: &Scene) -> (Puppet, Puppet) {
    let (parent, child) = (scene.spawn("a"), scene.project.agent("/root/a/b"));
    assert_ok(&parent.call("spawn_agent", json!({"task_name": "b", "message": "task", "wake_parent": true})));
    child.request();
    (parent, child)
}

#[test]
fn an_interrupt_ends_one_turn_and_only_an_unknowing_parent_is_told() {
    let scene = Scene::new();
    let (parent, child) = family(&scene);
    assert_refused(&child.call("interrupt_agent", json!({"target": "/root/a"})), &["ancestor"]);
    assert_eq!(scene.root.call("interrupt_agent", json!({"target": "a"})), "Interrupted /root/a.");
    assert_fits(&scene.describe(&parent), json!({"status": "interrupted", "loaded": true, "edge": "open"}));
    assert_fits(&scene.describe(&child), json!({"status": "running"}));
    assert!(mail_in(&scene.root.request()).is_empty());

    parent.wait_hung_up();
    scene.client.request("turn/interrupt", json!({"threadId": scene.thread_of(&child)}));
    assert_ok(&scene.root.call("followup_task", letter("a", "again")));
    assert_has(&parent.request().text(), &["/root/a/b was interrupted", "the user stopped it", "again"]);
    assert!(scene.client.seen("agent/result").is_empty());
}

#[test]
fn stop_drops_queued_starts_and_wake_ups_and_keeps_mail() {
    let scene = Scene::of(Project::new().config("limits.max_running = 2"));
    let (parent, child) = family(&scene);
    let queued = spawn_under(&scene.client, &scene.thread, "queued");
    assert_ok(&scene.root.call("followup_task", letter("a", "would start a turn")));
    scene.client.request("turn/interrupt", json!({"threadId": scene.thread, "subtree": true}));

    assert_fits(&status(&scene.client), json!({"slotsInUse": 0, "queuedTurns": 0}));
    assert_fits(&scene.describe(&parent), json!({"status": "interrupted", "unreadMail": 2}));
    assert_fits(&scene.describe(&child), json!({"status": "interrupted", "edge": "open"}));
    assert_fits(&read_agent(&scene.client, &queued), json!({"status": "interrupted", "unreadMail": 1}));
    assert_eq!(scene.project.model.request_count("/root/queued"), 0);
}

#[test]
fn an_answer_that_beats_a_stop_wakes_nobody() {
    let scene = Scene::new();
    let (parent, child) = family(&scene);
    scene.finish(&parent, "left to my child");
    // So many items take many rounds of the event loop to announce, and the Stop lands between two.
    let part = |index: usize| {
        let content = json!([{"type": "output_text", "text": "part"}]);
        let item =
            json!({"type": "message", "id": format!("m{index}"), "role": "assistant", "content": content});
        format!(
            "data: {}\n\n",
            json!({"type": "response.output_item.done", "output_index": index, "item": item})
        )
    };
    let end = json!({"type": "response.completed", "response": {"status": "completed"}});
    let thread = scene.thread_of(&child);
    child.answer(Reply::raw(&format!("{}data: {end}\n\n", (0..1000).map(part).collect::<String>())));
    scene.client.wait("item/completed", json!({"threadId": thread, "item": {"type": "message"}}));
    scene.client.request("turn/interrupt", json!({"threadId": scene.thread, "subtree": true}));

    assert_fits(&scene.describe(&child), json!({"status": "completed"}));
    assert_fits(&status(&scene.client), json!({"slotsInUse": 0, "queuedTurns": 0}));
}

#[test]
fn an_unloaded_child_comes_back_unnoticed() {
    let scene = Scene::new();
    let child = scene.spawn("a");
    let thread = json!({"threadId": scene.thread_of(&child)});
    assert_eq!(scene.client.refusal("agent/unload", thread.clone()).kind, "wrongState");
    child.call("list_agents", json!({}));
    let before = child.request();
    scene.finish(&child, "answer");
    let unloaded = scene.client.request("agent/unload", thread);
    assert_fits(&unloaded["agent"], json!({"loaded": false, "edge": "open", "status": "completed"}));

    assert_ok(&scene.root.call("followup_task", letter("a", "more")));
    assert!(child.request().entries.starts_with(&before.entries));
}

#[test]
fn close_shuts_a_branch_down_until_it_is_resumed_even_across_a_restart() {
    let mut scene = Scene::new();
    let (parent, child) = family(&scene);
    assert_eq!(scene.root.call("close_agent", json!({"target": "a"})), "Closed /root/a.");
    assert_eq!(scene.root.request().count("Status: shutdown"), 1);
    scene.crash_and_resume();
    scene.next_turn("go on");
    assert_fits(&scene.describe(&parent), json!({"status": "shutdown", "edge": "closed", "loaded": false}));
    assert_fits(&scene.describe(&child), json!({"status": "shutdown", "edge": "open", "loaded": false}));
    assert!(scene.client.list("agent/list", json!({"threadId": scene.thread})).is_empty());
    for (tool, arguments) in [
        ("followup_task", letter("a/b", "task")),
        ("resume_agent", json!({"target": "a/b"})),
        ("spawn_agent", json!({"task_name": "a", "message": "task"})),
    ] {
        assert_refused(&scene.root.call(tool, arguments), &["/root/a ", "resume"]);
    }

    assert_ok(&scene.root.call("resume_agent", json!({"target": "a"})));
    assert_eq!(scene.client.list("agent/list", json!({"threadId": scene.thread})).len(), 2);
    assert_ok(&scene.root.call("followup_task", letter("a", "again")));
    assert_has(
        &parent.request().text(),
        &["TASK-OF-a", "[Result from /root/a/b]\nStatus: shutdown", "again"],
    );
}
