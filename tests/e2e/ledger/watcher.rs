//! Outside writes reach the ledger, once each.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};

use super::*;

#[test]
fn own_writes_are_not_reported_and_a_save_by_rename_is_one_change() {
    let Scene { root, project, client, .. } = &scene();
    set_line(root, 2, "MINE");
    root.write("new/deep/file", "x\n");
    // As Vim saves.
    fs::rename(project.path(FILE), project.path("f.txt~")).unwrap();
    fs::write(project.path(FILE), lines(&[(2, "MINE"), (9, "SAVED")])).unwrap();
    fs::remove_file(project.path("f.txt~")).unwrap();
    settle(project, client);
    assert_eq!(changed_paths(client), [FILE, "new/deep/file", FILE]);
    assert_fits(&changes(client)[2], json!({"cause": "write", "authors": [{"kind": "external"}]}));
}

#[test]
fn ignore_rules_are_followed_as_they_change() {
    let project = Project::new().file(".gitignore", "out/\n*.log\n").file("src/.gitignore", "gen\n");
    let client = &project.serve();
    for path in ["out/a", "a.log", "src/gen", ".git/x", "gen"] {
        project.write(path, "x");
    }
    settle(&project, client);
    assert_eq!(changed_paths(client), ["gen"]);

    project.write(".gitignore", "*.log\n");
    settle(&project, client);
    settle(&project, client);
    project.write("out/a", "now followed");
    client.wait_where("change/recorded", |event| {
        event["changes"][0]["path"] == "out/a" && !event["changes"][0]["before"].is_null()
    });
}

#[test]
fn so_are_the_repositorys_rules_outside_the_workspace() {
    let in_worktree =
        ["init ../main", "-C ../main commit --allow-empty -m one", "-C ../main worktree add ../workspace"];
    for (setup, rules) in [
        (&["init"][..], ".git/info/exclude"),
        (&["init .."], "../.gitignore"),
        (&in_worktree, "../main/.git/info/exclude"),
    ] {
        let project = Project::new();
        setup.iter().for_each(|arguments| git(&project, arguments));
        let project = project.file(rules, "out/\n").file("out/a", "x");
        let client = &project.serve();
        project.write(rules, "*.log\n");
        settle(&project, client);
        settle(&project, client);
        project.write("a.log", "x");
        project.write("out/b", "now followed");
        recorded(client, "out/b");
        assert!(!changed_paths(client).contains(&"a.log".into()), "{rules}");
    }
}

#[test]
fn new_renamed_and_remade_folders_are_watched() {
    let project = Project::new();
    let client = &project.serve();
    project.write("a/b/c/file", "1");
    recorded(client, "a/b/c/file");
    fs::rename(project.path("a"), project.path("z")).unwrap();
    assert_fits(&recorded(client, "a/b/c/file"), json!({"after": null}));
    project.write("z/b/c/file", "2");
    let change = client.wait("change/recorded", json!({"changes": [{"path": "z/b/c/file"}]}));
    assert_eq!(client.content(&change["changes"][0]["before"]), "1");

    fs::remove_dir_all(project.path("z")).unwrap();
    project.write("z/b/other", "3");
    recorded(client, "z/b/other");
    project.write("z/b/last", "4");
    recorded(client, "z/b/last");
    assert_fits(&client.list("change/list", json!({"path": "z/b/c/file"}))[0], json!({"after": null}));
}

#[test]
fn a_branch_switch_is_one_event_and_a_write_after_one_is_not_part_of_it() {
    let project = project();
    for arguments in ["init -b main", "add .", "commit -m one", "switch -c other"] {
        git(&project, arguments);
    }
    (0..300).for_each(|number| project.write(&format!("d{}/{number}", number % 7), number.to_string()));
    for arguments in ["add .", "commit -m two", "switch main"] {
        git(&project, arguments);
    }
    let index = fs::read(project.path(".git/index")).unwrap();
    let Scene { root, project, client, .. } = &Scene::of(project);
    assert_eq!(fs::read(project.path(".git/index")).unwrap(), index);
    git(project, "switch other");
    let switched = json!({"cause": "branchSwitch", "batchId": 1});
    assert_fits(&client.wait("change/recorded", json!({})), json!({"changes": vec![switched; 300]}));

    git(project, "switch -c third");
    set_line(root, 2, "MINE");
    root.read(FILE);
    await_clock_past_head(project);
    project.write(FILE, lines(&[]));
    client.wait("conflict/opened", json!({}));
}

