//! What a command does to its agent's base: it takes in no line that the agent never saw.

use super::*;

/// The root has read the file, and `/root/a` has then added a line.
fn unread_line(project: Project) -> Scene {
    let scene = Scene::of(project);
    scene.root.read(FILE);
    set_line(&scene.spawn("a"), 2, "line 2\nTHEIRS( a )");
    scene
}

#[test]
fn a_line_that_a_command_reformats_sorts_or_moves_to_another_file_is_still_unseen() {
    let stale = lines(&[(18, "MINE")]);
    for (command, path) in [
        ("sed -i 's/( /(/' f.txt", FILE),
        ("sort -o f.txt f.txt", FILE),
        ("mv f.txt new", "new"),
        ("mv f.txt old", "old"),
    ] {
        let by_command = json!({"command": rewrite(&stale).replace(FILE, path)});
        for (tool, arguments) in
            [("write_file", json!({"path": path, "content": stale})), ("shell", by_command)]
        {
            eprintln!("{command}, then {tool}");
            let scene = unread_line(project().file("old", "stub\n"));
            run(&scene.root, command);
            scene.root.call(tool, arguments);
            assert_kept(&scene, path);
        }
    }
}

#[test]
fn work_is_put_back_even_when_its_change_was_pruned() {
    let scene @ Scene { root, client, .. } = &unread_line(project());
    root.write("later", "x\n");
    assert_eq!(client.request("change/prune", json!({"maxAgeDays": 0}))["changesRemoved"], 1);
    assert_has(&run(root, &rewrite(&lines(&[]))), &["put back"]);
    assert_kept(scene, FILE);
}

#[cfg(feature = "linux")]
#[test]
fn reading_a_file_does_not_excuse_what_a_job_dropped_from_it() {
    let scene @ Scene { root, .. } = &unread_line(project());
    let stale = rewrite(&lines(&[]));
    // A look at the job would check it, so a file lets it go.
    start_job(root, &format!("echo READY; until [ -e go ]; do sleep 0.01; done; {stale}\ntouch done; read"));
    scene.project.write("go", "");
    run(root, "until [ -e done ]; do sleep 0.01; done");
    assert_has(&root.read(FILE), &["THEIRS"]);
    assert_kept(scene, FILE);
}

/// The job reads the file, and writes it back with one more line when `go` appears.
#[cfg(feature = "linux")]
const SLOW_REWRITE: &str = "text=$(cat f.txt); echo READY; until [ -e go ]; do sleep 0.01; done; \
                            printf '%s\\nJOB\\n' \"$text\" > f.txt; touch done; read";

#[cfg(feature = "linux")]
#[test]
fn a_job_does_not_know_what_its_agent_read_or_wrote_after_it_began() {
    for crashes in [false, true] {
        let mut scene = Scene::of(project());
        scene.root.read(FILE);
        let id = start_job(&scene.root, SLOW_REWRITE);
        set_line(&scene.spawn("a"), 2, "THEIRS");
        scene.root.read(FILE);
        set_line(&scene.root, 10, "MINE");
        scene.project.write("go", "");
        run(&scene.root, "until [ -e done ]; do sleep 0.01; done");
        if crashes {
            scene.crash_and_resume();
        } else {
            assert_has(&scene.root.call("shell_job", json!({"id": id, "stop": true})), &["put back"]);
        }
        assert_eq!(scene.project.read(FILE), lines(&[(2, "THEIRS"), (10, "MINE")]) + "JOB\n");
        assert_no_conflict(&scene.client);
    }
}

#[cfg(feature = "linux")]
#[test]
fn a_job_may_remove_what_its_agent_had_read_or_written_before() {
    let Scene { root, project, client, .. } = &unread_line(project());
    root.read(FILE);
    set_line(root, 10, "MINE");
    start_job(root, "sed -i '/THEIRS/d; s/MINE/JOB/' f.txt; echo READY; read");
    assert_ok(&root.write(FILE, &lines(&[(10, "AGAIN")])));
    assert_eq!(project.read(FILE), lines(&[(10, "AGAIN")]));
    assert_no_conflict(client);
}

/// A job that runs each line of its input.
#[cfg(feature = "linux")]
fn start_shell(agent: &Puppet) -> impl Fn(&str) -> String {
    let id = start_job(agent, "echo READY; while read -r line; do eval \"$line\"; echo DONE; done");
    move |command| {
        let mut output = agent.call("shell_job", json!({"id": id, "input": format!("{command}\n")}));
        while !output.contains("DONE") {
            output += &agent.call("shell_job", json!({"id": id}));
        }
        output
    }
}

