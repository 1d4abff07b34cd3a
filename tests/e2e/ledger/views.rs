//! What moves an agent's base, what it is told, and where it may write.

use super::*;

#[test]
fn saving_the_same_bytes_or_touching_is_no_change() {
    let Scene { root, project, client, .. } = &scene();
    project.write(FILE, lines(&[]));
    std::fs::File::open(project.path(FILE)).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    settle(project, client);
    assert_eq!(root.write(FILE, "all new\n"), "Updated f.txt.");
    assert_eq!(changed_paths(client), [FILE]);
}

#[test]
fn an_edit_that_still_fits_survives_format_on_save() {
    let Scene { root, project, .. } = &scene();
    let format = |text: String| text.lines().map(|line| format!("    {line};\n")).collect::<String>();
    project.write(FILE, format(lines(&[])));
    assert_ok(&root.edit(FILE, "line 7", "MINE"));
    assert_eq!(project.read(FILE), format(lines(&[(7, "MINE")])));
}

#[test]
fn a_rewrite_from_memory_keeps_others_lines_after_a_failure_a_merge_or_a_notice() {
    let scene @ Scene { root, project, .. } = &scene();
    set_line(&scene.spawn("a"), 2, "THEIRS");
    assert_refused(&root.edit(FILE, "line 2\n", "MINE\n"), &["conflict"]);
    assert_refused(&root.edit(FILE, "nowhere", "MINE\n"), &["not in the file"]);
    assert!(root.request().has("f.txt: by /root/a"));
    for line in ["ONCE", "TWICE"] {
        assert_ok(&root.write(FILE, &lines(&[(18, line)])));
        assert_eq!(project.read(FILE), lines(&[(2, "THEIRS"), (18, line)]));
    }
    root.read(FILE);
    assert_eq!(root.write(FILE, &lines(&[])), "Updated f.txt.");
    assert_eq!(project.read(FILE), lines(&[]));
}

#[test]
fn a_partial_read_vouches_only_for_its_lines() {
    let Scene { root, project, .. } = &scene();
    project.write(FILE, lines(&[(2, "SEEN"), (15, "UNSEEN")]));
    let page = root.call("read_file", json!({"path": FILE, "offset": 1, "limit": 3}));
    assert_eq!(page, "1\tline 1\n2\tSEEN\n3\tline 3\n[lines 1 to 3 of 20; go on with offset 4]");
    assert_ok(&root.write(FILE, &lines(&[(2, "MINE")])));
    assert_eq!(project.read(FILE), lines(&[(2, "MINE"), (15, "UNSEEN")]));
}

#[test]
fn a_read_does_not_vouch_for_a_write_made_in_the_same_response() {
    let Scene { root, project, .. } = &scene();
    project.write(FILE, lines(&[(2, "THEIRS")]));
    let write = json!({"path": FILE, "content": lines(&[(18, "MINE")])});
    root.calls([("read_file", json!({"path": FILE})), ("write_file", write)]);
    assert_eq!(project.read(FILE), lines(&[(2, "THEIRS"), (18, "MINE")]));
}

#[test]
fn a_base_outlives_the_process() {
    let mut scene = scene();
    scene.crash_and_resume();
    scene.project.write(FILE, lines(&[(2, "THEIRS")]));
    recorded(&scene.client, FILE);
    scene.next_turn("go on");
    assert_ok(&scene.root.write(FILE, &lines(&[(18, "MINE")])));
    assert_eq!(scene.project.read(FILE), lines(&[(2, "THEIRS"), (18, "MINE")]));
}

#[test]
fn a_notice_comes_once_names_only_files_that_were_read_and_wakes_nobody() {
    let scene @ Scene { root, project, client, .. } = &scene();
    let child = scene.spawn("a");
    set_line(root, 9, "OWN");
    scene.end_turn("done");
    let requests = project.model.request_count("/root");
    set_line(&child, 2, "THEIRS");
    child.write("unread.txt", "x\n");
    settle(project, client);
    assert_eq!(project.model.request_count("/root"), requests);

    scene.next_turn("go on");
    root.call("list_files", json!({"glob": "f.*"}));
    let request = root.request();
    assert_eq!((request.count("f.txt: by "), request.count("f.txt: by /root/a")), (1, 1));
    assert!(!request.has("unread.txt"));
}

#[test]
fn a_write_scope_binds_every_tool_and_every_descendant() {
    let Scene { root, project, .. } = &scene();
    let spawn = |parent: &Puppet, name: &str, scope: &str| {
        parent.call("spawn_agent", json!({"task_name": name, "message": "work", "write_scope": [scope]}))
    };
    assert_ok(&spawn(root, "a", "src"));
    assert_has(&spawn(root, "b", "src/*.rs"), &["/root/a"]);
    let child = project.agent("/root/a");
    assert_ok(&child.write("src/deep/x.rs", "x\n"));
    std::os::unix::fs::symlink("../f.txt", project.path("src/link")).unwrap();
    for output in [
        child.write("src2/x.rs", "x\n"),
        child.edit("src/../f.txt", "line 9", "x"),
        child.edit("src/link", "line 9", "x"),
        child.call("apply_patch", patch("*** Update File: src/deep/x.rs\n*** Move to: x.rs\n")),
    ] {
        assert_refused(&output, &["write scope (src)"]);
    }
    assert_ok(&spawn(&child, "wide", "**"));
    assert_refused(&project.agent("/root/a/wide").edit(FILE, "line 9", "x"), &["write scope (src)"]);
    assert_eq!(project.read(FILE), lines(&[]));
}

