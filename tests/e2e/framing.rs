//! Frames and JSON-RPC: what is accepted, the error for what is not, and that the server goes on.

use crate::support::*;

const STATUS: &str = r#"{"jsonrpc":"2.0","id":1,"method":"server/status"}"#;

/// Sends `bytes`, expects one error with no id, and then an answer to a good request.
#[track_caller]
fn error_for(client: &Client, bytes: impl AsRef<[u8]>) -> RpcError {
    client.send_raw(bytes);
    client.request("server/status", json!({}));
    client.reply(Value::Null).unwrap_err()
}

#[test]
fn frames_may_be_split_joined_or_carry_other_headers() {
    let project = Project::new();
    let client = project.serve();
    frame(STATUS).bytes().for_each(|byte| client.send_raw([byte]));
    client.send_raw(frame(STATUS).repeat(2));
    let content_type = "Content-Type: application/vscode-jsonrpc; charset=utf-8";
    client.send_raw(format!("{content_type}\r\ncontent-length: {}\r\n\r\n{STATUS}", STATUS.len()));
    for _ in 0..4 {
        assert_eq!(client.reply(1).unwrap()["loadedThreads"], 0);
    }
}

#[test]
fn lengths_count_bytes() {
    let scene = Scene::new();
    let name = "naïve 織物 🧵 \"quoted\"\r\n\r\nContent-Length: 2";
    let renamed = scene.client.request("thread/rename", json!({"threadId": scene.thread, "name": name}));
    assert_eq!(renamed["thread"]["name"], name);
}

#[test]
fn any_number_or_string_is_an_id() {
    let project = Project::new();
    let client = project.serve();
    for id in [json!(-1), json!(0), json!("seven"), json!(""), json!(u64::MAX)] {
        client.send_raw(frame(json!({"jsonrpc": "2.0", "id": id, "method": "thread/list"})));
        assert_eq!(client.reply(id).unwrap()["data"], json!([]));
    }
}

#[test]
fn a_broken_frame_is_a_parse_error() {
    let project = Project::new();
    let client = project.serve();
    let endless_header = format!("X-Padding: {}\r\n\r\n", "x".repeat(100_000));
    for bytes in [
        "Content-Length: many\r\n\r\n{}",
        "Content-Length: -2\r\n\r\n{}",
        "Content-Type: text/plain\r\n\r\n{}",
        "hello\r\n\r\n",
        &format!("{STATUS}\n"),
        &endless_header,
    ] {
        assert_eq!(error_for(&client, bytes).code, -32700, "{bytes:.40}");
    }
}

#[test]
fn invalid_json_is_a_parse_error() {
    let project = Project::new();
    let client = project.serve();
    for body in ["", "{", r#"{"jsonrpc":"2.0","id":1,"method":"server/status"} trailing"#] {
        assert_eq!(error_for(&client, frame(body)).code, -32700, "{body}");
    }
    assert_eq!(error_for(&client, b"Content-Length: 4\r\n\r\n\"\xff\xfe\"").code, -32700);
}

#[test]
fn json_that_is_no_request_is_an_invalid_request() {
    let project = Project::new();
    let client = project.serve();
    let batch = format!("[{STATUS}]");
    for body in [&batch, "[]", "7", "null", "{}", r#"{"jsonrpc":"2.0","method":7}"#] {
        assert_eq!(error_for(&client, frame(body)).code, -32600, "{body}");
    }
}

#[test]
fn an_oversized_message_is_skipped() {
    let project = Project::new();
    let client = project.serve();
    let padded = |length: usize| frame(format!("{STATUS}{}", " ".repeat(length - STATUS.len())));
    let error = error_for(&client, padded((16 << 20) + 1));
    assert_eq!(error.code, -32600);
    assert_has(&error.message, &["16"]);
    client.send_raw(padded(16 << 20));
    client.reply(1).unwrap();
}

#[test]
fn an_unknown_method_is_named() {
    let project = Project::new();
    let error = project.serve().refusal("thread/juggle", json!({}));
    assert_eq!((error.code, error.kind.as_str()), (-32601, "methodNotFound"));
    assert_has(&error.message, &["thread/juggle"]);
}

#[test]
fn wrong_params_are_refused() {
    let scene = Scene::new();
    for (method, params, fact) in [
        ("turn/start", json!({"input": []}), "threadId"),
        ("turn/steer", json!({"threadId": scene.thread, "input": [{"type": "smell"}]}), "smell"),
        ("turn/steer", json!({"threadId": scene.thread, "input": []}), "input"),
        ("thread/start", json!({"ephemeral": "yes"}), "boolean"),
        ("thread/read", json!({"threadId": 7}), "7"),
        ("thread/list", json!({"cursor": "?"}), "cursor"),
        ("change/content", json!({"version": "abc"}), "version"),
    ] {
        let error = scene.client.refusal(method, params);
        assert_eq!((error.code, error.kind.as_str()), (-32602, "invalidParams"), "{error:?}");
        assert_has(&error.message, &[fact]);
    }
    scene.end_turn("unharmed");
}

#[test]
fn stray_notifications_and_replies_get_no_answer() {
    let project = Project::new();
    let client = project.serve();
    client.notify("$/setTrace", json!({"value": "off"}));
    client.notify("thread/juggle", json!({}));
    client.notify("$/cancelRequest", json!({"id": 404}));
    client.notify("$/cancelRequest", json!("nonsense"));
    client.send_raw(frame(json!({"jsonrpc": "2.0", "id": 404, "result": null})));
    client.stop();
    let replies = client.messages().into_iter().filter(|message| message["method"].is_null());
    assert_eq!(replies.count(), 2, "only initialize and shutdown are answered");
}

#[test]
fn input_that_ends_inside_a_frame_ends_the_server() {
    let project = Project::new();
    let client = project.serve();
    client.send_raw("Content-Length: 100\r\n\r\n{");
    client.close_stdin();
    assert!(client.wait_exit().code().is_some(), "it ended on a signal");
}
