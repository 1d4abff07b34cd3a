//! The user's and outside writes stay as written. A conflict keeps what they dropped unawares.

use super::editor::Buffer;
use super::*;

#[track_caller]
fn assert_keeps(client: &Client, restored: String) {
    let conflict = &client.wait("conflict/opened", json!({}))["conflict"];
    assert_eq!(
        (text(&conflict["kind"]), text(&conflict["authors"][0]["agentPath"])),
        ("overwritten", "/root")
    );
    assert_eq!(client.content(&conflict["proposed"]), restored);
}

#[test]
fn an_old_buffer_saved_over_an_agents_edit_opens_a_conflict() {
    for typed in ["TYPED", "line 2"] {
        let scene = scene();
        let mut buffer = Buffer::open(&scene);
        set_line(&scene.root, 18, "MINE");
        scene.end_turn("done");
        buffer.replace("line 2", typed);
        buffer.save();
        assert_keeps(&scene.client, lines(&[(2, typed), (18, "MINE")]));
        assert_eq!(scene.project.read(FILE), lines(&[(2, typed)]));
        assert_fits(changes(&scene.client).last().unwrap(), json!({"authors": [{"kind": "user"}]}));
    }
}

#[test]
fn so_it_does_when_the_editor_reports_the_save_late() {
    let scene @ Scene { project, client, .. } = &scene();
    let mut buffer = Buffer::open(scene);
    set_line(&scene.root, 18, "MINE");
    scene.end_turn("done");
    project.write(FILE, lines(&[(2, "TYPED")]));
    settle(project, client);
    buffer.replace("line 2", "TYPED");
    buffer.report("didSave");
    assert_keeps(client, lines(&[(2, "TYPED"), (18, "MINE")]));
}

#[test]
fn a_user_who_saw_an_agents_lines_may_remove_them() {
    let scene = scene();
    let mut buffer = Buffer::open(&scene);
    set_line(&scene.root, 18, "MINE");
    buffer.reload();
    buffer.replace("MINE", "line 18");
    buffer.save();
    settle(&scene.project, &scene.client);
    assert_no_conflict(&scene.client);
}

#[test]
fn opening_reloading_or_saving_again_does_not_make_an_outside_write_the_users() {
    let scene @ Scene { project, client, .. } = &scene();
    project.write(FILE, lines(&[(2, "BEFORE OPENING")]));
    let mut buffer = Buffer::open(scene);
    recorded(client, FILE);
    project.write(FILE, lines(&[(2, "AFTER OPENING")]));
    recorded(client, FILE);
    buffer.reload();
    buffer.save();
    settle(project, client);
    let outside = json!({"authors": [{"kind": "external"}]});
    assert_fits(&json!(client.list("change/list", json!({"path": FILE}))), json!([outside, outside]));
    assert_no_conflict(client);
}

#[test]
fn dropped_lines_of_a_running_agent_are_kept_until_all_are_back() {
    let Scene { root, project, client, .. } = &scene();
    set_line(root, 5, "ONE");
    set_line(root, 18, "TWO");
    project.write(FILE, lines(&[(2, "OUTSIDE")]));
    assert_keeps(client, lines(&[(2, "OUTSIDE"), (5, "ONE"), (18, "TWO")]));
    root.call("list_files", json!({}));
    assert!(root.request().has("conflict 1 keeps them"));
    root.read(FILE);
    set_line(root, 5, "ONE");
    set_line(root, 9, "MORE");
    only_conflict(client);
    set_line(root, 18, "TWO");
    assert_no_conflict(client);
}

#[test]
fn so_are_those_that_another_author_wrote_between() {
    let Scene { root, project, client, .. } = &scene();
    set_line(root, 5, "ONE\nTWO");
    project.write(FILE, lines(&[(5, "ONE\nBETWEEN\nTWO")]));
    settle(project, client);
    assert_no_conflict(client);
    project.write(FILE, lines(&[]));
    assert_keeps(client, lines(&[(5, "ONE\nBETWEEN\nTWO")]));
}

#[test]
fn deleting_a_running_agents_file_is_a_conflict() {
    let Scene { root, project, client, .. } = &Scene::of(Project::new().file("twin", "same\n"));
    root.write("new", "same\n");
    std::fs::remove_file(project.path("new")).unwrap();
    assert_keeps(client, "same\n".into());
}

#[test]
fn a_reformat_a_rename_or_a_write_after_the_turn_is_no_conflict() {
    let scene @ Scene { root, project, client, .. } = &scene();
    set_line(root, 5, "f(a,b)");
    project.write(FILE, lines(&[(2, "OUTSIDE"), (5, "f(\n    a,\n    b,\n)")]));
    root.write("old", "mine\n");
    std::fs::rename(project.path("old"), project.path("renamed")).unwrap();
    settle(project, client);
    scene.end_turn("done");
    project.write(FILE, "something else\n");
    settle(project, client);
    assert_no_conflict(client);
}
