//! Recognises the git commands that throw uncommitted work away.

use super::{Certainty, Word};

const EVERYTHING: &str = ":/";
/// These write files, and discard nothing by that.
pub(super) const WRITERS: [&str; 9] =
    ["am", "apply", "cherry-pick", "merge", "mv", "pull", "rebase", "revert", "rm"];

/// What one git command discards.
#[derive(Debug, PartialEq)]
pub struct Discard {
    pub tracked: bool,
    pub untracked: bool,
    pub ignored: bool,
    pub pathspecs: Vec<String>,
}

/// The subcommand among the `arguments` that follow the word `git`, and what follows it.
pub(super) fn subcommand(mut arguments: &[Word]) -> Option<(&Word, &[Word])> {
    while let [option, rest @ ..] = arguments
        && option.text.starts_with('-')
    {
        arguments = rest.get(usize::from(matches!(option.text.as_str(), "-C" | "-c"))..)?;
    }
    arguments.split_first()
}

/// `all` follow the word `git`. With `is_elsewhere`, paths are not relative to the workdir.
pub(super) fn discard(all: &[Word], is_elsewhere: bool) -> Option<Discard> {
    let (command, arguments) = subcommand(all)?;
    let is_elsewhere =
        is_elsewhere || all[..all.len() - arguments.len()].iter().any(|option| option.text == "-C");
    let separator = arguments.iter().position(|word| word.text == "--");
    let options = || {
        arguments[..separator.unwrap_or(arguments.len())]
            .iter()
            .map(|word| word.text.as_str())
            .filter(|word| word.starts_with('-'))
    };
    let has = |long: &str, letter: char| {
        options().any(|option| option == long || (!option.starts_with("--") && option.contains(letter)))
    };
    let operands: Vec<&Word> = match separator {
        Some(at) => arguments[at + 1..].iter().collect(),
        None => {
            let takes_pattern = |option: &str| {
                command.text == "clean"
                    && (option == "--exclude"
                        || (!option.starts_with("--") && option.starts_with('-') && option.ends_with('e')))
            };
            let previous = [command].into_iter().chain(arguments);
            let plain = arguments.iter().zip(previous).filter(|(_, previous)| !takes_pattern(&previous.text));
            plain.map(|(word, _)| word).filter(|word| !word.text.starts_with('-')).collect()
        }
    };
    let paths = || operands.iter().map(|word| word.text.clone()).collect::<Vec<_>>();
    let everything = vec![EVERYTHING.into()];
    let (tracked, untracked, mut pathspecs) = match command.text.as_str() {
        "reset" if options().any(|option| option == "--hard") => (true, false, everything),
        "checkout" | "switch"
            if (separator.is_none() || operands.is_empty())
                && (has("--force", 'f') || options().any(|option| option == "--discard-changes")) =>
        {
            (true, false, everything)
        }
        // A branch's name matches no changed file, so it can be taken for a path.
        "checkout"
            if !has("--orphan", 'b') && !has("--track", 'B') && (is_elsewhere || !operands.is_empty()) =>
        {
            (true, false, paths())
        }
        "restore" if has("--worktree", 'W') || !has("--staged", 'S') => (true, false, paths()),
        "clean" if !has("--dry-run", 'n') => {
            (false, !has("-X", 'X'), if operands.is_empty() { vec![".".into()] } else { paths() })
        }
        "stash"
            if arguments.first().is_none_or(|word| {
                word.text.starts_with('-') || matches!(word.text.as_str(), "push" | "save")
            }) =>
        {
            (
                true,
                has("--include-untracked", 'u') || has("--all", 'a'),
                if separator.is_some() { paths() } else { everything },
            )
        }
        _ => return None,
    };
    if is_elsewhere || operands.iter().any(|word| word.certainty == Certainty::Unknown) {
        let may_be_a_branch = command.text == "checkout"
            && separator.is_none()
            && matches!(&pathspecs[..], [name] if name != "." && name != EVERYTHING);
        pathspecs = if may_be_a_branch { return None } else { vec![EVERYTHING.into()] };
    }
    let ignored = match command.text.as_str() {
        "clean" => has("-x", 'x') || has("-X", 'X'),
        "stash" => has("--all", 'a'),
        _ => false,
    };
    Some(Discard { tracked, untracked, ignored, pathspecs })
}
