//! What is known of particular programs: which only read, and which lines some of them print.

use std::ops::Range;

use super::{Certainty, Word};

/// No argument makes one of these write, or run another program.
const READERS: [&str; 22] = [
    "basename", "cat", "cmp", "cut", "diff", "dirname", "du", "echo", "egrep", "false", "fgrep", "grep",
    "head", "ls", "nl", "pwd", "realpath", "stat", "tail", "tr", "true", "wc",
];
const GIT_READERS: [&str; 8] = ["blame", "diff", "grep", "log", "ls-files", "rev-parse", "show", "status"];

#[derive(Clone, Debug, PartialEq)]
pub enum ShownLines {
    /// Counted from 0.
    Range(Range<usize>),
    Last(usize),
}

impl ShownLines {
    /// The lines of `body` that these are, if `output` really has them. A line may have a number before it.
    pub fn confirmed(&self, body: &str, output: &str) -> Option<Range<usize>> {
        let (lines, printed): (Vec<&str>, Vec<&str>) = (body.lines().collect(), output.lines().collect());
        let range = match self {
            Self::Range(range) => range.start..range.end.min(lines.len()),
            Self::Last(count) => lines.len().saturating_sub(*count)..lines.len(),
        };
        let wanted = lines.get(range.clone())?;
        let is_line = |(printed, line): (&&str, &&str)| {
            printed
                .strip_suffix(line)
                .is_some_and(|rest| rest.chars().all(|c| c.is_ascii_digit() || " \t\u{FEFF}".contains(c)))
        };
        (lines.is_empty()
            || (!wanted.is_empty()
                && printed.windows(wanted.len()).any(|window| window.iter().zip(wanted).all(is_line))))
        .then_some(range)
    }
}

pub(super) fn only_reads(program: &str, arguments: &[Word]) -> bool {
    if READERS.contains(&program) {
        return arguments.iter().all(|word| word.certainty != Certainty::Unknown);
    }
    // A glob could bring in a file that is named like an option.
    let Some(arguments) = literals(arguments) else { return false };
    // Long options may be cut short, and short ones run together.
    let lacks = |prefixes: &[&str], letters: &[char]| {
        !arguments.iter().any(|word| {
            prefixes.iter().any(|prefix| word.starts_with(prefix))
                || (word.starts_with('-') && !word.starts_with("--") && word.contains(letters))
        })
    };
    match program {
        "find" => lacks(&["-exec", "-ok", "-delete", "-fprint", "-fls"], &[]),
        "rg" => lacks(&["--pre", "--hostname-bin", "--search-zip"], &['z']),
        "sort" => lacks(&["--o", "--co", "--t"], &['o', 'T']),
        "git" => {
            arguments.first().is_some_and(|command| GIT_READERS.contains(command))
                && lacks(&["--ou", "--op", "--ext"], &['O'])
        }
        "sed" => printed_by_sed(&arguments).is_some(),
        _ => false,
    }
}

pub(super) fn shows(program: &str, arguments: &[Word]) -> Vec<(String, ShownLines)> {
    let arguments = literals(arguments).unwrap_or_default();
    let part = |count| if program == "head" { ShownLines::Range(0..count) } else { ShownLines::Last(count) };
    let shown = match (program, arguments.as_slice()) {
        ("cat" | "nl", files) => Some((ShownLines::Range(0..usize::MAX), files)),
        ("sed", all) => printed_by_sed(all).map(|(range, files)| (ShownLines::Range(range), files)),
        ("head" | "tail", ["-n", count, files @ ..]) => count.parse().ok().map(|count| (part(count), files)),
        ("head" | "tail", [count, files @ ..]) if count.starts_with('-') => {
            count.trim_start_matches(['-', 'n']).parse().ok().map(|count| (part(count), files))
        }
        ("head" | "tail", files) => Some((part(10), files)),
        _ => None,
    };
    let Some((lines, files)) = shown else { return Vec::new() };
    files.iter().filter(|file| !file.starts_with('-')).map(|&file| (file.into(), lines.clone())).collect()
}

fn literals(words: &[Word]) -> Option<Vec<&str>> {
    words.iter().map(|word| (word.certainty == Certainty::Literal).then_some(word.text.as_str())).collect()
}

/// The lines and files of `sed -n 'FIRST,LASTp' FILE...`.
fn printed_by_sed<'a, 'b>(arguments: &'a [&'b str]) -> Option<(Range<usize>, &'a [&'b str])> {
    let ["-n", script, files @ ..] = arguments else { return None };
    let lines = script.strip_suffix('p')?;
    let (first, last) = lines.split_once(',').unwrap_or((lines, lines));
    let last = if last == "$" { usize::MAX } else { last.parse().ok()? };
    let range = first.parse::<usize>().ok()?.checked_sub(1)?..last;
    files.iter().all(|file| !file.starts_with('-')).then_some((range, files))
}
