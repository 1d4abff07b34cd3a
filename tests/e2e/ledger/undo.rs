//! Undo, restore and pruning.

use super::*;

#[test]
fn undoing_an_agent_removes_only_its_work_and_can_be_undone() {
    let scene @ Scene { root, project, client, .. } = &Scene::of(project().file("doomed", "x\n"));
    let child = scene.spawn("a");
    set_line(&child, 2, "A1");
    set_line(root, 3, "ROOT");
    set_line(&child, 4, "A2");
    child.call("apply_patch", patch("*** Add File: new\n+new\n*** Delete File: doomed\n"));
    let all = lines(&[(2, "A1"), (3, "ROOT"), (4, "A2"), (18, "OUTSIDE")]);
    project.write(FILE, &all);

    let work = json!({"threadId": scene.thread_of(&child)});
    let undo = client.request("change/undo", work.clone());
    assert_eq!(project.read(FILE), lines(&[(3, "ROOT"), (18, "OUTSIDE")]));
    assert_eq!((project.exists("new"), project.exists("doomed")), (false, true));
    assert_has(&client.refusal("change/undo", work.clone()).message, &["already undone"]);

    client.request("change/undo", json!({"batchId": undo["changes"][0]["batchId"]}));
    assert_eq!(project.read(FILE), all);
    assert_eq!((project.exists("new"), project.exists("doomed")), (true, false));
    client.request("change/undo", work);
    assert_eq!(project.read(FILE), lines(&[(3, "ROOT"), (18, "OUTSIDE")]));
}

#[test]
fn one_turn_or_one_change_can_be_undone() {
    let scene @ Scene { root, project, client, thread } = &scene();
    set_line(root, 2, "FIRST TURN");
    scene.end_turn("done");
    scene.next_turn("more");
    set_line(root, 4, "ONE");
    set_line(root, 6, "TWO");
    let changes = changes(client);
    client.request("change/undo", json!({"threadId": thread, "turnId": changes[0]["authors"][0]["turnId"]}));
    client.request("change/undo", json!({"changeId": changes[1]["id"]}));
    assert_eq!(project.read(FILE), lines(&[(6, "TWO")]));
    assert_has(&client.refusal("change/undo", json!({"changeId": 99})).message, &["no recorded change"]);
}

#[test]
fn an_undo_that_overlaps_later_work_changes_nothing_and_says_whose() {
    let scene @ Scene { root, project, client, thread } = &scene();
    root.write("a", "a\n");
    set_line(root, 2, "MINE");
    assert_ok(&scene.spawn("b").edit(FILE, "MINE", "BUILT ON"));
    assert_has(&client.refusal("change/undo", json!({"threadId": thread})).message, &[FILE, "/root/b"]);
    assert!(project.exists("a"));
    assert_eq!(project.read(FILE), lines(&[(2, "BUILT ON")]));
}

#[test]
fn any_version_can_be_restored_and_what_it_replaces_is_kept() {
    let Scene { project, client, .. } = &scene();
    project.write(FILE, "ruined\n");
    let original = recorded(client, FILE)["before"].take();
    project.write(FILE, "just written\n");
    let result = client.request("change/restore", json!({"path": FILE, "version": original}));
    assert_eq!(project.read(FILE), lines(&[]));
    assert_eq!(client.content(&result["changes"][0]["before"]), "just written\n");
    let error = client.refusal("change/restore", json!({"path": FILE, "version": "0".repeat(64)}));
    assert_has(&error.message, &["not stored"]);
}

#[test]
fn pruning_spares_latest_versions_bases_and_open_conflicts() {
    for limit in [json!({"maxAgeDays": 0}), json!({"maxBytes": 0})] {
        let Scene { root, project, client, .. } = &scene();
        let write = |path: &str, content: &str| {
            project.write(path, content);
            recorded(client, path)["after"].take()
        };
        let old = write("other", "old\n");
        write("other", "newer\n");
        let latest = write("other", "latest\n");
        write(FILE, &lines(&[(2, "THEIRS")]));
        root.edit(FILE, "line 2\n", "MINE\n");
        write(FILE, &lines(&[(2, "THEIRS"), (9, "LATER")]));
        assert_eq!(client.request("change/prune", json!({}))["versionsRemoved"], 0);

        assert_eq!(client.request("change/prune", limit)["versionsRemoved"], 2);
        assert_has(&client.refusal("change/content", json!({"version": old})).message, &["pruned"]);
        assert_eq!(client.content(&latest), "latest\n");
        client.request("conflict/resolve", json!({"conflictId": 1, "choice": "proposed"}));
        client.request("change/prune", json!({"maxAgeDays": 0}));
        assert_ok(&root.write(FILE, &lines(&[(18, "AGAIN")])));
        assert_eq!(project.read(FILE), lines(&[(2, "MINE"), (9, "LATER"), (18, "AGAIN")]));
    }
}

#[test]
fn pruning_leaves_no_turn_to_be_undone_in_part() {
    let scene @ Scene { root, project, client, .. } = &scene();
    root.write("a", "a\n");
    root.write("b", "b\n");
    settle(project, client);
    client.request("change/prune", json!({"maxAgeDays": 0}));
    assert_has(&client.refusal("change/undo", json!({"threadId": scene.thread})).message, &["no recorded"]);
    assert!(project.exists("a") && project.exists("b"));
}

#[test]
fn the_turn_or_batch_of_the_newest_change_stays_whole() {
    for by_agent in [true, false] {
        let scene @ Scene { root, project, client, .. } = &scene();
        if by_agent {
            root.write("moved", &lines(&[]));
            assert_ok(&root.call("apply_patch", patch("*** Delete File: f.txt\n")));
        } else {
            std::fs::rename(project.path(FILE), project.path("moved")).unwrap();
            recorded(client, FILE);
        }
        assert_eq!(client.request("change/prune", json!({"maxAgeDays": 0}))["changesRemoved"], 0);
        client.request(
            "change/undo",
            if by_agent { json!({"threadId": scene.thread}) } else { json!({"batchId": 1}) },
        );
        assert!(project.read(FILE) == lines(&[]) && !project.exists("moved"));
    }
}