#[test]
fn adding_a_line_inside_an_unread_block_does_not_license_dropping_the_block() {
    let insertions = [
        ("edit_file", json!({"path": FILE, "old_text": "THEIRS 1\n", "new_text": "THEIRS 1\nMINE\n"})),
        ("shell", json!({"command": "sed -i '/THEIRS 1/a MINE' f.txt"})),
    ];
    for (tool, arguments) in insertions {
        let Scene { root, project, .. } = &Scene::of(Project::new().file(FILE, lines(&[])));
        root.read(FILE);
        project.write(FILE, lines(&[(2, "line 2\nTHEIRS 1\nTHEIRS 2")]));
        assert_ok(&root.call(tool, arguments));
        assert_ok(&root.write(FILE, &lines(&[(2, "line 2\nMINE"), (18, "LATER")])));
        assert_eq!(project.read(FILE), lines(&[(2, "line 2\nTHEIRS 1\nMINE\nTHEIRS 2"), (18, "LATER")]));
    }
}

#[test]
fn a_rewrite_that_would_drop_lines_never_shown_is_refused_until_they_are_read() {
    let Scene { root, project, .. } = &Scene::of(Project::new().file(FILE, lines(&[])).file("other", "a\n"));
    let page = |offset: usize| root.call("read_file", json!({"path": FILE, "offset": offset, "limit": 10}));
    page(1);
    assert_refused(&root.write(FILE, &numbered_lines(10)), &["not read", "from line 11"]);
    set_line(root, 2, "MINE\nMORE");
    assert_refused(&root.write(FILE, "short\n"), &["from line 12"]);
    page(12);
    assert_ok(&root.write(FILE, "all new\n"));

    let write = json!({"path": "other", "content": "blind\n"});
    let [_, blind] = root.calls([("read_file", json!({"path": "other"})), ("write_file", write)]);
    assert_refused(&blind, &["not read"]);
    assert_eq!(project.read("other"), "a\n");
}

#[test]
fn lines_never_shown_stay_so_when_a_patch_moves_their_file() {
    let Scene { root, .. } = &Scene::of(project());
    root.call("read_file", json!({"path": FILE, "limit": 10}));
    assert_ok(&root.call("apply_patch", patch("*** Update File: f.txt\n*** Move to: g\n")));
    assert_refused(&root.write("g", &numbered_lines(10)), &["not read", "from line 11"]);
}

#[test]
fn a_reading_command_does_not_vouch_for_a_write_made_in_the_same_response() {
    let Scene { root, project, .. } = &scene();
    project.write(FILE, lines(&[(2, "THEIRS")]));
    let write = json!({"path": FILE, "content": lines(&[(18, "MINE")])});
    root.calls([("shell", json!({"command": "cat f.txt"})), ("write_file", write)]);
    assert_eq!(project.read(FILE), lines(&[(2, "THEIRS"), (18, "MINE")]));
}

#[test]
fn a_forked_thread_has_the_bases_that_go_with_its_history() {
    let mut scene = scene();
    scene.end_turn("done");
    scene.project.write(FILE, lines(&[(2, "THEIRS")]));
    recorded(&scene.client, FILE);
    let fork = scene.client.request("thread/fork", json!({"threadId": scene.thread}));
    scene.thread = text(&fork["thread"]["id"]).into();
    scene.next_turn("go on");
    assert_ok(&scene.root.write(FILE, &lines(&[(18, "MINE")])));
    assert_eq!(scene.project.read(FILE), lines(&[(2, "THEIRS"), (18, "MINE")]));
}

#[test]
fn a_read_in_a_response_that_a_crash_cut_short_vouches_for_nothing() {
    let mut scene = scene();
    scene.project.write(FILE, lines(&[(2, "THEIRS")]));
    let wait = json!({"command": "echo waiting; sleep 60"});
    scene.root.answer(Reply::call("read_file", json!({"path": FILE})).and_call("shell", wait));
    scene.client.wait("item/delta", json!({}));
    scene.crash_and_resume();
    scene.next_turn("go on");
    assert_ok(&scene.root.write(FILE, &lines(&[(18, "MINE")])));
    assert_eq!(scene.project.read(FILE), lines(&[(2, "THEIRS"), (18, "MINE")]));
}

#[test]
fn a_read_counts_from_the_next_response_whatever_else_its_own_did() {
    let Scene { root, project, .. } = &scene();
    project.write(FILE, lines(&[(2, "THEIRS")]));
    project.write("other", "a\nb\n");
    let edit = |path, old| ("edit_file", json!({"path": path, "old_text": old, "new_text": "MINE"}));
    let read = |path| ("read_file", json!({"path": path}));
    root.calls([read(FILE), read("other"), edit(FILE, "line 18"), edit("other", "a")]);
    for path in [FILE, "other"] {
        assert_eq!(root.write(path, "all new\n"), format!("Updated {path}."));
    }
}
