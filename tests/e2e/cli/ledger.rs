//! `warpweft changes`, `conflicts`, `undo`, `restore` and `gc`, beside a running server.

use super::*;

const FILE: &str = "src/a.txt";

/// Twenty lines, of which these are in capitals.
fn shouting(numbers: &[usize]) -> String {
    let shout = |text: String, n| text.replace(&format!("line {n}\n"), &format!("LINE {n}\n"));
    numbers.iter().fold(numbered_lines(20), shout)
}

/// `/root/one` has changed line 2, and then `/root/two` line 19.
fn edited_by_two() -> Scene {
    let scene = Scene::of(Project::new().file(FILE, shouting(&[])));
    for (name, numbers) in [("one", &[2][..]), ("two", &[2, 19])] {
        let child = scene.spawn(name);
        child.call("read_file", json!({"path": FILE}));
        assert_ok(&child.call("write_file", json!({"path": FILE, "content": shouting(numbers)})));
        scene.finish(&child, "Done.");
    }
    scene
}

/// The root's edit of lines 2 and 19 was refused, since line 2 had become "theirs".
fn clashed() -> Scene {
    let scene = Scene::of(Project::new().file(FILE, shouting(&[])));
    scene.root.call("read_file", json!({"path": FILE}));
    scene.project.write(FILE, shouting(&[]).replace("line 2\n", "theirs\n"));
    assert_refused(&scene.root.call("write_file", json!({"path": FILE, "content": shouting(&[2, 19])})), &[]);
    scene
}

#[test]
fn changes_are_diffs_by_author_and_can_be_filtered() {
    let scene = edited_by_two();
    assert_ok(&scene.root.call("write_file", json!({"path": "image", "content": "a\0b"})));
    let project = &scene.project;
    let all = stdout(project, &["changes"]);
    assert_has(
        &all,
        &["/root  created image", "binary", "/root/two  changed src/a.txt", "-line 19\n+LINE 19\n"],
    );
    let one = stdout(project, &["changes", "--agent", "/root/one"]);
    assert!(one.contains("+LINE 2\n") && !one.contains("LINE 19"), "{one}");
    for path in [FILE, "./src/../src/a.txt", project.path(FILE).to_str().unwrap()] {
        assert_eq!(stdout(project, &["changes", "--list", path]).lines().count(), 2, "{path}");
    }
    let newest = exits(0, project, &["changes", "--json", "-n", "1"]);
    assert_has(&newest.stderr, &["--limit"]);
    assert_eq!(serde_json::from_str::<Vec<Value>>(&newest.stdout).unwrap().len(), 1);
    let coloured = Process::piped(project.command().env("CLICOLOR_FORCE", "1").arg("changes")).ends(0);
    assert_has(&coloured.stdout, &["\x1b[32m+LINE 19"]);
}

#[test]
fn undo_takes_a_change_a_turn_or_an_agent_and_can_be_taken_back() {
    let Scene { project, .. } = &edited_by_two();
    let shown = stdout(project, &["changes", "--agent", "/root/one"]);
    let (change, turn) = (word_after(&shown, "change "), word_after(&shown, "turn "));
    for args in [&["undo", change][..], &["undo", "--turn", turn], &["undo", "--agent", "last/root/one"]] {
        let undone = exits(0, project, args);
        assert_eq!(project.read(FILE), shouting(&[19]));
        stdout(project, &["undo", "--batch", word_after(&undone.stderr, "--batch")]);
        assert_eq!(project.read(FILE), shouting(&[2, 19]));
    }
    project.write(FILE, shouting(&[19]).replace("line 2\n", "later work\n"));
    assert_has(&exits(1, project, &["undo", change]).stderr, &[FILE]);
    assert_has(&project.read(FILE), &["later work"]);
    exits(2, project, &["undo"]);
}

#[test]
fn restore_takes_the_start_of_a_version_or_a_side_of_a_change() {
    let Scene { project, .. } = &edited_by_two();
    let shown = stdout(project, &["changes", "--agent", "/root/two"]);
    let (change, version) = (word_after(&shown, "change "), word_after(&shown, "→"));
    for (source, numbers) in [
        (&["--before", change][..], &[2][..]),
        (&[version], &[2, 19]),
        (&[word_after(&shown, "version")], &[2]),
        (&["--after", change], &[2, 19]),
    ] {
        stdout(project, &[&["restore", FILE], source].concat());
        assert_eq!(project.read(FILE), shouting(numbers));
    }
    assert_has(&exits(1, project, &["restore", FILE, "zz"]).stderr, &["no version of src/a.txt"]);
    assert_has(&exits(1, project, &["restore", FILE, "--before", "999"]).stderr, &["no change 999"]);
}

#[test]
fn a_conflict_shows_both_sides_and_is_resolved_each_way() {
    let (theirs, custom) = (shouting(&[19]).replace("line 2\n", "theirs\n"), "by hand\n");
    for (how, expected) in
        [("current", theirs), ("proposed", shouting(&[2, 19])), ("--file=mine", custom.into())]
    {
        let Scene { project, .. } = &clashed();
        project.write("mine", custom);
        assert_has(&stdout(project, &["conflicts"]), &["conflict 1  src/a.txt:2", "/root"]);
        assert_has(&stdout(project, &["conflicts", "show", "1"]), &["+theirs\n", "+LINE 2\n"]);
        stdout(project, &["conflicts", "resolve", "1", how]);
        assert_eq!(project.read(FILE), expected);
        assert_eq!(stdout_json(project, &["conflicts", "--json"]), json!([]));
        assert_has(&exits(1, project, &["conflicts", "show", "1"]).stderr, &["no open conflict"]);
    }
}

#[test]
fn gc_deletes_old_versions_and_keeps_what_a_conflict_needs() {
    let scene = clashed();
    for content in ["first\n", "second\n", "third\n"] {
        assert_ok(&scene.root.call("write_file", json!({"path": "b.txt", "content": content})));
    }
    scene.end_turn("Done.");
    let project = &scene.project;
    crate::ledger::settle(project, &scene.client);
    assert_has(&stdout(project, &["gc"]), &["0 changes and 0 versions"]);
    assert_has(&stdout(project, &["gc", "--max-size", "0"]), &["4 changes and 2 versions"]);
    assert_has(&stdout(project, &["conflicts", "show", "1"]), &["+theirs\n", "+LINE 2\n"]);
}
