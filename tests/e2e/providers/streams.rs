//! Responses that fail, stop early or say nothing. The scripted model checks every history that follows.

use super::{assert_fails, each_format};
use crate::support::*;

#[test]
fn a_busy_provider_or_a_broken_stream_is_asked_again_and_the_client_hears_why() {
    let overloaded = r#"data: {"type":"error","error":{"type":"overloaded_error","message":"OVERLOADED"}}"#;
    for scene in each_format() {
        for (fault, fact) in [
            (Reply::fail(529, "BUSY").header("retry-after", "0"), "BUSY"),
            (Reply::raw("data: {\"choices\n\n"), "malformed"),
            (Reply::raw(&format!("{overloaded}\n\n")), "OVERLOADED"),
            (
                Reply::say("half").and_call("write_file", json!({"path": "cut", "content": ""})).cut(),
                "end marker",
            ),
        ] {
            let first = scene.root.request();
            scene.root.answer(fault);
            assert_has(text(&scene.client.wait("turn/retrying", json!({"attempt": 1}))["reason"]), &[fact]);
            assert_eq!(scene.root.request().body, first.body);
            scene.end_turn("done");
            scene.next_turn("again");
        }
        assert!(!scene.project.exists("cut") && !scene.root.request().has("half"));
    }
}

#[test]
fn a_stalled_stream_is_given_up_and_its_text_is_not_repeated() {
    for format in Format::ALL {
        let stall = format!("providers.{}.stall_seconds = 1", format.name());
        let scene = Scene::of(Project::new().format(format).config(&stall));
        let mut stalled = scene.root.pace(Reply::deltas(["ONE ", "TWO"]));
        stalled.send_through("ONE");
        scene.project.model.script(|_| Some(Reply::deltas(["ONE ", "TWO"])));
        assert_has(text(&scene.client.wait("turn/retrying", json!({}))["reason"]), &["sent nothing"]);
        assert_eq!(scene.client.turn_end(&scene.thread)["status"], "completed");
        let deltas = scene.client.seen("item/delta");
        assert_eq!(String::from_iter(deltas.iter().map(|delta| text(&delta["text"]))), "ONE TWO");
    }
}

#[test]
fn retry_after_holds_every_agent_of_the_tree() {
    for scene in each_format() {
        let child = scene.spawn("a");
        child.answer(Reply::fail(429, "slow down").header("retry-after", "500"));
        scene.client.wait("turn/retrying", json!({"delayMs": 500_000}));
        let requests = scene.project.model.request_count("/root");
        scene.root.begin("read_file", json!({"path": "none"}));
        let held = scene.client.wait("turn/retrying", json!({"threadId": scene.thread}));
        assert!(held["delayMs"].as_u64().unwrap() > 400_000);
        assert_eq!(scene.project.model.request_count("/root"), requests);
    }
}

#[test]
fn an_empty_or_reasoning_only_reply_is_asked_again_and_then_fails() {
    for scene in each_format() {
        for reply in [Reply::say(" "), Reply::say("").signed("SIGNATURE"), Reply::say("")] {
            scene.root.answer(reply);
        }
        assert_fails(&scene, &["no answer"]);
        scene.next_turn("again");
        scene.end_turn("done");
    }
}

#[test]
fn an_answer_at_the_output_limit_fails_the_turn_and_is_kept() {
    for scene in each_format() {
        scene.root.answer(Reply::say("THE-START").stop(Stop::Length));
        assert_fails(&scene, &["output limit", "THE-START"]);
        scene.next_turn("go on");
        assert!(scene.root.request().has("THE-START"));
        scene.root.answer(Reply::say("").signed("SIGNATURE").stop(Stop::Length));
        assert_fails(&scene, &["output limit"]);
        scene.next_turn("go on");
    }
}

#[test]
fn a_call_at_the_output_limit_is_not_run_and_the_model_is_told_why() {
    for scene in each_format() {
        scene.root.answer(Reply::call("write_file", r#"{"path":"a","content":"x"#).stop(Stop::Length));
        assert_refused(&scene.root.output(), &["output limit"]);
        assert!(!scene.project.exists("a"));
    }
}

#[test]
fn a_refusal_is_the_answer_and_its_calls_are_not_run() {
    for scene in each_format() {
        scene
            .root
            .answer(Reply::call("write_file", json!({"path": "a", "content": "x"})).stop(Stop::Refusal));
        assert_eq!(scene.client.turn_end(&scene.thread)["status"], "completed");
        assert_has(text(&scene.client.history(&scene.thread).pop().unwrap()["text"]), &["content filter"]);
        assert!(!scene.project.exists("a"));
        scene.next_turn("something else");
    }
}
