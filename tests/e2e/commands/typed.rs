//! A write whose bytes stand in the command's text has the agent's base, as `write_file` has.

use super::*;
use crate::ledger::merges::{CLASHING, CLEAN, VETOED};
use crate::ledger::settle;
use crate::ledger::story::*;

fn type_into(path: &str, content: &str) -> String {
    rewrite(content).replacen(FILE, path, 1)
}

#[test]
fn it_is_merged_back_however_it_is_spelled_and_whatever_the_script_read_before() {
    let stale = lines(&[(18, "MINE")]);
    for command in [
        format!("tee f.txt > /dev/null <<'EOF'\n{stale}EOF"),
        format!("printf %s '{stale}' > f.txt"),
        format!("python3 - <<'EOF'\nopen('f.txt', 'w').write('''{stale}''')\nEOF"),
        format!("{}\nmv draft f.txt", type_into("draft", &stale)),
        format!("rm f.txt; {}", rewrite(&stale)),
        format!("git diff; {}", rewrite(&stale)),
        format!("cat f.txt; {}", rewrite(&stale)),
    ] {
        for project in tiers() {
            eprintln!("{command:?}");
            let Scene { root, project, client, .. } = &Author::FinishedAgent.adds_line(committed(project));
            assert_has(&run(root, &command), &["put back", "/root/a"]);
            assert_eq!(project.read(FILE), lines(&[THEIRS, (18, "MINE")]));
            assert_no_conflict(client);
            assert_replaced(client, &[]);
        }
    }
}

#[test]
fn what_merges_for_write_file_is_merged_back() {
    for edits in CLEAN {
        for project in tiers() {
            let Scene { root, project, client, .. } = &edits.scene(project);
            assert_has(&run(root, &type_into(edits.path, &edits.my_text())), &["put back"]);
            assert_eq!(project.read(edits.path), edits.merged_text());
            assert_no_conflict(client);
            assert_replaced(client, &[]);
        }
    }
}

#[test]
fn what_clashes_for_write_file_stays_as_typed_and_opens_a_conflict() {
    for edits in CLASHING.iter().chain(VETOED) {
        for project in tiers() {
            let Scene { root, project, client, .. } = &edits.scene(project);
            assert_has(&run(root, &type_into(edits.path, &edits.my_text())), &["Conflict 1"]);
            assert_eq!(project.read(edits.path), edits.my_text());
            assert_has(&client.content(&only_conflict(client)["proposed"]), &[edits.theirs.1]);
            let row = json!({"writers": [{"agentPath": "/root"}], "authors": [{"agentPath": "/root/a"}]});
            assert_fits(&json!(replacements(client)), json!([row]));
        }
    }
}

#[test]
fn over_a_file_that_was_never_read_a_conflict_keeps_uncommitted_work_only() {
    for project in tiers() {
        let Scene { root, project, client, .. } = &Scene::of(committed(project).file("notes", "USER\n"));
        assert_eq!(run(root, &rewrite("MINE\n")), "[no output]");
        assert_has(&run(root, &type_into("notes", "MINE\n")), &["Conflict 1", "notes"]);
        assert_eq!([project.read(FILE), project.read("notes")], ["MINE\n"; 2]);
        assert_proposes(client, "notes", "USER\n");
        assert_replaced(client, &["/root over user in notes: -USER"]);
    }
}

#[test]
fn a_file_that_was_read_before_a_compaction_counts_as_never_read() {
    for project in tiers() {
        let scene @ Scene { root, project, client, .. } = &Author::FinishedAgent.adds_line(project);
        root.read(FILE);
        compact(scene);
        assert_has(&run(root, &rewrite(&lines(&[(18, "MINE")]))), &["Conflict 1"]);
        assert_eq!(project.read(FILE), lines(&[(18, "MINE")]));
        assert_proposes(client, FILE, &lines(&[THEIRS, (18, "MINE")]));
        assert_replaced(client, &["/root over /root/a in f.txt: -THEIRS"]);
    }
}

#[test]
fn lines_that_were_committed_since_the_agents_read_are_merged_back() {
    for project in tiers() {
        let Scene { root, project, client, .. } = &Scene::of(with_branch(project));
        root.read(FILE);
        git(project, "merge other");
        settle(project, client);
        assert_has(&run(root, &rewrite(&lines(&[(18, "MINE")]))), &["put back"]);
        assert_eq!(project.read(FILE), lines(&[(10, "OTHER"), (18, "MINE")]));
        assert_no_conflict(client);
    }
}

