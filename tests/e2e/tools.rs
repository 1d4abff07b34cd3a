//! The file tools, used by one agent.

use crate::support::*;

#[test]
fn read_file_shows_a_file_or_a_range_of_it() {
    let scene = Scene::of(Project::new().file("f.txt", numbered_lines(9)));
    assert_has(&scene.root.call("read_file", json!({"path": "f.txt"})), &["line 1", "line 9"]);
    let part = scene.root.call("read_file", json!({"path": "f.txt", "offset": 4, "limit": 2}));
    assert_has(&part, &["line 4", "line 5"]);
    assert!(!part.contains("line 3") && !part.contains("line 7"), "{part}");
    assert_has(&scene.root.call("read_file", json!({"path": scene.project.path("f.txt")})), &["line 9"]);
}

#[test]
fn listing_and_searching_follow_globs_and_skip_ignored_files() {
    let project = Project::new()
        .file(".gitignore", "build/\n")
        .file("build/out.rs", "needle\n")
        .file("notes.md", "needle\n")
        .file("src/a.rs", "hay\nfn needle() {}\n");
    let scene = Scene::of(project);
    let [all, rust, hits, rust_hits, nothing] = scene.root.calls([
        ("list_files", json!({})),
        ("list_files", json!({"glob": "**/*.rs"})),
        ("search", json!({"pattern": "ne+dle"})),
        ("search", json!({"pattern": "needle", "glob": "*.rs"})),
        ("search", json!({"pattern": "thimble"})),
    ]);
    for output in [&all, &hits] {
        assert_has(output, &["notes.md", "src/a.rs"]);
        assert!(!output.contains("out.rs"), "{output}");
    }
    assert_has(&rust, &["src/a.rs"]);
    assert_has(&rust_hits, &["src/a.rs", "2", "fn needle() {}"]);
    assert!(!rust.contains("notes.md") && !rust_hits.contains("notes.md"));
    assert_ok(&nothing);
}

#[test]
fn a_glob_finds_a_path_as_it_is_written() {
    let paths = [
        "app/[id]/page.tsx",
        "app/[user-id]/page.tsx",
        "app/i/page.tsx",
        "dist/out.js",
        "local.json",
        "pkg/local.json",
    ];
    let project = Project::new().file(".gitignore", "dist/\n/local.json\n");
    let Scene { root, project, .. } =
        &Scene::of(paths.iter().fold(project, |project, path| project.file(path, "")));
    std::os::unix::fs::symlink("app/i", project.path("link")).unwrap();
    for (glob, found) in [
        ("app/[id]/page.tsx", "app/[id]/page.tsx\napp/i/page.tsx"),
        ("app/[user-id]/*", "app/[user-id]/page.tsx"),
        ("dist/", "dist/out.js"),
        ("dist/out.js", "dist/out.js"),
        ("local.json", "local.json\npkg/local.json"),
        ("link/*.tsx", "app/i/page.tsx"),
        ("*.js", "No files match."),
    ] {
        assert_eq!(root.call("list_files", json!({"glob": glob})), found);
    }
}

#[test]
fn a_search_shows_the_match_in_a_long_line() {
    let side = "é".repeat(1000);
    let Scene { root, .. } = &Scene::of(Project::new().file("f", format!("{side}needle{side}\n")));
    let shown = format!("f:1:…{}needle{}…\n", "é".repeat(50), "é".repeat(244));
    assert_eq!(root.call("search", json!({"pattern": "needle"})), shown);
}

#[test]
fn write_file_makes_folders_and_is_recorded() {
    let scene = Scene::new();
    assert_ok(&scene.root.call("write_file", json!({"path": "new dir/é.txt", "content": "hello\n"})));
    assert_eq!(scene.project.read("new dir/é.txt"), "hello\n");

    let changes = scene.client.wait("change/recorded", json!({}))["changes"].take();
    let author = json!({"kind": "agent", "agentPath": "/root", "threadId": scene.thread});
    assert_fits(&changes, json!([{"path": "new dir/é.txt", "before": null, "authors": [author]}]));
    assert_eq!(scene.client.content(&changes[0]["after"]), "hello\n");
    assert_eq!(json!(scene.client.list("change/list", json!({}))), changes);
}

#[test]
fn edit_file_replaces_one_match_or_all() {
    let scene = Scene::of(Project::new().file("f.txt", "a b\na c\n"));
    assert_refused(&scene.root.edit("f.txt", "a", "x"), &["replace_all"]);
    assert_refused(&scene.root.edit("f.txt", "absent", "x"), &["f.txt"]);
    assert_ok(&scene.root.edit("f.txt", "a c", "a d"));
    let everywhere = json!({"path": "f.txt", "old_text": "a", "new_text": "x", "replace_all": true});
    assert_ok(&scene.root.call("edit_file", everywhere));
    assert_eq!(scene.project.read("f.txt"), "x b\nx d\n");
}