#[test]
fn nor_is_a_folder_that_is_moved_after_one() {
    let project = Project::new().file("d/sub/x", "x");
    for arguments in ["init -b main", "add .", "commit -m one"] {
        git(&project, arguments);
    }
    let client = &project.serve();
    git(&project, "switch -c other");
    await_clock_past_head(&project);
    fs::rename(project.path("d"), project.path("e")).unwrap();
    assert_fits(&recorded(client, "e/sub/x"), json!({"cause": "write"}));
}

/// Files' times move in ticks.
fn await_clock_past_head(project: &Project) {
    let time = |file: &Path| file.metadata().map(|it| (it.ctime(), it.ctime_nsec())).unwrap();
    let (head, clock) = (time(&project.path(".git/HEAD")), project.home.join("clock"));
    let is_later = || {
        fs::write(&clock, "x").unwrap();
        let now = time(&clock);
        (now.0, now.1 / 1_000_000) > (head.0, head.1 / 1_000_000)
    };
    while !is_later() {}
}

#[test]
fn writes_are_found_after_the_kernels_queue_overflows() {
    let project = project().file(".gitignore", "noise*\n");
    let client = &project.serve();
    let pid = Pid::from_raw(client.pid() as i32).unwrap();
    let limit = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();
    kill_process(pid, Signal::STOP).unwrap();
    for number in 0..limit.trim().parse::<usize>().unwrap() + 1000 {
        fs::File::options()
            .create(true)
            .append(true)
            .open(project.path(&format!("noise{}", number % 2)))
            .unwrap();
    }
    project.write(FILE, "unannounced\n");
    project.write("folder/a", "unannounced\n");
    kill_process(pid, Signal::CONT).unwrap();
    assert_eq!(client.content(&recorded(client, FILE)["after"]), "unannounced\n");
    project.write("folder/b", "watched\n");
    recorded(client, "folder/b");
    assert_eq!(changed_paths(client), [FILE, "folder/a", "folder/b"]);
}

#[test]
fn when_watches_run_out_the_user_is_told_and_the_workspace_is_polled() {
    let project = (0..9).fold(Project::new(), |project, number| project.file(&format!("{number}/a"), "x"));
    // A user namespace has a limit of its own.
    let script = "echo 4 > /proc/sys/user/max_inotify_watches && exec \"$0\" serve";
    let (binary, mut command) = (project.command(), Command::new("unshare"));
    command.args(["-Ur", "sh", "-c", script]).arg(binary.get_program()).env_clear();
    command.envs(binary.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let client = &Client::launch(&mut command);
    client.request("initialize", project.initialize_params(json!({})));
    assert_has(text(&client.wait("window/showMessage", json!({}))["message"]), &["max_user_watches"]);
    client.wait("workspace/ready", json!({"files": 9}));
    assert_eq!(client.request("server/status", json!({}))["watcher"], "polling");
    project.write("8/a", "changed");
    assert_eq!(client.content(&recorded(client, "8/a")["before"]), "x");
}

#[test]
fn what_changed_while_no_server_ran_is_recorded_at_the_start() {
    let project = project().file("gone", "gone\n").file("same", "same\n");
    project.serve().stop();
    let modified = project.path(FILE).metadata().unwrap().modified().unwrap();
    fs::write(project.path(FILE), lines(&[(2, "LINE 2")])).unwrap();
    fs::File::open(project.path(FILE)).unwrap().set_modified(modified).unwrap();
    fs::remove_file(project.path("gone")).unwrap();
    project.write("new", "new\n");
    project.write("same", "same\n");

    let client = &project.serve();
    let mut paths = changed_paths(client);
    paths.sort();
    assert_eq!(paths, [FILE, "gone", "new"]);
    client.request("change/undo", json!({"batchId": 1}));
    assert_eq!((project.read(FILE), project.read("gone")), (lines(&[]), "gone\n".into()));
}
