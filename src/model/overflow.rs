//! Recognises each provider's way of saying that a prompt is too long.

/// In lower case. In most of them the size of the window comes next.
const BEFORE_WINDOW: [&str; 5] = [
    // OpenAI Chat, OpenRouter, DeepSeek and vLLM.
    "maximum context length",
    "exceed the configured limit of",
    // llama.cpp.
    "exceeds the available context size",
    // Gemini.
    "exceeds the maximum number of tokens allowed",
    // LM Studio.
    "context length of only",
];

/// Anthropic's, which go on with `210000 tokens > 200000 maximum`.
const BEFORE_COMPARISON: [&str; 2] = ["prompt is too long", "exceed context limit"];

const WITHOUT_WINDOW: [&str; 5] = [
    // OpenAI Responses.
    "context_length_exceeded",
    "exceeds the context window",
    // Ollama.
    "exceeds the context length",
    "prompt too long",
    "longer than the context length",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Overflow {
    /// In tokens, if the provider named it.
    pub window: Option<u64>,
}

impl Overflow {
    /// `error` is all that the provider sent, because a gateway nests the message of the provider behind it.
    pub fn find(error: &str) -> Option<Self> {
        let error = error.to_lowercase();
        let after = |phrases: &[&str]| phrases.iter().find_map(|phrase| Some(error.split_once(phrase)?.1));
        let rest = after(&BEFORE_WINDOW)
            .or_else(|| Some(after(&BEFORE_COMPARISON)?.split_once('>').unwrap_or_default().1))
            .or_else(|| after(&WITHOUT_WINDOW).map(|_| ""))?;
        let number = rest.split_whitespace().take(3).find_map(|word| {
            word.trim_start_matches('(').split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
        });
        Some(Self { window: number.filter(|&tokens| tokens >= 256) })
    }
}
