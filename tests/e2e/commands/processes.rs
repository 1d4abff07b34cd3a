//! Every command ends in a clear result, and none outlives its owner.

use std::time::Duration;

use super::*;

/// Starts processes that all hold the lock on `held`. Only Linux can follow one into a new session.
fn family() -> String {
    let detach = if cfg!(feature = "linux") { "setsid" } else { "nohup" };
    format!(
        "exec 9> held; flock 9; trap '' TERM HUP; sleep 60 & ({detach} sleep 60 >/dev/null 2>&1 &); echo READY"
    )
}

#[track_caller]
fn assert_no_survivor(project: &Project) {
    let (held, (sender, freed)) =
        (std::fs::File::open(project.path("held")).unwrap(), std::sync::mpsc::channel());
    std::thread::spawn(move || sender.send(held.lock()));
    freed.recv_timeout(Duration::from_secs(30)).expect("a process survived").unwrap();
}

#[test]
fn a_daemon_ends_with_its_command_or_its_timeout() {
    let Scene { root, project, .. } = &Scene::of(project());
    assert_eq!(run(root, &family()), "READY\n");
    assert_no_survivor(project);
    let output = root.call("shell", json!({"command": family() + "; wait", "timeout_ms": 500}));
    assert_refused(&output, &["timed out"]);
    assert_no_survivor(project);
}

#[test]
fn nothing_survives_an_interrupt_a_close_the_end_of_stdin_or_kill_9() {
    let endings: [fn(&Scene, &Puppet); 4] = [
        |scene, child| {
            drop(scene.client.request("turn/interrupt", json!({"threadId": scene.thread_of(child)})))
        },
        |scene, _| assert_ok(&scene.root.call("close_agent", json!({"target": "a"}))),
        |scene, _| scene.client.close_stdin(),
        |scene, _| scene.client.kill(),
    ];
    for (end, is_job) in endings.into_iter().flat_map(|end| [(end, false), (end, true)]) {
        let scene = Scene::of(project());
        let (child, command) = (scene.spawn("a"), family() + "; wait");
        if is_job {
            start_job(&child, &command);
            scene.finish(&child, "done");
        } else {
            child.begin("shell", json!({"command": command}));
            scene.client.wait_where("item/delta", |delta| delta.to_string().contains("READY"));
        }
        assert!(std::fs::File::open(scene.project.path("held")).unwrap().try_lock().is_err());
        end(&scene, &child);
        assert_no_survivor(&scene.project);
    }
}

#[test]
fn endless_output_is_stopped_in_bounded_memory() {
    let Scene { root, client, .. } = &Scene::of(project());
    let output = sh(root, "yes");
    assert_refused(&output, &["without end", "bytes left out"]);
    assert!(output.len() < 30_000, "{} bytes", output.len());
    let status = std::fs::read_to_string(format!("/proc/{}/status", client.pid())).unwrap();
    let peak_kib: usize =
        status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    assert!(peak_kib < 100 << 10, "{peak_kib} KiB");
}

#[test]
fn odd_output_and_a_wait_for_input_end_clearly() {
    let Scene { root, .. } = &Scene::of(project());
    assert_eq!(run(root, r"printf 'a\377b\303'; printf '\251' >&2"), "a\u{FFFD}bé");
    assert_eq!(run(root, r"printf 'cut \303'"), "cut \u{FFFD}");
    assert_eq!(run(root, "cat; read line || echo no input"), "no input\n");
    assert_refused(&sh(root, "read line < /dev/tty"), &["/dev/tty"]);
    assert_refused(&sh(root, "kill -SEGV $$"), &["exit code 139"]);
}

#[test]
fn a_job_outlives_its_turn_and_is_read_written_and_stopped_by_its_owner_only() {
    let scene @ Scene { root, project, .. } = &Scene::of(project());
    let id = start_job(root, &(family() + "; while read line; do echo got $line; done"));
    scene.end_turn("done");
    scene.next_turn("more");
    assert_has(&root.call("shell_job", json!({"id": id, "input": "this\n"})), &["got this", "is running"]);
    assert_refused(&scene.spawn("a").call("shell_job", json!({"id": id, "stop": true})), &["no job"]);
    assert_has(&root.call("shell_job", json!({"id": id, "stop": true})), &["was stopped"]);
    assert_no_survivor(project);
    assert_refused(&root.call("shell_job", json!({"id": id})), &["no job"]);

    let id = start_job(root, "echo READY; cat > typed; exit 3");
    let output = root.call("shell_job", json!({"id": id, "input": "text", "close_input": true}));
    assert_refused(&output, &["exit code 3"]);
    assert_eq!(project.read("typed"), "text");
}

#[test]
fn jobs_that_end_unattended_hold_no_files_and_only_the_latest_are_kept() {
    let Scene { root, client, .. } = &Scene::of(project());
    let pipes = || {
        let links = std::fs::read_dir(format!("/proc/{}/fd", client.pid())).unwrap().flatten();
        let targets = links.filter_map(|link| link.path().read_link().ok());
        targets.filter(|target| target.to_string_lossy().starts_with("pipe:")).count()
    };
    run(root, "touch warm");
    let before = pipes();
    let mut jobs = Vec::new();
    for batch in 0..2 {
        let command = format!("exec 9> {batch}.held; flock -s 9; echo READY; cat > /dev/null < {batch}.go");
        run(root, &format!("mkfifo {batch}.go"));
        jobs.extend((0..10).map(|_| start_job(root, &command)));
        run(root, &format!("until flock -n {batch}.held true; do : <> {batch}.go; done"));
    }
    // The server learns of an end a moment after the job's files are closed.
    let deadline = std::time::Instant::now() + Duration::from_secs(30);
    while pipes() > before {
        assert!(std::time::Instant::now() < deadline, "{} pipes stay open", pipes() - before);
        run(root, "touch warm");
    }
    run(root, "touch warm");
    assert_refused(&root.call("shell_job", json!({"id": jobs[0]})), &["long ago"]);
    assert_ok(&root.call("shell_job", json!({"id": jobs[19]})));
}
