//! A store that fails, fills up, is damaged, or is shared with another process.

use std::fs;
use std::process::Command;

use super::*;

/// Makes every such statement fail in the real database, until [`mend`].
fn sabotage(project: &Project, statement: &str) {
    let sql = format!("CREATE TRIGGER fault BEFORE {statement} BEGIN SELECT RAISE(ABORT, 'injected'); END");
    database(project).execute_batch(&sql).unwrap();
}

fn mend(project: &Project) {
    database(project).execute_batch("DROP TRIGGER fault").unwrap();
}

fn rows(project: &Project) -> Vec<String> {
    let sql =
        "SELECT hex(id) FROM threads UNION ALL SELECT hex(child) FROM edges UNION ALL SELECT item FROM inbox";
    column(&database(project), sql)
}

#[test]
fn a_failure_at_any_step_of_spawn_leaks_nothing() {
    let scene = Scene::of(Project::new().config("[limits]\nmax_running = 1\nmax_queued = 0\nmax_agents = 1"));
    let (client, before) = (&scene.client, rows(&scene.project));
    let refused = |extra: Value| {
        let mut params = json!({"threadId": scene.thread, "taskName": "a", "message": "task"});
        params.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        let error = client.refusal("agent/spawn", params);
        assert_eq!(rows(&scene.project), before, "{error:?}");
        assert_fits(&status(client), json!({"slotsInUse": 0, "queuedTurns": 0, "loadedThreads": 1}));
        assert!(client.list("agent/list", json!({"threadId": scene.thread, "edges": "all"})).is_empty());
        error
    };
    for (extra, fact) in [
        (json!({"message": " "}), "empty"),
        (json!({"taskName": "../a"}), "cannot name an agent"),
        (json!({"forkTurns": "some"}), "fork_turns"),
        (json!({"agentType": "worker"}), "full fork"),
        (json!({"agentType": "wizard", "forkTurns": "none"}), "wizard"),
        (json!({"model": "nowhere/x"}), "nowhere"),
        (json!({"writeScope": ["a["]}), "a["),
    ] {
        assert_has(&refused(extra).message, &[fact]);
    }
    for statement in [
        "INSERT ON threads",
        "INSERT ON edges",
        "INSERT ON inbox WHEN NOT NEW.is_mail",
        "INSERT ON inbox WHEN NEW.is_mail",
    ] {
        sabotage(&scene.project, statement);
        assert_eq!(refused(json!({})).kind, "storage");
        mend(&scene.project);
    }
    assert_eq!(client.seen("agent/spawned"), [Value::Null; 0]);
    let child = scene.spawn("a");
    assert_fits(&scene.describe(&child), json!({"status": "running", "nickname": "Twill"}));
}

#[test]
fn a_child_that_cannot_read_its_task_fails_and_keeps_it() {
    for statement in ["DELETE ON inbox", "INSERT ON items"] {
        let scene = Scene::of(Project::new().config("limits.max_running = 1"));
        sabotage(&scene.project, statement);
        let child = spawn_under(&scene.client, &scene.thread, "a");
        scene.client.wait("agent/result", json!({"status": "errored"}));
        assert_fits(&read_agent(&scene.client, &child), json!({"unreadMail": 1}));
        mend(&scene.project);
        assert_ok(&scene.root.call("followup_task", letter("a", "again")));
        assert_eq!(scene.project.agent("/root/a").request().count("TASK-OF-a"), 1);
    }
}

#[test]
fn a_result_that_could_not_be_stored_reaches_the_parent_at_its_next_step() {
    let scene = Scene::new();
    let child = scene.spawn("a");
    sabotage(&scene.project, "INSERT ON inbox");
    child.say("THE-ANSWER");
    assert_fits(&scene.client.turn_end(&scene.thread_of(&child)), json!({"status": "errored"}));
    mend(&scene.project);

    scene.root.call("list_agents", json!({}));
    assert_eq!(scene.root.request().count("THE-ANSWER"), 1);
    scene.client.wait("agent/result", json!({"path": child.path}));
    scene.end_turn("done");
    assert_fits(&scene.describe(&scene.root), json!({"unreadMail": 0}));
}

