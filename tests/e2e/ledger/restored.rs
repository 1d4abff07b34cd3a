//! A buffer that has unsaved typing when it is opened, as after a hot exit or a restart of the server.

use super::editor::{Buffer, editor_scene};
use super::*;

/// A finished turn has added a line after line 2, and then changed line 5.
fn after_work() -> Scene {
    let scene = editor_scene(project(), true);
    set_line(&scene.root, 2, "line 2\nADDED");
    set_line(&scene.root, 5, "CHANGED");
    scene.end_turn("done");
    scene.next_turn("go on");
    scene
}

const WORK: [(usize, &str); 2] = [(2, "line 2\nADDED"), (5, "CHANGED")];

fn edit_line_18(scene: &Scene, buffer: &mut Buffer) {
    scene.root.begin("edit_file", json!({"path": FILE, "old_text": "line 18", "new_text": "MINE"}));
    buffer.take_edit();
    buffer.take_save();
    assert_ok(&scene.root.output());
}

/// Nothing tells a line that the buffer never had from one that its user deleted or rewrote.
#[test]
fn it_is_saved_as_it_is_and_a_conflict_keeps_the_work_that_it_lacks() {
    let typed = (9, "TYPED");
    for had in [&[typed][..], &[typed, WORK[0]], &[typed, (5, "CLASH")]] {
        for by_agent in [false, true] {
            let scene @ Scene { project, client, .. } = &after_work();
            let mut buffer = Buffer::open_with(scene, lines(had));
            if by_agent {
                edit_line_18(scene, &mut buffer)
            } else {
                buffer.save()
            }
            let conflict = &client.wait("conflict/opened", json!({}))["conflict"];
            let edit = Vec::from_iter(by_agent.then_some((18, "MINE")));
            assert_eq!(project.read(FILE), lines(&[had, &edit].concat()));
            client.request("conflict/resolve", json!({"conflictId": conflict["id"], "choice": "proposed"}));
            buffer.reload();
            assert_eq!(project.read(FILE), lines(&[&WORK[..], &[typed], &edit].concat()));
        }
    }
}

#[test]
fn a_conflict_keeps_what_was_written_while_no_server_ran() {
    let mut scene = scene();
    scene.client.kill();
    scene.project.write(FILE, lines(&[(2, "OUTSIDE")]));
    scene.client = scene.project.serve();
    Buffer::open_with(&scene, lines(&[(9, "TYPED")])).save();
    let conflict = &scene.client.wait("conflict/opened", json!({}))["conflict"];
    assert_eq!(scene.client.content(&conflict["proposed"]), lines(&[(2, "OUTSIDE"), (9, "TYPED")]));
}

#[test]
fn one_that_has_the_latest_work_may_remove_any_other_line() {
    let scene @ Scene { project, client, .. } = &after_work();
    let typed = lines(&[WORK[1]]).replace("line 9\n", "");
    edit_line_18(scene, &mut Buffer::open_with(scene, typed.clone()));
    assert_eq!(project.read(FILE), typed.replace("line 18", "MINE"));
    assert_no_conflict(client);
}

#[test]
fn the_user_may_go_on_with_a_line_that_they_saved() {
    let scene @ Scene { project, client, .. } = &scene();
    let mut buffer = Buffer::open(scene);
    buffer.replace("line 2\n", "FIRST\n");
    buffer.save();
    recorded(client, FILE);
    Buffer::open_with(scene, lines(&[(2, "SECOND")])).save();
    settle(project, client);
    assert_no_conflict(client);
}

#[test]
fn an_agents_edit_that_only_it_held_is_no_version_to_have_begun_from() {
    let mut scene = editor_scene(project(), false);
    let mut buffer = Buffer::open(&scene);
    buffer.replace("line 2\n", "TYPED\n");
    scene.root.begin("edit_file", json!({"path": FILE, "old_text": "line 18", "new_text": "MINE"}));
    buffer.take_edit();
    assert_has(&scene.root.output(), &["not saved"]);
    let unsaved = buffer.text;
    scene.crash_and_resume();
    Buffer::open_with(&scene, unsaved).save();
    settle(&scene.project, &scene.client);
    assert_no_conflict(&scene.client);
}
