//! What a model's name tells of it, at any provider.

use crate::protocol::Effort;

pub struct Family {
    /// The most tokens in a prompt.
    pub window: Option<u64>,
    /// Its words for the least and the most effort.
    efforts: [&'static str; 2],
}

/// By the start of the name, with dots as dashes. The first match counts.
const FAMILIES: [(&[&str], u64, [&str; 2]); 13] = [
    (&BUDGETED_CLAUDE, 200_000, ["none", "high"]),
    (&["claude-"], 1_000_000, ["low", "max"]),
    (&["gpt-6"], 922_000, ["low", "max"]),
    (&["gpt-5-4-mini", "gpt-5-4-nano", "gpt-5-3", "gpt-5-2"], 272_000, ["none", "xhigh"]),
    (&["gpt-5-4", "gpt-5-5", "gpt-5-6"], 922_000, ["none", "xhigh"]),
    (&["gpt-5"], 272_000, ["low", "high"]),
    (&["gpt-4-1"], 1_047_576, ["none", "high"]),
    (&["gpt-oss"], 131_072, ["low", "high"]),
    (&["o1", "o3", "o4"], 200_000, ["low", "high"]),
    (&["gemini-2-5-flash"], 1_048_576, ["none", "high"]),
    (&["gemini-"], 1_048_576, ["low", "high"]),
    (&["deepseek-v4", "deepseek-flash"], 1_000_000, ["none", "max"]),
    (&["deepseek-chat", "deepseek-reasoner"], 131_072, ["none", "max"]),
];

/// The models from before adaptive thinking, which think within a budget of tokens.
const BUDGETED_CLAUDE: [&str; 7] = [
    "claude-3",
    "claude-haiku-4",
    "claude-sonnet-4-2",
    "claude-sonnet-4-5",
    "claude-opus-4-1",
    "claude-opus-4-2",
    "claude-opus-4-5",
];

impl Family {
    pub fn of(model: &str) -> Self {
        match FAMILIES.into_iter().find(|(starts, ..)| is_among(model, starts)) {
            Some((_, window, efforts)) => Self { window: Some(window), efforts },
            None => Self { window: None, efforts: ["none", "high"] },
        }
    }

    pub fn word_for(&self, effort: Effort) -> &'static str {
        match effort {
            Effort::None => self.efforts[0],
            Effort::Low => "low",
            Effort::Medium => "medium",
            Effort::High => "high",
            Effort::Max => self.efforts[1],
        }
    }
}

pub fn thinks_adaptively(model: &str) -> bool {
    is_among(model, &["claude-"]) && !is_among(model, &BUDGETED_CLAUDE)
}

/// OpenAI's hosted models refuse Chat's `max_tokens`, which is the only name that other servers know.
pub fn output_limit_field(model: &str) -> &'static str {
    if is_among(model, &["gpt-5", "gpt-6", "o1", "o3", "o4"]) {
        "max_completion_tokens"
    } else {
        "max_tokens"
    }
}

pub fn prefers_patch(model: &str) -> bool {
    model.starts_with("openai/") || is_among(model, &["gpt-", "codex-", "o3", "o4"])
}

pub fn is_among(model: &str, starts: &[&str]) -> bool {
    let name = model.rsplit('/').next().unwrap_or_default().replace('.', "-");
    starts.iter().any(|start| name.starts_with(start))
}
