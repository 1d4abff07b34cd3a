//! `kill -9` at random moments in a busy tree. `WARPWEFT_TEST_KILLS` sets how often.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use fastrand::Rng;

use super::*;

/// A fresh workspace after this many, so that histories stay short.
const KILLS_PER_TREE: u64 = 5;
const NAMES: [&str; 3] = ["a", "b", "c"];

/// What clients were told before they lost their servers.
#[derive(Default)]
struct Acknowledged {
    /// The ids of mail and of completed items.
    items: HashSet<String>,
    /// Texts that exactly one piece of mail or input must end with.
    texts: Vec<String>,
    agents: HashSet<String>,
}

fn token() -> String {
    static SERIAL: AtomicU64 = AtomicU64::new(0);
    format!("TOKEN{}X", SERIAL.fetch_add(1, Ordering::Relaxed))
}

/// Every agent spawns, writes, waits, runs commands and finishes at random. Each call has a token of its own.
fn keep_busy(project: &Project, seed: u64) {
    let (rng, log) = (parking_lot::Mutex::new(Rng::with_seed(seed)), project.home.join("commands"));
    std::fs::write(&log, "").unwrap();
    project.model.script(move |request| {
        let mut rng = rng.lock();
        if request.agent != "/root" && rng.u8(..4) == 0 {
            return Some(Reply::say(&token()));
        }
        let calls = (0..rng.u8(1..4)).map(|_| {
            let name = rng.choice(NAMES).unwrap();
            let target = rng.choice([name.into(), format!("/root/{name}"), "/root".into()]).unwrap();
            match rng.u8(..20) {
                0..4 => {
                    ("spawn_agent", json!({"task_name": name, "message": token(), "wake_parent": rng.bool()}))
                }
                4..9 => ("send_message", json!({"target": target, "message": token()})),
                9..14 => ("followup_task", json!({"target": target, "message": token()})),
                14 => ("wait_agent", json!({"timeout_ms": 5})),
                15 => ("interrupt_agent", json!({"target": target})),
                16 => ("close_agent", json!({"target": target})),
                17 | 18 => ("resume_agent", json!({"target": target})),
                _ => ("shell", json!({"command": format!("echo {} >> '{}'", token(), log.display())})),
            }
        });
        Some(Reply::calls(calls))
    });
}

#[test]
fn nothing_acknowledged_is_lost_or_doubled_by_kill_9() {
    let (kills, mut checked) = (setting("WARPWEFT_TEST_KILLS", 50), 0);
    for seed in 0..kills.div_ceil(KILLS_PER_TREE) {
        let project = Project::new()
            .format(Format::ALL[seed as usize % Format::ALL.len()])
            .config("limits.max_running = 3");
        keep_busy(&project, seed);
        let (mut rng, mut acknowledged) = (Rng::with_seed(seed), Acknowledged::default());
        let mut client = project.serve();
        let root = client.start_thread();
        for _ in 0..KILLS_PER_TREE {
            work_and_die(&client, &root, &mut rng, &mut acknowledged);
            project.model.wait_disconnected();
            client = project.serve();
            check_tree(&client, &root, &acknowledged);
            check_store(&project, &acknowledged);
        }
        checked += acknowledged.items.len();
    }
    println!("{kills} kills; {checked} acknowledged items, each stored once");
}

fn work_and_die(client: &Client, root: &str, rng: &mut Rng, acknowledged: &mut Acknowledged) {
    let prompt = token();
    client.start_turn(root, &prompt);
    acknowledged.texts.push(prompt);
    // Each open child asks the model again, and the scripted model rejects a request that is not valid.
    for child in client.list("agent/list", json!({"threadId": root})) {
        let params =
            json!({"threadId": root, "target": child["path"], "message": token(), "triggerTurn": true});
        match client.try_request("agent/send", params) {
            Ok(sent) => drop(acknowledged.items.insert(text(&sent["mailId"]).into())),
            Err(error) => assert_has(&error.message, &["is closed"]),
        }
    }
    for _ in 0..rng.usize(..60) {
        client.wait("item/completed", json!({}));
    }
    // Not a wait for anything: it moves the kill off the edge of a notification.
    std::thread::sleep(Duration::from_micros(rng.u64(..5000)));
    client.kill();
    client.wait_exit();

    let field = |method, pointer| {
        client.seen(method).into_iter().map(move |params| text(params.pointer(pointer).unwrap()).to_owned())
    };
    acknowledged.items.extend(field("agent/mail", "/mailId").chain(field("item/completed", "/item/id")));
    acknowledged.texts.extend(field("agent/result", "/text").filter(|text| text.starts_with("TOKEN")));
    acknowledged.agents.extend(field("agent/spawned", "/threadId"));
    let errored = client.seen("turn/completed").into_iter().find(|end| end["turn"]["status"] == "errored");
    assert_eq!(errored, None);
}