#[test]
fn a_result_that_is_stored_late_still_wakes_its_idle_parent() {
    let scene = Scene::new();
    assert_ok(
        &scene.root.call("spawn_agent", json!({"task_name": "a", "message": "go", "wake_parent": true})),
    );
    let child = scene.project.agent("/root/a");
    child.request();
    scene.end_turn("waiting");
    sabotage(&scene.project, "INSERT ON inbox");
    child.say("THE-ANSWER");
    assert_fits(&scene.client.turn_end(&scene.thread_of(&child)), json!({"status": "errored"}));
    mend(&scene.project);
    assert_eq!(scene.root.request().count("THE-ANSWER"), 1);
}

/// Ends the turn of a child that is owed another for a followup, while the store lets no turn start.
fn refuse_wake_up(scene: &Scene, child: &Puppet) {
    assert_ok(&scene.root.call("followup_task", letter("a", "THE-FOLLOWUP")));
    sabotage(&scene.project, "UPDATE OF turn ON threads WHEN NEW.turn IS NOT OLD.turn");
    scene.finish(child, "done");
    // The reply shows that the server has dealt with the end of the turn, and so has tried the start.
    assert_fits(&scene.describe(child), json!({"status": "completed", "unreadMail": 1}));
}

#[test]
fn a_followup_whose_turn_could_not_be_stored_starts_it_later() {
    let scene = Scene::new();
    let child = scene.spawn("a");
    refuse_wake_up(&scene, &child);
    mend(&scene.project);
    assert_eq!(child.request().count("THE-FOLLOWUP"), 1);
}

#[test]
fn a_followup_outlasts_a_turn_whose_end_could_not_be_stored() {
    let scene = Scene::new();
    let child = scene.spawn("a");
    assert_ok(&scene.root.call("followup_task", letter("a", "THE-FOLLOWUP")));
    sabotage(&scene.project, "INSERT ON inbox");
    child.say("done");
    scene.client.turn_end(&scene.thread_of(&child));
    assert_fits(&scene.describe(&child), json!({"status": "errored", "unreadMail": 1}));
    mend(&scene.project);
    assert_eq!(child.request().count("THE-FOLLOWUP"), 1);
}

#[test]
fn a_parent_whose_turn_could_not_be_stored_is_woken_later_and_the_tree_is_not_quiet_before() {
    let scene = Scene::new();
    assert_ok(
        &scene.root.call("spawn_agent", json!({"task_name": "a", "message": "go", "wake_parent": true})),
    );
    scene.end_turn("waiting");
    sabotage(&scene.project, "UPDATE OF turn ON threads WHEN NEW.turn IS NOT OLD.turn");
    scene.finish(&scene.project.agent("/root/a"), "THE-ANSWER");
    assert_fits(&scene.describe(&scene.root), json!({"status": "completed", "unreadMail": 1}));
    mend(&scene.project);
    assert_eq!(scene.root.request().count("THE-ANSWER"), 1);
    assert_eq!(scene.client.seen("thread/quiet"), [Value::Null; 0]);
}

#[test]
fn an_agent_that_is_owed_a_turn_is_waited_for() {
    let scene = Scene::new();
    let child = scene.spawn("a");
    refuse_wake_up(&scene, &child);
    begin_wait(&scene.client, &scene.root, json!({"targets": ["a"]}));
    mend(&scene.project);
    scene.finish(&child, "SECOND-ANSWER");
    assert_eq!(scene.root.request().count("SECOND-ANSWER"), 1);
}

#[test]
fn a_tree_that_is_owed_a_turn_stays_loaded_though_a_lasting_failure_makes_it_quiet() {
    let scene = Scene::new();
    let child = scene.spawn("a");
    refuse_wake_up(&scene, &child);
    scene.end_turn("done");
    scene.client.wait("thread/quiet", json!({}));
    scene.client.request("agent/unload", json!({"threadId": scene.thread}));
    mend(&scene.project);
    assert_eq!(child.request().count("THE-FOLLOWUP"), 1);
}

