//! Conflicts as stored objects, and as an editor with no plugin sees them.

use super::*;

/// Conflict 1 is about line 2, and its proposal also changes line 10.
fn clash() -> Scene {
    let scene = scene();
    scene.project.write(FILE, lines(&[(2, "THEIRS")]));
    assert_refused(&scene.root.write(FILE, &lines(&[(2, "MINE"), (10, "ALSO")])), &["conflict 1"]);
    scene
}

fn choose(choice: &str) -> Value {
    json!({"conflictId": 1, "choice": choice})
}

#[test]
fn a_choice_settles_only_the_clash_and_the_rest_is_merged_onto_the_present_file() {
    let mut custom = choose("custom");
    custom["text"] = lines(&[(2, "BOTH"), (10, "ALSO")]).into();
    for (params, line) in [(choose("current"), "THEIRS"), (choose("proposed"), "MINE"), (custom, "BOTH")] {
        let Scene { project, client, .. } = &clash();
        project.write(FILE, format!("top\n{}", lines(&[(2, "THEIRS"), (18, "LATER")])));
        let result = client.request("conflict/resolve", params.clone());
        assert_fits(&result, json!({"changes": [{"cause": "resolve", "authors": [{"kind": "user"}]}]}));
        assert_eq!(project.read(FILE), format!("top\n{}", lines(&[(2, line), (10, "ALSO"), (18, "LATER")])));
        client.wait("conflict/resolved", json!({"conflict": {"id": 1}}));
        assert_has(&client.refusal("conflict/resolve", params).message, &["no conflict 1"]);
    }
}

#[test]
fn a_move_whose_target_clashes_is_taken_or_left_whole() {
    let theirs = lines(&[(15, "line 15\nTHEIRS")]);
    let moved = lines(&[(15, "line 15\nline two"), (18, "ALSO")]).replace("line 2\n", "").replace("two", "2");
    for (choice, expected) in [("current", theirs.replace("line 18", "ALSO")), ("proposed", moved.clone())] {
        let Scene { root, project, client, .. } = &scene();
        project.write(FILE, &theirs);
        assert_refused(&root.write(FILE, &moved), &["conflict 1"]);
        client.request("conflict/resolve", choose(choice));
        assert_eq!(project.read(FILE), expected);
    }
}

#[test]
fn lines_that_a_refused_patch_moves_to_another_file_are_kept_until_they_land() {
    let leaves =
        |line| format!("*** Update File: f.txt\n@@\n-line 1\n-{line}\n*** Add File: other\n+other\n");
    for (arrives, was) in [("*** Add File: g\n", ""), ("*** Update File: g\n@@\n g\n", "g\n")] {
        let moves = |line| patch(&format!("{}{arrives}+  line 1\n+  {line}\n", leaves(line)));
        for is_retried in [false, true] {
            let Scene { root, project, client, .. } = &scene();
            if !was.is_empty() {
                root.write("g", was);
            }
            project.write(FILE, lines(&[(2, "THEIRS")]));
            assert_refused(&root.call("apply_patch", moves("line 2")), &["conflict 1", "conflict 2"]);
            assert_fits(&json!(conflicts(client)), json!([{"path": FILE}, {"path": "g"}]));
            if is_retried {
                root.read(FILE);
                assert_ok(&root.call("apply_patch", moves("THEIRS")));
            } else {
                client.request("conflict/resolve", choose("proposed"));
                client.request("conflict/resolve", json!({"conflictId": 2, "choice": "proposed"}));
                assert_eq!(project.read("g"), format!("{was}  line 1\n  line 2\n"));
            }
            assert_no_conflict(client);
        }
    }
}

#[test]
fn a_retry_that_gives_up_a_move_closes_the_conflict_at_its_other_end() {
    let Scene { root, project, client, .. } = &scene();
    project.write(FILE, lines(&[(2, "THEIRS")]));
    let moves = patch("*** Update File: f.txt\n@@\n-line 2\n*** Add File: g\n+line 2\n");
    assert_refused(&root.call("apply_patch", moves), &["conflict 2"]);
    assert_ok(&root.edit(FILE, "THEIRS", "THEIRS AND MINE"));
    assert_no_conflict(client);
}

#[test]
fn a_conflict_whose_lines_changed_again_is_refreshed() {
    for (line, taken) in [(2, "MINE"), (10, "ALSO")] {
        let Scene { project, client, .. } = &clash();
        let again = lines(&[(line, "AGAIN"), (2, "THEIRS")]);
        project.write(FILE, &again);
        assert_has(&client.refusal("conflict/resolve", choose("proposed")).message, &["refreshed"]);
        assert_eq!(project.read(FILE), again);
        assert_eq!(client.content(&only_conflict(client)["current"]), again);
        client.request("conflict/resolve", choose("proposed"));
        assert_eq!(project.read(FILE).lines().nth(line - 1), Some(taken));
    }
}

