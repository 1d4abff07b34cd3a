//! Who wrote what by a command, and taking it back.

use std::os::unix::fs::PermissionsExt;

use super::*;

fn team(scene: &Scene) -> Vec<Puppet> {
    (0..8).map(|number| scene.spawn(&format!("w{number}"))).collect()
}

/// Runs a command for each agent. None goes on until all have started.
fn together(agents: &[Puppet], round: usize, command: impl Fn(&str) -> String) {
    for agent in agents {
        let (name, gate) = (&agent.path["/root/".len()..], format!("$TMPDIR/gate{round}"));
        let all_here = format!(
            "touch {gate}-{name}; until set -- {gate}-*; [ $# = {} ]; do sleep 0.01; done",
            agents.len()
        );
        agent.begin("shell", json!({"command": format!("{all_here}; {}", command(name))}));
    }
    agents.iter().for_each(|agent| assert_ok(&agent.output()));
}

#[test]
fn of_200_files_written_at_once_each_has_its_author_or_else_candidates() {
    for project in tiers() {
        let scene = Scene::of(project.config("limits.max_running = 8"));
        together(&team(&scene), 0, |name| format!("for n in $(seq 25); do echo {name} $n > {name}-$n; done"));
        let is_exact = scene.client.request("server/status", json!({}))["attribution"] == "supervised";
        let changes = changes(&scene.client);
        let paths: std::collections::HashSet<_> =
            changes.iter().map(|change| text(&change["path"])).collect();
        assert_eq!(paths.len(), 200);
        for change in &changes {
            let writer = format!("/root/{}", &text(&change["path"])[..2]);
            let authors = change["authors"].as_array().unwrap();
            assert!(authors.iter().any(|author| author["agentPath"] == writer), "{change}");
            assert!(!is_exact || authors.len() == 1, "{change}");
        }
        assert!(!is_exact || changes.len() == 200, "{} changes", changes.len());
    }
}

#[cfg(feature = "linux")]
#[test]
fn commands_that_race_on_one_file_lose_no_version() {
    let scene @ Scene { client, .. } = &Scene::of(project().config("limits.max_running = 8"));
    let agents = team(scene);
    for round in 0..5 {
        together(&agents, round, |name| format!("echo /root/{name} {round} > raced"));
    }
    let written = changes(client).into_iter().filter(|change| change["cause"] == "command");
    let kept: Vec<_> = written
        .map(|change| (change["authors"][0]["agentPath"].clone(), client.content(&change["after"])))
        .collect();
    for (Puppet { path, .. }, round) in
        agents.iter().flat_map(|agent| (0..5).map(move |round| (agent, round)))
    {
        assert!(kept.contains(&(json!(path), format!("{path} {round}\n"))), "{path} {round}: {kept:?}");
    }
}

#[cfg(feature = "linux")]
#[test]
fn an_overwritten_ignored_file_is_not_merged_back_and_can_be_restored() {
    let project = committed(project().file(".gitignore", ".env\n")).file(".env", "TOKEN=1\n");
    let Scene { root, project, client, .. } = &Scene::of(project);
    run(root, "echo ruined > .env");
    assert_eq!(project.read(".env"), "ruined\n");
    client.request("change/restore", json!({"path": ".env", "version": changes(client)[0]["before"]}));
    assert_eq!(project.read(".env"), "TOKEN=1\n");
}

#[cfg(feature = "linux")]
#[test]
fn the_users_write_during_a_supervised_command_is_not_the_commands() {
    let Scene { root, project, client, .. } = &Scene::of(project());
    let id = start_job(root, "touch own; echo READY; read");
    project.write("users", "x\n");
    root.call("shell_job", json!({"id": id, "stop": true}));
    let authors = |path| json!(client.list("change/list", json!({"path": path})));
    assert_fits(&authors("own"), json!([{"authors": [{"agentPath": "/root"}]}]));
    assert_fits(&authors("users"), json!([{"cause": "write", "authors": [{"kind": "external"}]}]));
}

