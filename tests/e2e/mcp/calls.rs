//! What is offered, what a server is given, and what comes back.

use super::*;

#[test]
fn a_server_starts_with_the_first_turn_serves_every_agent_and_is_closed_at_exit() {
    let project = project();
    let client = project.serve();
    let thread = client.start_thread();
    assert!(!project.exists("started"));
    let scene = Scene { root: project.agent("/root"), client, project, thread };
    scene.next_turn("go");
    assert_eq!(look(&scene.spawn("a"))["pids"], look(&scene.root)["pids"]);
    scene.client.stop();
    assert_eq!([scene.project.read("started"), scene.project.read("closed")], ["x", "x"]);
    assert!(!scene.client.stderr().contains("STDERR-CHATTER"));
}

#[test]
fn servers_start_side_by_side_and_names_are_valid_unique_and_in_order() {
    let project = with_server(Project::new(), "s", &["meet", "one", "two"]);
    let scene = Scene::of(with_server(project, "é x", &["meet", "two", "one"]));
    let names = offered(&scene.root);
    assert_eq!(names.iter().collect::<std::collections::HashSet<_>>().len(), 20, "{names:?}");
    assert_eq!(names[..3], ["mcp__s__cancelled", "mcp__s__crash", "mcp__s__hang"]);
    for name in &names {
        assert!(name.len() <= 64 && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'), "{name}");
    }
    let odd = names.iter().filter(|name| name.starts_with("mcp__s__odd"));
    assert_eq!(Vec::from_iter(odd.map(|name| scene.root.call(name, ""))), ["\"odd.name\"", "\"odd/name\""]);
}

#[test]
fn a_schema_is_reshaped_for_providers_and_the_server_gets_its_own_names() {
    let Scene { root, .. } = &Scene::of(with_server(Project::new().format(Format::Responses), "s", &["odd"]));
    let request = root.request();
    let tools = request.body["tools"].as_array().unwrap();
    let schema = &tools.iter().find(|tool| tool["name"] == "mcp__s__echo").unwrap()["parameters"];
    let filter = text(&schema["required"][0]);
    assert!(filter.starts_with("_filter_"), "{filter}");
    let (string, array) = (json!({"type": "string"}), json!({"type": "array", "items": {}}));
    assert_eq!(schema["properties"], json!({filter: string, "ids": array, "url": string}));
    assert_eq!(root.call("mcp__s__echo", json!({filter: "x"})), r#"{"$filter": "x"}"#);
}

#[test]
fn the_config_narrows_the_tools() {
    let scene = Scene::of(project().config("mcp.s.tools = ['write', 'lok']"));
    assert_eq!(offered(&scene.root), ["mcp__s__write"]);
    assert_has(text(&scene.client.wait("window/showMessage", json!({}))["message"]), &["`s`", "`lok`"]);

    let scene = Scene::of(project().config("agent.tools = ['read_file', 'mcp__s__look', 'mcp__s__lok']"));
    assert_eq!(scene.root.request().tools, ["read_file", "mcp__s__look"]);
    assert_has(text(&scene.client.wait("window/showMessage", json!({}))["message"]), &["`mcp__s__lok`"]);
    let scene = Scene::of(project().config("agent.tools = ['read_file']"));
    assert!(!scene.project.exists("started"));
}

#[test]
fn a_server_gets_its_arguments_as_text_and_only_the_variables_named() {
    let arguments = ["plain", "$(touch ran) `touch ran`; 'a\" * ~\n\\é", "", "-x"];
    let project = with_server(Project::new(), "s", &arguments)
        .config("mcp.s = { env = { SET = '$HOME x' }, env_vars = ['PASSED'] }")
        .env("PASSED", "yes")
        .env("OTHER", "no")
        .env("OPENAI_API_KEY", "sk-provider");
    let scene = Scene::of(project);
    let seen = look(&scene.root);
    assert_eq!(seen["args"], json!(arguments[1..]));
    let values = ["SET", "PASSED", "OTHER", "OPENAI_API_KEY"].map(|name| seen["env"][name].as_str());
    assert_eq!(values, [Some("$HOME x"), Some("yes"), None, None]);
}

#[test]
fn results_become_capped_text() {
    let scene = Scene::of(project());
    let reply = |result: Value| scene.root.call("mcp__s__reply", result);
    let says = |text: &str| json!([{"type": "text", "text": text}]);
    assert_eq!(reply(json!({"content": []})), "[no output]");
    assert_eq!(reply(json!({"content": says("no such row"), "isError": true})), "Error: no such row");
    assert_eq!(reply(json!({"content": says("{\"a\": 1}"), "structuredContent": {"a": 1}})), "{\"a\": 1}");
    assert_eq!(reply(json!({"content": says("found"), "structuredContent": {"a": 1}})), "found\n{\"a\":1}");
    assert_eq!(
        reply(json!({"content": [{"type": "image", "data": "AAAA", "mimeType": "image/png"}]})),
        "[binary content, not shown: image/png]"
    );
    let long = reply(json!({"content": says(&format!("HEAD{}TAIL", "é".repeat(100_000)))}));
    assert!(long.starts_with("HEAD") && long.ends_with("TAIL") && long.len() < 30_000);
    assert_refused(&reply(json!([1])), &["invalid arguments for mcp__s__reply"]);
}

#[test]
fn a_write_is_recorded_as_the_callers_and_keeps_what_it_had_not_seen() {
    let scene = Scene::of(project().file("f.txt", numbered_lines(20)));
    let child = scene.spawn("a");
    child.read("f.txt");
    scene.root.read("f.txt");
    assert_ok(&scene.root.edit("f.txt", "line 2\n", "ROOT\n"));
    let stale = numbered_lines(20).replace("line 18\n", "CHILD\n");
    let output = child.call("mcp__s__write", json!({"path": "f.txt", "text": stale}));
    assert_has(&output, &["f.txt"]);
    assert_eq!(scene.project.read("f.txt"), stale.replace("line 2\n", "ROOT\n"));
    let changes = scene.client.list("change/list", json!({"path": "f.txt"}));
    let by_call = changes.iter().find(|change| change["cause"] == "command").unwrap();
    assert_fits(by_call, json!({"authors": [{"agentPath": "/root/a"}]}));
}
