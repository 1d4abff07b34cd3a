//! The list of models, and what is learned of their windows.

use super::assert_fails;
use crate::support::*;

fn default_model(client: &Client) -> Value {
    client
        .list("model/list", json!({"limit": 2}))
        .into_iter()
        .find(|model| model["isDefault"] == true)
        .unwrap()
}

#[test]
fn the_list_has_every_provider_that_answers_and_says_why_others_are_missing() {
    let broken = Model::start();
    let project = Project::new().config(&format!(
        "providers.chat.base_url = '{}/elsewhere'\nproviders.anthropic.api_key_env = 'UNSET_KEY'",
        broken.url()
    ));
    project
        .model
        .publish("/v1/models", json!({"data": [{"id": "b", "context_length": 8192}, {"id": "a/x"}]}));
    let client = project.serve();
    let list = client.request("model/list", json!({}));
    let ids = Vec::from_iter(list["data"].as_array().unwrap().iter().map(|model| text(&model["id"])));
    assert_eq!(ids, ["responses/a/x", "responses/b", "responses/scripted"]);
    assert_fits(
        &list["data"][1],
        json!({"provider": "responses", "isDefault": false, "contextWindow": 8192}),
    );
    assert_has(&list["problems"][0].to_string(), &["anthropic", "UNSET_KEY"]);
    assert_has(&list["problems"][1].to_string(), &["chat", "404"]);
    assert_eq!(default_model(&client)["id"], client.request("server/status", json!({}))["model"]);
}

#[test]
fn an_overflow_is_not_retried_and_teaches_the_window() {
    for scene in super::each_format() {
        scene.root.answer(Reply::fail(500, "prompt is too long: 9000 tokens > 4096 maximum"));
        scene.project.model.script(|_| Some(Reply::fail(400, "prompt is too long")));
        assert_fails(&scene, &["too long"]);
        assert!(scene.client.seen("turn/retrying").is_empty());
        assert_eq!(default_model(&scene.client)["contextWindow"], 4096);
    }
}

#[test]
fn a_prompt_that_ollama_cut_is_reported_with_its_fix() {
    for format in Format::ALL {
        let project = Project::new().format(format);
        let client = project.serve();
        // One long message fills the window; whole messages that are dropped leave it part empty.
        for (window, read, status) in
            [(2048, 2048, "errored"), (2048, 900, "errored"), (32_768, 3000, "completed")]
        {
            project.model.publish(
                "/api/ps",
                json!({"models": [{"name": "scripted:latest", "context_length": window}]}),
            );
            project.model.script(move |_| Some(Reply::say("done").usage(read, 5)));
            let thread = client.start_thread();
            client.start_turn(&thread, "go");
            let turn = client.turn_end(&thread);
            assert_eq!(turn["status"], status);
            assert_eq!(turn["reason"].to_string().contains("OLLAMA_CONTEXT_LENGTH"), status == "errored");
            assert_eq!(default_model(&client)["contextWindow"], window);
        }
    }
}
