//! Commands, and the user's approval of them.

use crate::support::*;

fn confined() -> Project {
    Project::new().config("shell.sandbox = 'workspace'")
}

fn unsandboxed(command: &str) -> Value {
    json!({"command": command, "unsandboxed": true})
}

#[test]
fn a_command_reports_its_output_and_exit_code() {
    let scene = Scene::of(Project::new().file("sub/f.txt", "IN-SUB\n"));
    let output =
        scene.root.call("shell", json!({"command": "cat f.txt; printf '\\377'; exit 42", "workdir": "sub"}));
    assert_has(&output, &["IN-SUB", "42"]);
}

#[test]
fn a_command_ends_at_its_timeout() {
    let scene = Scene::new();
    let output = scene.root.call("shell", json!({"command": "sleep 600", "timeout_ms": 50}));
    assert_refused(&output, &["timeout_ms"]);
}

#[test]
fn long_output_keeps_its_head_and_tail() {
    let scene = Scene::new();
    let output = scene.root.call("shell", json!({"command": "echo HEAD; seq 200000; echo TAIL"}));
    assert_has(&output, &["HEAD", "TAIL"]);
    assert!(output.len() < 100_000, "{} bytes", output.len());
}

#[test]
fn a_write_by_a_command_is_recorded_as_its_agents() {
    let scene = Scene::of(Project::new().file("f.txt", "old\n"));
    assert_ok(&scene.root.call("shell", json!({"command": "echo new > draft; mv draft f.txt"})));
    let changes = scene.client.list("change/list", json!({"path": "f.txt"}));
    assert_fits(&json!(changes), json!([{"cause": "command", "authors": [{"agentPath": "/root"}]}]));
    assert_eq!(scene.client.content(&changes[0]["before"]), "old\n");
}

#[test]
fn an_allowed_command_runs_once_and_asks_again() {
    let scene = Scene::of(confined());
    for runs in ["", "ran\n"] {
        scene.root.begin("shell", unsandboxed("echo ran >> log"));
        let question = scene.client.question("approval/request");
        let asked = json!({"threadId": scene.thread, "agentPath": "/root", "command": "echo ran >> log"});
        assert_fits(&question.params, asked);
        assert_eq!(scene.client.list("approval/list", json!({})), std::slice::from_ref(&question.params));
        assert_eq!(std::fs::read_to_string(scene.project.path("log")).unwrap_or_default(), runs);
        question.answer(json!({"decision": "allow"}));
        assert_ok(&scene.root.output());
        assert!(scene.client.list("approval/list", json!({})).is_empty());
    }
    assert_eq!(scene.project.read("log"), "ran\nran\n");
}

#[test]
fn always_covers_that_command_for_the_whole_tree() {
    let scene = Scene::of(confined());
    scene.root.begin("shell", unsandboxed("echo ran >> log"));
    scene.client.question("approval/request").answer(json!({"decision": "always"}));
    let child = scene.spawn("a");
    for agent in [&scene.root, &child] {
        assert_ok(&agent.call("shell", unsandboxed("echo ran >> log")));
    }
    assert_eq!(scene.project.read("log"), "ran\n".repeat(3));

    child.begin("shell", unsandboxed("touch other"));
    assert_fits(&scene.client.question("approval/request").params, json!({"agentPath": "/root/a"}));
}

#[test]
fn a_command_that_is_denied_or_cannot_be_asked_about_does_not_run() {
    let scene = Scene::of(confined());
    scene.root.begin("shell", unsandboxed("touch ran"));
    scene.client.question("approval/request").answer(json!({"decision": "deny"}));
    assert_refused(&scene.root.output(), &[]);
    scene.root.begin("shell", unsandboxed("touch ran"));
    scene.client.question("approval/request").fail();
    assert_refused(&scene.root.output(), &[]);
    assert!(!scene.project.exists("ran"));
}

#[test]
fn never_denies_and_off_allows_without_asking() {
    for (project, runs) in [(confined().config("shell.approval = 'never'"), false), (Project::new(), true)] {
        let scene = Scene::of(project);
        let output = scene.root.call("shell", unsandboxed("touch ran"));
        assert_eq!((output.starts_with("Error:"), scene.project.exists("ran")), (!runs, runs), "{output}");
        scene.end_turn("done");
        assert!(scene.client.seen("approval/request").is_empty());
    }
}

#[test]
fn an_interrupt_withdraws_the_question() {
    let scene = Scene::of(confined());
    scene.root.begin("shell", unsandboxed("touch ran"));
    let question = scene.client.question("approval/request");
    scene.client.request("turn/interrupt", json!({"threadId": scene.thread}));
    scene.client.wait("$/cancelRequest", json!({"id": question.id()}));
    assert!(scene.client.list("approval/list", json!({})).is_empty());
    question.answer(json!({"decision": "allow"}));
    scene.next_turn("go on");
    assert_refused(&scene.root.output(), &[]);
    assert!(!scene.project.exists("ran"));
}
