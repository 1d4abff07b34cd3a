//! A turn's progress, steering and interruption.

use crate::support::*;

#[test]
fn a_turn_streams_its_answer_and_counts_its_tokens() {
    for format in Format::ALL {
        let scene = Scene::of(Project::new().format(format));
        let client = &scene.client;
        let turn = client.wait("turn/started", json!({"threadId": scene.thread}))["turn"].take();
        assert_eq!(scene.root.request().format, format);
        assert_fits(&scene.root.request().body, json!({"model": "scripted"}));
        scene.root.answer(Reply::call("list_files", json!({})).usage(100, 7));

        let mut answer = scene.root.pace(Reply::deltas(["Héllo, ", "wörld"]).usage(120, 3));
        answer.send_through("Héllo");
        let started = client.wait("item/started", json!({"turnId": turn["id"], "item": {"type": "message"}}));
        let id = &started["item"]["id"];
        client.wait("item/delta", json!({"itemId": id, "text": "Héllo, "}));
        answer.finish();
        client.wait("item/delta", json!({"itemId": id, "text": "wörld"}));
        client.wait("item/completed", json!({"item": {"id": id, "text": "Héllo, wörld", "isFinal": true}}));
        let usage = json!({"inputTokens": 220, "outputTokens": 10});
        assert_fits(
            &client.turn_end(&scene.thread),
            json!({"id": turn["id"], "status": "completed", "usage": usage}),
        );
        client.wait("thread/quiet", json!({"threadId": scene.thread}));
    }
}

#[test]
fn files_and_selections_reach_the_model() {
    let scene = Scene::of(Project::new().file("notes.md", "n\n").file("src/a.rs", "a\n"));
    scene.end_turn("ok");
    let parts = json!([
        {"type": "text", "text": "EXPLAIN"},
        {"type": "file", "path": "notes.md"},
        {"type": "selection", "path": "src/a.rs", "startLine": 41, "endLine": 42, "text": "SELECTED"},
    ]);
    scene.client.request("turn/start", json!({"threadId": scene.thread, "input": parts}));
    assert_has(&scene.root.request().text(), &["EXPLAIN", "notes.md", "src/a.rs", "41", "SELECTED"]);
}

#[test]
fn a_thread_may_change_its_format_between_turns() {
    let scene = Scene::of(Project::new().file("a.txt", "ALPHA\n"));
    scene.root.call("read_file", json!({"path": "a.txt"}));
    scene.end_turn("FIRST-ANSWER");
    let mut params = input(&scene.thread, "go on");
    params["model"] = json!(Format::Chat.model());
    scene.client.request("turn/start", params);
    assert_eq!(scene.root.request().format, Format::Chat);
    assert_has(&scene.root.request().text(), &["ALPHA", "FIRST-ANSWER"]);
}

#[test]
fn steering_is_read_at_the_next_step() {
    let scene = Scene::new();
    scene.client.request("turn/steer", input(&scene.thread, "STEER-1"));
    scene.client.request("turn/steer", input(&scene.thread, "STEER-2"));
    scene.root.call("list_files", json!({}));
    scene.root.call("list_files", json!({}));
    let seen = scene.root.request().text();
    assert_eq!(seen.matches("STEER-").count(), 2);
    assert!(seen.find("STEER-1") < seen.find("STEER-2"));
}

#[test]
fn steering_during_the_final_answer_is_not_lost() {
    let scene = Scene::new();
    scene.client.request("turn/steer", input(&scene.thread, "ONE-MORE-THING"));
    scene.root.say("EARLY-ANSWER");
    assert_has(&scene.root.request().text(), &["EARLY-ANSWER", "ONE-MORE-THING"]);
}

#[test]
fn only_an_idle_thread_starts_a_turn_and_only_a_running_one_is_steered() {
    let scene = Scene::new();
    assert_eq!(scene.client.refusal("turn/start", input(&scene.thread, "REFUSED")).kind, "wrongState");
    scene.end_turn("done");
    assert_eq!(scene.client.refusal("turn/steer", input(&scene.thread, "REFUSED")).kind, "wrongState");
    scene.client.request("turn/interrupt", json!({"threadId": scene.thread}));
    scene.next_turn("again");
    assert!(!scene.root.request().has("REFUSED"));
}

