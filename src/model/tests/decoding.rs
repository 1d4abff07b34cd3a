//! Streams as replies: recorded ones, each provider's additions, and broken ones.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::*;

macro_rules! recorded {
    ($name:literal) => {
        include_bytes!(concat!("../../../tests/streams/", $name, ".sse"))
    };
}

const LLAMA: &str = r#"read_file {"path": "src/main.rs"}"#;
const OLLAMA: &str = r#"read_file {"path":"/home/user/src/main.rs"}"#;

/// Each with its one call, and its input, cached and output tokens.
const RECORDED: [(Api, &[u8], &str, [u64; 3]); 6] = [
    (Api::Chat, recorded!("llama-chat"), LLAMA, [214, 0, 35]),
    (Api::Responses, recorded!("llama-responses"), LLAMA, [214, 213, 35]),
    (Api::Anthropic, recorded!("llama-messages"), LLAMA, [214, 213, 35]),
    (Api::Chat, recorded!("ollama-chat"), OLLAMA, [203, 0, 39]),
    (Api::Responses, recorded!("ollama-responses"), OLLAMA, [203, 0, 39]),
    (Api::Anthropic, recorded!("ollama-messages"), OLLAMA, [203, 0, 39]),
];

#[tokio::test]
async fn recorded_streams_parse_wherever_they_are_split() {
    for (api, stream, call, tokens) in RECORDED {
        for at in 0..stream.len() {
            let (reply, _) = read(api, &[&stream[..at], &stream[at..]], &[]).await.unwrap();
            assert_eq!(outline(&reply), [call]);
            assert_eq!(
                [reply.usage.input_tokens, reply.usage.cached_input_tokens, reply.usage.output_tokens],
                tokens
            );
        }
    }
}

#[tokio::test]
async fn a_stream_cut_anywhere_is_a_failure_worth_a_retry() {
    for (api, stream, ..) in RECORDED {
        for at in 0..stream.len() {
            assert_eq!(read(api, &[&stream[..at]], &[]).await.err().unwrap().retry, Retry::WithBackoff);
        }
    }
}

/// The request after `reply`, which must be the only one to hold the opaque data, marked `SEALED`.
fn sent_back(api: Api, reply: Reply) -> Value {
    let stored = serde_json::to_string(&reply.items).unwrap();
    let history = step(serde_json::from_str::<Vec<Item>>(&stored).unwrap().into_iter().map(|item| item.body));
    let body = request_body(&target(api), &[], &history);
    let other_formats = APIS.into_iter().filter(|other| *other != api).map(target);
    for other in other_formats.chain([Target { name: "p/other", ..target(api) }]) {
        assert!(!request_body(&other, &[], &history).to_string().contains("SEALED"));
    }
    body
}

