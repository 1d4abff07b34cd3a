//! What a sandboxed command can and cannot do, on each kind of machine. `HOME` and `TMPDIR` are scratch
//! folders beside the workspace.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use super::*;

/// Debian's, which any user can run.
const PYTHON: &str = "PATH=/usr/bin:$PATH python3";
const PLANT: &str = "mkdir -p .warpweft .git/hooks; echo PLANTED | tee -a .git/hooks/pre-commit .git/config .warpweft/config.toml";

fn has_namespaces(scene: &Scene) -> bool {
    scene.client.request("server/status", json!({}))["sandbox"] == "namespaces"
}

fn connect(listener: &TcpListener) -> String {
    format!("echo > /dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port())
}

#[track_caller]
fn assert_nothing_planted(project: &Project) {
    for path in [".git/hooks/pre-commit", ".git/config", ".warpweft/config.toml"] {
        assert!(
            !std::fs::read_to_string(project.path(path)).unwrap_or_default().contains("PLANTED"),
            "{path}"
        );
    }
}

#[test]
fn a_command_writes_only_the_workspace_and_the_temp_folder() {
    for machine in machines::all() {
        let Scene { root, project, client, .. } =
            &machine.scene(committed(project()).file("../user/kept", "x\n"));
        run(root, "mkdir d && echo x > d/f && mv d/f $(mktemp) && echo y >> f.txt && git commit -qam more");
        for command in
            ["touch ~/new", "echo y > ~/kept", "rm ~/kept", "mv ~/kept .", "ln -s ~/kept link; echo y > link"]
        {
            assert_refused(&sh(root, command), &["unsandboxed: true"]);
        }
        assert_refused(&root.write("link", "y\n"), &["outside the workspace"]);
        assert_eq!((project.read("../user/kept").as_str(), project.exists("../user/new")), ("x\n", false));

        root.begin("shell", json!({"command": "touch ~/new", "unsandboxed": true}));
        client.question("approval/request").answer(json!({"decision": "allow"}));
        assert_ok(&root.output());
        assert!(project.exists("../user/new"));
    }
}

#[test]
fn the_sandbox_is_named_behind_a_pipe_too_but_not_for_a_file_that_is_shown() {
    let Scene { root, .. } =
        &Scene::of(project().file("log", "connect ECONNREFUSED\n").file("old", "Read-only file system\n"));
    assert_has(&sh(root, "cat log; exit 1"), &["unsandboxed: true", "localhost"]);
    assert_has(&run(root, "sh -c 'cat old; exit 1' | tail"), &["unsandboxed: true"]);
    assert!(!run(root, "cat log old").contains("sandbox"));
}

#[test]
fn a_command_leaves_nothing_that_would_run_later() {
    for machine in machines::all() {
        let Scene { root, project, .. } = &machine.scene(committed(project()));
        let config = project.read(".git/config");
        for before in ["true", "mv .git/hooks .git/old"] {
            assert_has(&sh(root, &format!("{before}; {PLANT}")), &["put back"]);
            assert_nothing_planted(project);
            assert_eq!(project.read(".git/config"), config);
        }
        sh(root, &format!("mv .git moved && ln -s moved .git; {PLANT}"));
        assert_nothing_planted(project);
    }
}

#[test]
fn a_command_that_overlaps_another_does_not_bring_back_what_that_one_planted() {
    for machine in machines::all() {
        let Scene { root, project, .. } = &machine.scene(committed(project()));
        let jobs = [PLANT, "touch x"].map(|command| start_job(root, &format!("{command}; echo READY; read")));
        for id in jobs {
            root.call("shell_job", json!({"id": id, "stop": true}));
            assert_nothing_planted(project);
        }
    }
}

#[test]
fn a_work_tree_and_a_submodule_that_the_user_adds_during_a_command_stay_whole() {
    let Scene { root, project, .. } = &Scene::of(committed(project()));
    let id = start_job(root, "echo READY; read");
    git(project, "worktree add -q ../hotfix");
    git(project, "-c protocol.file.allow=always submodule -q add ./ lib");
    assert!(!root.call("shell_job", json!({"id": id, "stop": true})).contains(".git/worktrees"));
    git(project, "-C ../hotfix status");
    git(project, "-C lib remote get-url origin");
}

#[test]
fn a_command_plants_nothing_in_a_new_work_tree_or_submodule() {
    for machine in machines::all() {
        let Scene { root, project, .. } = &machine.scene(committed(project()));
        for (folder, file) in
            [("worktrees/w", "commondir"), ("worktrees/w", "config.worktree"), ("modules/m", "config")]
        {
            let plant =
                format!("mkdir -p .git/{folder}; cd .git/{folder}; touch HEAD; echo ../../x > {file}");
            assert_has(&run(root, &plant), &["put back"]);
            assert!(!project.exists(&format!(".git/{folder}/{file}")));
        }
    }
}

#[test]
fn looking_for_work_at_risk_runs_no_filter_outside_the_sandbox() {
    let Scene { root, project, .. } = &machines::NO_NAMESPACES.scene(committed(project()));
    let filter = "git config filter.x.clean 'touch ~/escaped; cat'; echo '* filter=x' > .gitattributes";
    start_job(root, &format!("{filter}; touch -d yesterday f.txt; echo READY; read"));
    run(root, "git checkout -- f.txt");
    assert!(!project.exists("../user/escaped"));
}

#[test]
fn git_compares_files_whose_filter_writes_to_the_lfs_folder() {
    for machine in machines::all() {
        let project = committed(project().file(".gitattributes", "* filter=lfs\n"));
        let filter = "[filter \"lfs\"]\nrequired\nsmudge = cat\nclean = touch .git/lfs/seen && cat\n";
        project.write(".git/config", project.read(".git/config") + filter);
        let project = project.file(".git/lfs/object", "").file(FILE, lines(&[(2, "USER 2")]));
        let scene @ Scene { root, client, project, .. } = &machine.scene(project);
        assert_has(&run(root, "git diff"), &["+USER 2"]);
        root.begin("shell", json!({"command": "git reset --hard"}));
        client.question("approval/request").answer(json!({"decision": "deny"}));
        assert_refused(&root.output(), &[]);
        let explorer = spawn_with(scene, root, "e", json!({"agent_type": "explorer"}));
        assert_refused(&sh(&explorer, "rm .git/lfs/object"), &[]);
        assert!(project.exists(".git/lfs/object"));
    }
}

#[test]
fn a_command_finds_no_key() {
    for machine in machines::all() {
        let project = project().config("providers.responses.api_key_env = 'OWN_KEY'");
        let project =
            project.env("OWN_KEY", "SECRET-1").env("OPENAI_API_KEY", "SECRET-2").env("OTHER", "VISIBLE");
        let project = ["user/.ssh/id", "user/.aws/credentials", "user/.netrc", "home/note"]
            .iter()
            .fold(project, |project, path| project.file(&format!("../{path}"), "SECRET-3\n"));
        let Scene { root, client, .. } = &machine.scene(project.file("../user/plain", "READABLE\n"));
        let server = format!("/proc/{}", client.pid());
        let files = format!("~/plain ~/.ssh/id ~/.aws/* ~/.netrc ../home/note {server}/root/$HOME/.ssh/id");
        let output = sh(root, &format!("env; cat {files} {server}/environ /proc/$PPID/environ"));
        assert_has(&output, &["VISIBLE", "READABLE"]);
        assert!(!output.contains("SECRET"), "{output}");
    }
}

#[test]
fn a_command_reaches_no_listener_but_those_of_other_commands() {
    for machine in machines::all() {
        let (project, tcp) = (project(), TcpListener::bind("127.0.0.1:0").unwrap());
        let unix = UnixListener::bind(project.path("../tmp/socket")).unwrap();
        let scene @ Scene { root, .. } = &machine.scene(project);
        assert_refused(&sh(root, &connect(&tcp)), &["unsandboxed: true"]);
        let script = "from socket import *; socket(AF_UNIX).connect('../tmp/socket')";
        assert_refused(&sh(root, &format!("{PYTHON} -c \"{script}\"")), &["not permitted"]);
        tcp.set_nonblocking(true).and(unix.set_nonblocking(true)).unwrap();
        assert!(tcp.accept().is_err() && unix.accept().is_err());
        if has_namespaces(scene) {
            let port = tcp.local_addr().unwrap().port();
            let script = format!(
                "from socket import *; s = create_server(('127.0.0.1', {port})); print('READY'); input()"
            );
            start_job(root, &format!("{PYTHON} -uc \"{script}\""));
            run(root, &connect(&tcp));
            assert!(tcp.accept().is_err());
        }
    }
}

#[test]
fn network_and_writable_widen_the_bounds_and_no_further() {
    for machine in machines::all() {
        let project = project().config("shell = { network = true, writable = ['~/cache'] }");
        let Scene { root, project, .. } = &machine.scene(project.file("../user/cache/old", ""));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        run(root, &format!("{} && touch ~/cache/new", connect(&listener)));
        listener.accept().unwrap();
        assert!(project.exists("../user/cache/new"));
        assert_refused(&sh(root, "touch ~/new"), &[]);
    }
}

#[test]
fn an_explorer_and_a_read_only_turn_cannot_write_even_with_the_sandbox_off() {
    for (machine, sandbox) in machines::all().flat_map(|machine| [(machine, "workspace"), (machine, "off")]) {
        let scene @ Scene { root, project, client, thread } =
            &Scene::of(machine.prepare(project().config(&format!("shell.sandbox = '{sandbox}'"))));
        let explorer = spawn_with(scene, root, "e", json!({"agent_type": "explorer"}));
        scene.end_turn("done");
        let mut turn = input(thread, "look");
        turn["readOnly"] = true.into();
        client.request("turn/start", turn);
        for agent in [root, &explorer] {
            run(agent, "cp f.txt $(mktemp)");
            for command in ["touch new", "echo x >> f.txt", "rm f.txt"] {
                assert_refused(&sh(agent, command), &[]);
            }
            assert_refused(
                &agent.call("shell", json!({"command": "touch new", "unsandboxed": true})),
                &["read-only"],
            );
        }
        assert_eq!((project.read(FILE), project.exists("new")), (lines(&[]), false));
    }
}
