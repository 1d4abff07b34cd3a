//! Which calls ask first.

use super::*;

const WRITE: &str = "mcp__s__write";

fn confined() -> Project {
    project().config("shell.sandbox = 'workspace'")
}

fn file(path: &str) -> Value {
    json!({"path": path, "text": "new"})
}

#[test]
fn a_call_asks_and_always_covers_its_tool_in_the_whole_tree() {
    let scene = Scene::of(confined());
    look(&scene.root);
    for (decision, runs) in [("deny", false), ("allow", true), ("always", true)] {
        scene.root.begin(WRITE, file(decision));
        let question = scene.client.question("approval/request");
        assert_eq!(question.params["command"], format!("write {}", file(decision)));
        assert_has(text(&question.params["reason"]), &["`s`"]);
        question.answer(json!({"decision": decision}));
        assert_eq!(
            (scene.root.output().starts_with("Error:"), scene.project.exists(decision)),
            (!runs, runs)
        );
    }
    assert_ok(&scene.spawn("a").call(WRITE, file("other")));
    scene.root.begin("mcp__s__reply", json!({}));
    assert_eq!(scene.client.question("approval/request").params["command"], "reply {}");
}

#[test]
fn never_denies_unless_the_server_is_allowed() {
    for (approval, runs) in [("ask", false), ("allow", true)] {
        let scene =
            Scene::of(confined().config(&format!("shell.approval = 'never'\nmcp.s.approval = '{approval}'")));
        let output = scene.root.call(WRITE, file("f"));
        assert_eq!((output.starts_with("Error:"), scene.project.exists("f")), (!runs, runs), "{output}");
    }
}

#[test]
fn a_read_only_turn_has_only_the_read_only_tools() {
    let scene = Scene::of(project().config("shell.sandbox = 'read-only'\nmcp.s.approval = 'allow'"));
    assert_eq!(offered(&scene.root), ["mcp__s__cancelled", "mcp__s__hang", "mcp__s__look"]);
    assert_refused(&scene.root.call(WRITE, file("f")), &[]);
    assert!(!scene.project.exists("f"));
}
