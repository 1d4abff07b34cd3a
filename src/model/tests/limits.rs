//! What each provider says of a prompt that is too long, and what a model's name tells.

use super::overflow::Overflow;
use super::*;

#[test]
fn each_providers_overflow_is_recognised_with_its_window() {
    for (message, window) in [
        ("prompt is too long: 210000 tokens > 200000 maximum", Some(200_000)),
        (
            "input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000, decrease",
            Some(200_000),
        ),
        ("This model's maximum context length is 128000 tokens. However, you sent 130000", Some(128_000)),
        ("request (69716 tokens) exceeds the available context size (65536 tokens)", Some(65_536)),
        (
            "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).",
            Some(1_048_576),
        ),
        ("Your input exceeds the context window of this model.", None),
    ] {
        assert_eq!(Overflow::find(message), Some(Overflow { window }), "{message}");
    }
    assert_eq!(Overflow::find("Rate limit reached: too many tokens per minute"), None);
}

#[test]
fn a_window_is_the_configs_else_the_familys_else_the_default() {
    let window = |provider, name| models(provider).resolve(Some(name)).unwrap().context_window();
    let plain = || provider(Api::Chat, "http://127.0.0.1:1/v1", None);
    assert_eq!(window(plain(), "p/anthropic/claude-haiku-4.5"), 200_000);
    assert_eq!(window(plain(), "p/claude-sonnet-5-6"), 1_000_000);
    assert_eq!(window(plain(), "p/unheard-of"), DEFAULT_WINDOW);
    assert_eq!(window(Provider { context_window: Some(9000), ..plain() }, "p/claude-sonnet-5-6"), 9000);
}

#[test]
fn calls_of_another_model_get_what_gemini_and_deepseek_require() {
    let history = [user("go"), step([call("a", "{}", "1"), call("b", "{}", "2")])].concat();
    let assistant =
        |name| request_body(&Target { name, ..target(Api::Chat) }, &[], &history)["messages"][2].take();
    let calls = &assistant("gemini/gemini-3.5-flash")["tool_calls"];
    assert_eq!(calls[0]["extra_content"]["google"]["thought_signature"], "skip_thought_signature_validator");
    assert_eq!((&calls[0]["id"], &calls[1]["extra_content"]), (&json!("a"), &Value::Null));
    assert_eq!(assistant("deepseek/deepseek-v4-pro")["reasoning_content"], "");
    assert_eq!(assistant("p/m").get("reasoning_content"), None);
}

#[test]
fn openai_gets_its_own_name_for_the_output_limit_on_chat() {
    for (name, field) in [("p/gpt-5.4", "max_completion_tokens"), ("ollama/gpt-oss:20b", "max_tokens")] {
        let target = Target { name, max_output_tokens: Some(99), ..target(Api::Chat) };
        assert_eq!(request_body(&target, &[], &user("go"))[field], 99);
    }
}