#[test]
fn undo_takes_back_a_command_and_keeps_later_work() {
    for project in tiers() {
        let scene @ Scene { root, project, client, .. } = &Scene::of(project.file("dir/doomed", "x\n"));
        let child = scene.spawn("a");
        run(&child, "sed -i 's/^line 2$/SED/' f.txt; rm -r dir; echo new > made");
        set_line(root, 18, "ROOT");
        client.request("change/undo", json!({"threadId": scene.thread_of(&child)}));
        assert_eq!(project.read(FILE), lines(&[(18, "ROOT")]));
        assert_eq!((project.read("dir/doomed").as_str(), project.exists("made")), ("x\n", false));
    }
}

#[test]
fn a_command_that_strays_from_its_write_scope_is_reported() {
    for project in tiers() {
        let scene = Scene::of(project);
        let child = spawn_with(&scene, &scene.root, "a", json!({"write_scope": ["docs"]}));
        assert_eq!(run(&child, "mkdir docs; echo x > docs/own"), "[no output]");
        assert_has(&run(&child, "echo x > stray"), &["outside its write scope: stray."]);
        scene.client.wait_where("window/showMessage", |shown| text(&shown["message"]).contains("stray"));
    }
}

#[cfg(feature = "linux")]
#[test]
fn what_another_program_writes_beside_a_command_does_not_pass_for_its_agents_own() {
    let remembered = lines(&[(2, "LATER")]) + "MINE\n";
    let rewrites = [
        ("shell", json!({"command": rewrite(&remembered)})),
        ("write_file", json!({"path": FILE, "content": remembered})),
    ];
    for (tool, arguments) in rewrites {
        let Scene { root, project, client, .. } = &Scene::of(project());
        root.read(FILE);
        let id = start_job(root, "exec 9>> f.txt; echo READY; read; echo MINE >&9");
        let mut append = std::process::Command::new("sh");
        assert!(
            append
                .args(["-c", "echo THEIRS >> f.txt"])
                .current_dir(&project.workspace)
                .status()
                .unwrap()
                .success()
        );
        let mut output = root.call("shell_job", json!({"id": id, "input": "\n"}));
        while output.ends_with("is running.]") {
            output += &root.call("shell_job", json!({"id": id}));
        }
        assert_has(&output, &["may have written over each other", FILE]);
        let first = changes(client).into_iter().min_by_key(|change| change["id"].as_i64()).unwrap();
        assert_fits(&first, json!({"authors": [{"agentPath": "/root"}, {"kind": "external"}]}));

        root.call(tool, arguments);
        let is_kept = project.read(FILE).contains("THEIRS")
            || client.content(&only_conflict(client)["proposed"]).contains("THEIRS");
        assert!(is_kept, "{tool}");
    }
}

#[cfg(feature = "linux")]
#[test]
fn a_command_is_the_one_author_however_it_writes() {
    let Scene { root, client, .. } = &Scene::of(committed(project()));
    for command in [
        "sed -i s/line/LINE/ f.txt; sed -i s/LINE/Line/ f.txt",
        "for n in 1 2 3; do echo $n >> f.txt; done",
        "exec 9> new; mv new f.txt; echo still open >&9",
        "cp f.txt $TMPDIR/copy; rm f.txt; echo more >> $TMPDIR/copy; mv $TMPDIR/copy f.txt",
        "git checkout -q -- f.txt; mkdir -p a/b; mv f.txt a/b; mv a c; truncate -s 9 c/b/f.txt",
    ] {
        assert_eq!(run(root, command), "[no output]", "{command}");
    }
    for change in changes(client) {
        assert_eq!(change["authors"].as_array().unwrap().len(), 1, "{change}");
    }
}

