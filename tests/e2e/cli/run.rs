//! `warpweft run`, with its output piped.

use std::process::Command;

use rustix::process::Signal;

use super::*;

#[test]
fn two_children_rewrite_one_file_from_the_same_stale_read_and_both_edits_survive() {
    for format in Format::ALL {
        let original = numbered_lines(20);
        let project = Project::new().format(format).file("notes.txt", &original);
        let (run, root) = (start(&project, &["run", "TASK"]), project.agent("/root"));
        let (top, bottom) = (spawn(&project, "top"), spawn(&project, "bottom"));
        for child in [&top, &bottom] {
            assert_has(&child.call("read_file", json!({"path": "notes.txt"})), &["line 20"]);
        }
        root.say("They are at work.");
        for (child, old, new) in [(&top, "line 2\n", "TOP\n"), (&bottom, "line 19\n", "BOTTOM\n")] {
            let content = original.replace(old, new);
            assert_ok(&child.call("write_file", json!({"path": "notes.txt", "content": content})));
        }
        top.say("RESULT-TOP");
        root.begin("wait_agent", json!({}));
        bottom.say("RESULT-BOTTOM");
        let request = root.request();
        assert_eq!([request.count("RESULT-TOP"), request.count("RESULT-BOTTOM")], [1, 1]);
        root.say("Both edits are in.");

        let ended = run.ends(0);
        assert_eq!(ended.stdout, "Both edits are in.\n");
        assert_eq!(
            project.read("notes.txt"),
            original.replace("line 2\n", "TOP\n").replace("line 19\n", "BOTTOM\n")
        );
        let facts = ["/root/top  done: RESULT-TOP", "1 file changed, 0 conflicts", "/root/top, /root/bottom"];
        assert_has(&ended.stderr, &facts);
    }
}

#[test]
fn a_conflict_left_open_exits_3_for_its_own_thread_only() {
    let project = Project::new().file("a.txt", "old\n");
    let (run, root) = (start(&project, &["run", "TASK"]), project.agent("/root"));
    root.call("read_file", json!({"path": "a.txt"}));
    project.write("a.txt", "theirs\n");
    assert_refused(&root.call("write_file", json!({"path": "a.txt", "content": "mine\n"})), &["theirs"]);
    root.say("It clashed.");
    let ended = run.ends(3);
    assert_eq!(ended.stdout, "It clashed.\n");
    assert_has(&ended.stderr, &["1 conflict open", "a.txt:1", "warpweft conflicts show 1"]);

    for (code, args) in [(3, &["run", "--resume", "last", "MORE"][..]), (0, &["run", "OTHER"])] {
        let run = start(&project, args);
        root.say("Nothing to do.");
        run.ends(code);
    }
}

#[test]
fn a_failed_turn_exits_1_with_the_cause_and_no_answer() {
    let project = Project::new();
    let run = start(&project, &["run", "TASK"]);
    project.agent("/root").answer(Reply::fail(400, "NO-SUCH-MODEL"));
    let ended = run.ends(1);
    assert_eq!(ended.stdout, "");
    assert_has(&ended.stderr, &["error:", "NO-SUCH-MODEL"]);
}

#[test]
fn bad_input_names_its_cause() {
    let project = Project::new();
    assert_has(&exits(2, &project, &["run"]).stderr, &["<TASK>"]);
    assert_has(&exits(2, &project, &["run", " "]).stderr, &["empty"]);
    assert_has(
        &exits(1, &project, &["run", "--resume", "beef", "TASK"]).stderr,
        &["beef", "warpweft threads"],
    );
    assert_has(&exits(1, &project, &["run", "--model", "nobody/x", "TASK"]).stderr, &["nobody"]);
    std::fs::write(project.config_file(), "modle = 'a/b'").unwrap();
    assert_has(&exits(1, &project, &["run", "TASK"]).stderr, &["line 1", "`model`"]);
    std::fs::remove_file(project.config_file()).unwrap();
    assert_has(&exits(1, &project, &["run", "TASK"]).stderr, &["OPENAI_API_KEY"]);
}

