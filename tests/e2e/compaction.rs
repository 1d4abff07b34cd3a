//! Compaction: automatic, on request, and after the provider refuses a prompt as too long.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use crate::support::*;

const ASKS_FOR_NOTES: &str = "Write the notes from which you will carry on";

fn with_window(format: Format, tokens: usize) -> Project {
    let window = format!("providers.{}.context_window = {tokens}", format.name());
    Project::new().format(format).config(&window).file("f.txt", "FILE-CONTENT\n")
}

/// Has the agent take a step that fills its window, and waits for the request for a summary.
fn fill_window(agent: &Puppet) {
    agent.answer(Reply::call("read_file", json!({"path": "f.txt"})).usage(90_000, 10));
    assert_has(&agent.request().text(), &[ASKS_FOR_NOTES, "FILE-CONTENT"]);
}

/// Starts a turn of the root that only compacts.
fn ask_to_compact(scene: &Scene) {
    scene.client.request("thread/compact", json!({"threadId": scene.thread}));
}

#[test]
fn a_compacted_child_keeps_its_brief_and_a_compacted_parent_knows_its_children() {
    for format in Format::ALL {
        let scene = Scene::of(with_window(format, 100_000));
        let brief =
            json!({"task_name": "a", "message": "THE-BRIEF", "fork_turns": "none", "agent_type": "explorer"});
        assert_ok(&scene.root.call("spawn_agent", brief));
        let child = scene.project.agent("/root/a");

        fill_window(&child);
        child.say("CHILD-NOTES");
        let request = child.request();
        assert_has(
            &request.text(),
            &["THE-BRIEF", "You are /root/a", "You are an explorer", "[Environment]", "CHILD-NOTES"],
        );
        assert!(!request.has("FILE-CONTENT") && !request.has(ASKS_FOR_NOTES));

        fill_window(&scene.root);
        scene.root.say("ROOT-NOTES");
        assert_has(
            &scene.root.request().text(),
            &[Scene::PROMPT, "ROOT-NOTES", "/root/a (explorer): running"],
        );
        assert_eq!(scene.root.request().count("[Environment]"), 1);
    }
}

#[test]
fn a_result_that_arrives_during_compaction_is_delivered_once_afterwards() {
    let scene = Scene::of(with_window(Format::Responses, 100_000));
    let child = scene.spawn("a");
    fill_window(&scene.root);
    scene.finish(&child, "THE-RESULT");
    scene.root.say("NOTES");
    assert_eq!(scene.root.request().count("THE-RESULT"), 1);
    scene.root.read("f.txt");
    assert_eq!(scene.root.request().count("THE-RESULT"), 1);
}

#[test]
fn a_compaction_on_request_survives_a_crash_and_hides_nothing_from_readers() {
    let mut scene = Scene::of(with_window(Format::Responses, 100_000));
    scene.root.read("f.txt");
    scene.end_turn("OLD-ANSWER");
    scene.client.request("thread/compact", json!({"threadId": scene.thread}));
    assert!(scene.root.request().has(ASKS_FOR_NOTES));
    scene.end_turn("NOTES");

    scene.crash_and_resume();
    scene.next_turn("NEXT");
    let request = scene.root.request();
    assert_has(&request.text(), &[Scene::PROMPT, "NOTES", "NEXT"]);
    assert!(!request.has("OLD-ANSWER") && !request.has("FILE-CONTENT"));
    let stored = json!(scene.client.history(&scene.thread)).to_string();
    assert_has(&stored, &["OLD-ANSWER", "FILE-CONTENT", "NOTES"]);
    assert_eq!(stored.matches(Scene::PROMPT).count(), 1);

    assert_ok(&scene.root.call("spawn_agent", json!({"task_name": "fork", "message": "go"})));
    let inherited = scene.project.agent("/root/fork").request();
    assert_has(&inherited.text(), &[Scene::PROMPT, "NOTES", "NEXT"]);
    assert!(!inherited.has("OLD-ANSWER"));
}

