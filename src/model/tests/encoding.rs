//! Histories as each format's requests.

use super::*;
use crate::protocol::ContextKind;

fn history() -> Vec<Arc<Entry>> {
    let say = |text: &str, is_final| ItemBody::Message { text: text.into(), is_final };
    [
        step([ItemBody::Context { kind: ContextKind::Environment, text: "Linux".into() }]),
        user("Read \"a\""),
        step([say("On it", false), call("1", r#"{"path":"a"}"#, "text"), call("2", "[1", "Error: bad")]),
        user("Hurry"),
        step([ItemBody::Reasoning { text: "Cut off".into(), opaque: None }]),
        step([say("Done", true)]),
    ]
    .concat()
}

fn encode(api: Api) -> Value {
    request_body(&target(api), &[&ToolSpec::new("read", "Reads.", json!({ "type": "object" }))], &history())
}

const WRAPPED: &str = r#"{"invalid_arguments":"[1"}"#;

#[test]
fn chat() {
    let call = |id, arguments| json!({ "id": id, "type": "function", "function": { "name": "read", "arguments": arguments } });
    let function = json!({ "name": "read", "description": "Reads.", "parameters": { "type": "object" } });
    let expected = json!({
        "model": "m", "stream": true, "stream_options": { "include_usage": true },
        "tools": [{ "type": "function", "function": function }],
        "messages": [
            { "role": "system", "content": "Help." },
            { "role": "user", "content": "Linux\n\nRead \"a\"" },
            { "role": "assistant", "content": "On it", "tool_calls": [call("1", r#"{"path":"a"}"#), call("2", WRAPPED)] },
            { "role": "tool", "tool_call_id": "1", "content": "text" },
            { "role": "tool", "tool_call_id": "2", "content": "Error: bad" },
            { "role": "user", "content": "Hurry" },
            { "role": "assistant", "content": "Done" },
        ],
    });
    assert_eq!(encode(Api::Chat), expected);
}

#[test]
fn responses() {
    let expected = json!({
        "model": "m", "stream": true, "store": false, "instructions": "Help.", "prompt_cache_key": uuid::Uuid::nil(),
        "tools": [{ "type": "function", "name": "read", "description": "Reads.", "parameters": { "type": "object" }, "strict": false }],
        "input": [
            { "type": "message", "role": "user", "content": "Linux" },
            { "type": "message", "role": "user", "content": "Read \"a\"" },
            { "type": "message", "role": "assistant", "content": "On it", "phase": "commentary" },
            { "type": "function_call", "call_id": "1", "name": "read", "arguments": r#"{"path":"a"}"# },
            { "type": "function_call", "call_id": "2", "name": "read", "arguments": WRAPPED },
            { "type": "function_call_output", "call_id": "1", "output": "text" },
            { "type": "function_call_output", "call_id": "2", "output": "Error: bad" },
            { "type": "message", "role": "user", "content": "Hurry" },
            { "type": "message", "role": "assistant", "content": "Done", "phase": "final_answer" },
        ],
    });
    assert_eq!(encode(Api::Responses), expected);
}

#[test]
fn anthropic() {
    let text = |text| json!({ "type": "text", "text": text });
    let expected = json!({
        "model": "m", "stream": true, "max_tokens": 32_000, "cache_control": { "type": "ephemeral" },
        "system": [{ "type": "text", "text": "Help.", "cache_control": { "type": "ephemeral" } }],
        "tools": [{ "name": "read", "description": "Reads.", "input_schema": { "type": "object" } }],
        "messages": [
            { "role": "user", "content": [text("Linux"), text("Read \"a\"")] },
            { "role": "assistant", "content": [
                text("On it"),
                { "type": "tool_use", "id": "1", "name": "read", "input": { "path": "a" } },
                { "type": "tool_use", "id": "2", "name": "read", "input": { "invalid_arguments": "[1" } },
            ] },
            { "role": "user", "content": [
                { "type": "tool_result", "tool_use_id": "1", "content": "text", "is_error": false },
                { "type": "tool_result", "tool_use_id": "2", "content": "Error: bad", "is_error": true },
                text("Hurry"),
            ] },
            { "role": "assistant", "content": [text("Done")] },
        ],
    });
    assert_eq!(encode(Api::Anthropic), expected);
}

#[test]
fn a_call_id_that_anthropic_would_refuse_is_replaced_in_call_and_result() {
    let history = step([call("functions.read:0\"", "{}", "")]);
    let messages = &request_body(&target(Api::Anthropic), &[], &history)["messages"];
    let id = format::fresh_call_id(history[0].item().id);
    assert_eq!(messages[0]["content"][0]["id"], id);
    assert_eq!(messages[1]["content"][0]["tool_use_id"], id);
}

#[test]
fn a_large_history_goes_out_whole_in_bounded_chunks() {
    let text = "é\"".repeat(body::CHUNK);
    let body = request_body(&target(Api::Responses), &[], &user(&text));
    assert_eq!(body["input"][0]["content"], text);
    assert!(body.get("tools").is_none());
}
