//! A Markdown file with YAML front matter.

use std::path::Path;

use serde::de::DeserializeOwned;

use crate::workspace::Text;

const MAX_BYTES: u64 = 256 << 10;

pub(super) fn read_text(file: &Path) -> Result<String, String> {
    let metadata = file.metadata().map_err(|cause| cause.to_string())?;
    if !metadata.is_file() || metadata.len() > MAX_BYTES {
        return Err(format!("must be a file of at most {} KiB", MAX_BYTES >> 10));
    }
    Ok(Text::decode(&std::fs::read(file).map_err(|cause| cause.to_string())?)?.body)
}

/// The front matter, and the text after it.
pub(super) fn parse<T: DeserializeOwned>(text: &str) -> Result<(T, String), String> {
    let lines: Vec<&str> = text.split(['\n', '\r']).collect();
    let is_fence = |line: &&str| line.trim_end() == "---";
    let start =
        lines.iter().position(|line| !line.trim().is_empty()).filter(|&start| is_fence(&lines[start]));
    let start = start
        .ok_or("must start with front matter: a `---` line, `description: …`, and another `---` line")?;
    let length =
        lines[start + 1..].iter().position(is_fence).ok_or("has no `---` line to end its front matter")?;
    let (front, body) = lines[start + 1..].split_at(length);
    // The blank lines keep the parser's line numbers right.
    let yaml =
        "\n".repeat(start + 1) + &front.iter().map(|line| quote_prose(line)).collect::<Vec<_>>().join("\n");
    // Aliases can make a few lines stand for millions.
    let options =
        serde_saphyr::options! { budget: serde_saphyr::budget! { max_events: 2000, max_aliases: 0 } };
    let front = serde_saphyr::from_str_with_options(&yaml, options)
        .map_err(|error| format!("has invalid front matter: {}", error.without_snippet()))?;
    Ok((front, body[1..].join("\n").trim().into()))
}

/// People write `description: Use when: …`, which YAML takes for a nested key.
fn quote_prose(line: &str) -> String {
    match line.strip_prefix("description:").map(str::trim) {
        Some(prose) if prose.contains(": ") && prose.starts_with(char::is_alphanumeric) => {
            format!("description: {}", serde_json::json!(prose))
        }
        _ => line.into(),
    }
}

/// A description as one line of a list.
pub(super) fn one_line(text: &str) -> String {
    format!("{:.1024}", text.split_whitespace().collect::<Vec<_>>().join(" "))
}