#[cfg(feature = "linux")]
#[test]
fn what_a_job_wrote_is_not_checked_again_after_a_crash() {
    let mut scene = Scene::of(project());
    scene.root.read(FILE);
    let job = start_shell(&scene.root);
    set_line(&scene.root, 2, "MINE");
    job("echo JOB >> f.txt");
    drop(job);
    scene.crash_and_resume();
    assert_eq!(scene.project.read(FILE), lines(&[(2, "MINE")]) + "JOB\n");
    assert_no_conflict(&scene.client);
}

#[cfg(feature = "linux")]
#[test]
fn a_job_keeps_what_an_older_job_of_its_agent_wrote_since() {
    let Scene { root, project, .. } = &Scene::of(project());
    root.read(FILE);
    let (older, newer) = (start_shell(root), start_shell(root));
    newer("text=$(sed 's/^line 2$/NEWER/' f.txt)");
    older("echo OLDER >> f.txt");
    assert_has(&newer("echo \"$text\" > f.txt"), &["put back"]);
    assert_eq!(project.read(FILE), lines(&[(2, "NEWER")]) + "OLDER\n");
}

#[cfg(feature = "linux")]
#[test]
fn a_jobs_write_does_not_excuse_what_a_command_drops_from_a_renamed_file() {
    let scene @ Scene { root, .. } = &unread_line(project());
    run(root, "mv f.txt g");
    start_job(root, "echo READY; until [ -e go ]; do sleep 0.01; done; echo JOB >> g; touch done; read");
    run(root, "touch go; until [ -e done ]; do sleep 0.01; done");
    run(root, &rewrite(&lines(&[(18, "MINE")])).replace(FILE, "g"));
    assert_kept(scene, "g");
}

#[cfg(feature = "linux")]
#[test]
fn a_job_that_reads_the_file_may_rewrite_its_agents_lines() {
    let Scene { root, project, client, .. } = &Scene::of(project());
    root.read(FILE);
    let job = start_shell(root);
    set_line(root, 2, "line 2\n\n");
    assert_eq!(job("sed -i '/^$/d' f.txt").matches("put back").count(), 0);
    assert_eq!(project.read(FILE), lines(&[]));

    set_line(root, 10, "ten MINE");
    for round in 0..3 {
        job(&format!("sed -i 's/^ten.*/ten '$(({round} + 100))/ f.txt"));
    }
    assert_eq!(project.read(FILE), lines(&[(10, "ten 102")]));
    assert_no_conflict(client);
}

#[test]
fn a_refused_edit_that_is_redone_by_a_command_closes_its_conflict() {
    let scene @ Scene { root, client, .. } = &Scene::of(project());
    root.read(FILE);
    set_line(&scene.spawn("a"), 2, "THEIRS");
    assert_refused(&root.write(FILE, &lines(&[(2, "MINE")])), &["conflict 1"]);
    run(root, "sed -i 's/THEIRS/THEIRS AND MINE/' f.txt");
    assert_no_conflict(client);
}

#[test]
fn an_agent_is_told_when_its_command_brings_back_a_deleted_file() {
    let scene @ Scene { root, .. } = &Scene::of(project());
    root.read(FILE);
    run(&scene.spawn("a"), "mv f.txt g.txt");
    assert_has(&run(root, &rewrite(&lines(&[(2, "MINE")]))), &["deleted or moved"]);
}

#[cfg(feature = "linux")]
#[test]
fn an_edit_of_the_last_line_beside_an_outside_write_is_no_conflict() {
    let Scene { root, project, client, .. } = &Scene::of(project());
    root.read(FILE);
    let command = "echo waiting; until [ -e go ]; do sleep 0.01; done; sed -i 's/line 20/LAST/' f.txt";
    root.begin("shell", json!({"command": command}));
    client.wait("item/delta", json!({}));
    project.write(FILE, lines(&[(2, "THEIRS")]));
    project.write("go", "");
    assert_eq!(root.output(), "waiting\n");
    assert_no_conflict(client);
}

#[test]
fn overwritten_work_stays_in_its_conflict_until_a_command_has_put_it_back_for_good() {
    for rest in ["line 18", "MORE"] {
        let scene @ Scene { root, project, client, .. } = &unread_line(project());
        let victim = project.agent("/root/a");
        victim.read(FILE);
        assert_has(&run(root, &rewrite(&lines(&[(2, "line 2\nMINE")]))), &["Conflict 1"]);
        let restoring = rewrite(&lines(&[(2, "line 2\nTHEIRS( a )"), (18, rest)]));
        assert_has(&run(&victim, &restoring), &["put back"]);
        assert_kept(scene, FILE);

        victim.read(FILE);
        run(&victim, &restoring);
        assert_no_conflict(client);
    }
}
