//! An unsaved buffer is its file's current version.

use super::editor::{Buffer, editor_scene};
use super::*;

fn begin_edit(scene: &Scene, old: &str, new: &str) {
    scene.root.begin("edit_file", json!({"path": FILE, "old_text": old, "new_text": new}));
}

/// The user has typed on line 2.
fn typing(scene: &Scene) -> Buffer<'_> {
    let mut buffer = Buffer::open(scene);
    buffer.replace("line 2\n", "TYPED\n");
    buffer
}

#[test]
fn a_legacy_file_that_the_editor_reads_in_another_charset_has_no_unsaved_typing() {
    let file = encoding_rs::WINDOWS_1251.encode(&lines(&[(1, "«привет» — мир")])).0.into_owned();
    for charset in [encoding_rs::WINDOWS_1251, encoding_rs::UTF_8] {
        let scene @ Scene { root, project, client, .. } = &Scene::of(Project::new().file(FILE, &file));
        let on_disk = || std::fs::read(project.path(FILE)).unwrap();
        let mut buffer = Buffer::open_with(scene, charset.decode(&file).0.into());
        set_line(root, 2, "ONE");
        buffer.set(charset.decode(&on_disk()).0.into());
        set_line(root, 4, "TWO");
        assert_no_conflict(client);
        client.request("change/undo", json!({"threadId": scene.thread}));
        assert_eq!(on_disk(), file);
    }
}

#[test]
fn a_save_keeps_an_edit_that_changed_only_a_legacy_files_accents() {
    let scene @ Scene { root, project, client, .. } = &Scene::of(Project::new().file(FILE, b"Ren\xe9\nx\n"));
    let mut buffer = Buffer::open_with(scene, "René\nx\n".into());
    assert_ok(&root.edit(FILE, "René", "Renè"));
    buffer.replace("x", "TYPED");
    root.read(FILE);
    project.write(FILE, b"Ren\xe9\nTYPED\n");
    buffer.report("didSave");
    client.wait("conflict/opened", json!({"conflict": {"kind": "overwritten"}}));
}

#[test]
fn agents_read_and_search_unsaved_typing() {
    let scene = scene();
    typing(&scene);
    assert_has(&scene.root.read(FILE), &["2\tTYPED"]);
    assert_eq!(scene.root.call("search", json!({"pattern": "TYPED"})), "f.txt:2:TYPED\n");
    assert_eq!(scene.project.read(FILE), lines(&[]));
}

#[test]
fn a_write_is_merged_into_the_buffer_and_the_editor_saves_both() {
    let scene = editor_scene(project(), true);
    let mut buffer = typing(&scene);
    scene.root.begin("write_file", json!({"path": FILE, "content": lines(&[(18, "MINE")])}));
    buffer.take_edit();
    assert_eq!(scene.project.read(FILE), lines(&[]), "a write under the buffer would raise a dialog");
    buffer.take_save();
    assert_has(&scene.root.output(), &["Updated", "the user", "+TYPED"]);
    assert_eq!(scene.project.read(FILE), lines(&[(2, "TYPED"), (18, "MINE")]));
    settle(&scene.project, &scene.client);
    assert_fits(
        &json!(scene.client.list("change/list", json!({"path": FILE}))),
        json!([{"authors": [{"agentPath": "/root"}]}, {"cause": "buffer", "authors": [{"kind": "user"}]}]),
    );
    assert_no_conflict(&scene.client);
}

#[test]
fn positions_count_utf16_units_both_ways_and_crlf_stays() {
    let scene = editor_scene(Project::new().file(FILE, "a\r\n🦀é x\r\n"), true);
    let mut buffer = Buffer::open(&scene);
    buffer.replace("x", "𝒳 y");
    begin_edit(&scene, "y", "z\nnew");
    let at = |character| json!({"line": 1, "character": character});
    assert_eq!(buffer.take_edit(), json!([{"range": {"start": at(7), "end": at(8)}, "newText": "z\r\nnew"}]));
    buffer.take_save();
    assert_ok(&scene.root.output());
    assert_eq!(scene.project.read(FILE), "a\r\n🦀é 𝒳 z\r\nnew\r\n");
}

