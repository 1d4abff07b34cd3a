//! No write is lost between agents, the user and outside programs. Most stories are about `f.txt`.

mod authorship;
mod buffers;
mod conflicts;
pub mod editor;
mod files;
mod interleaving;
pub mod merges;
mod notices;
mod races;
mod replacements;
mod restored;
mod saves;
pub mod story;
mod table;
mod undo;
mod user_git;
mod views;
mod watcher;

use std::process::Command;

use crate::support::*;

pub const FILE: &str = "f.txt";

/// Twenty lines, with these replaced.
pub fn lines(replaced: &[(usize, &str)]) -> String {
    let own = |number| replaced.iter().find(|(at, _)| *at == number).map(|(_, line)| format!("{line}\n"));
    (1..=20).map(|number| own(number).unwrap_or(format!("line {number}\n"))).collect()
}

fn project() -> Project {
    Project::new().file(FILE, lines(&[]))
}

/// The root has read the file.
fn scene() -> Scene {
    let scene = Scene::of(project());
    scene.root.read(FILE);
    scene
}

/// Replaces one of the twenty lines.
#[track_caller]
pub fn set_line(agent: &Puppet, number: usize, line: &str) {
    assert_ok(&agent.edit(FILE, &format!("line {number}\n"), &format!("{line}\n")));
}

pub fn conflicts(client: &Client) -> Vec<Value> {
    client.list("conflict/list", json!({}))
}

#[track_caller]
pub fn only_conflict(client: &Client) -> Value {
    let [conflict] = conflicts(client).try_into().expect("one conflict is open");
    conflict
}

#[track_caller]
pub fn assert_no_conflict(client: &Client) {
    assert_eq!(json!(conflicts(client)), json!([]));
}

/// Oldest first.
pub fn changes(client: &Client) -> Vec<Value> {
    client.list("change/list", json!({})).into_iter().rev().collect()
}

/// Waits for the next announcement that names `path`, and returns that change.
#[track_caller]
fn recorded(client: &Client, path: &str) -> Value {
    let find = |event: &Value| event["changes"].as_array()?.iter().find(|it| it["path"] == path).cloned();
    find(&client.wait_where("change/recorded", |event| find(event).is_some())).unwrap()
}

/// Returns once the watcher has recorded every earlier write, by waiting for a later one.
#[track_caller]
pub fn settle(project: &Project, client: &Client) {
    let marker = format!("{}.marker", client.messages().len());
    project.write(&marker, &marker);
    recorded(client, &marker);
}

/// The paths of all changes, oldest first, without the markers of [`settle`].
fn changed_paths(client: &Client) -> Vec<String> {
    let paths = changes(client).into_iter().map(|change| text(&change["path"]).to_owned());
    paths.filter(|path| !path.ends_with(".marker")).collect()
}

#[track_caller]
pub fn git(project: &Project, arguments: &str) {
    let output = Command::new("git")
        .args(["-c", "user.name=test", "-c", "user.email=test@example.com"])
        .args(arguments.split(' '))
        .envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")])
        .current_dir(&project.workspace)
        .output()
        .unwrap();
    assert!(output.status.success(), "git {arguments}: {}", String::from_utf8_lossy(&output.stderr));
}