#[test]
fn a_compaction_does_not_stand_in_for_the_turn_that_is_owed() {
    let scene = Scene::new();
    let child = scene.spawn("a");
    refuse_wake_up(&scene, &child);
    let thread = json!({"threadId": scene.thread_of(&child)});
    mend(&scene.project);
    scene.client.request("thread/compact", thread);
    child.say("THE-SUMMARY");
    assert_eq!(child.request().count("THE-FOLLOWUP"), 1);
}

#[test]
fn a_stop_drops_a_wake_up_that_the_store_refused() {
    let scene = Scene::new();
    let child = scene.spawn("a");
    refuse_wake_up(&scene, &child);
    scene.end_turn("done");
    scene.client.request("turn/interrupt", json!({"threadId": scene.thread, "subtree": true}));
    mend(&scene.project);
    scene.client.wait("thread/quiet", json!({}));
    assert_fits(&scene.describe(&child), json!({"status": "completed", "unreadMail": 1}));
}

#[test]
fn a_long_log_is_not_left_for_the_next_start_to_read() {
    let scene = Scene::new();
    scene.end_turn(&"word ".repeat(200_000));
    scene.client.close_stdin();
    scene.client.wait_exit();
    assert_eq!(
        database_file(&scene.project).with_extension("db-wal").metadata().map_or(0, |log| log.len()),
        0
    );
}

#[test]
fn a_database_of_the_first_format_opens_whole() {
    let mut scene = Scene::of(Project::new().file("f", "old\n"));
    scene.root.read("f");
    assert_ok(&scene.root.write("f", "new\n"));
    scene.end_turn("THE-ANSWER");
    scene.client.kill();

    let (file, newest) = (database_file(&scene.project), scene.project.home.join("newest.db"));
    database(&scene.project).execute("VACUUM INTO ?", [newest.to_str()]).unwrap();
    ["db", "db-wal", "db-shm"].iter().for_each(|end| drop(fs::remove_file(file.with_extension(end))));
    let db = database(&scene.project);
    db.execute_batch(include_str!("../../../src/store/migrations/1.sql")).unwrap();
    let tables =
        column(&db, "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'");
    db.execute("ATTACH ? AS newest", [newest.to_str()]).unwrap();
    for table in tables {
        let columns =
            column(&db, &format!("SELECT name FROM pragma_table_info('{table}', 'main')")).join(", ");
        db.execute(&format!("INSERT INTO main.{table} SELECT {columns} FROM newest.{table}"), []).unwrap();
    }
    db.pragma_update(None, "user_version", 1).unwrap();
    drop(db);

    scene.crash_and_resume();
    assert_fits(&json!(scene.client.list("thread/list", json!({}))), json!([{"id": scene.thread}]));
    scene.next_turn("more");
    assert_eq!(scene.root.request().count("THE-ANSWER"), 1);
    assert_ok(&scene.root.write("f", "newer\n"));
    scene.client.request("change/undo", json!({"threadId": scene.thread}));
    assert_eq!(scene.project.read("f"), "old\n");
}

