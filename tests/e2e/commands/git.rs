//! Which of git's writes are discards, whose losses are put back, and which simply stand.

use super::programs::{PAUSE, run_around};
use super::*;
use crate::ledger::settle;
use crate::ledger::story::*;

/// `/root/a` has added a line. Git runs from `script.sh`, so that nobody is asked.
fn scene(project: Project, script: &str) -> Scene {
    eprintln!("{script}");
    Author::RunningAgent.adds_line(with_branch(project.file("script.sh", script)))
}

#[track_caller]
fn assert_nothing_put_back(client: &Client) {
    assert!(changes(client).iter().all(|change| change["cause"] != "mergeBack"));
}

#[test]
fn a_discard_that_is_put_back_leaves_no_replacement() {
    for (script, line_10) in [
        ("git restore .", "line 10"),
        ("git diff; git checkout -- f.txt", "line 10"),
        ("git reset --hard other", "OTHER"),
    ] {
        for project in tiers() {
            let Scene { root, project, client, .. } = &scene(project, script);
            root.read(FILE);
            assert_has(&run(root, "sh script.sh"), &["put back", "/root/a"]);
            assert_eq!(project.read(FILE), lines(&[THEIRS, (10, line_10)]));
            assert_no_conflict(client);
            assert_replaced(client, &[]);
        }
    }
}

#[cfg(feature = "linux")]
#[test]
fn an_approved_stash_is_a_replacement_until_it_is_popped() {
    for project in tiers() {
        let Scene { root, project, client, .. } = &scene(project, "");
        root.begin("shell", json!({"command": "git stash -q"}));
        client.question("approval/request").answer(json!({"decision": "allow"}));
        assert_has(&root.output(), &["replaced", "/root/a", FILE]);
        assert_replaced(client, &["/root over /root/a in f.txt: -THEIRS"]);
        run(root, "git stash pop -q");
        assert_eq!(project.read(FILE), lines(&[THEIRS]));
        assert_no_conflict(client);
        assert_replaced(client, &[]);
    }
}

#[test]
fn work_that_is_in_the_file_again_when_the_command_ends_needs_no_repair() {
    for (script, line_10) in [
        ("git stash; git stash pop", "line 10"),
        ("git stash; git switch other; git stash pop", "OTHER"),
        ("git rebase --autostash other", "OTHER"),
        ("git switch --merge other", "OTHER"),
        ("git diff main other | git apply", "OTHER"),
        ("git commit -am work; git merge --no-edit other", "OTHER"),
    ] {
        for project in tiers() {
            let Scene { root, project, client, .. } = &scene(project, script);
            assert_eq!(run(root, "sh -e script.sh > /dev/null 2>&1"), "[no output]");
            assert_eq!(project.read(FILE), lines(&[THEIRS, (10, line_10)]));
            assert_nothing_put_back(client);
            assert_no_conflict(client);
            assert_replaced(client, &[]);
        }
    }
}

/// The edit makes the pop fail, so the stashed line is still missing when the command ends.
#[test]
fn an_edit_between_a_stash_and_its_pop_is_kept_along_with_the_stashed_work() {
    for project in tiers() {
        let scene @ Scene { project, client, .. } =
            &scene(project, &format!("git stash -q; {PAUSE}; git stash pop -q || true"));
        let output = run_around(scene, "sh script.sh", || set_line(&project.agent("/root/a"), 18, "LATER"));
        assert_has(&output, &["put back"]);
        assert_eq!(project.read(FILE), lines(&[THEIRS, (18, "LATER")]));
        assert_no_conflict(client);
        assert_replaced(client, &[]);
    }
}

#[test]
fn rm_and_apply_are_no_discards_so_only_unread_work_opens_a_conflict() {
    for (script, left) in [("git rm -f f.txt", None), ("git diff | git apply -R", Some(lines(&[])))] {
        for (is_read, suffix) in [(true, " (seen)"), (false, "")] {
            for project in tiers() {
                let Scene { root, project, client, .. } = &scene(project, script);
                if is_read {
                    root.read(FILE);
                }
                run(root, "sh script.sh");
                assert_eq!(project.exists(FILE).then(|| project.read(FILE)), left);
                assert_replaced(client, &[&format!("/root over /root/a in f.txt: -THEIRS{suffix}")]);
                if is_read {
                    assert_no_conflict(client);
                } else {
                    assert_proposes(client, FILE, &lines(&[THEIRS]));
                }
            }
        }
    }
}

#[test]
fn an_aborted_merge_or_rebase_does_not_get_its_markers_back() {
    for operation in ["merge", "rebase"] {
        for author in [Author::RunningAgent, Author::User] {
            for project in tiers() {
                eprintln!("{operation} by {author:?}");
                let project = with_branch(project).file(FILE, lines(&[(10, "MAIN")]));
                git(&project, "commit -am main");
                let scene @ Scene { root, project, client, .. } = &Scene::of(project);
                let start = format!("! git {operation} other");
                if author == Author::User {
                    user_runs(project, &start);
                    settle(project, client);
                } else {
                    run(&scene.spawn("a"), &start);
                }
                assert_has(&root.read(FILE), &["<<<<<<<"]);
                run(root, &format!("git {operation} --abort"));
                assert_eq!(project.read(FILE), lines(&[(10, "MAIN")]));
                assert_nothing_put_back(client);
                assert_no_conflict(client);
            }
        }
    }
}

#[test]
fn a_revert_of_a_running_agents_commit_stands_and_the_agent_is_told() {
    for project in tiers() {
        let Scene { root, project, client, .. } = &scene(project, "");
        let author = project.agent("/root/a");
        run(&author, "git commit -qam work");
        run(root, "git revert --no-edit HEAD");
        assert_eq!(project.read(FILE), lines(&[]));
        assert_no_conflict(client);
        assert_replaced(client, &["/root over /root/a in f.txt: -THEIRS"]);
        assert_has(&news(&author), &["replaced", "/root", FILE]);
    }
}

#[test]
fn a_discard_does_not_undo_a_deletion_in_a_file_that_was_rearranged_since() {
    for project in tiers() {
        let project = project.file(FILE, "one\ntwo\nthree\nfour\n").file("script.sh", "git restore f.txt");
        let Scene { root, project, .. } = &Scene::of(committed(project));
        for text in ["one\nthree\nfour\n", "other\n", "other\none\nthree\nfour\n", "one\nthree\nfour\n"] {
            project.write(FILE, text);
            root.read(FILE);
        }
        assert_has(&run(root, "sh script.sh"), &["put back"]);
        assert_eq!(project.read(FILE), "one\nthree\nfour\n");
    }
}

#[cfg(feature = "linux")]
#[test]
fn a_discard_of_work_that_no_line_shows_is_put_back() {
    for work in [
        "git mv f.txt g.txt",
        "git mv f.txt g.txt; echo more >> g.txt",
        "touch empty.txt",
        "sed -i 's/$/\\r/' f.txt",
        "truncate -s -1 f.txt",
        "echo more >> f.txt; chmod 700 f.txt",
    ] {
        eprintln!("{work}");
        let project = project().file("script.sh", "git reset -q --hard; git clean -qfd");
        let scene @ Scene { root, client, .. } = &Scene::of(committed(project));
        run(&scene.spawn("a"), work);
        let state = || run(root, "stat -c '%a %n' *; cksum *");
        let before = state();
        for _ in 0..2 {
            assert_has(&run(root, "sh script.sh"), &["put back", "/root/a"]);
            assert_eq!(state(), before);
        }
        assert_no_conflict(client);
        assert_replaced(client, &[]);
    }
}