#[test]
fn compacting_an_idle_child_sends_its_parent_no_result() {
    let scene = Scene::new();
    let child = scene.spawn("a");
    scene.finish(&child, "DONE");
    let thread = scene.thread_of(&child);
    scene.client.turn_end(&thread);
    scene.client.request("thread/compact", json!({"threadId": thread}));
    child.say("NOTES");
    assert_eq!(scene.client.turn_end(&thread)["status"], "completed");
    assert_eq!(scene.describe(&scene.root)["unreadMail"], 1);
}

#[test]
fn an_interrupted_compaction_leaves_the_history_as_it_was() {
    let scene = Scene::of(with_window(Format::Responses, 100_000));
    fill_window(&scene.root);
    scene.client.request("turn/interrupt", json!({"threadId": scene.thread}));
    scene.root.wait_hung_up();
    scene.next_turn("NEXT");
    assert_has(&scene.root.request().text(), &["FILE-CONTENT", ASKS_FOR_NOTES]);
    scene.root.say("NOTES");
    assert_has(&scene.root.request().text(), &["NOTES", "NEXT"]);
}

#[test]
fn an_overflow_is_recovered_from_once_and_then_reported() {
    let too_long = || Reply::fail(400, "Your input exceeds the context window of this model.");
    let scene = Scene::of(with_window(Format::Responses, 100_000));
    scene.root.read("f.txt");
    scene.root.answer(too_long());
    let summary_request = scene.root.request();
    assert_has(&summary_request.text(), &["A transcript of your work", "FILE-CONTENT"]);
    assert!(summary_request.tools.is_empty());
    scene.root.say("NOTES");
    assert_has(&scene.root.request().text(), &[Scene::PROMPT, "NOTES"]);

    scene.root.answer(too_long());
    let turn = scene.client.turn_end(&scene.thread);
    assert_eq!(turn["status"], "errored");
    assert_has(text(&turn["reason"]), &["context window"]);
}

/// The scripted model checks every request against its format.
#[test]
fn two_thousand_steps_finish_with_children_faults_and_a_small_window() {
    const STEPS: usize = 2000;
    const WINDOW: usize = 12_000;
    let mut project =
        Project::new().file("f.txt", numbered_lines(60)).config("limits.max_tokens = 100_000_000");
    for format in Format::ALL {
        project = project.config(&format!("providers.{}.context_window = {WINDOW}", format.name()));
    }
    let (steps, compactions) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let (taken, summaries) = (steps.clone(), compactions.clone());
    let dice = Mutex::new(fastrand::Rng::with_seed(1));
    project.model.script(move |request| {
        let tokens = request.body.to_string().len() / 4;
        let read = || Reply::call("read_file", json!({"path": "f.txt"}));
        let reply = match dice.lock().unwrap().usize(..100) {
            _ if tokens > WINDOW => return Some(Reply::fail(400, "prompt is too long")),
            0 => return Some(Reply::fail(500, "down").header("retry-after", "0")),
            1 => return Some(Reply::fail(429, "slow down").header("retry-after", "0")),
            2 if tokens.is_multiple_of(3) => return Some(read().cut()),
            _ if request.has(ASKS_FOR_NOTES) => {
                Reply::say(&format!("notes {}", summaries.fetch_add(1, Ordering::Relaxed)))
            }
            _ if !request.has("THE-TASK") => Reply::fail(401, "the task was lost"),
            roll => match (request.agent.as_str(), taken.fetch_add(1, Ordering::Relaxed)) {
                ("/root", STEPS..)
                    if request.outputs().last().is_some_and(|last| last.contains("No other agent")) =>
                {
                    Reply::say("finished")
                }
                ("/root", STEPS..) => Reply::call("wait_agent", json!({})),
                ("/root", step) if roll < 7 => {
                    let model = Format::ALL[step % Format::ALL.len()].model();
                    Reply::call(
                        "spawn_agent",
                        json!({"task_name": format!("c{step}"), "message": "THE-TASK", "model": model}),
                    )
                }
                ("/root", _) => read(),
                (_, step) if roll < 5 || step >= STEPS => Reply::say("child done"),
                _ => read(),
            },
        };
        Some(reply.usage(tokens as u64, 20))
    });
    let client = project.serve();
    let thread = client.start_thread();
    client.start_turn(&thread, "THE-TASK");
    // Each wait has its own deadline, so a slow machine is followed step by step.
    while steps.load(Ordering::Relaxed) < STEPS {
        client.wait("item/completed", json!({}));
    }
    assert_eq!(client.turn_end(&thread)["status"], "completed");
    let children = client.list("agent/list", json!({"threadId": thread}));
    assert!(
        children.len() > 3 && children.iter().all(|child| child["status"] == "completed"),
        "{children:?}"
    );
    assert!(compactions.load(Ordering::Relaxed) > 20);
    let usage = client.request("agent/read", json!({"threadId": thread}));
    let output = |agent: &Value| agent["usage"]["outputTokens"].as_u64().unwrap();
    assert_eq!(
        usage["subtreeUsage"]["outputTokens"],
        output(&usage["agent"]) + children.iter().map(output).sum::<u64>()
    );
}

