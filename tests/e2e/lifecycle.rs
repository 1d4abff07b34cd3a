//! Starting and ending `warpweft serve`, and the settings that it starts from.

use crate::support::*;

#[test]
fn a_session_runs_from_initialize_to_exit() {
    let project = Project::new().file("a.txt", "a\n").file("src/b.txt", "b\n");
    let client = Client::launch(project.command().args(["serve", "--stdio"]));
    let result = client.request("initialize", project.initialize_params(json!({})));
    assert_fits(&result, json!({"serverInfo": {"name": "warpweft"}, "capabilities": {}}));
    client.notify("initialized", json!({}));
    assert_eq!(client.wait("workspace/ready", json!({}))["files"], 2);

    let status = client.request("server/status", json!({}));
    assert_fits(&status, json!({"workspace": project.workspace, "loadedThreads": 0, "slotsInUse": 0}));
    assert!(std::path::Path::new(text(&status["database"])).starts_with(&project.home));
    client.stop();
    assert_eq!(project.workspace.read_dir().unwrap().count(), 2, "nothing is written to the workspace");
}

#[test]
fn the_workspace_may_be_the_first_workspace_folder() {
    let project = Project::new().file("my app/a.txt", "a\n");
    let client = project.launch();
    let folders = json!([{"uri": project.uri("my app"), "name": "app"}]);
    client.request(
        "initialize",
        json!({"processId": null, "rootUri": null, "workspaceFolders": folders, "capabilities": {}}),
    );
    assert_eq!(client.request("server/status", json!({}))["workspace"], json!(project.path("my app")));
}

#[test]
fn a_missing_workspace_is_named() {
    let project = Project::new();
    let params = json!({"processId": null, "rootUri": project.uri("nowhere"), "capabilities": {}});
    assert_has(&project.launch().refusal("initialize", params).message, &["nowhere"]);
}

#[test]
fn requests_are_refused_before_initialize_and_after_shutdown() {
    let project = Project::new();
    let client = project.launch();
    assert_eq!(client.refusal("thread/list", json!({})).code, -32002);
    client.request("initialize", project.initialize_params(json!({})));
    assert_eq!(client.refusal("initialize", project.initialize_params(json!({}))).code, -32600);
    client.request("thread/list", json!({}));
    assert_eq!(client.request("shutdown", Value::Null), Value::Null);
    assert_eq!(client.refusal("thread/list", json!({})).code, -32600);
}

#[test]
fn exit_without_shutdown_is_a_failure() {
    let project = Project::new();
    let client = project.serve();
    client.notify("exit", Value::Null);
    assert_eq!(client.wait_exit().code(), Some(1));
}

#[test]
fn every_way_of_ending_leaves_the_turn_interrupted() {
    for end in [Client::stop, Client::close_stdin, Client::kill] {
        let mut scene = Scene::new();
        end(&scene.client);
        scene.client.wait_exit();
        scene.crash_and_resume();
        assert_fits(&json!(scene.client.list("thread/list", json!({}))), json!([{"status": "interrupted"}]));
        scene.next_turn("again");
        assert_eq!(scene.root.request().count(Scene::PROMPT), 1);
    }
}

#[test]
fn a_bad_config_fails_initialize_until_it_is_fixed() {
    let project = Project::new();
    let client = project.launch();
    for (config, facts) in [
        ("[limits]\nmax_runing = 2\n", ["config.toml", "line 2", "max_running"]),
        ("\n\nmodel = \n", ["config.toml", "line 3", "string"]),
    ] {
        std::fs::write(project.config_file(), config).unwrap();
        let error = client.refusal("initialize", project.initialize_params(json!({})));
        assert_eq!(error.kind, "config");
        assert_has(&error.message, &facts);
    }
    std::fs::write(project.config_file(), "[limits]\nmax_running = 2\n").unwrap();
    client.request("initialize", project.initialize_params(json!({})));
}

#[test]
fn stdout_carries_only_protocol() {
    let scene = Scene::of(Project::new().env("WARPWEFT_LOG", "trace"));
    let output = scene.root.call("shell", json!({"command": "echo to-stdout; echo to-stderr >&2; cat"}));
    assert_has(&output, &["to-stdout", "to-stderr"]);
    scene.end_turn("done");
    // The client fails the test on any byte outside a frame.
    scene.client.stop();
    assert_has(&scene.client.stderr(), &[&scene.thread]);
}