#[test]
fn a_conflict_is_not_doubled_by_a_second_try_and_closes_when_one_lands() {
    let Scene { root, client, .. } = &clash();
    assert_refused(&root.write(FILE, &lines(&[(2, "MINE AGAIN")])), &["conflict 1"]);
    set_line(root, 18, "ELSEWHERE");
    only_conflict(client);
    assert_ok(&root.edit(FILE, "THEIRS", "THEIRS AND MINE"));
    assert_no_conflict(client);
}

#[test]
fn a_conflict_whose_file_has_become_a_folder_can_be_dismissed() {
    let scene @ Scene { project, client, .. } = &clash();
    scene.end_turn("done");
    std::fs::remove_file(project.path(FILE)).unwrap();
    project.write("f.txt/inside", "x\n");
    assert_has(&client.refusal("conflict/resolve", choose("proposed")).message, &["folder"]);
    client.request("conflict/resolve", choose("current"));
    assert_no_conflict(client);
}

#[test]
fn a_deleted_file_comes_back_by_resolving() {
    let Scene { root, project, client, .. } = &scene();
    std::fs::remove_file(project.path(FILE)).unwrap();
    root.edit(FILE, "line 2\n", "MINE\n");
    assert_has(&client.refusal("conflict/resolve", choose("custom")).message, &["`text`"]);
    client.request("conflict/resolve", choose("proposed"));
    assert_eq!(project.read(FILE), lines(&[(2, "MINE")]));
}

#[test]
fn diagnostics_follow_their_lines_outlive_a_crash_and_offer_quick_fixes() {
    let mut scene = clash();
    let uri = scene.project.uri(FILE);
    let on_line = |line: usize| {
        let range = json!({"start": {"line": line}, "end": {"line": line + 1}});
        let message = "An edit by /root clashes with a change by an outside program";
        json!({"uri": uri, "diagnostics": [{"range": range, "message": message}]})
    };
    scene.client.wait("textDocument/publishDiagnostics", on_line(1));
    scene.project.write(FILE, format!("top\n{}", lines(&[(2, "THEIRS")])));
    scene.client.wait("textDocument/publishDiagnostics", on_line(2));
    scene.crash_and_resume();
    let client = &scene.client;
    client.wait("textDocument/publishDiagnostics", on_line(2));

    let actions = |line: usize| {
        let at = json!({"line": line, "character": 0});
        let range = json!({"start": at, "end": at});
        let params = json!({"textDocument": {"uri": uri}, "range": range, "context": {"diagnostics": []}});
        client.request("textDocument/codeAction", params)
    };
    assert_eq!(actions(1), json!([]));
    assert_fits(
        &actions(2),
        json!([{"title": "Keep the current lines"}, {"title": "Take the lines by /root"}]),
    );
    client.request("workspace/executeCommand", actions(2)[1]["command"].take());
    assert_eq!(scene.project.read(FILE), format!("top\n{}", lines(&[(2, "MINE"), (10, "ALSO")])));
    client.wait("textDocument/publishDiagnostics", json!({"uri": uri, "diagnostics": []}));
}

#[test]
fn a_conflict_names_only_the_authors_of_its_lines() {
    let authors = |client| {
        only_conflict(client)["authors"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["agentPath"].clone())
            .collect::<Value>()
    };
    let story = || {
        let scene = scene();
        for (name, line) in [("a", 2), ("b", 9), ("c", 15)] {
            set_line(&scene.spawn(name), line, name);
        }
        scene
    };
    let (refused, saved, commanded) = (story(), story(), story());
    assert_refused(&refused.root.write(FILE, &lines(&[(9, "MINE")])), &["by /root/b on the same lines"]);
    assert_eq!(authors(&refused.client), json!(["/root", "/root/b"]));

    saved.project.write(FILE, lines(&[(2, "a"), (15, "c")]));
    saved.client.wait("conflict/opened", json!({}));
    assert_eq!(authors(&saved.client), json!(["/root/b", null]));

    let rewrite = format!("printf '{}' > {FILE}", lines(&[(2, "a"), (9, "MINE"), (15, "c")]));
    assert_ok(&commanded.root.call("shell", json!({"command": rewrite})));
    assert_eq!(authors(&commanded.client), json!(["/root/b", "/root"]));
}