#[test]
fn a_patch_adds_updates_moves_and_deletes() {
    let scene =
        Scene::of(Project::new().file("a.txt", "1\n2\n3\n").file("b.txt", "b\n").file("c.txt", "c\n"));
    let hunks = "*** Add File: new.txt\n+new\n\
                 *** Update File: a.txt\n@@\n 1\n-2\n+two\n 3\n\
                 *** Update File: b.txt\n*** Move to: sub/moved.txt\n@@\n-b\n+moved\n\
                 *** Delete File: c.txt\n";
    assert_ok(&scene.root.call("apply_patch", patch(hunks)));
    let texts = ["new.txt", "a.txt", "sub/moved.txt"].map(|path| scene.project.read(path));
    assert_eq!(texts, ["new\n", "1\ntwo\n3\n", "moved\n"]);
    assert!(!scene.project.exists("b.txt") && !scene.project.exists("c.txt"));
}

#[test]
fn a_patch_lands_whole_or_not_at_all() {
    let scene = Scene::of(Project::new().file("a.txt", "a\n").file("b.txt", "b\n"));
    let hunks = "*** Update File: a.txt\n@@\n-a\n+A\n*** Update File: b.txt\n@@\n-absent\n+B\n";
    assert_refused(&scene.root.call("apply_patch", patch(hunks)), &["b.txt"]);
    assert_eq!(scene.project.read("a.txt"), "a\n");
}

#[test]
fn several_edits_of_one_file_in_one_response_land_in_order() {
    for format in Format::ALL {
        let scene = Scene::of(Project::new().format(format));
        let outputs = scene.root.calls([
            ("write_file", json!({"path": "f.txt", "content": "one\nend\n"})),
            ("edit_file", json!({"path": "f.txt", "old_text": "one", "new_text": "one\ntwo"})),
            ("read_file", json!({"path": "f.txt"})),
            ("apply_patch", patch("*** Update File: f.txt\n@@\n two\n+three\n")),
            ("edit_file", json!({"path": "f.txt", "old_text": "three\nend", "new_text": "three\nfour"})),
        ]);
        outputs.iter().for_each(|output| assert_ok(output));
        assert!(outputs[2].contains("two") && !outputs[2].contains("three"), "{}", outputs[2]);
        assert_eq!(scene.project.read("f.txt"), "one\ntwo\nthree\nfour\n");
    }
}

#[test]
fn a_bad_call_goes_back_to_the_model_as_an_error() {
    for format in Format::ALL {
        let scene = Scene::of(Project::new().format(format).file("dir/f.txt", "f\n"));
        for (tool, arguments, fact) in [
            ("juggle", "{}", "juggle"),
            ("read_file", r#"{"path": "f.txt"#, "read_file"),
            ("read_file", "", "path"),
            ("read_file", r#"{"path": 7}"#, "string"),
            ("read_file", r#"{"path": "absent.txt"}"#, "absent.txt"),
            ("read_file", r#"{"path": "dir"}"#, "dir"),
            ("list_files", r#"{"glob": "a["}"#, "glob"),
            ("search", r#"{"pattern": "("}"#, "("),
            ("write_file", r#"{"path": "f.txt"}"#, "content"),
            ("write_file", r#"{"path": "dir", "content": ""}"#, "dir"),
            ("edit_file", r#"{"path": "absent.txt", "old_text": "a", "new_text": "b"}"#, "absent.txt"),
            ("apply_patch", r#"{"patch": "--- a/f.txt"}"#, "*** Begin Patch"),
            ("shell", "{}", "command"),
            ("shell", r#"{"command": "true", "workdir": "absent"}"#, "absent"),
            ("spawn_agent", r#"{"task_name": "A-b", "message": "m"}"#, "A-b"),
            ("spawn_agent", r#"{"task_name": "a", "message": "m", "fork_turns": "some"}"#, "fork_turns"),
            ("send_message", r#"{"target": "nobody", "message": "m"}"#, "nobody"),
            ("followup_task", r#"{"target": "nobody"}"#, "message"),
            ("wait_agent", r#"{"timeout_ms": 4000000}"#, "timeout_ms"),
        ] {
            assert_refused(&scene.root.call(tool, arguments), &[fact]);
        }
        scene.end_turn("done");
    }
}

#[test]
fn a_write_cannot_leave_the_workspace() {
    let scene = Scene::of(Project::new().config("shell.sandbox = 'workspace'"));
    let outside = scene.project.path("../outside.txt");
    for path in [json!("../outside.txt"), json!(outside)] {
        assert_refused(
            &scene.root.call("write_file", json!({"path": path, "content": "x"})),
            &["outside.txt"],
        );
    }
    assert!(!outside.exists());
}

#[test]
fn the_config_narrows_the_tools_and_the_instructions() {
    let scene =
        Scene::of(Project::new().config("agent = {tools = ['read_file'], instructions = 'BE-BRIEF'}"));
    assert_eq!(scene.root.request().tools, ["read_file"]);
    assert!(scene.root.request().has("BE-BRIEF"));
    assert_refused(&scene.root.call("write_file", json!({"path": "f.txt", "content": "x"})), &["write_file"]);
}
