//! What a child inherits: turns, authority, and no copy of either.

use super::*;

/// Has `parent` spawn a child, and returns it.
fn fork(scene: &Scene, parent: &Puppet, name: &str, turns: Value) -> Puppet {
    assert_ok(
        &parent.call("spawn_agent", json!({"task_name": name, "message": "task", "fork_turns": turns})),
    );
    scene.project.agent(&format!("{}/{name}", parent.path))
}

/// The words of the form `ASK-1` in an agent's request, which has one environment and one identity.
fn inherited(agent: &Puppet) -> String {
    let request = agent.request();
    assert_eq!([request.count("[Environment]"), request.count("a child agent started by")], [1, 1]);
    let text = request.text();
    let is_marked = |line: &&str| ["ASK-", "SAY-", "STEER-", "ASIDE-"].iter().any(|it| line.starts_with(it));
    text.lines().filter(is_marked).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_fork_counts_turns_through_its_ancestors_and_is_the_same_after_a_restart() {
    let mut scene = Scene::new();
    scene.end_turn("SAY-1");
    scene.next_turn("ASK-2");
    scene.client.request("turn/steer", input(&scene.thread, "STEER-2"));
    scene.root.answer(Reply::say("ASIDE-2").and_call("list_agents", json!({})));
    scene.end_turn("SAY-2");
    scene.next_turn("ASK-3");
    assert_eq!(inherited(&fork(&scene, &scene.root, "one", json!(1))), "ASK-3");
    assert_eq!(inherited(&fork(&scene, &scene.root, "many", json!("99"))), "SAY-1 ASK-2 STEER-2 SAY-2 ASK-3");
    let child = fork(&scene, &scene.root, "two", json!("2"));
    assert_eq!(inherited(&child), "ASK-2 STEER-2 SAY-2 ASK-3");

    scene.finish(&child, "SAY-4");
    assert_ok(&scene.root.call("followup_task", letter("two", "more")));
    scene.end_turn("SAY-3");
    assert_eq!(inherited(&fork(&scene, &child, "all", json!("all"))), "ASK-2 STEER-2 SAY-2 ASK-3 SAY-4");
    let grandchild = fork(&scene, &child, "three", json!(3));
    assert_eq!(inherited(&grandchild), "ASK-3 SAY-4");

    scene.crash_and_resume();
    scene.client.start_turn(&scene.thread_of(&grandchild), "ASK-5");
    assert_eq!(inherited(&grandchild), "ASK-3 SAY-4 ASK-5");
}

#[test]
fn a_full_fork_of_a_child_that_has_not_begun_is_told_its_environment() {
    let scene = Scene::of(Project::new().config("limits.max_running = 1"));
    let first = scene.spawn("first");
    let queued = scene.thread_of(&fork(&scene, &scene.root, "queued", json!(1)));
    scene.client.request("agent/spawn", json!({"threadId": queued, "taskName": "a", "message": "task"}));
    scene.finish(&first, "done");
    scene.project.agent("/root/queued").say("done");
    assert_eq!(inherited(&scene.project.agent("/root/queued/a")), "");
}

#[test]
fn an_explorers_child_cannot_write_whoever_wakes_it() {
    let scene = Scene::new();
    let arguments =
        json!({"task_name": "a", "message": "look", "fork_turns": "none", "agent_type": "explorer"});
    assert_ok(&scene.root.call("spawn_agent", arguments));
    let child = fork(&scene, &scene.project.agent("/root/a"), "b", json!("none"));
    assert_refused(&child.write("file", "x"), &["read-only"]);
    scene.finish(&child, "done");
    assert_ok(&scene.root.call("followup_task", letter("a/b", "write it")));
    assert_refused(&child.write("file", "x"), &["read-only"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_hundred_forks_of_five_megabytes_copy_none_of_it() {
    const HISTORY: usize = 5 << 20;
    let scene = Scene::of(Project::new().config("[limits]\nmax_queued = 100\nmax_resident = 100"));
    for _ in 0..5 {
        scene.end_turn("noted");
        scene.next_turn(&"words ".repeat(HISTORY / 5 / 6 + 1));
    }
    let footprint = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", scene.client.pid())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).unwrap();
        let sql = "SELECT CAST(page_count * page_size AS TEXT) FROM pragma_page_count, pragma_page_size";
        let disk: usize = column(&database(&scene.project), sql)[0].parse().unwrap();
        (peak.trim().parse::<usize>().unwrap() << 10, disk)
    };
    let before = footprint();
    scene.project.model.script(|request| Some(Reply::say(&request.headers["content-length"])));
    for index in 0..100 {
        scene.client.send(
            "agent/spawn",
            json!({"threadId": scene.thread, "taskName": index.to_string(), "message": "task"}),
        );
    }
    for _ in 0..100 {
        let sent: usize = text(&scene.client.wait("agent/result", json!({}))["text"]).parse().unwrap();
        assert!(sent > HISTORY);
    }
    assert_fits(&status(&scene.client), json!({"loadedThreads": 101}));
    let after = footprint();
    let (memory, disk) = (after.0.saturating_sub(before.0), after.1 - before.1);
    println!("peak memory grew by {} KiB, and the database by {} KiB", memory >> 10, disk >> 10);
    assert!(memory < 5 * HISTORY && disk < HISTORY / 5);
}
