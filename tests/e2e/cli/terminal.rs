//! `warpweft run` on a terminal: the live tree, approvals and Ctrl-C.

use super::*;

const QUESTION: &str = "Run it?";

fn run_on_terminal() -> (Process, Puppet, Project) {
    let project = Project::new().config("shell.sandbox = 'workspace'");
    let mut command = project.command();
    command.args(["run", "TASK"]);
    (Process::on_terminal(command), project.agent("/root"), project)
}

fn ask(agent: &Puppet, command: &str) {
    agent.begin("shell", json!({"command": command, "unsandboxed": true}));
}

#[test]
fn the_live_tree_shows_status_tokens_and_what_each_agent_is_writing() {
    let (run, _, project) = run_on_terminal();
    let child = spawn(&project, "child");
    child.answer(Reply::call("list_files", json!({})).usage(1200, 300));
    let mut reply = child.pace(Reply::deltas(["SO-FAR", " and the rest"]));
    reply.send_through("SO-FAR");
    run.wait_for(1, "└─ /root/child  running  1.5k tokens  writing: SO-FAR");
    run.send("\x03");
    assert_has(&run.ends(130).stdout, &["Interrupted"]);
}

#[test]
fn each_approval_gets_the_answer_typed_for_it() {
    let (run, root, project) = run_on_terminal();
    root.request();
    run.send("yes\n");
    run.wait_for(1, "yes\r\n");
    ask(&root, "touch denied");
    run.wait_for(1, QUESTION);
    run.send("maybe\n");
    run.wait_for(2, QUESTION);
    run.send("\n");
    assert_refused(&root.output(), &[]);
    for (asked, answer) in [(3, "y\n"), (4, "a\n")] {
        ask(&root, "echo ran >> allowed");
        run.wait_for(asked, QUESTION);
        run.send(answer);
        assert_ok(&root.output());
    }
    ask(&root, "echo ran >> allowed");
    root.say("Done.");
    assert_has(&run.ends(0).stdout, &["[a]lways in this thread"]);
    assert!(!project.exists("denied"));
    assert_eq!(project.read("allowed"), "ran\n".repeat(3));

    let _resumed = start(&project, &["run", "--resume", "last", "MORE"]);
    ask(&root, "echo ran >> allowed");
    assert_ok(&root.output());
}

#[test]
fn a_prompt_shows_the_whole_command_and_ctrl_c_there_runs_nothing() {
    let (run, root, project) = run_on_terminal();
    let long = "x".repeat(500);
    ask(&root, &format!("touch made #\r\x1b[2Kls\u{200b}\necho {long}"));
    run.wait_for(1, QUESTION);
    run.send("\x03");
    let facts = [r"│ touch made #\r\u{1b}[2Kls\u{200b}", &format!("│ echo {long}"), "2 lines"];
    assert_has(&run.ends(130).stdout, &facts);
    assert!(!project.exists("made"));
}

#[test]
fn the_question_of_an_agent_that_stops_gives_way_to_the_next() {
    let (run, root, project) = run_on_terminal();
    let (first, second) = (spawn(&project, "first"), spawn(&project, "second"));
    ask(&first, "touch first");
    run.wait_for(1, QUESTION);
    ask(&second, "touch second");
    assert_ok(&root.call("interrupt_agent", json!({"target": "first"})));
    run.wait_for(2, QUESTION);
    run.send("y\n");
    assert_ok(&second.output());
    assert_eq!(["first", "second"].map(|file| project.exists(file)), [false, true]);
}

#[test]
fn a_line_of_the_log_erases_the_live_tree_first() {
    let project = Project::new();
    let mut command = project.command();
    command.args(["run", "TASK"]).env("WARPWEFT_LOG", "info");
    let (run, root) = (Process::on_terminal(command), project.agent("/root"));
    root.request();
    run.wait_for(1, "Ctrl-C stops");
    root.answer(Reply::fail(503, "overloaded"));
    root.say("Done.");
    let shown = run.ends(0).stdout;
    assert_has(&shown, &["retrying a model request"]);
    assert!(shown.split("Ctrl-C stops\r\n").skip(1).all(|next| next.starts_with("\r\x1b[")), "{shown:?}");
}
