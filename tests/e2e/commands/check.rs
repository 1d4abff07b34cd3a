//! The check after a command: dropped work comes back, overwritten work is kept, and the rest is left alone.

use super::*;
use crate::ledger::editor::{Buffer, editor_scene};

#[test]
fn all_12_lost_update_probes_keep_the_first_edit() {
    let stale = lines(&[(18, "SECOND")]);
    let add = format!("*** Add File: f.txt\n+{}\n", stale.trim_end().replace('\n', "\n+"));
    let delete = "*** Delete File: f.txt\n";
    let patches =
        |hunks: &[&str]| hunks.iter().map(|hunks| ("apply_patch", patch(hunks))).collect::<Vec<_>>();
    let update = |line: usize| format!("*** Update File: f.txt\n@@\n-line {line}\n+SECOND\n");
    let probes = [
        (patches(&[&add]), true),
        (patches(&[&format!("{delete}{add}")]), true),
        (patches(&[delete, &add]), true),
        (vec![("shell", json!({"command": rewrite(&stale)}))], true),
        (patches(&[&update(18)]), true),
        (patches(&[&update(2)]), false),
    ];
    for (calls, lands) in &probes {
        for by_user in [false, true] {
            let scene @ Scene { root, project, .. } = &Scene::of(project());
            run(root, "cat f.txt");
            if by_user {
                project.write(FILE, lines(&[(2, "FIRST")]))
            } else {
                set_line(&scene.spawn("a"), 2, "FIRST")
            }
            let outputs: Vec<_> = calls.iter().map(|(tool, arguments)| root.call(tool, arguments)).collect();
            let expected =
                if *lands { lines(&[(2, "FIRST"), (18, "SECOND")]) } else { lines(&[(2, "FIRST")]) };
            assert_eq!(project.read(FILE), expected, "{calls:?}: {outputs:?}");
        }
    }
}

#[test]
fn work_that_a_command_drops_is_put_back_and_both_authors_are_told() {
    let stale = rewrite(&lines(&[(18, "MINE")]));
    for (command, line_18) in [(stale.as_str(), "MINE"), ("sh undo.sh", "line 18")] {
        for project in tiers() {
            let scene @ Scene { root, project, client, .. } =
                &Scene::of(committed(project.file("undo.sh", "git checkout -q -- f.txt\n")));
            root.read(FILE);
            let child = scene.spawn("a");
            set_line(&child, 2, "THEIRS");
            assert_has(&run(root, command), &["/root/a", FILE, "put back"]);
            assert_eq!(project.read(FILE), lines(&[(2, "THEIRS"), (18, line_18)]));
            assert_no_conflict(client);
            let before = child.request().count(FILE);
            run(&child, "true");
            assert!(child.request().count(FILE) > before, "{command}: {}", child.request().text());
        }
    }
}

#[test]
fn a_removed_file_stays_removed_and_a_conflict_keeps_the_unread_work_in_it() {
    for project in tiers() {
        let scene @ Scene { root, project, client, .. } = &Scene::of(committed(project));
        root.read(FILE);
        set_line(&scene.spawn("a"), 2, "THEIRS");
        assert_has(&run(root, "rm f.txt"), &["/root/a", FILE, "Conflict 1"]);
        assert!(!project.exists(FILE));
        assert_eq!(client.content(&only_conflict(client)["proposed"]), lines(&[(2, "THEIRS")]));
    }
}

#[test]
fn work_that_a_command_overwrites_is_kept_in_a_conflict() {
    for project in tiers() {
        let scene @ Scene { root, project, client, .. } = &Scene::of(project);
        root.read(FILE);
        set_line(&scene.spawn("a"), 2, "THEIRS");
        assert_has(&run(root, &rewrite(&lines(&[(2, "MINE"), (18, "ALSO")]))), &["/root/a", "Conflict 1"]);
        assert_eq!(project.read(FILE), lines(&[(2, "MINE"), (18, "ALSO")]));
        client.request(
            "conflict/resolve",
            json!({"conflictId": only_conflict(client)["id"], "choice": "proposed"}),
        );
        assert_eq!(project.read(FILE), lines(&[(2, "THEIRS"), (18, "ALSO")]));
    }
}

