//! The prompt is small, and only ever grows at its end, so that providers can cache it.

use super::each_format;
use crate::support::*;

/// Everything but the history.
fn settings(request: &Request) -> Value {
    let mut body = request.body.clone();
    body.as_object_mut().unwrap().retain(|key, _| key != "input" && key != "messages");
    body
}

#[test]
fn the_first_request_is_under_14_kb() {
    for scene in each_format() {
        let size: usize = scene.root.request().headers["content-length"].parse().unwrap();
        assert!(size < 14_000, "{size}");
    }
}

#[test]
fn each_step_extends_the_one_before() {
    for scene in each_format() {
        for step in 0..3 {
            let before = scene.root.request();
            scene.root.answer(
                Reply::call("write_file", json!({"path": step.to_string(), "content": ""})).signed("S"),
            );
            let after = scene.root.request();
            assert_eq!(settings(&after), settings(&before));
            assert!(after.history().starts_with(before.history()) && after.history() != before.history());
        }
    }
}

#[test]
fn siblings_share_their_parents_prompt_up_to_who_they_are() {
    for scene in each_format() {
        let root = scene.root.request();
        for name in ["a", "b"] {
            assert_ok(&scene.root.call("spawn_agent", json!({"task_name": name, "message": "work"})));
            let child = scene.project.agent(&format!("/root/{name}")).request();
            assert_eq!(settings(&child), settings(&root));
            assert!(child.text().starts_with(&root.text()));
        }
    }
}
