//! Signed reasoning goes back to the model that made it, and to no other.

use super::{assert_fails, each_format};
use crate::support::*;

const SIGNATURE: &str = "c2lnbmVk+/==";

fn signed_calls(signature: &str) -> Reply {
    Reply::calls([("read_file", json!({"path": "a"})), ("read_file", json!({"path": "b"}))]).signed(signature)
}

fn sends(agent: &Puppet, signature: &str) -> bool {
    agent.request().body.to_string().contains(signature)
}

#[test]
fn signatures_of_parallel_calls_go_back_unchanged_also_after_resume() {
    for mut scene in each_format() {
        scene.root.answer(signed_calls(SIGNATURE));
        let before = scene.root.request();
        assert_eq!(before.body.to_string().matches(SIGNATURE).count(), 1);
        scene.crash_and_resume();
        scene.next_turn("again");
        // The newest message gains the new input on a format that joins them.
        let kept = before.history().len() - 1;
        assert_eq!(scene.root.request().history()[..kept], before.history()[..kept]);
        assert!(sends(&scene.root, SIGNATURE));
    }
}

#[test]
fn another_provider_gets_a_plain_task_and_no_foreign_reasoning() {
    for (scene, other) in each_format().zip(Format::ALL.into_iter().cycle().skip(1)) {
        scene.root.answer(signed_calls(SIGNATURE));
        let spawn = json!({"task_name": "a", "message": "THE-TASK", "model": other.model()});
        assert_ok(&scene.root.call("spawn_agent", spawn));
        let child = scene.project.agent("/root/a");
        assert_eq!(child.request().format, other);
        assert_has(&child.request().text(), &[Scene::PROMPT, "[Task from /root]\nTHE-TASK"]);
        assert!(!sends(&child, SIGNATURE));

        scene.end_turn("done");
        let mut turn = input(&scene.thread, "again");
        turn["model"] = json!(other.model());
        scene.client.request("turn/start", turn);
        assert!(scene.root.request().outputs().len() == 3 && !sends(&scene.root, SIGNATURE));
    }
}

#[test]
fn reasoning_that_the_provider_no_longer_takes_is_left_out_from_then_on() {
    let refusals = [
        "The encrypted content for item rs_1 could not be verified.",
        "Corrupted thought signature.",
        "messages.1.content.0: Invalid `signature` in `thinking` block. The block is bound to a different conversation.",
    ];
    for (scene, refusal) in each_format().zip(refusals) {
        scene.root.answer(signed_calls(SIGNATURE));
        scene.root.answer(Reply::fail(400, refusal));
        assert!(scene.root.request().outputs().len() == 2 && !sends(&scene.root, SIGNATURE));
        scene.root.answer(signed_calls("NEWER"));
        assert!(sends(&scene.root, "NEWER") && !sends(&scene.root, SIGNATURE));
        scene.root.answer(Reply::fail(400, refusal));
        scene.root.answer(Reply::fail(400, refusal));
        assert_fails(&scene, &["400"]);
    }
}