#[test]
fn git_in_a_script_discards_only_its_own_agents_work() {
    for script in ["git reset -q --hard; git clean -fdq", "git stash -uq"] {
        for project in tiers() {
            let project = committed(project.file("tidy.sh", script));
            let project = project.file(FILE, lines(&[(2, "USER")])).file("notes", "USER\n");
            let scene @ Scene { root, project, client, .. } = &Scene::of(project);
            let child = scene.spawn("a");
            set_line(&child, 10, "CHILD");
            root.read(FILE);
            set_line(root, 18, "OWN");
            assert_has(&run(root, "sh tidy.sh"), &["put back"]);
            assert_eq!(project.read(FILE), lines(&[(2, "USER"), (10, "CHILD")]));
            assert_eq!(project.read("notes"), "USER\n");
            let by_command = changes(client).into_iter().find(|change| change["cause"] == "command").unwrap();
            assert_fits(&by_command, json!({"authors": [{"agentPath": "/root"}]}));
        }
    }
}

#[test]
fn others_work_does_not_become_an_agents_own_by_being_merged_back_renamed_or_restored() {
    let stale = rewrite(&lines(&[(18, "MINE")]));
    for (commands, path) in [
        (&["sh tidy.sh"][..], FILE),
        (&[&stale], FILE),
        (&["git mv f.txt g"], "g"),
        (&["mv f.txt g; echo more >> g"], "g"),
        (&["mv f.txt g", "mv g h"], "h"),
        (&["cp f.txt $TMPDIR/copy; git show HEAD:f.txt > f.txt", "cp $TMPDIR/copy f.txt"], FILE),
    ] {
        for project in tiers() {
            eprintln!("{commands:?}");
            let project = project.config("shell.approval = 'never'");
            let scene @ Scene { root, .. } =
                &Scene::of(committed(project.file("tidy.sh", "git reset -q --hard; git clean -fdq")));
            root.read(FILE);
            set_line(&scene.spawn("a"), 2, "THEIRS");
            if commands.len() > 1 {
                root.read(FILE);
            }
            commands.iter().for_each(|command| drop(run(root, command)));
            if cfg!(feature = "linux") {
                assert_refused(&sh(root, "git reset --hard; git clean -fd"), &[]);
            }
            assert_has(&run(root, "sh tidy.sh"), &["by /root/a"]);
            assert_kept(scene, path);
        }
    }
}

#[cfg(feature = "linux")]
#[test]
fn the_users_stashed_work_is_still_theirs_when_an_agent_brings_it_back() {
    for between in ["true", "git switch -qc other", "sed -i 's/^line 18$/MINE/' f.txt; git commit -qam mine"]
    {
        let project =
            committed(project().config("shell.approval = 'never'")).file(FILE, lines(&[(2, "USER")]));
        let Scene { root, project, .. } = &Scene::of(project);
        git(project, "stash");
        run(root, between);
        run(root, "git stash pop");
        assert_refused(&sh(root, "git restore f.txt"), &["f.txt (by the user)"]);
    }
}

#[test]
fn an_old_commit_or_a_new_file_is_nobody_elses_work() {
    let fix = "sed -i s/line/LINE/ f.txt; git commit -qam fix";
    for commands in [
        [fix, "git checkout -q HEAD~1 -- f.txt", "git checkout -q HEAD -- f.txt"],
        [fix, "git revert -n HEAD", "git revert --abort"],
        ["git rm -q f.txt; git commit -qm gone", "git show HEAD~1:f.txt > old", "git clean -fq old"],
        ["rm notes; echo mine > scratch", "true", "git clean -fdq"],
    ] {
        for project in tiers() {
            let project = committed(project.config("shell.approval = 'never'")).file("notes", "USER\n");
            let Scene { root, client, .. } = &Scene::of(project);
            root.read("notes");
            for command in commands {
                assert_eq!(run(root, command), "[no output]", "{commands:?}");
            }
            assert_no_conflict(client);
        }
    }
}

#[test]
fn an_agent_may_discard_its_own_renames_and_restores_unasked() {
    for project in tiers() {
        let Scene { root, project, .. } = &Scene::of(committed(project.config("shell.approval = 'never'")));
        root.read(FILE);
        set_line(root, 2, "MINE");
        root.write("new", "mine\n");
        for command in ["git stash -uq", "git stash pop -q", "git mv f.txt g; mv new newer; echo more >> g"] {
            run(root, command);
        }
        assert_eq!(run(root, "git reset -q --hard; git clean -fdq"), "[no output]");
        assert!(project.read(FILE) == lines(&[]) && !project.exists("g") && !project.exists("newer"));
    }
}

