//! Writers that run at the same moment, or die part-way.

use std::fs;
use std::io::Write;

use super::*;

fn rename_line(path: &str, old: &str, new: &str) -> Value {
    patch(&format!("*** Update File: {path}\n@@\n-{old}\n+{new}\n"))
}

#[test]
fn all_150_racing_patches_land() {
    let scene = Scene::new();
    let agents = ["w0", "w1", "w2"].map(|name| scene.spawn(name));
    let file =
        |state| agents.iter().map(|it| format!("{} {state}\n{}", it.path, lines(&[]))).collect::<String>();
    for _ in 0..50 {
        scene.project.write(FILE, file("old"));
        for agent @ Puppet { path, .. } in &agents {
            agent.begin("apply_patch", rename_line(FILE, &format!("{path} old"), &format!("{path} new")));
        }
        agents.iter().for_each(|agent| assert_ok(&agent.output()));
        assert_eq!(scene.project.read(FILE), file("new"));
    }
}

#[test]
fn a_racing_appender_loses_no_line() {
    let Scene { root, project, .. } = &Scene::of(Project::new().file(FILE, "edit 0\n"));
    let (file, appended) = (project.path(FILE), numbered_lines(500));
    let edit =
        |number: usize| root.edit(FILE, &format!("edit {number}\n"), &format!("edit {}\n", number + 1));
    let mut edits = 0;
    std::thread::scope(|scope| {
        let appender = scope.spawn(|| {
            for (number, line) in (0..).zip(appended.split_inclusive('\n')) {
                fs::File::options().append(true).open(&file).unwrap().write_all(line.as_bytes()).unwrap();
                // Uneven pauses, so that appends fall at every point of a write.
                std::thread::sleep(std::time::Duration::from_micros(number * 7919 % 6000));
            }
        });
        while !appender.is_finished() {
            match edit(edits) {
                output if output.starts_with("Error:") => assert_refused(&output, &["keeps changing"]),
                _ => edits += 1,
            }
        }
    });
    assert_ok(&edit(edits));
    assert_eq!(project.read(FILE), format!("edit {}\n{appended}", edits + 1));
}

#[test]
fn a_file_that_a_program_holds_open_for_writing_is_not_replaced_under_it() {
    let Scene { root, project, .. } = &scene();
    let mut log = fs::File::options().append(true).open(project.path(FILE)).unwrap();
    assert_refused(&root.edit(FILE, "line 9", "MINE"), &["open for writing"]);
    log.write_all(b"logged\n").unwrap();
    assert_eq!(project.read(FILE), lines(&[]) + "logged\n");
}

#[test]
fn a_patch_lands_whole_or_not_at_all_across_kill_9() {
    let names: Vec<String> = (100..300).map(|number| number.to_string()).collect();
    let hunks: String =
        names.iter().map(|name| format!("*** Update File: {name}\n@@\n-old\n+new\n")).collect();
    for last_seen in ["100", "200", "299"] {
        let mut scene =
            Scene::of(names.iter().fold(Project::new(), |project, name| project.file(name, "old\n")));
        scene.root.begin("apply_patch", patch(&hunks));
        let deadline = std::time::Instant::now() + std::time::Duration::from_secs(30);
        while scene.project.read(last_seen) == "old\n" {
            assert!(std::time::Instant::now() < deadline, "the patch never began");
        }
        scene.crash_and_resume();

        let patched = names.iter().filter(|name| scene.project.read(name) == "new\n").count();
        assert!([0, names.len()].contains(&patched), "{patched} files are patched");
        let by_root = json!({"authors": [{"agentPath": "/root"}]});
        assert_fits(&json!(changes(&scene.client)), json!(vec![by_root; patched]));
        assert_eq!(fs::read_dir(&scene.project.workspace).unwrap().count(), names.len());
    }
}

#[test]
fn two_processes_on_two_folders_of_a_work_tree_share_one_ledger() {
    let project = Project::new().file("sub/f.txt", lines(&[])).file("top", "x\n");
    git(&project, "init");
    let Scene { root: outer, project, client, .. } = &Scene::of(project);
    let second = &project.launch();
    second.request("initialize", json!({"rootUri": project.uri("sub"), "capabilities": {}}));
    second.wait("workspace/ready", json!({"files": 1}));
    second
        .request("agent/spawn", json!({"threadId": second.start_thread(), "taskName": "b", "message": "go"}));
    let inner = project.agent("/root/b");
    outer.read("sub/f.txt");
    outer.write("beside", "x\n");

    let mut expected = Vec::new();
    for number in (1..19).step_by(2) {
        outer.begin("apply_patch", rename_line("sub/f.txt", &format!("line {number}"), "OUTER"));
        inner.begin("apply_patch", rename_line(FILE, &format!("line {}", number + 1), "INNER"));
        [outer.output(), inner.output()].iter().for_each(|output| assert_ok(output));
        expected.extend([(number, "OUTER"), (number + 1, "INNER")]);
    }
    assert_eq!(project.read("sub/f.txt"), lines(&expected));
    assert_fits(&json!(changes(second)), json!(vec![json!({"path": FILE, "cause": "tool"}); 18]));

    set_line(&inner, 20, "INNER");
    assert_refused(&outer.edit("sub/f.txt", "line 20", "OUTER"), &["/root/b", "conflict 1"]);
    second.wait("conflict/opened", json!({"conflict": {"path": FILE}}));
    second.request("conflict/resolve", json!({"conflictId": 1, "choice": "proposed"}));
    client.wait("conflict/resolved", json!({"conflict": {"path": "sub/f.txt"}}));
}
