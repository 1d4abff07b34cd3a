//! Several authors in one file: merges, conflicts and outside writes.

use crate::support::*;

/// The shared file, with `line N` replaced for each `(N, text)`.
fn edited(edits: &[(usize, &str)]) -> String {
    let replace = |file: String, (line, text): &(usize, &str)| {
        file.replace(&format!("line {line}\n"), &format!("{text}\n"))
    };
    edits.iter().fold(numbered_lines(20), replace)
}

/// Two children that have both read the shared file.
fn two_readers(format: Format) -> (Scene, [Puppet; 2]) {
    let scene = Scene::of(Project::new().format(format).file("f.txt", edited(&[])));
    let children = ["a", "b"].map(|name| scene.spawn(name));
    for child in &children {
        assert_has(&child.read("f.txt"), &["line 20"]);
    }
    (scene, children)
}

#[test]
fn two_rewrites_from_one_stale_read_both_survive() {
    for format in Format::ALL {
        let (scene, [a, b]) = two_readers(format);
        assert_ok(&a.write("f.txt", &edited(&[(2, "BY-A")])));
        let merged = b.write("f.txt", &edited(&[(18, "BY-B")]));
        assert_ok(&merged);
        assert_has(&merged, &["/root/a", "BY-A"]);
        assert_eq!(scene.project.read("f.txt"), edited(&[(2, "BY-A"), (18, "BY-B")]));

        scene.finish(&a, "ANSWER-A");
        scene.finish(&b, "ANSWER-B");
        scene.root.call("wait_agent", json!({}));
        assert_has(&scene.root.request().text(), &["ANSWER-A", "ANSWER-B"]);
        scene.end_turn("Both edits are in.");
        let changes = scene.client.list("change/list", json!({"path": "f.txt"}));
        let by = |path| json!({"authors": [{"agentPath": path}]});
        assert_fits(&json!(changes), json!([by("/root/b"), by("/root/a")]));
        assert!(scene.client.seen("conflict/opened").is_empty());
    }
}

#[test]
fn racing_rewrites_all_land() {
    let (scene, [a, b]) = two_readers(Format::Responses);
    for round in 0..20 {
        let edits = [(2, format!("A-{round}")), (18, format!("B-{round}"))];
        let edits = edits.each_ref().map(|(line, text)| (*line, text.as_str()));
        for (child, edit) in [&a, &b].into_iter().zip(edits) {
            child.begin("write_file", json!({"path": "f.txt", "content": edited(&[edit])}));
        }
        assert_ok(&a.output());
        assert_ok(&b.output());
        assert_eq!(scene.project.read("f.txt"), edited(&edits));
    }
}

#[test]
fn a_clash_writes_nothing_and_is_stored_until_resolved() {
    let (mut scene, [a, b]) = two_readers(Format::Responses);
    let (current, proposed) = (edited(&[(2, "BY-A")]), edited(&[(2, "BY-B")]));
    a.write("f.txt", &current);
    assert_refused(&b.write("f.txt", &proposed), &["/root/a", "BY-A"]);
    assert_eq!(scene.project.read("f.txt"), current);
    let conflict = scene.client.wait("conflict/opened", json!({}))["conflict"].take();
    let authors = json!([{"agentPath": "/root/b"}, {"agentPath": "/root/a"}]);
    assert_fits(&conflict, json!({"path": "f.txt", "authors": authors, "ranges": [{"start": 1, "end": 2}]}));

    scene.crash_and_resume();
    let client = &scene.client;
    assert_eq!(client.list("conflict/list", json!({})), std::slice::from_ref(&conflict));
    let versions = ["base", "current", "proposed"].map(|side| client.content(&conflict[side]));
    assert_eq!(versions, [edited(&[]), current, proposed.clone()]);
    client.request("conflict/resolve", json!({"conflictId": conflict["id"], "choice": "proposed"}));
    client.wait("conflict/resolved", json!({"conflict": {"id": conflict["id"]}}));
    assert_eq!(scene.project.read("f.txt"), proposed);
    assert!(client.list("conflict/list", json!({})).is_empty());
}

#[test]
fn a_retry_that_lands_closes_the_conflict() {
    let (scene, [a, b]) = two_readers(Format::Responses);
    a.edit("f.txt", "line 2\n", "BY-A\n");
    assert_refused(&b.edit("f.txt", "line 2\n", "BY-B\n"), &["BY-A"]);
    b.read("f.txt");
    assert_ok(&b.edit("f.txt", "BY-A", "BY-BOTH"));
    scene.client.wait("conflict/resolved", json!({"conflict": {"path": "f.txt"}}));
    assert_eq!(scene.project.read("f.txt"), edited(&[(2, "BY-BOTH")]));
}

#[test]
fn a_file_that_was_never_read_is_not_overwritten() {
    let scene = Scene::of(Project::new().file("f.txt", "precious\n"));
    assert_refused(&scene.root.write("f.txt", "blind\n"), &["read"]);
    assert_eq!(scene.project.read("f.txt"), "precious\n");
}

#[test]
fn the_watcher_reports_outside_writes() {
    let project = Project::new().file("f.txt", "old\n");
    let client = project.serve();
    let change = |path: &str| {
        let pattern = json!({"changes": [{"path": path, "authors": [{"kind": "external"}]}]});
        client.wait("change/recorded", pattern)["changes"][0].take()
    };
    project.write("f.txt", "new\n");
    let rewrite = change("f.txt");
    assert_eq!(["before", "after"].map(|side| client.content(&rewrite[side])), ["old\n", "new\n"]);

    project.write("new/folder/g.txt", "g\n");
    assert_eq!(change("new/folder/g.txt")["before"], Value::Null);
    std::fs::remove_file(project.path("f.txt")).unwrap();
    assert_fits(&change("f.txt"), json!({"before": rewrite["after"], "after": null}));
}

#[test]
fn an_outside_write_survives_a_stale_rewrite() {
    let (scene, [a, b]) = two_readers(Format::Responses);
    scene.project.write("f.txt", edited(&[(2, "OUTSIDE")]));
    assert_has(&a.write("f.txt", &edited(&[(18, "BY-A")])), &["OUTSIDE"]);
    assert_eq!(scene.project.read("f.txt"), edited(&[(2, "OUTSIDE"), (18, "BY-A")]));
    let authors = json!([{"authors": [{"agentPath": "/root/a"}]}, {"authors": [{"kind": "external"}]}]);
    assert_fits(&json!(scene.client.list("change/list", json!({}))), authors);

    b.call("list_agents", json!({}));
    let request = b.request();
    let is_notice = |entry: &Entry| matches!(entry, Entry::Text { text, .. } if text.contains("f.txt") && text.contains("/root/a"));
    assert!(request.entries.iter().any(is_notice), "{request:#?}");
}