#[test]
fn a_signal_stops_the_whole_tree_and_the_thread_can_be_resumed() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let project = Project::new();
        let (run, root) = (start(&project, &["run", "FIRST-TASK"]), project.agent("/root"));
        spawn(&project, "child");
        run.signal(signal);
        let ended = run.ends(130);
        assert_eq!(ended.stdout, "");
        let shown = stdout_json(&project, &["show", "--format", "json"]);
        assert_eq!([0, 1].map(|at| text(&shown["agents"][at]["status"])), ["interrupted"; 2]);

        project.model.wait_disconnected();
        let run = start(&project, &["run", "--resume", word_after(&ended.stderr, "--resume"), "SECOND-TASK"]);
        assert_has(&root.request().text(), &["FIRST-TASK", "SECOND-TASK"]);
        root.say("Resumed.");
        assert_eq!(run.ends(0).stdout, "Resumed.\n");
    }
}

#[test]
fn signals_that_are_ignored_at_the_start_stay_ignored() {
    let project = Project::new().started_by(|binary| {
        let mut command = Command::new("sh");
        command.args(["-c", r#"trap '' INT TERM HUP; exec "$0" "$@""#, binary]);
        command
    });
    let (run, root) = (start(&project, &["run", "TASK"]), project.agent("/root"));
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        root.request();
        run.signal(signal);
        assert_ok(&root.call("list_files", json!({})));
    }
    root.say("Finished.");
    assert_eq!(run.ends(0).stdout, "Finished.\n");
}

#[test]
fn json_prints_only_notifications_and_ends_when_the_tree_is_quiet() {
    let project = Project::new();
    let (run, root) = (start(&project, &["run", "--json", "TASK"]), project.agent("/root"));
    root.call("write_file", json!({"path": "new.txt", "content": "new\n"}));
    root.say(HOSTILE);
    let lines = run.ends(0).stdout;
    assert_inert(&lines);
    let events: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for event in &events {
        schema::check("notifications", text(&event["method"]), "params", &event["params"]).unwrap();
    }
    assert!(events.iter().any(|event| event["params"]["changes"][0]["path"] == "new.txt"));
    assert!(events.iter().any(|event| event["params"]["item"]["text"] == HOSTILE));
    assert!(events.iter().any(|event| event["method"] == "thread/quiet"));
}

#[test]
fn the_task_can_come_from_stdin_and_options_reach_the_turn() {
    let project = Project::new();
    let mut run = start(&project, &["run", "--read-only", "--model", &Format::Chat.model(), "-"]);
    run.send("PIPED\nTASK");
    run.close_stdin();
    let root = project.agent("/root");
    assert!(root.request().has("PIPED\nTASK"));
    assert_eq!(root.request().format.name(), "chat");
    assert_refused(&root.call("write_file", json!({"path": "new.txt", "content": "new\n"})), &[]);
    root.say("A plan.");
    run.ends(0);
    assert!(!project.exists("new.txt"));
}

#[test]
fn with_no_terminal_an_approval_is_denied() {
    let project = Project::new().config("shell.sandbox = 'workspace'");
    let (run, root) = (start(&project, &["run", "TASK"]), project.agent("/root"));
    run.send("y\n");
    assert_refused(&root.call("shell", json!({"command": "touch made", "unsandboxed": true})), &[]);
    root.say("I may not.");
    assert_has(&run.ends(0).stderr, &["denied, with no terminal to ask on: touch made"]);
    assert!(!project.exists("made"));
}

#[test]
fn a_closed_stdout_does_not_stop_the_work() {
    let project = Project::new();
    project.model.script(|_| Some(Reply::say("ANSWER")));
    for args in
        [&["run", "TASK"][..], &["run", "--json", "TASK"], &["show"], &["completions", "zsh"], &["demo"]]
    {
        let (_, closed) = std::io::pipe().map(|(reader, writer)| (drop(reader), writer)).unwrap();
        Process::writing_to(closed, project.command().args(args)).ends(0);
    }
    assert_eq!(stdout(&project, &["threads"]).matches("completed").count(), 2);
}

#[test]
fn no_command_passes_on_control_characters() {
    let project = Project::new();
    let hostile = format!("before{HOSTILE}after");
    let (run, root) = (start(&project, &["run", &hostile]), project.agent("/root"));
    root.call("write_file", json!({"path": hostile, "content": hostile}));
    project.write(&hostile, HOSTILE);
    root.call("write_file", json!({"path": hostile, "content": "clash"}));
    root.call("shell", json!({"command": format!("printf '{hostile}'")}));
    root.call(&hostile, &hostile);
    root.say(&hostile);
    let ended = run.ends(3);
    assert_has(&ended.stdout, &["before", "after"]);
    assert_inert(&(ended.stdout + &ended.stderr));
    let commands =
        ["threads", "show", "show /root", "show -f markdown", "show -f json", "changes", "conflicts show 1"];
    for command in commands {
        let shown = stdout(&project, &command.split(' ').collect::<Vec<_>>());
        assert_has(&shown, &["before"]);
        assert_inert(&shown);
    }
}

#[test]
fn a_run_that_cannot_start_leaves_no_thread() {
    let project = Project::new().config("providers.responses.api_key_env = 'UNSET_KEY'");
    assert_has(&exits(1, &project, &["run", "TASK"]).stderr, &["UNSET_KEY"]);
    assert_eq!(stdout_json(&project, &["threads", "--json"]), json!([]));
}

#[test]
fn in_a_read_only_run_a_parent_that_a_result_wakes_cannot_write() {
    let project = Project::new();
    let (run, root) = (start(&project, &["run", "TASK"]), project.agent("/root"));
    let (parent, child) = (spawn(&project, "a"), project.agent("/root/a/b"));
    assert_ok(&parent.call("spawn_agent", json!({"task_name": "b", "message": "help"})));
    child.request();
    project.model.script(|_| Some(Reply::say("built")));
    [&child, &parent, &root].iter().for_each(|agent| agent.say("built"));
    run.ends(0);

    project.model.script(|_| None);
    let _run = start(&project, &["run", "--read-only", "--resume", "last", "REVIEW"]);
    assert_ok(&root.call("followup_task", json!({"target": "a/b", "message": "review"})));
    child.say("reviewed");
    assert_refused(&parent.write("new.txt", "new\n"), &["read-only"]);
}

#[test]
fn an_explorers_result_leaves_the_root_that_it_wakes_free_to_write() {
    let project = Project::new();
    let (run, root) = (start(&project, &["run", "TASK"]), project.agent("/root"));
    let brief = json!({"task_name": "a", "message": "look", "fork_turns": "none", "agent_type": "explorer"});
    assert_ok(&root.call("spawn_agent", brief));
    root.say("It is looking.");
    project.agent("/root/a").say("found");
    assert_ok(&root.write("new.txt", "new\n"));
    root.say("Done.");
    run.ends(0);
}

#[test]
fn every_message_of_the_answer_is_printed() {
    let project = Project::new();
    let run = start(&project, &["run", "TASK"]);
    let part = |index: usize, text: &str| {
        let item = json!({"type": "message", "content": [{"type": "output_text", "text": text}]});
        json!({"type": "response.output_item.done", "output_index": index, "item": item})
    };
    let events = [part(0, "ONE"), part(1, "TWO"), json!({"type": "response.completed", "response": {}})];
    project.agent("/root").answer(Reply::raw(&events.map(|event| format!("data: {event}\n\n")).concat()));
    assert_eq!(run.ends(0).stdout, "ONE\n\nTWO\n");
}

#[test]
fn a_retry_is_one_line_and_only_its_answer_is_printed() {
    let project = Project::new();
    let (run, root) = (start(&project, &["run", "TASK"]), project.agent("/root"));
    root.answer(Reply::deltas(["A-FAILED-ATTEMPT "; 2000]).cut());
    root.say("THE-ANSWER");
    let ended = run.ends(0);
    assert_eq!(ended.stdout, "THE-ANSWER\n");
    assert_eq!(ended.stderr.matches("end marker").count(), 1, "{}", ended.stderr);
}