#[test]
fn an_edit_is_sent_again_when_the_user_typed_meanwhile() {
    // Some editors say `applied` of an edit that they dropped.
    for applied in [false, true] {
        let scene = editor_scene(project(), true);
        let mut buffer = typing(&scene);
        begin_edit(&scene, "line 18", "MINE");
        let stale = scene.client.question("workspace/applyEdit");
        buffer.replace("TYPED", "TYPED\nON");
        stale.answer(json!({"applied": applied}));
        buffer.take_edit();
        buffer.take_save();
        assert_ok(&scene.root.output());
        assert_eq!(scene.project.read(FILE), lines(&[(2, "TYPED\nON"), (18, "MINE")]));
    }
}

#[test]
fn typing_on_the_same_line_is_a_conflict() {
    let scene = editor_scene(project(), true);
    typing(&scene);
    assert_refused(&scene.root.edit(FILE, "line 2\n", "MINE\n"), &["the user", "2\tTYPED"]);
    assert!(scene.client.seen("workspace/applyEdit").is_empty());
}

#[test]
fn a_clean_buffer_is_left_for_the_editor_to_reload() {
    let scene = editor_scene(project(), true);
    let mut buffer = Buffer::open(&scene);
    set_line(&scene.root, 2, "ONE");
    set_line(&scene.root, 4, "TWO");
    buffer.set(lines(&[(2, "ONE")]));
    set_line(&scene.root, 6, "THREE");
    assert_eq!(scene.project.read(FILE), lines(&[(2, "ONE"), (4, "TWO"), (6, "THREE")]));
    assert!(scene.client.seen("workspace/applyEdit").is_empty());
}

#[test]
fn what_the_disk_gained_under_a_dirty_buffer_is_kept_too() {
    let scene = editor_scene(project(), true);
    let mut buffer = typing(&scene);
    scene.project.write(FILE, lines(&[(9, "OUTSIDE")]));
    begin_edit(&scene, "line 18", "MINE");
    buffer.take_edit();
    buffer.take_save();
    assert_ok(&scene.root.output());
    assert_eq!(scene.project.read(FILE), lines(&[(2, "TYPED"), (9, "OUTSIDE"), (18, "MINE")]));
    assert_no_conflict(&scene.client);
}

#[test]
fn a_client_that_cannot_save_keeps_the_edit_until_the_user_saves_or_closes() {
    let both = lines(&[(2, "TYPED"), (18, "MINE")]);
    for saves in [true, false] {
        let scene @ Scene { project, client, .. } = &editor_scene(project(), false);
        let mut buffer = typing(scene);
        begin_edit(scene, "line 18", "MINE");
        buffer.take_edit();
        assert_has(&scene.root.output(), &["Updated", "not saved"]);
        assert_eq!(project.read(FILE), lines(&[]));
        assert_eq!(client.content(&changes(client)[1]["after"]), both);
        if saves {
            buffer.save();
            buffer.report("didClose");
            settle(project, client);
            assert_eq!(changed_paths(client).len(), 2);
            assert_no_conflict(client);
        } else {
            buffer.report("didClose");
            let conflict = &client.wait("conflict/opened", json!({}))["conflict"];
            client.request("conflict/resolve", json!({"conflictId": conflict["id"], "choice": "proposed"}));
        }
        assert_eq!(project.read(FILE), both);
    }
}

#[test]
fn an_edit_that_only_a_buffer_held_is_a_conflict_after_a_kill_until_a_save_has_it() {
    let mut scene = editor_scene(project(), false);
    let mut buffer = typing(&scene);
    begin_edit(&scene, "line 18", "MINE");
    buffer.take_edit();
    assert_has(&scene.root.output(), &["not saved"]);
    let unsaved = buffer.text;
    assert_no_conflict(&scene.project.serve());

    scene.crash_and_resume();
    assert_eq!(scene.client.content(&only_conflict(&scene.client)["proposed"]), unsaved);
    let mut buffer = Buffer::open(&scene);
    buffer.set(lines(&[(2, "TYPED"), (5, "MINE\nline 5")]));
    buffer.save();
    settle(&scene.project, &scene.client);
    only_conflict(&scene.client);
    buffer.set(format!("{unsaved}TYPED ON\n"));
    buffer.save();
    scene.client.wait("conflict/resolved", json!({}));
}