#[test]
fn an_interruption_that_could_not_be_stored_is_stored_at_shutdown() {
    let scene = Scene::new();
    let child = scene.thread_of(&scene.spawn("a"));
    scene.end_turn("done");
    sabotage(&scene.project, "UPDATE ON threads");
    scene.client.request("turn/interrupt", json!({"threadId": child}));
    assert_eq!(scene.client.turn_end(&child)["status"], "interrupted");
    mend(&scene.project);
    scene.client.stop();

    let client = scene.project.serve();
    assert_fits(
        &read_agent(&client, &child),
        json!({"status": "interrupted", "reason": "the user stopped it"}),
    );
    assert_fits(&read_agent(&client, &scene.thread), json!({"unreadMail": 1}));
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_fails_the_operation_and_loses_nothing() {
    let mut scene = Scene::new();
    let child = scene.spawn("a");
    let limit_files = |bytes: &str| {
        let arguments = [format!("--pid={}", scene.client.pid()), format!("--fsize={bytes}:")];
        assert!(Command::new("prlimit").args(arguments).status().unwrap().success());
    };
    let send = |message: &str| {
        scene
            .client
            .try_request("agent/send", json!({"threadId": scene.thread, "target": "a", "message": message}))
    };
    // Room for a few more letters, and then for part of one.
    let log = fs::metadata(database_file(&scene.project).with_extension("db-wal")).unwrap();
    limit_files(&(log.len() + 200_000).to_string());
    let bulk = "x".repeat(30_000);
    let accepted = (0..100).take_while(|_| send(&format!("KEPT {bulk}")).is_ok()).count();
    assert!((1..100).contains(&accepted), "{accepted}");

    limit_files("0");
    let error = send("REFUSED").unwrap_err();
    assert_eq!(error.kind, "storage");
    assert_has(&error.message, &["disk may be full", "state.db"]);
    child.say("an answer with no room");
    let end = scene.client.turn_end(&scene.thread_of(&child));
    assert_eq!(end["status"], "errored");
    assert_has(text(&end["reason"]), &["disk may be full"]);

    limit_files("unlimited");
    send("LATER").unwrap();
    scene.crash_and_resume();
    scene.next_turn("go on");
    assert_eq!(scene.root.request().count("Status: errored"), 1);
    assert_ok(&scene.root.call("followup_task", letter("a", "again")));
    assert_eq!(["KEPT", "REFUSED", "LATER"].map(|text| child.request().count(text)), [accepted, 0, 1]);
    assert_eq!(column(&database(&scene.project), "PRAGMA integrity_check"), ["ok"]);
}

#[test]
fn a_damaged_or_newer_database_is_reported_and_left_as_it_is() {
    fn overwrite(project: &Project, from: usize) {
        // Closing the last connection moves the log into the file.
        column(&database(project), "PRAGMA integrity_check");
        let mut bytes = fs::read(database_file(project)).unwrap();
        bytes[from..].fill(0xAB);
        fs::write(database_file(project), bytes).unwrap();
    }
    /// As a newer version leaves it when it is killed: with commits still in the log.
    fn upgrade(project: &Project) {
        let db = database(project);
        db.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
        db.pragma_update(None, "user_version", 999).unwrap();
    }
    let faults: [(fn(&Project), _); 3] = [
        (|it| overwrite(it, 0), "damaged"),
        (|it| overwrite(it, 4096), "damaged"),
        (upgrade, "newer warpweft"),
    ];
    for (spoil, fact) in faults {
        let Scene { client, project, .. } = &Scene::new();
        client.kill();
        spoil(project);
        let before = fs::read(database_file(project)).unwrap();

        let client = project.launch();
        let error = client.refusal("initialize", project.initialize_params(json!({})));
        assert_eq!(error.kind, "storage");
        assert_has(&error.message, &[fact, "state.db"]);
        client.close_stdin();
        client.wait_exit();
        let listing = project.command().arg("threads").output().unwrap();
        assert_eq!(listing.status.code(), Some(1));
        assert_has(&String::from_utf8_lossy(&listing.stderr), &[fact]);
        assert!(fs::read(database_file(project)).unwrap() == before, "{fact}: the file was changed");
    }
}

#[test]
fn a_second_process_can_read_a_tree_but_owns_it_only_once_the_first_is_gone() {
    let scene = Scene::new();
    let child = scene.thread_of(&scene.spawn("a"));
    let (second, root) = (scene.project.serve(), json!({"threadId": scene.thread}));
    assert_fits(&second.request("thread/list", json!({})), json!({"data": [{"status": "running"}]}));
    assert_fits(&read_agent(&second, &child), json!({"status": "running", "loaded": false}));
    assert_eq!(second.history(&scene.thread), scene.client.history(&scene.thread));
    for (method, params) in [
        ("thread/resume", root.clone()),
        ("thread/delete", root.clone()),
        ("turn/interrupt", root.clone()),
        ("turn/start", input(&child, "mine")),
        ("agent/close", json!({"threadId": child})),
        ("agent/send", json!({"threadId": child, "message": "mine"})),
    ] {
        assert_eq!(second.refusal(method, params).kind, "ownedElsewhere", "{method}");
    }
    let fork = second.request("thread/fork", root.clone())["thread"]["id"].take();
    assert_eq!(scene.client.refusal("thread/resume", json!({"threadId": fork})).kind, "ownedElsewhere");
    second.request("agent/unload", json!({"threadId": fork}));
    scene.client.request("thread/resume", json!({"threadId": fork}));

    scene.client.kill();
    assert_fits(&read_agent(&second, &child), json!({"status": "interrupted"}));
    assert_fits(&second.request("thread/resume", root), json!({"agents": [{"status": "interrupted"}]}));
}

#[test]
fn of_two_processes_that_resume_a_tree_at_once_one_wins() {
    let scene = Scene::new();
    scene.spawn("a");
    scene.client.kill();
    let rivals = [scene.project.serve(), scene.project.serve()];
    let asked = rivals.each_ref().map(|it| it.send("thread/resume", json!({"threadId": scene.thread})));
    assert_eq!(rivals.iter().zip(asked).filter(|(it, id)| it.reply(*id).is_ok()).count(), 1);
    assert_fits(&read_agent(&rivals[0], &scene.thread), json!({"unreadMail": 1}));
}

#[test]
fn an_ephemeral_tree_unloads_and_reloads_but_stores_nothing() {
    let project = Project::new();
    let client = project.serve();
    let root = client.request("thread/start", json!({"ephemeral": true}))["thread"]["id"].take();
    let (thread, child) = (spawn_under(&client, text(&root), "a"), project.agent("/root/a"));
    child.say("FIRST-ANSWER");
    client.turn_end(&thread);
    client.request("agent/unload", json!({"threadId": thread}));
    client.request("agent/unload", json!({"threadId": root}));
    client.start_turn(&thread, "more");
    assert!(child.request().has("FIRST-ANSWER"));

    assert!(client.list("thread/list", json!({})).is_empty());
    client.stop();
    assert!(rows(&project).is_empty() && column(&database(&project), "SELECT item FROM items").is_empty());
    assert_eq!(project.serve().refusal("thread/resume", json!({"threadId": root})).kind, "notFound");
}

#[test]
fn a_fork_outlives_the_tree_that_it_came_from() {
    let scene = Scene::new();
    let (client, root) = (&scene.client, json!({"threadId": scene.thread}));
    let child = scene.spawn("a");
    scene.end_turn("FIRST-ANSWER");
    client.request("thread/rename", json!({"threadId": scene.thread, "name": " Plan "}));
    assert_eq!(
        client.refusal("thread/rename", json!({"threadId": scene.thread, "name": " "})).kind,
        "invalidParams"
    );
    let fork = client.request("thread/fork", root.clone())["thread"].take();
    assert_eq!(fork["name"], "Plan (fork)");
    let of_child = json!({"threadId": scene.thread_of(&child)});
    let promoted = client.request("thread/fork", of_child.clone())["thread"]["id"].take();
    assert_eq!(client.refusal("thread/delete", of_child.clone()).kind, "invalidParams");

    client.request("thread/delete", root.clone());
    child.wait_hung_up();
    for params in [root, of_child] {
        assert_eq!(client.refusal("thread/read", params).kind, "notFound");
    }
    assert_eq!(rows(&scene.project).len(), 2, "only the forks are left");
    client.start_turn(text(&fork["id"]), "NEXT");
    assert_has(&scene.root.request().text(), &[Scene::PROMPT, "FIRST-ANSWER", "NEXT"]);
    scene.root.say("done");
    client.start_turn(text(&promoted), "NEXT");
    let request = scene.root.request();
    assert!(request.has("TASK-OF-a") && !request.has("You are /root/a"), "{}", request.text());
}
