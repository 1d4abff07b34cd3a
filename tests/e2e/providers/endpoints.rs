//! Keys and addresses.

use crate::support::*;

const KEYED: &str = "providers.responses.api_key_env = 'SCRIPTED_KEY'";
const KEY: &str = "sk-scripted-0123456789";

#[test]
fn a_missing_key_or_provider_refuses_the_turn_and_says_what_to_fix() {
    for (config, fact) in [(KEYED, "SCRIPTED_KEY"), ("model = 'nobody/model'", "nobody")] {
        let project = Project::new().config(config);
        let client = project.serve();
        let error = client.refusal("turn/start", input(&client.start_thread(), "go"));
        assert_eq!(error.kind, "config");
        assert_has(&error.message, &[fact]);
    }
}

#[test]
fn with_no_config_the_error_names_the_usual_keys() {
    let project = Project::new();
    std::fs::remove_file(project.config_file()).unwrap();
    let client = project.serve();
    let error = client.refusal("turn/start", input(&client.start_thread(), "go"));
    assert_has(&error.message, &["OPENAI_API_KEY"]);
}

#[test]
fn the_key_goes_to_the_provider_and_nowhere_else() {
    Format::ALL.into_iter().for_each(check_key);
}

fn check_key(format: Format) {
    let keyed = KEYED.replace("responses", format.name());
    let scene = Scene::of(
        Project::new().format(format).config(&keyed).env("SCRIPTED_KEY", KEY).env("WARPWEFT_LOG", "trace"),
    );
    assert_eq!(scene.root.request().headers["authorization"], format!("Bearer {KEY}"));
    let environment = scene.root.call("shell", json!({"command": "env"}));
    assert!(environment.contains("WARPWEFT_LOG") && !environment.contains(KEY), "{environment}");
    scene.root.answer(Reply::fail(503, &format!("Busy for {KEY}")).header("retry-after", "0"));
    scene.root.answer(Reply::fail(401, &format!("Incorrect API key: {KEY}")));
    let turn = scene.client.turn_end(&scene.thread);
    assert_eq!(turn["status"], "errored");
    assert_has(text(&turn["reason"]), &["401", "SCRIPTED_KEY"]);
    assert_eq!(scene.project.model.request_count("/root"), 3, "a wrong key is not retried");

    let status = scene.client.request("server/status", json!({}));
    scene.client.stop();
    let database = text(&status["database"]);
    let files = ["", "-wal"].map(|suffix| std::fs::read(format!("{database}{suffix}")).unwrap_or_default());
    let stored = String::from_utf8_lossy(&files.concat()).into_owned();
    assert!(stored.contains(Scene::PROMPT), "the history is in other files");
    for kept in [json!(scene.client.messages()).to_string(), scene.client.stderr(), stored] {
        assert!(!kept.contains(KEY));
    }
}

#[test]
fn an_unreachable_endpoint_ends_the_turn_and_is_named() {
    // The port stays ours, and refuses connections because nothing listens on it.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    let project = Project::new().config(&format!("providers.responses.base_url = 'http://{address}/v1'"));
    let client = project.serve();
    let thread = client.start_thread();
    client.start_turn(&thread, "go");
    let turn = client.turn_end(&thread);
    assert_eq!(turn["status"], "errored");
    assert_has(text(&turn["reason"]), &[&address]);
}

#[test]
fn a_refused_request_ends_the_turn_and_the_thread_goes_on() {
    for format in Format::ALL {
        let scene = Scene::of(Project::new().format(format));
        scene.root.answer(Reply::fail(400, "NO-SUCH-MODEL"));
        let turn = scene.client.turn_end(&scene.thread);
        assert_eq!(turn["status"], "errored");
        assert_has(text(&turn["reason"]), &["NO-SUCH-MODEL"]);
        scene.next_turn("again");
        scene.end_turn("done");
    }
}