#[test]
fn a_reading_command_moves_the_base_for_the_lines_it_showed() {
    for (command, shows_line_2) in [
        ("cat f.txt", true),
        ("sed -n 1,5p f.txt", true),
        ("head -3 f.txt", true),
        ("tail -3 f.txt", false),
        ("cat f.txt | wc -l", false),
    ] {
        let Scene { root, project, .. } = &Scene::of(project());
        root.read(FILE);
        project.write(FILE, lines(&[(2, "THEIRS")]));
        run(root, command);
        run(root, &rewrite(&lines(&[])));
        assert_eq!(project.read(FILE).contains("THEIRS"), !shows_line_2, "{command}");
    }
}

#[test]
fn ordinary_commands_over_others_work_raise_nothing_and_bring_nothing_back() {
    for project in tiers() {
        let rustup = std::env::var("RUSTUP_HOME").unwrap_or_default();
        let project = project.env("RUSTUP_HOME", &rustup).file(".gitignore", "target\n");
        let project = project.file("Cargo.toml", "[package]\nname = 'p'\nedition = '2024'\n");
        let scene @ Scene { root, project, client, .. } =
            &Scene::of(committed(project.file("src/main.rs", "fn main() {}\n")));
        let child = scene.spawn("a");
        root.read("src/main.rs");
        assert_ok(&child.edit("src/main.rs", "{}", "{let x=[1,2];println!(\"{x:?}\");}"));
        set_line(&child, 2, "THEIRS");
        run(&child, "cargo check -q --offline; test -d target");

        let quietly = |command| assert_eq!(run(root, command), "[no output]", "{command}");
        assert_eq!(run(root, "cargo fmt"), "[/root replaced 1 line by /root/a in src/main.rs, unread.]");
        assert_has(&project.read("src/main.rs"), &["\n    let x = [1, 2];\n"]);
        quietly("git mv f.txt moved.txt");
        quietly("cargo clean -q");
        assert!(!project.exists(FILE) && !project.exists("target"));
        quietly("git switch -qc work && git add -A && git commit -qm work");
        assert_has(&run(root, "git switch -q main"), &["replaced", "by /root/a"]);
        assert_eq!((project.read(FILE), project.exists("moved.txt")), (lines(&[]), false));
        quietly("git switch -q work");
        assert_eq!(project.read("moved.txt"), lines(&[(2, "THEIRS")]));
        assert_no_conflict(client);
        assert!(changes(client).iter().all(|change| change["cause"] != "mergeBack"));
    }
}

#[test]
fn a_write_under_an_unsaved_buffer_is_merged_into_it_or_else_kept_in_a_conflict() {
    for project in tiers() {
        let scene @ Scene { root, project, client, .. } = &editor_scene(project, true);
        let mut buffer = Buffer::open(scene);
        buffer.replace("line 2\n", "TYPED\n");
        root.begin("shell", json!({"command": "sed -i 's/^line 18$/SED/' f.txt"}));
        buffer.take_edit();
        buffer.take_save();
        assert_ok(&root.output());
        assert_eq!(project.read(FILE), lines(&[(2, "TYPED"), (18, "SED")]));
        assert_no_conflict(client);

        buffer.replace("line 9\n", "TYPED TOO\n");
        assert_has(&run(root, "sed -i 's/^line 9$/CLASH/' f.txt"), &["unsaved", "Conflict 1"]);
    }
}

/// The second command has seen line 2. It writes what it remembers, or edits what the first one left.
#[test]
fn work_that_one_command_drops_survives_a_second_that_overlaps_it() {
    let remembered = rewrite(&lines(&[(2, "KEPT"), (10, "SECOND")]));
    for second in [remembered.as_str(), "sed -i 's/^line 10$/SECOND/' f.txt"] {
        let scene @ Scene { root, project, client, .. } = &Scene::of(project());
        if client.request("server/status", json!({}))["attribution"] != "supervised" {
            return;
        }
        let child = scene.spawn("a");
        child.read(FILE);
        set_line(root, 2, "KEPT");
        // Each command writes, says so, and waits to be let go.
        let start = |agent: &Puppet, write: &str, name: &str| {
            let command = format!("{write}\necho wrote-{name}; until [ -e {name}.go ]; do sleep 0.01; done");
            agent.begin("shell", json!({"command": command}));
            client.wait_where("item/delta", |delta| text(&delta["text"]).contains(&format!("wrote-{name}")));
        };
        start(&child, &rewrite(&lines(&[(18, "FIRST")])), "first");
        start(root, second, "second");
        for (agent, name) in [(&child, "first.go"), (root, "second.go")] {
            project.write(name, "");
            assert_ok(&agent.output());
        }
        assert_eq!(project.read(FILE), lines(&[(2, "KEPT"), (10, "SECOND"), (18, "FIRST")]), "{second}");
        assert_no_conflict(client);
    }
}

