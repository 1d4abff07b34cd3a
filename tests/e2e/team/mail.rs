//! Late mail, full mailboxes, waits, the user's letters, and what the log says of them.

use super::*;

#[test]
fn a_message_during_the_final_answer_stays_unread_and_a_followup_starts_the_next_turn() {
    let scene = Scene::new();
    let child = scene.spawn("a");
    assert_ok(&scene.root.call("send_message", letter("a", "LATE")));
    scene.finish(&child, "first");
    assert_fits(&scene.describe(&child), json!({"status": "completed", "unreadMail": 1}));
    assert_has(&scene.root.call("list_agents", json!({})), &["completed, 1 unread"]);
    assert_eq!(scene.project.model.request_count(&child.path), 1);

    assert_ok(&scene.root.call("followup_task", letter("a", "SECOND")));
    assert_eq!(child.request().count("LATE"), 1);
    assert_ok(&scene.root.call("followup_task", letter("a", "THIRD")));
    scene.finish(&child, "second");
    assert_eq!(child.request().count("THIRD"), 1);
    scene.finish(&child, "third");
    assert_eq!(scene.client.seen("agent/result").len(), 3);
}

#[test]
fn a_full_mailbox_refuses_a_message_but_takes_a_result() {
    let scene = Scene::of(Project::new().config("limits.max_mail = 1"));
    let child = scene.spawn("a");
    assert_ok(&child.call("send_message", letter("/root", "FITS")));
    assert_refused(&child.call("send_message", letter("/root", "EXCESS")), &["mailbox of /root is full"]);
    scene.finish(&child, "RESULT");
    assert_ok(&scene.root.call("send_message", letter("a", "fills it")));
    assert_eq!(["FITS", "EXCESS", "RESULT"].map(|text| scene.root.request().count(text)), [1, 0, 1]);
    assert_ok(&scene.root.call("followup_task", letter("a", "an idle agent can still be woken")));
}

#[test]
fn mail_that_cannot_be_delivered_is_refused_with_the_way_out() {
    let scene = Scene::new();
    let (child, _) = (scene.spawn("a"), scene.spawn("sibling"));
    for (tool, target, message, fact) in [
        ("send_message", "sibling", "hi", "did you mean /root/sibling?"),
        ("send_message", "/root", " ", "empty"),
        ("send_message", "/root/a", "hi", "itself"),
        ("send_message", "/root", &"x".repeat(300_000), "put the bulk in a file"),
        ("followup_task", "/root", "hi", "send it a message"),
    ] {
        assert_refused(&child.call(tool, letter(target, message)), &[fact]);
    }
}

#[test]
fn a_wait_makes_no_model_call_and_with_targets_outlasts_other_mail() {
    let scene = Scene::new();
    let (slow, quick) = (scene.spawn("slow"), scene.spawn("quick"));
    let before = scene.project.model.request_count("/root");
    begin_wait(&scene.client, &scene.root, json!({"targets": ["slow"], "timeout_ms": 1_200_000}));
    scene.finish(&quick, "QUICK");
    for _ in 0..20 {
        assert_ok(&slow.call("send_message", letter("/root", "progress")));
    }
    scene.finish(&slow, "SLOW");
    assert_eq!(scene.root.output(), "/root/slow is completed.");
    assert_has(&scene.root.request().text(), &["QUICK", "SLOW"]);
    assert_eq!(scene.project.model.request_count("/root"), before + 1);
}

#[test]
fn a_wait_that_nothing_could_end_returns_at_once() {
    let scene = Scene::new();
    assert_has(&scene.root.call("wait_agent", json!({})), &["nothing to wait for"]);
    let child = scene.spawn("a");
    assert_refused(&scene.root.call("wait_agent", json!({"timeout_ms": 3_600_001})), &["one hour"]);
    assert_refused(&scene.root.call("wait_agent", json!({"targets": ["/root"]})), &["itself"]);
    begin_wait(&scene.client, &scene.root, json!({}));
    assert_has(&child.call("wait_agent", json!({})), &["nothing to wait for", "Also waiting: /root"]);
    assert_ok(&child.call("send_message", letter("/root", "a question")));
    assert_eq!(scene.root.output(), "Mail arrived.");
}

#[test]
fn the_user_writes_to_a_child_ahead_of_its_mail_and_the_parent_hears_of_it() {
    let scene = Scene::new();
    let child = scene.spawn("a");
    assert_ok(&scene.root.call("send_message", letter("a", "FROM-PARENT")));
    scene.client.request("turn/steer", input(&scene.thread_of(&child), "FROM-USER"));
    child.call("list_agents", json!({}));
    let read = child.request().text();
    assert!(read.find("FROM-USER").unwrap() < read.find("FROM-PARENT").unwrap());
    scene.root.call("wait_agent", json!({}));
    assert_eq!(scene.root.request().count("The user wrote to /root/a directly: FROM-USER"), 1);
}

#[test]
fn the_log_follows_a_result_from_the_child_to_its_parent() {
    let scene = Scene::of(Project::new().env("WARPWEFT_LOG", "info"));
    let child = scene.spawn("a");
    let thread = scene.thread_of(&child);
    scene.finish(&child, "PRIVATE-ANSWER");
    scene.root.call("wait_agent", json!({}));
    let mail = scene.client.wait("agent/mail", json!({"mail": {"kind": "result"}}));
    let turn = scene.client.turn_end(&thread);
    scene.client.stop();

    let (log, mail_id) = (scene.client.stderr(), format!("mail_id={}", text(&mail["mailId"])));
    let line = |facts: [&str; 2]| {
        log.lines()
            .find(|line| facts.iter().all(|it| line.contains(it)))
            .unwrap_or_else(|| panic!("{facts:?}\n{log}"))
    };
    let ids = [
        ("root_id", &*scene.thread),
        ("parent_id", &scene.thread),
        ("thread_id", &thread),
        ("turn_id", text(&turn["id"])),
    ];
    let queued = line(["mail queued", &mail_id]);
    ids.iter().for_each(|(field, id)| assert_has(queued, &[&format!("{field}={id}")]));
    assert_has(queued, &["path=/root/a", "kind=Result", "trigger_turn=false"]);
    assert_has(line(["mail delivered", &mail_id]), &["path=/root "]);
    assert_has(line(["agent status", "status=\"completed\""]), &["path=/root/a", "loaded=true"]);
    assert_has(line(["agent registered", &thread]), &["parent_id="]);
    assert!(!log.contains("PRIVATE-ANSWER"));
}

#[test]
fn an_answer_that_steering_followed_reaches_the_parent_however_the_turn_ends() {
    type End = fn(&Scene, &Puppet);
    let endings: [(End, &str); 3] = [
        (|scene, child| drop(scene.finish(child, "Noted.")), "THE-REPORT\n\nNoted."),
        (|_, child| child.answer(Reply::fail(400, "THE-CAUSE")), "Status: errored"),
        (|scene, _| drop(scene.root.call("interrupt_agent", json!({"target": "a"}))), "was interrupted"),
    ];
    for (end, fact) in endings {
        let scene = Scene::new();
        let child = scene.spawn("a");
        let thread = scene.thread_of(&child);
        scene.client.request("turn/steer", input(&thread, "skip the vendor folder"));
        child.say("THE-REPORT");
        child.request();
        end(&scene, &child);
        scene.client.turn_end(&thread);
        scene.root.call("list_agents", json!({}));
        assert_eq!(["THE-REPORT", fact].map(|text| scene.root.request().count(text)), [1, 1]);
    }
}