fn check_tree(client: &Client, root: &str, acknowledged: &Acknowledged) {
    client.request("thread/resume", json!({"threadId": root}));
    let agents = client.list("agent/list", json!({"threadId": root, "edges": "all"}));
    let ids: HashSet<String> = agents.iter().map(|agent| text(&agent["threadId"]).into()).collect();
    assert!(ids.is_superset(&acknowledged.agents), "an agent is lost");
    for agent in agents {
        assert!(["completed", "interrupted", "shutdown"].contains(&text(&agent["status"])), "{agent}");
    }
    assert_fits(&status(client), json!({"slotsInUse": 0, "queuedTurns": 0, "loadedThreads": 0}));
}

fn check_store(project: &Project, acknowledged: &Acknowledged) {
    let db = database(project);
    assert_eq!(column(&db, "PRAGMA integrity_check"), ["ok"]);
    let rows = column(&db, "SELECT item FROM items UNION ALL SELECT item FROM inbox");
    let items: Vec<Value> = rows.iter().map(|row| serde_json::from_str(row).unwrap()).collect();
    let ids: HashSet<String> = items.iter().map(|item| text(&item["id"]).into()).collect();
    assert_eq!(ids.len(), items.len(), "an item is stored twice");
    assert_eq!(acknowledged.items.difference(&ids).next(), None, "an acknowledged item is lost");

    let commands = std::fs::read_to_string(project.home.join("commands")).unwrap();
    let inputs = items.iter().filter(|item| item["type"] == "mail" || item["type"] == "userMessage");
    let mut effects = HashMap::new();
    for token in inputs.filter_map(|item| text(&item["text"]).lines().last()).chain(commands.lines()) {
        let count = effects.entry(token).or_insert(0);
        *count += 1;
        assert!(*count == 1 || !token.starts_with("TOKEN"), "{token} took effect twice");
    }
    for text in &acknowledged.texts {
        assert!(effects.contains_key(text.as_str()), "{text} is lost");
    }
    for call in items.iter().filter(|item| item["type"] == "toolCall" && item["output"].is_string()) {
        let arguments: Value = serde_json::from_str(text(&call["arguments"])).unwrap();
        if let Some(message) = arguments["message"].as_str() {
            assert_eq!(effects.contains_key(message), !text(&call["output"]).starts_with("Error:"), "{call}");
        }
    }
}

#[test]
fn a_call_cut_off_by_a_crash_has_an_unknown_outcome_and_is_not_run_again() {
    for format in Format::ALL {
        let mut scene = Scene::of(Project::new().format(format));
        let log = scene.project.home.join("commands");
        // The loop ends once nobody reads its output.
        let command = format!("echo ran >> '{}'; while echo BEGUN; do sleep 0.1; done", log.display());
        let later = json!({"path": "later.txt", "content": "x"});
        scene.root.answer(Reply::call("shell", json!({"command": command})).and_call("write_file", later));
        scene.client.wait_where("item/delta", |delta| text(&delta["text"]).contains("BEGUN"));
        scene.crash_and_resume();

        scene.next_turn("go on");
        assert_eq!(scene.root.request().count("outcome unknown"), 2);
        scene.end_turn("done");
        assert_eq!(std::fs::read_to_string(log).unwrap(), "ran\n");
        assert!(!scene.project.exists("later.txt"));
    }
}

#[test]
fn yesterdays_children_keep_their_paths_and_show_as_they_ended() {
    let mut scene = Scene::new();
    let (done, cut) = (scene.spawn("done"), scene.spawn("cut"));
    scene.finish(&done, "OLD-ANSWER");
    scene.crash_and_resume();
    assert_fits(&scene.describe(&done), json!({"status": "completed", "loaded": false}));
    assert_fits(&scene.describe(&cut), json!({"status": "interrupted", "loaded": false}));

    scene.next_turn("today");
    assert_eq!(scene.root.request().count("/root/cut was interrupted"), 1);
    assert_ok(&scene.root.call("followup_task", letter("done", "NEW-TASK")));
    assert_has(&done.request().text(), &["TASK-OF-done", "OLD-ANSWER", "NEW-TASK"]);
}

#[test]
fn the_tokens_of_a_turn_that_a_crash_cut_short_stay_counted() {
    let mut scene = Scene::new();
    scene.root.answer(Reply::call("list_agents", json!({})).usage(600, 7));
    scene.root.request();
    scene.crash_and_resume();
    assert_fits(&scene.describe(&scene.root)["usage"], json!({"inputTokens": 600, "outputTokens": 7}));
}
