//! Choosing a model.

use super::*;
use crate::protocol::ErrorKind;

const URL: &str = "http://127.0.0.1:1/v1";

#[test]
fn a_key_alone_chooses_a_model() {
    assert!(models(provider(Api::Chat, URL, None)).resolve(None).unwrap().name().starts_with("openai/"));
    let keyless = Models::with_environment(Arc::default(), |_| Some(" ".into()));
    assert!(keyless.resolve(None).err().unwrap().message.contains("set ANTHROPIC_API_KEY or OPENAI_API_KEY"));
    assert_eq!(keyless.resolve(Some("ollama/a/b:7b")).unwrap().name(), "ollama/a/b:7b");
}

#[test]
fn a_bad_choice_says_what_to_fix() {
    for (name, url, key, fix) in [
        ("m", URL, None, "write provider/model"),
        ("p/", URL, None, "write provider/model"),
        ("q/m", URL, None, "openrouter, p, or add it"),
        ("anthropic/m", URL, None, "set the environment variable ANTHROPIC_API_KEY"),
        ("p/m", "localhost:11434", None, "`base_url` must be"),
        ("p/m", URL, Some("sk-pasted"), "`api_key_env` must name"),
    ] {
        let error = models(provider(Api::Chat, url, key)).resolve(Some(name)).err().unwrap();
        assert_eq!(error.kind, ErrorKind::Config);
        assert!(error.message.contains(fix) && !error.message.contains("sk-"), "{error}");
    }
}

#[test]
fn key_variables_are_the_built_in_and_the_configured() {
    let variables = models(provider(Api::Chat, URL, Some("KEY"))).key_variables().join(" ");
    assert_eq!(
        variables,
        "ANTHROPIC_API_KEY DEEPSEEK_API_KEY GEMINI_API_KEY KEY OPENAI_API_KEY OPENROUTER_API_KEY"
    );
}

#[test]
fn openai_models_prefer_patches_at_any_provider() {
    let models = models(provider(Api::Responses, URL, None));
    let prefers = |name| models.resolve(Some(name)).unwrap().prefers_patch();
    assert_eq!(
        ["openai/x", "p/openai/gpt-5.4", "p/qwen3", "ollama/olmo"].map(prefers),
        [true, true, false, false]
    );
}