#[cfg(feature = "linux")]
#[test]
fn a_command_that_read_a_file_while_another_had_it_empty_loses_none_of_it() {
    let whole = lines(&[]) + "MORE\n";
    for (read, is_merged) in [("(cat f.txt; echo MINE)", false), ("sed s/line/LINE/ f.txt", true)] {
        let scene @ Scene { root, project, client, .. } = &Scene::of(project());
        let child = scene.spawn("a");
        root.read(FILE);
        child.read(FILE);
        let refill =
            start_job(&child, "text=$(cat f.txt); exec 9> f.txt; echo READY; read; echo \"$text\nMORE\" >&9");
        let edit = start_job(root, &format!("{read} > $TMPDIR/new; echo READY; read; mv $TMPDIR/new f.txt"));
        for (agent, id) in [(&child, refill), (root, edit)] {
            let mut output = agent.call("shell_job", json!({"id": id, "input": "\n"}));
            while output.contains("is running") {
                output = agent.call("shell_job", json!({"id": id}));
            }
        }
        if is_merged {
            assert_eq!(project.read(FILE), whole);
            assert_no_conflict(client);
        } else {
            assert_eq!(project.read(FILE), "MINE\n");
            assert_eq!(client.content(&only_conflict(client)["proposed"]), whole);
        }
    }
}

#[test]
fn work_with_several_candidate_authors_is_still_kept_from_each_of_them() {
    let scene @ Scene { root, project, .. } = &Scene::of(project().config("shell.supervise = false"));
    root.read(FILE);
    root.begin("shell", json!({"command": "echo waiting; until [ -e go ]; do sleep 0.01; done"}));
    scene.client.wait("item/delta", json!({}));
    let other = project.agent("/root/a");
    let spawn = json!({"threadId": scene.thread, "taskName": "a", "message": "go", "forkTurns": "none"});
    scene.client.request("agent/spawn", spawn);
    run(&other, "sed -i 's/^line 2$/THEIRS/' f.txt");
    project.write("go", "");
    assert_ok(&root.output());
    assert_has(&run(root, &rewrite(&lines(&[(18, "MINE")]))), &["/root/a", "put back"]);
    assert_eq!(project.read(FILE), lines(&[(2, "THEIRS"), (18, "MINE")]));
}

#[test]
fn a_command_that_a_crash_cut_short_is_checked_at_the_next_start() {
    for was_recorded in [true, false] {
        let mut scene = Scene::of(project());
        scene.root.read(FILE);
        set_line(&scene.spawn("a"), 2, "THEIRS");
        let stale = lines(&[(18, "MINE")]);
        let write = if was_recorded { rewrite(&stale) } else { String::new() };
        scene.root.begin("shell", json!({"command": format!("{write}\necho waiting; sleep 60")}));
        scene.client.wait("item/delta", json!({}));
        if was_recorded {
            scene.client.wait("change/recorded", json!({"changes": [{"cause": "command"}]}));
        }
        scene.client.kill();
        scene.project.write(FILE, &stale);
        scene.client = scene.project.serve();
        if was_recorded {
            assert_eq!(scene.project.read(FILE), lines(&[(2, "THEIRS"), (18, "MINE")]));
        } else {
            assert_eq!(scene.project.read(FILE), stale, "nothing is written on a guess");
            assert_has(&scene.client.content(&only_conflict(&scene.client)["proposed"]), &["THEIRS", "MINE"]);
        }
    }
}

#[test]
fn a_command_that_writes_back_what_the_editor_just_showed_is_no_save() {
    let scene @ Scene { root, project, .. } = &editor_scene(project(), true);
    let mut buffer = Buffer::open(scene);
    root.read(FILE);
    set_line(&scene.spawn("a"), 2, "THEIRS");
    buffer.reload();
    assert_has(&run(root, &rewrite(&lines(&[]))), &["put back"]);
    assert_eq!(project.read(FILE), lines(&[(2, "THEIRS")]));
}
