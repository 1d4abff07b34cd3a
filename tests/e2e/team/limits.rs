//! Slots, the queue, residency, the size of a tree and its token budget.

use std::collections::HashSet;

use super::*;

fn spawn_call(name: impl ToString) -> (&'static str, Value) {
    ("spawn_agent", json!({"task_name": name.to_string(), "message": "task"}))
}

#[test]
fn finished_children_hold_no_slot() {
    let scene = Scene::of(Project::new().config("[limits]\nmax_running = 2\nmax_queued = 0"));
    scene.spawn("busy");
    for index in 0..12 {
        scene.finish(&scene.spawn(&format!("done_{index}")), "done");
    }
    scene.spawn("new");
    let [excess] = scene.root.calls([spawn_call("excess")]);
    assert_refused(&excess, &["max_running = 2", "max_queued = 0"]);
}

#[test]
fn queued_turns_start_in_order() {
    let scene = Scene::of(Project::new().config("[limits]\nmax_running = 1\nmax_queued = 2"));
    let [_, queued, _, excess] = scene.root.calls(["c", "b", "a", "excess"].map(spawn_call));
    assert_has(&queued, &["queued"]);
    assert_refused(&excess, &["queue is full"]);
    for (name, behind) in [("c", 2), ("b", 1), ("a", 0)] {
        let child = scene.project.agent(&format!("/root/{name}"));
        child.request();
        assert_fits(&status(&scene.client), json!({"slotsInUse": 1, "queuedTurns": behind}));
        scene.finish(&child, "done");
    }
}

#[test]
fn limits_of_one_do_not_deadlock() {
    for (size, deepest) in [(1, "/root/a"), (3, "/root/a/a/a")] {
        let project = Project::new().config(&format!(
            "[limits]\nmax_running = 1\nmax_queued = 1\nmax_resident = 1\nmax_mail = 1\nmax_agents = {size}\nmax_depth = {size}"
        ));
        project.model.script(|request| {
            Some(match request.outputs().len() {
                _ if !request.offers("spawn_agent") => Reply::say(&format!("from {}", request.agent)),
                0 => Reply::calls([spawn_call("a"), ("wait_agent", json!({}))]),
                _ => Reply::say(mail_in(request).last().unwrap()),
            })
        });
        let client = project.serve();
        let root = client.start_thread();
        client.start_turn(&root, "delegate");
        assert_eq!(client.turn_end(&root)["status"], "completed");
        assert_has(text(&client.history(&root).last().unwrap()["text"]), &[&format!("\n\nfrom {deepest}")]);
        assert_fits(&status(&client), json!({"slotsInUse": 0, "loadedThreads": 2}));
    }
}

#[test]
fn the_default_limits_bound_a_runaway_tree_and_stop_ends_all_of_it() {
    let project = Project::new();
    // Each agent spawns at every step, and so is spawning when the Stop lands.
    project.model.script(|request| {
        let made = request.outputs().len();
        Some(match request.offers("spawn_agent") && (made < 6 || request.agent == "/root") {
            true => Reply::calls((made..made + 3).map(spawn_call)),
            false => Reply::say("done"),
        })
    });
    for (stop_at, least) in [("Spawned /root/1/", 4), ("max_agents", 128)] {
        let client = project.serve();
        let root = client.start_thread();
        client.start_turn(&root, "multiply");
        client.wait_where("item/completed", |it| {
            it["item"]["output"].as_str().is_some_and(|it| it.contains(stop_at))
        });
        client.request("turn/interrupt", json!({"threadId": root, "subtree": true}));

        let agents = client.list("agent/list", json!({"threadId": root}));
        assert!((least..=128).contains(&agents.len()), "{}", agents.len());
        for agent in &agents {
            assert!(["completed", "interrupted"].contains(&text(&agent["status"])), "{agent}");
            assert!(text(&agent["path"]).matches('/').count() <= 4, "{agent}");
        }
        assert_fits(&status(&client), json!({"slotsInUse": 0, "queuedTurns": 0}));
    }
}

#[test]
fn a_child_that_spends_the_budget_is_no_success_and_its_parent_learns_why() {
    let scene = Scene::of(Project::new().config("limits.max_tokens = 1000"));
    let child = scene.spawn("a");
    // The same input, sent again, is not counted again.
    for _ in 0..3 {
        child.answer(Reply::call("list_agents", json!({})).usage(600, 1));
    }
    child.request();
    begin_wait(&scene.client, &scene.root, json!({}));
    child.answer(Reply::call("list_agents", json!({})).usage(600, 500));
    for thread in [&scene.thread_of(&child), &scene.thread] {
        let turn = scene.client.turn_end(thread);
        assert_eq!(turn["status"], "interrupted");
        assert_has(text(&turn["reason"]), &["max_tokens = 1000"]);
    }
    assert!(scene.client.seen("agent/result").is_empty());
    scene.next_turn("go on");
    assert_has(&scene.root.request().text(), &["/root/a was interrupted", "token budget is spent"]);
}

#[test]
fn the_least_recently_used_child_is_unloaded() {
    let scene = Scene::of(Project::new().config("limits.max_resident = 2"));
    let (newer, older) = (scene.spawn("newer"), scene.spawn("older"));
    scene.finish(&older, "done");
    assert_ok(&scene.root.call("send_message", letter("older", "unread mail pins nothing")));
    scene.finish(&newer, "done");
    scene.spawn("third");
    assert_fits(&scene.describe(&older), json!({"loaded": false, "edge": "open", "unreadMail": 1}));
    assert_fits(&scene.describe(&newer), json!({"loaded": true}));
}

#[test]
fn a_thousand_agents_stay_within_max_resident_and_resume_unloaded() {
    let mut scene =
        Scene::of(Project::new().config("[limits]\nmax_agents = 1000\nmax_queued = 1000\nmax_resident = 16"));
    scene.project.model.script(|_| Some(Reply::say("done")));
    scene.root.answer(Reply::calls((0..1000).map(spawn_call)));
    // In stages, so that no single wait spans the whole run.
    for last in (99..1000).step_by(100) {
        scene.client.wait("agent/result", json!({"path": format!("/root/{last}")}));
    }
    scene.client.wait("thread/quiet", json!({}));
    let (statuses, mut loaded) = (scene.client.seen("agent/status"), HashSet::new());
    for agent in statuses.iter().filter(|agent| agent["path"] != "/root") {
        let path = text(&agent["path"]);
        _ = if agent["loaded"] == true { loaded.insert(path) } else { loaded.remove(path) };
        assert!(loaded.len() <= 16);
    }

    scene.crash_and_resume();
    let agents = scene.client.list("agent/list", json!({"threadId": scene.thread}));
    assert_eq!(agents.iter().filter(|agent| agent["status"] == "completed").count(), 1000);
    assert_fits(&status(&scene.client), json!({"loadedThreads": 0}));
}
