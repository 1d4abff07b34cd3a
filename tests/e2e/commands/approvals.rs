//! What asks the user, beyond the plain cases in `shell.rs`.

use super::*;

/// The user has uncommitted work in `f.txt`, and `/root/a` in `other`.
fn uncommitted_work(project: Project) -> (Scene, Puppet) {
    let project = committed(project.config("shell.sandbox = 'workspace'").file("other", "old\n"));
    let scene = Scene::of(project.file(FILE, lines(&[(2, "USER")])));
    let child = scene.spawn("a");
    assert_ok(&child.edit("other", "old", "CHILD"));
    (scene, child)
}

#[test]
fn a_discard_asks_by_name_and_what_was_approved_stays_discarded_and_restorable() {
    for command in ["git reset --hard", "git stash", "git checkout -- .", "git restore f.txt other"] {
        for project in tiers() {
            let (Scene { root, project, client, .. }, _) = &uncommitted_work(project);
            for decision in ["deny", "allow"] {
                assert_eq!(project.read("other"), "CHILD\n");
                root.begin("shell", json!({"command": command}));
                let question = client.question("approval/request");
                assert_has(text(&question.params["reason"]), &["f.txt (by the user)", "other (by /root/a)"]);
                question.answer(json!({"decision": decision}));
                assert_eq!(root.output().starts_with("Error:"), decision == "deny");
            }
            assert_eq!((project.read(FILE), project.read("other")), (lines(&[]), "old\n".into()));
            assert_no_conflict(client);
            let discard = changes(client).into_iter().find(|change| change["path"] == FILE).unwrap();
            client.request("change/restore", json!({"path": FILE, "version": discard["before"]}));
            assert_eq!(project.read(FILE), lines(&[(2, "USER")]));
        }
    }
}

#[test]
fn a_clean_of_ignored_files_asks_by_name() {
    let project =
        committed(project().config("shell.sandbox = 'workspace'").file(".gitignore", ".env\ndata/\n"));
    let Scene { root, project, client, .. } =
        &Scene::of(project.file(".env", "KEY\n").file("data/db", "rows\n").file("new", "USER\n"));
    for (command, names_new) in [("git clean -fdx", true), ("git clean -fdX", false), ("git stash -a", true)]
    {
        root.begin("shell", json!({"command": command}));
        let question = client.question("approval/request");
        let reason = text(&question.params["reason"]);
        assert_has(reason, &["git ignores", ".env, data/"]);
        assert_eq!(reason.contains("new (by the user)"), names_new);
        question.answer(json!({"decision": "deny"}));
        assert_refused(&root.output(), &[]);
    }
    assert_eq!(project.read("data/db"), "rows\n");
}

#[test]
fn an_approved_discard_stands_when_a_crash_cuts_its_command_short() {
    let (mut scene, _) = uncommitted_work(project());
    scene.root.begin("shell", json!({"command": "git checkout -q -- other; sleep 60"}));
    scene.client.question("approval/request").answer(json!({"decision": "allow"}));
    scene.client.wait("change/recorded", json!({"changes": [{"cause": "command"}]}));
    scene.crash_and_resume();
    assert_eq!(scene.project.read("other"), "old\n");
    assert_no_conflict(&scene.client);
}

#[test]
fn work_done_while_the_question_is_open_was_not_approved() {
    let (Scene { root, project, client, .. }, child) = &uncommitted_work(project());
    root.begin("shell", json!({"command": "git reset --hard"}));
    let question = client.question("approval/request");
    set_line(child, 18, "LATER");
    question.answer(json!({"decision": "allow"}));
    assert_has(&root.output(), &["put back"]);
    assert_has(&project.read(FILE), &["LATER"]);
    assert_eq!(project.read("other"), "old\n");
}

#[cfg(feature = "linux")]
#[test]
fn discarding_ones_own_work_asks_nothing() {
    let (scene, child) = uncommitted_work(project());
    run(&child, "git checkout -- other");
    assert_eq!(scene.project.read("other"), "old\n");
}

#[test]
fn a_grandchilds_question_is_listed_and_its_always_holds_in_its_tree_only() {
    let scene @ Scene { root, client, project, .. } =
        &Scene::of(project().config("shell.sandbox = 'workspace'"));
    let command = json!({"command": "echo ran >> log", "unsandboxed": true});
    let grandchild = spawn_with(scene, &scene.spawn("a"), "b", json!({}));
    grandchild.begin("shell", &command);
    let question = client.question("approval/request");
    assert_fits(&json!(client.list("approval/list", json!({}))), json!([{"agentPath": "/root/a/b"}]));
    question.answer(json!({"decision": "always"}));
    assert_ok(&grandchild.output());
    assert_ok(&scene.spawn("c").call("shell", &command));
    assert_eq!(project.read("log"), "ran\nran\n");

    scene.end_turn("done");
    let other = client.start_thread();
    client.start_turn(&other, "go");
    root.begin("shell", &command);
    assert_fits(&client.question("approval/request").params, json!({"threadId": other}));
}

#[test]
fn without_a_sandbox_all_but_plain_reading_in_the_workspace_asks() {
    #[cfg(feature = "linux")]
    let project = || machines::NO_LANDLOCK.prepare(project());
    let project = project().config("shell.sandbox = 'workspace'").env("OPENAI_API_KEY", "THE-KEY");
    let scene @ Scene { root, client, project, .. } = &Scene::of(project);
    assert_eq!(client.request("server/status", json!({}))["sandbox"], "none");
    assert_has(&run(root, "cat f.txt | head -1"), &["line 1"]);
    for (command, decision) in [("touch ran", "deny"), ("cat ../home/config.toml", "deny"), ("env", "allow")]
    {
        root.begin("shell", json!({"command": command}));
        let question = client.question("approval/request");
        assert_has(text(&question.params["reason"]), &["no sandbox"]);
        question.answer(json!({"decision": decision}));
        assert_eq!(root.output().starts_with("Error:"), decision == "deny");
        assert!(!root.output().contains("THE-KEY"));
    }
    let explorer = spawn_with(scene, root, "e", json!({"agent_type": "explorer"}));
    assert_refused(&sh(&explorer, "touch ran"), &["read-only"]);
    assert!(!project.exists("ran"));
}