#[test]
fn an_interrupt_ends_the_model_request_and_the_thread_goes_on() {
    for format in Format::ALL {
        let scene = Scene::of(Project::new().format(format));
        scene.client.request("turn/interrupt", json!({"threadId": scene.thread}));
        assert_eq!(scene.client.turn_end(&scene.thread)["status"], "interrupted");
        scene.root.wait_hung_up();

        scene.next_turn("SECOND-PROMPT");
        assert_has(&scene.root.request().text(), &[Scene::PROMPT, "SECOND-PROMPT"]);
        scene.end_turn("done");
    }
}

#[test]
fn an_interrupt_between_calls_leaves_each_with_a_result() {
    for format in Format::ALL {
        let scene = Scene::of(Project::new().format(format));
        scene.root.answer(
            Reply::call("shell", json!({"command": "echo begun; sleep 600"}))
                .and_call("write_file", json!({"path": "late.txt", "content": "late"})),
        );
        scene.client.wait("item/delta", json!({"text": "begun\n"}));
        scene.client.request("turn/interrupt", json!({"threadId": scene.thread}));
        assert_eq!(scene.client.turn_end(&scene.thread)["status"], "interrupted");

        scene.next_turn("go on");
        assert_refused(scene.root.request().outputs()[0], &["nterrupted"]);
        assert!(!scene.project.exists("late.txt"));
    }
}

#[test]
fn threads_run_their_turns_side_by_side() {
    let scene = Scene::new();
    scene.project.model.script(|request| request.has("QUICK").then(|| Reply::say("ok")));
    let other = scene.client.start_thread();
    scene.client.start_turn(&other, "QUICK");
    assert_eq!(scene.client.turn_end(&other)["status"], "completed");
    scene.end_turn("slow");
}

/// Asserts that the model reads each of these once, in this order.
#[track_caller]
fn assert_reads(agent: &Puppet, parts: &[&str]) {
    let prompt = agent.request().text();
    assert!(parts.iter().all(|part| prompt.matches(part).count() == 1), "{prompt}");
    assert!(parts.iter().map(|part| prompt.find(part)).is_sorted(), "{prompt}");
}

#[test]
fn input_that_a_stopped_turn_had_not_read_is_in_its_transcript_and_the_model_hears_of_the_stop() {
    for format in Format::ALL {
        let scene = Scene::of(Project::new().format(format));
        scene.client.request("turn/steer", input(&scene.thread, "STEER"));
        scene.client.request("turn/interrupt", json!({"threadId": scene.thread, "subtree": true}));
        assert_has(&json!(scene.client.history(&scene.thread)).to_string(), &["STEER"]);
        scene.client.wait("item/completed", json!({"item": {"type": "userMessage", "text": "STEER"}}));
        scene.client.turn_end(&scene.thread);
        scene.root.wait_hung_up();

        scene.next_turn("UNRELATED");
        assert_reads(&scene.root, &[Scene::PROMPT, "STEER", "the user stopped it", "UNRELATED"]);
    }
}

#[test]
fn input_that_a_crash_left_unread_is_in_the_transcript_once_the_thread_is_resumed() {
    let mut scene = Scene::new();
    scene.client.request("turn/steer", input(&scene.thread, "STEER"));
    scene.crash_and_resume();
    assert_has(&json!(scene.client.history(&scene.thread)).to_string(), &["STEER"]);
    scene.next_turn("UNRELATED");
    assert_reads(&scene.root, &["STEER", "Your turn was interrupted", "UNRELATED"]);
}

#[test]
fn a_compaction_keeps_a_stopped_task_with_word_of_the_stop() {
    let scene = Scene::new();
    scene.client.request("turn/interrupt", json!({"threadId": scene.thread}));
    scene.client.turn_end(&scene.thread);
    scene.root.wait_hung_up();
    scene.client.request("thread/compact", json!({"threadId": scene.thread}));
    scene.end_turn("NOTES");
    scene.next_turn("UNRELATED");
    assert_reads(&scene.root, &[Scene::PROMPT, "the user stopped it", "NOTES", "UNRELATED"]);
}
