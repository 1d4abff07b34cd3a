//! Images and effort, from the client to the request.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::support::*;

/// One pixel.
const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

fn with_image(thread: &str, media_type: &str, data: &str) -> Value {
    json!({"threadId": thread, "input": [{"type": "image", "mediaType": media_type, "data": data}]})
}

#[test]
fn an_image_is_stored_and_sent_until_the_model_refuses_it() {
    for mut scene in super::each_format() {
        scene.end_turn("done");
        scene.client.request("turn/start", with_image(&scene.thread, "image/png", PNG));
        scene.end_turn("a pixel");
        scene.crash_and_resume();
        scene.next_turn("again");
        assert_eq!(scene.root.request().images(), [format!("data:image/png;base64,{PNG}")]);

        scene.root.answer(Reply::fail(400, "This model does not support image input"));
        assert_has(text(&scene.client.wait("turn/retrying", json!({}))["reason"]), &["without the images"]);
        assert!(scene.root.request().images().is_empty() && scene.root.request().has("cannot see"));
        scene.end_turn("done");
    }
}

#[test]
fn a_bad_image_is_refused_and_nothing_is_stored() {
    let project = Project::new();
    let client = project.serve();
    let thread = client.start_thread();
    let mut wide = BASE64_STANDARD.decode(PNG).unwrap();
    wide[18] = 0xff;
    for (media_type, data, fact) in [
        ("image/png", "not base64", "base64"),
        ("image/png", "", "no PNG"),
        ("image/jpeg", PNG, "is image/png"),
        ("image/png", &BASE64_STANDARD.encode(wide), "8000 pixels"),
        ("image/png", &"A".repeat(5_000_004), "3.75 MB"),
    ] {
        let error = client.refusal("turn/start", with_image(&thread, media_type, data));
        assert_eq!(error.kind, "invalidParams");
        assert_has(&error.message, &[fact]);
    }
    assert!(client.history(&thread).is_empty());
}

#[test]
fn run_takes_an_image_and_an_effort() {
    let project = Project::new().file("shot", BASE64_STANDARD.decode(PNG).unwrap()).file("notes", "text");
    project.model.script(|request| {
        Some(Reply::say(&format!("{} {}", request.images().len(), request.body["reasoning"]["effort"])))
    });
    let run =
        |file| project.command().args(["run", "--effort", "low", "--image", file, "look"]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&run("shot").stdout), "1 \"low\"\n");
    assert_has(&String::from_utf8_lossy(&run("notes").stderr), &["notes", "no PNG"]);
}

#[test]
fn effort_is_put_in_each_models_own_terms() {
    let project = Project::new();
    let client = project.serve();
    let adaptive = json!({"thinking": {"type": "adaptive"}, "output_config": {"effort": "max"}});
    for (model, effort, fields) in [
        ("responses/gpt-5.6-terra", "max", json!({"reasoning": {"effort": "xhigh"}})),
        ("chat/qwen3", "none", json!({"reasoning_effort": "none"})),
        ("chat/gemini-3.5-flash", "none", json!({"reasoning_effort": "low"})),
        ("anthropic/claude-sonnet-5-6", "max", adaptive),
        ("anthropic/claude-sonnet-5-6", "none", json!({"output_config": {"effort": "low"}})),
        (
            "anthropic/claude-haiku-4-5",
            "max",
            json!({"thinking": {"type": "enabled", "budget_tokens": 24_000}}),
        ),
    ] {
        let started = client.request("thread/start", json!({"model": model, "effort": effort}));
        let thread = text(&started["thread"]["id"]);
        client.start_turn(thread, "go");
        assert_fits(&project.agent("/root").request().body, fields);
        project.agent("/root").say("done");
        client.turn_end(thread);
    }
}

#[test]
fn a_turns_effort_replaces_the_configs_and_is_stored_and_inherited() {
    let mut scene = Scene::of(Project::new().config("reasoning_effort = 'low'"));
    let effort = |agent: &Puppet| agent.request().body["reasoning"]["effort"].clone();
    assert_eq!(effort(&scene.root), "low");
    scene.end_turn("done");
    let mut turn = input(&scene.thread, "harder");
    turn["effort"] = json!("high");
    scene.client.request("turn/start", turn);
    scene.end_turn("done");
    scene.crash_and_resume();
    scene.next_turn("again");
    assert_eq!([effort(&scene.root), effort(&scene.spawn("a"))], ["high", "high"]);
}