#[test]
fn a_write_that_another_process_sees_first_is_not_credited_to_a_job() {
    let Scene { root, project, .. } = &Scene::of(project());
    root.read(FILE);
    let id = start_job(root, "touch own; echo READY; read");
    let second = project.serve();
    let spawn = json!({"threadId": second.start_thread(), "taskName": "far", "message": "go"});
    second.request("agent/spawn", spawn);
    let reader = project.agent("/root/far");
    reader.request();
    // A read looks at the file at once, while a watcher waits for writes to settle.
    project.write(FILE, lines(&[(2, "USER")]));
    reader.read(FILE);
    assert_eq!(root.call("shell_job", json!({"id": id, "stop": true})), format!("[Job {id} was stopped.]"));
    assert_ok(&root.write(FILE, &lines(&[(18, "MINE")])));
    assert_eq!(project.read(FILE), lines(&[(2, "USER"), (18, "MINE")]));
}

#[test]
fn an_agent_with_a_job_running_is_not_at_odds_with_itself() {
    for project in tiers() {
        let Scene { root, client, .. } = &Scene::of(project);
        start_job(root, "exec 9> log; echo started >&9; echo READY; read");
        set_line(root, 2, "MINE");
        for command in ["sed -i s/MINE/AGAIN/ f.txt", "echo x > made", "rm made"] {
            assert_eq!(run(root, command), "[no output]", "{command}");
        }
        assert_no_conflict(client);
    }
}

#[cfg(feature = "linux")]
#[test]
fn a_jobs_log_is_still_its_own_after_another_command_has_emptied_it() {
    let Scene { root, client, .. } = &Scene::of(project());
    let id = start_job(root, "exec 9>> log; echo one >&9; echo READY; read; echo two >&9");
    run(root, ": > log");
    let mut output = root.call("shell_job", json!({"id": id, "input": "\n"}));
    while output.contains("is running") {
        output = root.call("shell_job", json!({"id": id}));
    }
    for change in changes(client) {
        assert_fits(&change, json!({"authors": [{"agentPath": "/root"}]}));
    }
}

#[test]
fn undo_leaves_a_file_as_executable_and_as_private_as_it_was() {
    let replace = "sed s/line/LINE/ f.txt > t; chmod 644 t; mv t f.txt";
    for (before, later, after) in [(0o755, 0o644, 0o755), (0o600, 0o644, 0o600), (0o644, 0o750, 0o750)] {
        for (project, is_deleted) in tiers().map(|project| (project, false)).chain([(project(), true)]) {
            let file = project.path(FILE);
            let chmod = |mode| std::fs::set_permissions(&file, PermissionsExt::from_mode(mode)).unwrap();
            chmod(before);
            let scene @ Scene { root, client, .. } = &Scene::of(project);
            run(root, replace);
            chmod(later);
            if is_deleted {
                assert_ok(&root.call("apply_patch", patch("*** Delete File: f.txt\n")));
            }
            client.request("change/undo", json!({"threadId": scene.thread}));
            assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, after);
        }
    }
}

#[test]
fn undo_deletes_no_moved_folder_that_left_a_symlink_behind() {
    for project in tiers() {
        let scene @ Scene { root, project, client, .. } = &Scene::of(project.file("src/a", "a\n"));
        let work = json!({"threadId": scene.thread});
        run(root, "mv src lib; ln -s lib src");
        assert_has(&client.refusal("change/undo", work.clone()).message, &["src/a", "symlink"]);
        assert_eq!(project.read("lib/a"), "a\n");
        std::fs::remove_file(project.path("src")).unwrap();
        client.request("change/undo", work);
        assert_eq!((project.read("src/a").as_str(), project.exists("lib/a")), ("a\n", false));
    }
}

#[test]
fn undo_does_not_follow_a_symlink_that_took_a_files_place() {
    let scene @ Scene { root, project, client, .. } = &Scene::of(project());
    run(root, "mv f.txt g.txt; ln -s g.txt f.txt");
    let refusal = client.refusal("change/undo", json!({"threadId": scene.thread}));
    assert_has(&refusal.message, &["f.txt", "symlink"]);
    assert_eq!(project.read(FILE), lines(&[]));
}