#[test]
fn a_prompt_that_can_never_fit_ends_the_turn_and_the_next_one_displaces_it() {
    let project = with_window(Format::Responses, 20_000);
    project.model.script(|request| {
        Some(if request.text().len() > 80_000 {
            Reply::fail(400, "prompt is too long")
        } else {
            Reply::say("ok")
        })
    });
    let client = project.serve();
    let thread = client.start_thread();
    for (prompt, status) in [("x".repeat(100_000), "errored"), ("short".into(), "completed")] {
        client.start_turn(&thread, &prompt);
        assert_eq!(client.turn_end(&thread)["status"], status);
    }
    assert!(project.model.request_count("/root") < 12);
}

#[test]
fn mail_too_large_for_one_step_arrives_whole_over_several() {
    let scene = Scene::of(with_window(Format::Responses, 20_000));
    let letters = ["A", "B", "C"].map(|letter| letter.repeat(12_000));
    scene.end_turn("ok");
    for message in &letters {
        scene.client.request("agent/send", json!({"threadId": scene.thread, "message": message}));
    }
    scene.next_turn("read your mail");
    for count in 1..=letters.len() {
        let request = scene.root.request();
        assert_eq!(letters.iter().map(|letter| request.count(letter)).sum::<usize>(), count);
        scene.root.say("read");
    }
    assert_eq!(scene.client.turn_end(&scene.thread)["status"], "completed");
}

#[test]
fn a_finished_task_stays_ahead_of_the_summary_however_often_it_is_compacted() {
    let scene = Scene::new();
    scene.end_turn("done");
    for notes in ["FIRST-NOTES", "SECOND-NOTES"] {
        ask_to_compact(&scene);
        scene.end_turn(notes);
    }
    scene.next_turn("NEXT");
    let prompt = scene.root.request().text();
    assert!([Scene::PROMPT, "SECOND-NOTES", "NEXT"].map(|part| prompt.find(part).unwrap()).is_sorted());
}

