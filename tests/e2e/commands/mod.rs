//! Commands are confined, attributed and reversible. Each test makes the folders and listeners it uses.
//!
//! Without the `linux` feature, the tests that need no sandbox run on the path of other systems.

mod approvals;
mod authors;
mod blind;
#[cfg(feature = "linux")]
mod bounds;
mod check;
mod doctor;
mod failures;
mod git;
#[cfg(feature = "linux")]
mod jobs;
#[cfg(feature = "linux")]
mod machines;
mod processes;
mod programs;
mod typed;
mod views;

use crate::ledger::{FILE, assert_no_conflict, changes, git, lines, only_conflict, set_line};
use crate::support::*;

/// Sandboxed where the build has a sandbox.
fn project() -> Project {
    let sandbox = if cfg!(feature = "linux") { "workspace" } else { "off" };
    Project::new().config(&format!("shell.sandbox = '{sandbox}'")).file(FILE, lines(&[]))
}

/// A project for each attribution tier of this build.
fn tiers() -> impl Iterator<Item = Project> {
    let tiers = [false].into_iter().chain(cfg!(feature = "linux").then_some(true));
    tiers.map(|supervise| {
        eprintln!("supervise = {supervise}");
        project().config(&format!("shell.supervise = {supervise}"))
    })
}

fn committed(project: Project) -> Project {
    for command in [
        "init -b main",
        "config user.name test",
        "config user.email test@example.com",
        "add .",
        "commit -m first",
    ] {
        git(&project, command);
    }
    project
}

#[track_caller]
fn sh(agent: &Puppet, command: &str) -> String {
    agent.call("shell", json!({"command": command}))
}

/// Runs a command that must work.
#[track_caller]
fn run(agent: &Puppet, command: &str) -> String {
    let output = sh(agent, command);
    assert_ok(&output);
    output
}

/// Starts a job that prints `READY`, waits for that, and returns the job's id.
#[track_caller]
fn start_job(agent: &Puppet, command: &str) -> u32 {
    let mut output = agent.call("shell", json!({"command": command, "background": true}));
    assert_has(&output, &["is running"]);
    let id = output.split("[Job ").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
    while !output.contains("READY") {
        output = agent.call("shell_job", json!({"id": id}));
        assert_has(&output, &["is running"]);
    }
    id
}

#[track_caller]
fn spawn_with(scene: &Scene, parent: &Puppet, name: &str, mut arguments: Value) -> Puppet {
    (arguments["task_name"], arguments["message"]) = (name.into(), "go".into());
    arguments["fork_turns"] = "none".into();
    assert_ok(&parent.call("spawn_agent", arguments));
    let child = scene.project.agent(&format!("{}/{name}", parent.path));
    child.request();
    child
}

/// The line with `THEIRS` is in the file or in a conflict.
#[track_caller]
fn assert_kept(Scene { project, client, .. }: &Scene, path: &str) {
    let conflicts = client.list("conflict/list", json!({}));
    let is_set_aside = conflicts.iter().any(|it| client.content(&it["proposed"]).contains("THEIRS"));
    assert!(is_set_aside || project.read(path).contains("THEIRS"), "{}", project.read(path));
}

/// A command that writes the whole file.
fn rewrite(content: &str) -> String {
    format!("cat > {FILE} <<'EOF'\n{content}EOF")
}
