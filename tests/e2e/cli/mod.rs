//! The terminal commands, run as a user or a script runs them.

mod acp;
mod demo;
mod ledger;
mod process;
mod replacements;
mod run;
mod terminal;
mod threads;

use crate::support::*;
use process::{Ended, Process};

/// Starts the binary with its output piped.
fn start(project: &Project, args: &[&str]) -> Process {
    Process::piped(project.command().args(args))
}

/// Runs a command that must exit with this code.
#[track_caller]
fn exits(code: i32, project: &Project, args: &[&str]) -> Ended {
    start(project, args).ends(code)
}

/// The stdout of a command that must work.
#[track_caller]
fn stdout(project: &Project, args: &[&str]) -> String {
    exits(0, project, args).stdout
}

#[track_caller]
fn stdout_json(project: &Project, args: &[&str]) -> Value {
    serde_json::from_str(&stdout(project, args)).unwrap()
}

/// The word that follows `marker`.
#[track_caller]
fn word_after<'a>(text: &'a str, marker: &str) -> &'a str {
    assert_has(text, &[marker]);
    text.split_once(marker).unwrap().1.split_whitespace().next().unwrap()
}

#[track_caller]
fn spawn(project: &Project, name: &str) -> Puppet {
    let arguments = json!({"task_name": name, "message": format!("TASK-OF-{name}")});
    assert_ok(&project.agent("/root").call("spawn_agent", arguments));
    let child = project.agent(&format!("/root/{name}"));
    child.request();
    child
}

/// Retitles the window, clears the screen twice over, and reverses the text that follows.
const HOSTILE: &str = "\x1b]0;title\x07\x1b[2J\u{9b}2J\r\u{202e}";

#[track_caller]
fn assert_inert(output: &str) {
    assert!(!output.contains(['\x1b', '\x07', '\u{9b}', '\r', '\u{202e}']), "{output:?}");
}

#[test]
fn completions_and_help_need_no_config() {
    let project = Project::new();
    std::fs::write(project.config_file(), "broken =").unwrap();
    for shell in ["bash", "zsh", "fish"] {
        assert_has(&stdout(&project, &["completions", shell]), &["conflicts", "read-only"]);
    }
    assert_has(&stdout(&project, &["run", "--help"]), &["--resume", "130"]);
}

#[test]
fn doctor_fails_settings_that_load_and_cannot_work() {
    for (settings, facts) in [
        ("agent.tools = ['read', 'write_file']", ["FAIL  tools", "`read`"]),
        ("mcp.x.args = ['a']", ["FAIL  mcp", "`x`"]),
        ("mcp.x = {command = 'a', url = 'b'}", ["FAIL  mcp", "either `command` or `url`"]),
    ] {
        assert_has(&exits(1, &Project::new().config(settings), &["doctor"]).stdout, &facts);
    }
}

#[test]
fn logs_go_to_the_named_file_and_a_bad_setting_is_named() {
    let project = Project::new();
    let log = project.home.join("log");
    let project =
        project.env("WARPWEFT_LOG", "warpweft=debug").env("WARPWEFT_LOG_FILE", log.to_str().unwrap());
    let run = start(&project, &["run", "TASK"]);
    project.agent("/root").say("ANSWER");
    let ended = run.ends(0);
    assert_eq!(ended.stdout, "ANSWER\n");
    assert!(!ended.stderr.contains("warpweft::"), "{}", ended.stderr);
    assert_has(&std::fs::read_to_string(log).unwrap(), &["warpweft::"]);

    let project = project.env("WARPWEFT_LOG", "warpweft=loud");
    assert_has(&exits(1, &project, &["threads"]).stderr, &["WARPWEFT_LOG"]);
}