#[test]
fn a_summary_that_is_refused_or_cut_off_never_replaces_the_history() {
    let stopped = |stop| Reply::say("BAD-NOTES").stop(stop);
    let declined = |event: Value, end: &str| Reply::raw(&format!("data: {event}\n\ndata: {end}\n\n"));
    let (completed, refusal) =
        (r#"{"type": "response.completed", "response": {}}"#, json!({"refusal": "BAD-NOTES"}));
    let item = json!({"type": "message", "content": [refusal]});
    let mut cases = vec![
        (Format::Chat, declined(json!({"choices": [{"delta": refusal}]}), "[DONE]"), "refused"),
        (
            Format::Responses,
            declined(json!({"type": "response.output_item.done", "item": item}), completed),
            "refused",
        ),
    ];
    for format in Format::ALL {
        cases.extend([
            (format, stopped(Stop::Refusal), "refused"),
            (format, stopped(Stop::Length), "output limit"),
        ]);
    }
    for (format, reply, cause) in cases {
        let scene = Scene::of(Project::new().format(format));
        scene.end_turn("THE-FINDING");
        scene.project.model.script(move |request| request.has(ASKS_FOR_NOTES).then(|| reply.clone()));
        ask_to_compact(&scene);
        let turn = scene.client.turn_end(&scene.thread);
        assert_eq!(turn["status"], "errored");
        assert_has(text(&turn["reason"]), &[cause]);
        scene.next_turn("NEXT");
        assert_eq!(["THE-FINDING", "BAD-NOTES"].map(|text| scene.root.request().count(text)), [1, 0]);
    }
}

#[test]
fn a_summary_that_is_cut_off_is_asked_for_again_and_shorter() {
    let scene = Scene::of(with_window(Format::Responses, 100_000));
    fill_window(&scene.root);
    scene.root.answer(Reply::say("BAD-NOTES").stop(Stop::Length));
    assert_has(&scene.root.request().text(), &["FILE-CONTENT", "Write much shorter ones"]);
    scene.root.say("GOOD-NOTES");
    assert_eq!(["GOOD-NOTES", "BAD-NOTES"].map(|text| scene.root.request().count(text)), [1, 0]);
}

#[test]
fn input_that_waited_for_a_failed_compaction_is_in_the_transcript_and_arrives_once() {
    let scene = Scene::of(with_window(Format::Responses, 100_000));
    scene.root.answer(Reply::say("ok").usage(90_000, 10));
    scene.client.turn_end(&scene.thread);
    scene.next_turn("THE-INPUT");
    scene.root.answer(Reply::fail(401, "key expired"));
    assert_eq!(scene.client.turn_end(&scene.thread)["status"], "errored");
    assert_has(&json!(scene.client.history(&scene.thread)).to_string(), &["THE-INPUT"]);

    scene.next_turn("try again");
    scene.root.say("NOTES");
    assert_eq!(scene.root.request().count("THE-INPUT"), 1);
}

#[test]
fn a_child_that_failed_has_still_failed_once_it_is_compacted() {
    let scene = Scene::new();
    let child = scene.spawn("a");
    let thread = scene.thread_of(&child);
    child.answer(Reply::fail(400, "THE-CAUSE"));
    let reason = scene.client.turn_end(&thread)["reason"].take();
    scene.client.request("thread/compact", json!({"threadId": thread}));
    child.say("NOTES");
    assert_eq!(scene.client.turn_end(&thread)["status"], "completed");
    assert_fits(&scene.describe(&child), json!({"status": "errored", "reason": reason}));
}

#[test]
fn a_followup_that_was_held_back_gets_a_turn_when_the_one_before_it_fails() {
    let scene = Scene::of(with_window(Format::Responses, 20_000));
    let child = scene.spawn("a");
    scene.finish(&child, "done");
    for (letter, wakes) in [("A", false), ("B", true)] {
        let message = letter.repeat(12_000);
        let params =
            json!({"threadId": scene.thread, "target": "a", "message": message, "triggerTurn": wakes});
        scene.client.request("agent/send", params);
    }
    assert!(!child.request().has("BBBB"));
    child.answer(Reply::fail(400, "broken"));
    assert!(child.request().has("BBBB"));
    child.answer(Reply::fail(400, "broken"));
    (0..2).for_each(|_| drop(scene.client.wait("agent/result", json!({"status": "errored"}))));
    assert_fits(&scene.describe(&child), json!({"status": "errored", "unreadMail": 0}));
}
