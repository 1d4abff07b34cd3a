//! A job's write is checked when the writing process is done with the file, though nobody looks at the job.

use super::*;
use crate::ledger::story::*;

/// Starts a job that runs `before` at once, and `after` when `/root/a` has added a line. The job lives on.
fn race(before: &str, after: &str) -> Scene {
    let scene = Scene::of(project().file("template", lines(&[(18, "JOB")])));
    scene.root.read(FILE);
    let wait = "echo READY; until [ -e $TMPDIR/go ]; do sleep 0.01; done";
    start_job(&scene.root, &format!("{before}; {wait}; {after}\nread"));
    set_line(&scene.spawn("a"), 2, THEIRS.1);
    scene.project.write("../tmp/go", "");
    scene
}

#[test]
fn work_that_a_job_drops_is_merged_back_unasked() {
    for (before, after) in [
        ("text=$(sed 's/^line 18$/JOB/' f.txt)", "echo \"$text\" > f.txt"),
        ("sed 's/^line 18$/JOB/' f.txt > $TMPDIR/draft", "mv $TMPDIR/draft f.txt"),
        ("true", &rewrite(&lines(&[(18, "JOB")]))),
    ] {
        eprintln!("{after:?}");
        let Scene { root, project, client, .. } = &race(before, after);
        client.wait("change/recorded", json!({"changes": [{"cause": "mergeBack"}]}));
        assert_eq!(project.read(FILE), lines(&[THEIRS, (18, "JOB")]));
        assert_no_conflict(client);
        assert_replaced(client, &[]);
        assert_has(&root.call("shell_job", json!({"id": 1, "stop": true})), &["put back"]);
    }
}

#[test]
fn work_that_a_job_copies_over_opens_a_conflict_unasked() {
    let Scene { project, client, .. } = &race("true", "cp template f.txt");
    client.wait("conflict/opened", json!({}));
    assert_eq!(project.read(FILE), lines(&[(18, "JOB")]));
    assert_proposes(client, FILE, &lines(&[THEIRS, (18, "JOB")]));
    assert_replaced(client, &["/root over /root/a in f.txt: -THEIRS"]);
    assert_has(&news(&project.agent("/root/a")), &["replaced", "/root", FILE]);
}

#[test]
fn a_watching_generator_follows_its_source_after_another_agent_ran_it_by_hand() {
    let generate = "tr a-z A-Z < source > out";
    let scene @ Scene { root, project, client, .. } =
        &Scene::of(project().file("source", "one\n").file("out", "ONE\n"));
    let id = start_job(root, &format!("echo READY; while read; do {generate}; echo BUILT; done"));
    let child = scene.spawn("a");
    assert_ok(&child.edit("source", "one\n", "one\ntwo\n"));
    run(&child, generate);
    assert_ok(&child.edit("source", "two\n", ""));
    let mut output = root.call("shell_job", json!({"id": id, "input": "\n"}));
    while !output.contains("BUILT") {
        output = root.call("shell_job", json!({"id": id}));
    }
    root.call("shell_job", json!({"id": id, "stop": true}));
    assert_eq!(project.read("out"), "ONE\n");
    assert_no_conflict(client);
    assert_replaced(client, &["/root over /root/a in out: -TWO"]);
}
