//! Turns values into text for people. Text from models, files and commands reaches a terminal only
//! through these functions, so it cannot move the cursor, recolour or reorder anything.

use std::fmt::Display;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use console::{Alignment, measure_text_width, pad_str};

use crate::protocol::{Author, Timestamp, Usage, Version};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

/// How many hex digits stand for an id or a version.
const SHORT: usize = 8;

/// Control characters other than line feed and tab, and the ones that reverse the order of text.
pub fn controls_terminal(c: char) -> bool {
    (c.is_control() && !matches!(c, '\n' | '\t'))
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn replace(text: &str, picked: impl Fn(char) -> bool, with: impl Fn(char) -> String) -> String {
    let mut replaced = String::with_capacity(text.len());
    for c in text.chars() {
        if picked(c) { replaced.push_str(&with(c)) } else { replaced.push(c) }
    }
    replaced
}

/// Prose, without escape sequences and control characters.
pub fn plain(text: &str) -> String {
    console::strip_ansi_codes(text).replace(controls_terminal, "")
}

/// A file's name or one of its lines, with control characters spelled out.
pub fn spelled(text: &str) -> String {
    replace(text, |c| controls_terminal(c) || c == '\n', |c| c.escape_default().to_string())
}

/// Text that the user must judge: whatever would not show as itself is spelled out.
pub fn exact(text: &str) -> String {
    let unseen = |c: char| c.is_control() || (!c.is_ascii() && c.escape_debug().len() > 1);
    replace(text, unseen, |c| c.escape_default().to_string())
}

/// The start of `text` on one line, at most `width` columns wide.
pub fn brief(text: &str, width: usize) -> String {
    let words: Vec<&str> = text.split_whitespace().take(width).collect();
    console::truncate_str(&plain(&words.join(" ")), width, "…").into_owned()
}

pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", plain(&text.to_string()))
}

pub fn error(message: &str) -> String {
    format!("{} {}", paint(RED.bold(), "error:"), plain(message))
}

/// A name in the colour that it has everywhere.
pub fn name(name: impl Display) -> String {
    use AnsiColor::*;
    const COLOURS: [AnsiColor; 6] = [Cyan, Magenta, Blue, BrightCyan, BrightMagenta, BrightBlue];
    let name = name.to_string();
    let sum: usize = name.bytes().map(usize::from).sum();
    paint(COLOURS[sum % COLOURS.len()].on_default().bold(), name)
}

/// A change's author, or its candidates.
pub fn authors(authors: &[Author]) -> String {
    name(Author::names(authors, " or "))
}

pub fn indent(margin: &str, text: &str) -> String {
    text.lines().map(|line| format!("{margin}{line}")).collect::<Vec<_>>().join("\n")
}

/// Lines whose cells align.
pub fn columns<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> Vec<String> {
    let rows: Vec<_> = rows.into_iter().collect();
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| measure_text_width(&row[at])).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).filter(|&(_, width)| width > 0);
        let cells: Vec<_> = cells.map(|(cell, width)| pad_str(cell, width, Alignment::Left, None)).collect();
        cells.join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

/// The end of an id, since ids made at about the same time start alike.
pub fn short_id(id: impl Display) -> String {
    let mut id = id.to_string();
    id.split_off(id.len().saturating_sub(SHORT))
}

pub fn short_version(version: Option<Version>) -> String {
    version.map_or("none".into(), |version| format!("{version:.SHORT$}"))
}

/// Such as "1 file" or "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn amount(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        1000..999_950 => format!("{:.1}k", number as f64 / 1e3),
        _ => format!("{:.1}M", number as f64 / 1e6),
    }
}

pub fn tokens(usage: Usage) -> String {
    format!("{} tokens", amount(usage.input_tokens.saturating_add(usage.output_tokens)))
}

/// Such as "3m ago".
pub fn ago(time: Timestamp) -> String {
    let seconds = Timestamp::now().0.saturating_sub(time.0).max(0) as u64 / 1000;
    let span = humantime::format_duration(Duration::from_secs(seconds)).to_string();
    format!("{} ago", span.split(' ').next().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_keeps_its_words_and_loses_its_controls() {
        assert_eq!(plain("\x1b[31mred\x1b[0m\r\n\tnai\u{308}ve\x07\u{202e}"), "red\n\tnai\u{308}ve");
        assert_eq!(brief("one\n  two\tthree", 10), "one two t…");
    }

    #[test]
    fn exact_text_hides_nothing() {
        assert_eq!(exact("rm x\r\x1b[2Kls\u{200b}\u{a0}'é\\\""), r#"rm x\r\u{1b}[2Kls\u{200b}\u{a0}'é\""#);
    }

    #[test]
    fn amounts_round_into_the_next_unit() {
        assert_eq!([999, 1000, 999_949, 999_950].map(amount), ["999", "1.0k", "999.9k", "1.0M"]);
    }
}
