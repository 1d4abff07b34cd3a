//! What a replacement stores, who leaves one, and when it goes.

use super::editor::Buffer;
use super::story::*;
use super::*;

/// Writes as an outside program, and returns once that is recorded.
#[track_caller]
fn write_outside(Scene { project, client, .. }: &Scene, path: &str, content: &str) {
    project.write(path, content);
    settle(project, client);
}

#[test]
fn a_replacement_names_its_change_writer_author_and_lines_and_outlives_a_crash() {
    let theirs = lines(&[(5, "line 5\nONE\nTWO")]).replace("line 9\n", "");
    let mut scene = Author::FinishedAgent.writes(project(), FILE, &theirs);
    write_outside(&scene, FILE, &lines(&[]));
    let change = &scene.client.list("change/list", json!({"path": FILE}))[0];
    let expected = json!([{
        "changeId": change["id"],
        "path": FILE,
        "writers": [{"kind": "external"}],
        "authors": [{"agentPath": "/root/a"}],
        "removed": [{"line": 5, "text": "ONE"}, {"line": 6, "text": "TWO"}],
        "broughtBack": [{"line": 8, "text": "line 9"}],
        "lineCount": 3,
        "wasSeen": false,
    }]);
    let announced = &scene.client.wait("replacement/recorded", json!({}))["replacements"];
    assert_fits(announced, expected);
    assert_no_conflict(&scene.client);
    scene.crash_and_resume();
    assert_eq!(&json!(replacements(&scene.client)), announced);
}

#[test]
fn there_is_a_row_for_each_change_and_author_and_the_list_is_paged_and_filtered() {
    let scene @ Scene { root, client, .. } = &Scene::of(project().file("g", "g\n"));
    let (a, b) = (scene.spawn("a"), scene.spawn("b"));
    set_line(&a, 2, "line 2\nBY A");
    set_line(&b, 9, "line 9\nBY B");
    assert_ok(&a.edit("g", "g\n", "g\nALSO BY A\n"));
    root.read(FILE);
    assert_ok(&root.write(FILE, &lines(&[])));
    write_outside(scene, "g", "g\n");

    let rows = client.list("replacement/list", json!({"limit": 1}));
    assert_fits(&json!(rows), json!([{"path": "g"}, {"path": FILE}, {"path": FILE}]));
    assert_eq!(rows[1]["changeId"], rows[2]["changeId"]);
    for (author, line) in [("/root/a", "BY A"), ("/root/b", "BY B")] {
        let row = rows[1..].iter().find(|row| row["authors"][0]["agentPath"] == author).unwrap();
        assert_fits(row, json!({"authors": [{}], "removed": [{"text": line}]}));
    }
    assert_eq!(client.list("replacement/list", json!({"path": FILE})), rows[1..]);
    assert!(client.list("replacement/list", json!({"threadId": client.start_thread()})).is_empty());
}

#[test]
fn removing_lines_that_were_read_is_recorded_only_while_their_author_runs() {
    for author in Author::ALL {
        for (tool, arguments) in [
            ("write_file", json!({"path": FILE, "content": lines(&[])})),
            ("edit_file", json!({"path": FILE, "old_text": "THEIRS\n", "new_text": ""})),
            ("apply_patch", patch("*** Delete File: f.txt\n")),
        ] {
            let Scene { root, project, client, .. } = &author.adds_line(project());
            root.read(FILE);
            assert_ok(&root.call(tool, arguments));
            assert_no_conflict(client);
            if author == Author::RunningAgent {
                assert_replaced(client, &["/root over /root/a in f.txt: -THEIRS (seen)"]);
                assert_has(&news(&project.agent("/root/a")), &["replaced", "/root", FILE]);
            } else {
                assert_replaced(client, &[]);
            }
        }
    }
}