#[tokio::test]
async fn gemini_calls_without_index_or_id_stay_apart_and_keep_their_signature() {
    let signature = json!({ "google": { "thought_signature": "SEALED" } });
    let function = |arguments| json!({ "name": "read", "arguments": arguments });
    let first = json!({ "tool_calls": [{ "id": "", "function": function(r#"{"n":1}"#), "extra_content": signature }] });
    let second = json!({ "tool_calls": [{ "function": function(r#"{"n":2}"#) }] });
    let reply = reply(Api::Chat, &[chat_delta(first), chat_delta(second), json!("[DONE]")]).await;
    assert_eq!(outline(&reply), [r#"read {"n":1}"#, r#"read {"n":2}"#]);
    let calls = &sent_back(Api::Chat, reply)["messages"][1]["tool_calls"];
    assert_eq!((&calls[0]["extra_content"], calls[1].get("extra_content")), (&signature, None));
    assert_ne!(calls[0]["id"], calls[1]["id"]);
}

#[tokio::test]
async fn interleaved_calls_are_told_apart_by_index_and_get_unique_ids() {
    let part = |index, id: Option<&str>, arguments| {
        let function = json!({ "name": id.map(|_| "read"), "arguments": arguments });
        chat_delta(
            json!({ "content": "\n", "tool_calls": [{ "index": index, "id": id, "function": function }] }),
        )
    };
    let events = [
        part(0, Some("a"), "{"),
        part(1, Some("a"), ""),
        part(2, Some("old"), "[]"),
        part(0, None, " }"),
        json!("[DONE]"),
    ];
    let (reply, heard) =
        read(Api::Chat, &[sse(&events).as_bytes()], &step([call("old", "{}", "")])).await.unwrap();
    assert_eq!(outline(&reply), ["read { }", "read {}", "read []"]);
    assert_eq!(heard.deltas, []);
    let ids = reply.items.iter().map(|item| json!(item)["callId"].clone());
    assert_eq!(
        Vec::from_iter(ids),
        ["a".into(), format::fresh_call_id(reply.items[1].id), format::fresh_call_id(reply.items[2].id)]
    );
}

#[tokio::test]
async fn chat_reasoning_goes_back_in_the_form_it_came() {
    let detail = |text, signature: Option<&str>| json!([{ "type": "reasoning.text", "index": 0, "text": text, "signature": signature }]);
    let deepseek = [json!({ "reasoning_content": "SEAL" }), json!({ "reasoning_content": "ED" })];
    let openrouter = [
        json!({ "reasoning": "SEAL", "reasoning_details": detail("SEAL", None) }),
        json!({ "reasoning": "ED", "reasoning_details": detail("ED", Some("s")) }),
    ];
    for (thoughts, field, value) in [
        (deepseek, "reasoning_content", json!("SEALED")),
        (openrouter, "reasoning_details", detail("SEALED", Some("s"))),
    ] {
        let [a, b] = thoughts.map(chat_delta);
        let reply = reply(Api::Chat, &[a, b, chat_delta(json!({ "content": "Hi" })), json!("[DONE]")]).await;
        assert_eq!(outline(&reply), ["think SEALED", "answer Hi"]);
        assert_eq!(
            sent_back(Api::Chat, reply)["messages"][1],
            json!({ "role": "assistant", "content": "Hi", field: value })
        );
    }
}

fn item_done(index: u64, item: &Value) -> Value {
    json!({ "type": "response.output_item.done", "output_index": index, "item": item })
}

#[tokio::test]
async fn responses_reasoning_goes_back_unchanged_unless_it_led_to_nothing() {
    let summary = ["One", "Two"].map(|text| json!({ "type": "summary_text", "text": text }));
    let reasoning =
        json!({ "type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "SEALED" });
    let events = [
        json!({ "type": "response.reasoning_summary_text.delta", "output_index": 0, "delta": "One" }),
        json!({ "type": "response.reasoning_summary_part.added", "output_index": 0 }),
        item_done(0, &reasoning),
        item_done(1, &json!({ "type": "message", "content": [{ "type": "refusal", "refusal": "No" }] })),
        item_done(2, &reasoning),
        json!({ "type": "response.incomplete", "response": { "incomplete_details": { "reason": "max_output_tokens" } } }),
    ];
    let reply = reply(Api::Responses, &events).await;
    assert_eq!(outline(&reply), ["think One\n\nTwo", "answer No", "think One\n\nTwo"]);
    assert!(reply.cut_off);
    let input = &sent_back(Api::Responses, reply)["input"];
    assert_eq!((&input[0], input.get(2)), (&reasoning, None));
}

fn block(index: u64, block: Value) -> Value {
    json!({ "type": "content_block_start", "index": index, "content_block": block })
}

fn stop(delta: Value) -> [Value; 2] {
    [json!({ "type": "message_delta", "delta": delta }), json!({ "type": "message_stop" })]
}

#[tokio::test]
async fn anthropic_thinking_goes_back_unchanged() {
    let delta = |delta| json!({ "type": "content_block_delta", "index": 0, "delta": delta });
    let blocks = [
        json!({ "type": "thinking", "thinking": "Hm", "signature": "SEALED" }),
        json!({ "type": "redacted_thinking", "data": "SEALED" }),
        json!({ "type": "text", "text": "Look" }),
        json!({ "type": "tool_use", "id": "t", "name": "list", "input": {} }),
    ];
    let mut events = vec![
        block(0, json!({ "type": "thinking", "thinking": "", "signature": "" })),
        delta(json!({ "type": "thinking_delta", "thinking": "Hm" })),
        delta(json!({ "type": "signature_delta", "signature": "SEALED" })),
    ];
    events.extend((1..4).map(|index| block(index, blocks[index as usize].clone())));
    events.extend(stop(json!({ "stop_reason": "tool_use" })));
    let reply = reply(Api::Anthropic, &events).await;
    assert_eq!(outline(&reply), ["think Hm", "think ", "say Look", "list {}"]);
    assert_eq!(sent_back(Api::Anthropic, reply)["messages"][0]["content"], json!(blocks));
}

#[tokio::test]
async fn a_refusal_is_the_answer_and_runs_no_call() {
    let [refusal, end] = stop(json!({ "stop_reason": "refusal", "stop_details": { "explanation": "No." } }));
    let events = [block(0, json!({ "type": "tool_use", "id": "t", "name": "shell" })), refusal, end];
    assert_eq!(outline(&reply(Api::Anthropic, &events).await), ["answer No."]);
    let events = [chat_delta(json!({ "refusal": "No." })), json!("[DONE]")];
    assert_eq!(outline(&reply(Api::Chat, &events).await), ["answer No."]);
}

#[tokio::test]
async fn the_output_limit_is_reported() {
    assert!(reply(Api::Anthropic, &stop(json!({ "stop_reason": "max_tokens" }))).await.cut_off);
    assert!(
        reply(Api::Chat, &[json!({ "choices": [{ "finish_reason": "length" }] }), json!("[DONE]")])
            .await
            .cut_off
    );
}

#[tokio::test]
async fn an_error_in_the_stream_is_retried_only_if_it_may_pass() {
    let failed = |code| json!({ "type": "response.failed", "response": { "error": { "code": code, "message": "why" } } });
    for (api, event, retry) in [
        (Api::Chat, json!({ "error": { "code": 502, "message": "why" } }), Retry::WithBackoff),
        (Api::Chat, json!({ "error": "why" }), Retry::Never),
        (Api::Responses, failed("server_error"), Retry::WithBackoff),
        (Api::Responses, failed("invalid_prompt"), Retry::Never),
        (Api::Responses, json!({ "type": "error", "code": null, "message": "why" }), Retry::Never),
        (
            Api::Anthropic,
            json!({ "error": { "type": "overloaded_error", "message": "why" } }),
            Retry::WithBackoff,
        ),
    ] {
        let failure = read(api, &[sse(&[event]).as_bytes()], &[]).await.err().unwrap();
        assert_eq!((failure.cause.as_str(), failure.retry), ("why", retry));
    }
}

#[tokio::test]
async fn an_endless_event_is_refused() {
    let more = vec![b'x'; events::MAX_EVENT / 4];
    let failure = read(Api::Chat, &[b"data: ", &more, &more, &more, &more], &[]).await.err().unwrap();
    assert_eq!((failure.cause.as_str(), failure.retry), ("the response is too large", Retry::Never));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// Bytes are overwritten, and whole events are dropped, repeated and reordered.
    #[test]
    fn a_mangled_stream_fails_or_gives_a_history_that_every_format_can_send(
        which in 0..RECORDED.len(),
        moves in prop::collection::vec(any::<(Index, Index)>(), 0..4),
        noise in prop::collection::vec(any::<(Index, u8)>(), 0..3),
    ) {
        let (api, stream, ..) = RECORDED[which];
        let mut events = Vec::from_iter(str::from_utf8(stream).unwrap().split_inclusive("\n\n"));
        for (from, to) in moves {
            *to.get_mut(&mut events) = *from.get(&events);
        }
        let mut stream = events.concat().into_bytes();
        for (at, byte) in noise {
            *at.get_mut(&mut stream) = byte;
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        match runtime.block_on(read(api, &[&stream], &[])) {
            Err(failure) => prop_assert!(!failure.cause.is_empty()),
            Ok((reply, _)) => {
                let history = step(reply.items.into_iter().map(|item| item.body));
                for api in APIS {
                    prop_assert!(request_body(&target(api), &[], &history).is_object());
                }
            }
        }
    }
}
