//! `warpweft acp` with a model that fails. `tests/peers/` drives the rest with the official SDK.

use super::*;

/// Sends a request whose id is its method.
fn send(agent: &Process, method: &str, params: Value) {
    agent.send(&format!("{}\n", json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params})));
}

#[track_caller]
fn result(agent: &Process, method: &str) -> Value {
    serde_json::from_str::<Value>(&agent.line_with(&format!("\"{method}\""))).unwrap()["result"].take()
}

#[test]
fn the_client_gets_the_whole_answer_once_however_a_retry_words_it() {
    for (answer, last_chunk) in
        [("It is not safe.", "It is not safe."), ("It is", "It is"), ("It is safe to run.", " to run.")]
    {
        let project = Project::new();
        let (mut agent, root) = (start(&project, &["acp"]), project.agent("/root"));
        send(&agent, "initialize", json!({"protocolVersion": 1}));
        result(&agent, "initialize");
        send(&agent, "session/new", json!({"cwd": project.workspace, "mcpServers": []}));
        let session = result(&agent, "session/new")["sessionId"].take();
        send(
            &agent,
            "session/prompt",
            json!({"sessionId": session, "prompt": [{"type": "text", "text": "Safe?"}]}),
        );
        let mut failing = root.pace(Reply::say("It is safe").cut());
        failing.send_through("It is safe");
        agent.wait_for(1, "It is safe");
        failing.finish();
        root.say(answer);
        assert_eq!(result(&agent, "session/prompt")["stopReason"], "end_turn");

        agent.close_stdin();
        let output = agent.ends(0).stdout;
        let messages = output.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let chunks: Vec<String> = messages
            .filter_map(|message| Some(message["params"]["update"]["content"]["text"].as_str()?.into()))
            .collect();
        let [first, notice, last] = &chunks[..] else { panic!("{chunks:?}") };
        assert_eq!([first, last], ["It is safe", last_chunk]);
        assert_has(notice, &["sent again"]);
    }
}