#[test]
fn an_edit_within_a_line_that_was_not_read_replaces_that_line() {
    for author in Author::ALL {
        let Scene { root, project, client, .. } =
            &author.writes(project(), FILE, &lines(&[(3, "line 3, THEIRS")]));
        assert_has(&root.edit(FILE, "line 3", "MINE"), &["replaced", FILE]);
        assert_eq!(project.read(FILE), lines(&[(3, "MINE, THEIRS")]));
        assert_no_conflict(client);
        assert_replaced(client, &[&format!("/root over {} in f.txt: -line 3, THEIRS", author.name())]);
    }
}

#[test]
fn of_equal_lines_only_the_one_that_was_removed_counts() {
    let theirs = lines(&[(9, "line 9\nline 2")]);
    let scene = &Author::FinishedAgent.writes(project(), FILE, &theirs);
    write_outside(scene, FILE, &theirs.replacen("line 2\n", "", 1));
    assert_replaced(&scene.client, &[]);
    write_outside(scene, FILE, &theirs.replace("line 2\n", ""));
    assert_replaced(&scene.client, &["user over /root/a in f.txt: -line 2"]);
}

#[test]
fn a_line_that_is_put_back_exactly_leaves_its_row_and_the_last_one_takes_the_row_along() {
    let added = |added: &str| lines(&[(5, &format!("line 5{added}"))]);
    let scene @ Scene { client, .. } = &Author::FinishedAgent.writes(project(), FILE, &added("\nONE\nTWO"));
    write_outside(scene, FILE, &added(""));
    write_outside(scene, FILE, &added("\nONE\n  TWO"));
    assert_replaced(client, &["user over /root/a in f.txt: -TWO"]);
    write_outside(scene, FILE, &added("\nONE\nTWO"));
    assert_replaced(client, &[]);
    write_outside(scene, FILE, &added("\nTWO"));
    assert_replaced(client, &["user over /root/a in f.txt: -ONE"]);
}

#[test]
fn the_user_and_outside_programs_do_not_replace_each_other() {
    let scene @ Scene { project, client, .. } = &scene();
    let mut buffer = Buffer::open(scene);
    buffer.replace("line 2\n", "TYPED\n");
    buffer.save();
    settle(project, client);
    write_outside(scene, FILE, &lines(&[(2, "OUTSIDE")]));
    assert_no_conflict(client);
    assert_replaced(client, &[]);
}

#[test]
fn a_save_replaces_the_lines_that_its_buffer_never_had() {
    for reloads in [false, true] {
        let scene @ Scene { project, client, .. } = &scene();
        let mut buffer = Buffer::open(scene);
        set_line(&scene.root, 2, THEIRS.1);
        scene.end_turn("done");
        if reloads {
            buffer.reload();
        }
        buffer.set(lines(&[(18, "TYPED")]));
        buffer.save();
        settle(project, client);
        assert_replaced(client, if reloads { &[] } else { &["user over /root in f.txt: -THEIRS"] });
    }
}

#[test]
fn the_users_formatter_over_running_work_is_a_quiet_replacement() {
    let scene = &Author::RunningAgent.writes(project(), FILE, &lines(&[(2, "line 2\nx={'k':1}")]));
    write_outside(scene, FILE, &lines(&[(2, "line 2\nx = {\"k\": 1}")]));
    assert_no_conflict(&scene.client);
    assert_replaced(&scene.client, &["user over /root/a in f.txt: -x={'k':1}"]);
}

#[test]
fn a_save_that_is_reported_late_is_announced_again_as_the_users() {
    let scene @ Scene { project, client, .. } = &scene();
    let mut buffer = Buffer::open(scene);
    project.write(FILE, lines(&[(2, "TYPED")]));
    let first = recorded(client, FILE);
    assert_fits(&first, json!({"authors": [{"kind": "external"}]}));
    buffer.replace("line 2", "TYPED");
    buffer.report("didSave");
    let corrected = json!({"id": first["id"], "authors": [{"kind": "user"}]});
    assert_fits(&recorded(client, FILE), corrected.clone());
    assert_fits(&json!(changes(client)), json!([corrected]));
}
