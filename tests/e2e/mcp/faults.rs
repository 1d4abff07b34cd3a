//! Servers that fail, and the ways in which a call or warpweft is cut short.

use super::*;

#[test]
fn a_server_that_does_not_start_is_reported_once_and_the_others_work() {
    let cases = [
        ("command = 'no-such-program'", vec!["no-such-program", "not found"]),
        ("command = 'sleep', args = ['600'], timeout_seconds = 1", vec!["timeout_seconds"]),
        ("command = 'yes', args = ['GARBAGE']", vec!["without end", "GARBAGE"]),
        ("command = 'cat', args = ['/dev/zero']", vec!["16 MiB"]),
        ("args = []", vec!["`command` or `url`"]),
        ("url = 'ftp://127.0.0.1'", vec!["`url`"]),
    ];
    for (settings, facts) in cases {
        let scene = Scene::of(project().config(&format!("mcp.bad = {{ {settings} }}")));
        for _ in 0..3 {
            look(&scene.root);
            scene.end_turn("done");
            scene.next_turn("again");
        }
        let [warning] = &scene.client.seen("window/showMessage")[..] else { panic!("{settings}") };
        assert_has(text(&warning["message"]), &[facts, vec!["`bad`"]].concat());
    }
}

#[test]
fn a_server_that_fails_in_a_call_is_named_and_started_again() {
    let scene =
        Scene::of(project().config("mcp.s.env.TOKEN = 'a-secret-token'").env("WARPWEFT_LOG", "trace"));
    let cases = [
        ("mcp__s__crash", json!({}), vec!["code 1", "OUT-OF-CHEESE [hidden]"]),
        ("mcp__s__print", json!({"text": "GARBAGE\n"}), vec!["without end", "GARBAGE"]),
        ("mcp__s__print", json!({"text": "x"}), vec!["16 MiB"]),
    ];
    for (tool, arguments, facts) in cases {
        let before = look(&scene.root);
        let output = scene.root.call(tool, arguments);
        assert_refused(&output, &[facts, vec!["`s`"]].concat());
        assert!(output.len() < 2000);
        assert_ne!(look(&scene.root)["pids"], before["pids"]);
    }
    assert!(!scene.client.stderr().contains("a-secret-token"));
}

#[test]
fn an_answer_that_cannot_be_read_fails_its_call_and_keeps_the_server() {
    let Scene { root, project, .. } = &Scene::of(with_server(Project::new(), "s", &["odd"]));
    assert_refused(&root.call("mcp__s__half", json!({})), &["`s`", "malformed"]);
    assert_eq!(root.call("mcp__s__echo", json!({})), "{}");
    assert_eq!(project.read("started"), "x");
}

#[test]
fn a_call_ends_at_its_timeout() {
    let scene = Scene::of(project().config("mcp.s.timeout_seconds = 4"));
    assert_refused(&scene.root.call("mcp__s__hang", json!({})), &["`s`", "timeout_seconds"]);
    look(&scene.root);
}

#[test]
fn an_interrupt_cancels_a_call_and_keeps_the_server() {
    let scene = Scene::of(project());
    scene.root.begin("mcp__s__hang", json!({}));
    wait_for_file(&scene.client, "hanging");
    scene.client.request("turn/interrupt", json!({"threadId": scene.thread}));
    assert_eq!(scene.client.turn_end(&scene.thread)["status"], "interrupted");
    scene.next_turn("go on");
    assert_refused(&scene.root.output(), &["interrupted"]);
    assert_eq!(scene.root.call("mcp__s__cancelled", json!({})), "1");
}

#[test]
fn an_interrupt_ends_the_wait_for_a_start() {
    let project = with_server(Project::new(), "s", &["mute"]).config("mcp.s.timeout_seconds = 600");
    let client = project.serve();
    let thread = client.start_thread();
    client.start_turn(&thread, "go");
    wait_for_file(&client, "started");
    client.request("turn/interrupt", json!({"threadId": thread}));
    assert_eq!(client.turn_end(&thread)["status"], "interrupted");
    assert_fits(&json!(client.history(&thread)), json!([{"text": "go"}, {"kind": "notice"}]));
}

#[cfg(all(target_os = "linux", feature = "linux"))]
#[test]
fn no_process_outlives_warpweft() {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    use rustix::process::{Pid, PidfdFlags, pidfd_open};

    for end in [Client::stop, Client::kill] {
        let scene = Scene::of(with_server(Project::new(), "s", &["stubborn"]));
        let pids: [i32; 2] = serde_json::from_value(look(&scene.root)["pids"].take()).unwrap();
        let processes = pids.map(|pid| pidfd_open(Pid::from_raw(pid).unwrap(), PidfdFlags::empty()).unwrap());
        end(&scene.client);
        for process in &processes {
            let ended =
                poll(&mut [PollFd::new(process, PollFlags::IN)], Some(&Timespec { tv_sec: 30, tv_nsec: 0 }));
            assert_eq!(ended, Ok(1));
        }
    }
}