#[test]
fn a_client_that_cannot_apply_edits_gets_a_conflict_and_no_part_of_the_patch() {
    let scene @ Scene { root, project, client, .. } = &scene();
    let buffer = typing(scene);
    let hunks = "*** Add File: a\n+a\n*** Update File: f.txt\n@@\n-line 18\n+MINE\n";
    assert_refused(&root.call("apply_patch", patch(hunks)), &["unsaved changes", "conflict 1"]);
    assert!(!project.exists("a"));
    let resolve = json!({"conflictId": 1, "choice": "proposed"});
    assert_has(&client.refusal("conflict/resolve", resolve.clone()).message, &["save the file first"]);
    buffer.save();
    client.request("conflict/resolve", resolve);
    assert_eq!(project.read(FILE), lines(&[(2, "TYPED"), (18, "MINE")]));
}

#[test]
fn a_file_with_unsaved_typing_is_not_deleted() {
    let scene = editor_scene(project(), true);
    typing(&scene);
    scene.root.read(FILE);
    assert_refused(&scene.root.call("apply_patch", patch("*** Delete File: f.txt\n")), &["unsaved"]);
    assert!(scene.project.exists(FILE));
}

#[test]
fn an_editor_that_asks_for_it_gets_the_edits_of_saved_buffers_too() {
    let experimental = json!({"bufferSave": true, "editOpenBuffers": true});
    let scene = Scene::with_capabilities(
        project(),
        json!({"workspace": {"applyEdit": true}, "experimental": experimental}),
    );
    let mut buffer = Buffer::open(&scene);
    begin_edit(&scene, "line 18\n", "MINE\n");
    buffer.take_edit();
    assert_eq!(scene.project.read(FILE), lines(&[]));
    buffer.take_save();
    assert_ok(&scene.root.output());
    assert_eq!(scene.project.read(FILE), lines(&[(18, "MINE")]));
    assert_fits(&json!(changes(&scene.client)), json!([{"authors": [{"agentPath": "/root"}]}]));

    assert_ok(&scene.root.call("apply_patch", patch("*** Delete File: f.txt\n")));
    assert!(!scene.project.exists(FILE));
}

#[test]
fn a_key_typed_just_after_the_save_raises_no_conflict() {
    let scene = editor_scene(project(), true);
    let mut buffer = typing(&scene);
    begin_edit(&scene, "line 18\n", "MINE\n");
    buffer.take_edit();
    let request = scene.client.question("buffer/save");
    buffer.replace("TYPED", "TYPED ON");
    buffer.save();
    buffer.replace("TYPED ON", "TYPED ON AND ON");
    request.answer(json!({"saved": true}));
    assert_ok(&scene.root.output());
    assert_fits(changes(&scene.client).last().unwrap(), json!({"authors": [{"kind": "user"}]}));
    assert_no_conflict(&scene.client);
}

#[test]
fn a_save_that_is_reported_after_more_typing_is_still_the_users() {
    let scene @ Scene { project, client, .. } = &editor_scene(project(), true);
    let mut buffer = typing(scene);
    buffer.replace("TYPED", "TYPED ON");
    client.request("conflict/list", json!({}));
    project.write(FILE, lines(&[(2, "TYPED")]));
    buffer.report("didSave");
    assert_fits(&recorded(client, FILE), json!({"authors": [{"kind": "user"}]}));
    buffer.save();
    recorded(client, FILE);
    assert_no_conflict(client);
}

#[test]
fn an_edit_that_only_a_buffer_holds_outlives_an_outside_write_and_the_editors_exit() {
    let scene @ Scene { project, client, .. } = &editor_scene(project(), false);
    let mut buffer = typing(scene);
    begin_edit(scene, "line 18", "MINE");
    buffer.take_edit();
    scene.end_turn("done");
    project.write(FILE, lines(&[(10, "OUTSIDE")]));
    settle(project, client);
    assert_no_conflict(client);
    client.stop();
    let client = &project.serve();
    let kept = client.content(&only_conflict(client)["proposed"]);
    assert_eq!(kept, lines(&[(2, "TYPED"), (10, "OUTSIDE"), (18, "MINE")]));
}