#[cfg(feature = "linux")]
#[test]
fn an_ignored_file_is_not_merged_back() {
    let Scene { root, project, client, .. } =
        &Author::RunningAgent.adds_line(project().file(".gitignore", FILE));
    run(root, &rewrite(&lines(&[(18, "MINE")])));
    assert_eq!(project.read(FILE), lines(&[(18, "MINE")]));
    assert_replaced(client, &["/root over /root/a in f.txt: -THEIRS"]);
}

#[test]
fn each_write_of_a_script_is_classed_alone() {
    let paths = ["discarded", "typed", "formatted", "copied"];
    let (base, theirs) = ("one\ntwo\nthree\n", "one\nx=1\ntwo\nthree\n");
    for project in tiers() {
        let project = paths.iter().fold(project, |project, path| project.file(path, base));
        let project = project.file("template", "one\ntwo\nCOPY\n").file("undo.sh", "git restore discarded");
        let scene @ Scene { root, project, client, .. } = &Scene::of(committed(project));
        let child = scene.spawn("a");
        for path in paths {
            root.read(path);
            assert_ok(&child.edit(path, base, theirs));
        }
        let typing = type_into("typed", "one\ntwo\nMINE\n");
        run(root, &format!("sh undo.sh\n{typing}\nsed -i 's/=/ = /' formatted; cp template copied"));
        let expected = [theirs, "one\nx=1\ntwo\nMINE\n", "one\nx = 1\ntwo\nthree\n", "one\ntwo\nCOPY\n"];
        assert_eq!(paths.map(|path| project.read(path)), expected);
        assert_proposes(client, "copied", "one\nx=1\ntwo\nCOPY\n");
        let rows = paths.map(|path| client.list("replacement/list", json!({"path": path})).len());
        assert_eq!(rows, [0, 0, 1, 1]);
    }
}

#[cfg(feature = "linux")]
#[test]
fn a_line_appended_between_the_emptying_and_the_filling_of_a_file_is_kept() {
    use std::fs;
    use std::io::Write;

    let scene @ Scene { root, project, .. } = &Scene::of(project());
    let (gate, stale) = (project.home.with_file_name("tmp").join("gate"), lines(&[(18, "MINE")]));
    run(root, "mkfifo $TMPDIR/gate");
    root.read(FILE);
    root.begin("shell", json!({"command": "cat > f.txt < $TMPDIR/gate"}));
    // The shell opens the pipe after the file, so the file is empty once this returns.
    let mut input = fs::File::options().write(true).open(gate).unwrap();
    fs::File::options().append(true).open(project.path(FILE)).unwrap().write_all(b"THEIRS\n").unwrap();
    input.write_all(stale.as_bytes()).unwrap();
    drop(input);
    assert_ok(&root.output());
    assert_kept(scene, FILE);
    assert_has(&project.read(FILE), &[&stale]);
}

#[test]
fn lines_are_not_merged_between_a_legacy_and_a_unicode_version() {
    for project in tiers() {
        let Scene { root, project, client, .. } = &Scene::of(project.file(FILE, "é\n1\n2\n3\n4\n"));
        root.read(FILE);
        let theirs = ["é\n1\n2\n3\n4\n".as_bytes(), b"\xff\n"].concat();
        project.write(FILE, &theirs);
        assert_has(&run(root, &rewrite("é\n1\nMINE\n3\n4\n")), &["Conflict"]);
        assert_eq!(project.read(FILE), "é\n1\nMINE\n3\n4\n");
        only_conflict(client);
    }
}

#[test]
fn a_program_that_seeks_in_its_output_is_not_taken_for_one_that_streams() {
    let seeks = "python3 -c 'import os; os.write(1, b\"abc\"); os.lseek(1, 0, 0); os.write(1, b\"X\")'";
    for (command, path) in [
        (format!("if false; then echo no > f.txt; else {seeks} > f.txt; fi"), "f.txt"),
        (format!("echo first > f.txt; {seeks} > sub/f.txt"), "sub/f.txt"),
        (format!("echo first > f.txt; name=f.txt; {seeks} > $name"), "f.txt"),
        ("echo first > f.txt; bash script.sh".into(), "f.txt"),
    ] {
        let project = project().file("sub/f.txt", "old\n").file("script.sh", format!("{seeks} > f.txt"));
        let Scene { root, project, .. } = &Scene::of(project);
        run(root, &command);
        assert_eq!(project.read(path), "Xbc", "{command}");
    }
}
