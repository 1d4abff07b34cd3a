//! What can be told about a script from its syntax. When in doubt, nothing is claimed.

mod git;
mod programs;

use tree_sitter::{Node, Parser};

pub use git::Discard;
pub use programs::ShownLines;

use crate::workspace::{GitUse, Program};

/// A script is known to be read-only only if it has no other kind of node.
const PLAIN_NODES: [&str; 22] = [
    "program",
    "list",
    "pipeline",
    "command",
    "command_name",
    "word",
    "number",
    "string",
    "string_content",
    "raw_string",
    "concatenation",
    "comment",
    "redirected_statement",
    "file_redirect",
    "file_descriptor",
    "&&",
    "||",
    ";",
    "|",
    "\"",
    ">",
    ">&",
];
const HARMLESS_REDIRECTS: [&str; 5] = ["2>&1", ">&2", ">/dev/null", "1>/dev/null", "2>/dev/null"];
/// Programs that run the rest of their arguments.
const WRAPPERS: [&str; 8] = ["command", "env", "exec", "nice", "nohup", "time", "timeout", "xargs"];
const ELEVATORS: [&str; 5] = ["sudo", "doas", "su", "pkexec", "podman"];

#[derive(Debug, Default)]
pub struct Script {
    pub text: String,
    pub is_read_only: bool,
    /// Every argument, any of which may be a path.
    pub arguments: Vec<String>,
    /// The files that it prints plainly.
    pub shows: Vec<(String, ShownLines)>,
    pub discards: Vec<Discard>,
    pub git: GitUse,
    /// The files that it fills with `>` from a program that writes from start to end, and from no other.
    pub streamed: Vec<String>,
    /// It runs a setuid program, which would fail under supervision.
    pub elevates: bool,
}

/// One argument, with its quotes removed.
struct Word {
    text: String,
    certainty: Certainty,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Certainty {
    Literal,
    /// The shell may replace it with file names.
    Glob,
    /// The shell may replace it with anything.
    Unknown,
}

impl Script {
    pub fn parse(text: String) -> Self {
        let mut parser = Parser::new();
        let tree = parser
            .set_language(&tree_sitter_bash::LANGUAGE.into())
            .ok()
            .and_then(|()| parser.parse(&text, None));
        let Some(tree) = tree else { return Self { text, ..Self::default() } };
        // bash and the parser part ways over control characters, joined lines and other kinds of space.
        let is_odd = text.contains("\\\n")
            || text.contains(|c: char| (c.is_control() || c.is_whitespace()) && !" \t\n".contains(c));
        let mut script = Self { is_read_only: !tree.root_node().has_error() && !is_odd, ..Self::default() };
        let (mut pending, mut has_moved, mut other_targets) = (vec![tree.root_node()], false, Vec::new());
        while let Some(node) = pending.pop() {
            let source = || text.get(node.byte_range()).unwrap_or_default();
            script.is_read_only &= PLAIN_NODES.contains(&node.kind());
            match node.kind() {
                "file_redirect" => {
                    script.is_read_only &=
                        HARMLESS_REDIRECTS.contains(&source().replace("> /", ">/").as_str());
                    match streamed_file(node, &text) {
                        Some(file) => script.streamed.push(file),
                        None => other_targets.extend(emptied_file(node, &text)),
                    }
                }
                "command" => {
                    let arguments: Vec<Node> =
                        node.children_by_field_name("argument", &mut node.walk()).collect();
                    let words: Vec<Word> = node
                        .child_by_field_name("name")
                        .into_iter()
                        .chain(arguments)
                        .map(|node| word(node, &text))
                        .collect();
                    script.add_command(&words, &mut has_moved);
                }
                _ => {}
            }
            let start = pending.len();
            pending.extend(node.children(&mut node.walk()));
            pending[start..].reverse();
        }
        let may_be = |target: &Word, file: &str| {
            target.certainty != Certainty::Literal
                || target.text.rsplit('/').next() == file.rsplit('/').next()
        };
        script.streamed.retain(|file| !other_targets.iter().any(|target| may_be(target, file)));
        Self { text, ..script }
    }

    fn add_command(&mut self, words: &[Word], has_moved: &mut bool) {
        let Some((program, arguments)) = words.split_first() else { return };
        let name = program.text.as_str();
        self.is_read_only &= program.certainty == Certainty::Literal && programs::only_reads(name, arguments);
        self.arguments.extend(arguments.iter().map(|word| word.text.clone()));
        self.shows.extend(programs::shows(name, arguments));
        self.elevates |= ELEVATORS.contains(&name);
        *has_moved |= matches!(name, "cd" | "pushd");
        let git = words.iter().position(|word| word.text.rsplit('/').next() == Some("git"));
        if let Some(git) = git.filter(|&at| at == 0 || WRAPPERS.contains(&name) || ELEVATORS.contains(&name))
        {
            let arguments = &words[git + 1..];
            self.discards.extend(git::discard(arguments, *has_moved || name == "xargs"));
            let writes = git::subcommand(arguments)
                .is_some_and(|(command, _)| git::WRITERS.contains(&command.text.as_str()));
            self.git = match self.git {
                _ if !self.discards.is_empty() => GitUse::Discards,
                _ if writes => GitUse::Writes,
                unchanged => unchanged,
            };
        }
    }
}

/// What a running program is, by its name and arguments.
pub fn git_program(arguments: &[String]) -> Program {
    let Some(("git", arguments)) =
        arguments.split_first().map(|(name, rest)| (name.rsplit('/').next().unwrap_or(name), rest))
    else {
        return Program::Other;
    };
    let words = Vec::from_iter(
        arguments.iter().map(|text| Word { text: text.clone(), certainty: Certainty::Literal }),
    );
    match git::subcommand(&words).map(|(command, _)| command.text.as_str()) {
        Some("apply") => Program::Other,
        // With a branch's name and no force, these refuse to touch uncommitted work, so any that they drop is discarded.
        Some("checkout" | "checkout-index" | "read-tree") => Program::GitDiscard,
        _ if git::discard(&words, false).is_some() => Program::GitDiscard,
        _ => Program::Git,
    }
}

/// The target of a redirect that may empty a file.
fn emptied_file(redirect: Node, source: &str) -> Option<Word> {
    let mut cursor = redirect.walk();
    let empties = redirect.children(&mut cursor).any(|part| matches!(part.kind(), ">" | ">|" | "&>" | ">&"));
    Some(word(redirect.child_by_field_name("destination")?, source)).filter(|_| empties)
}

/// The target of a `>` that takes the output of `cat`, `echo` or `printf`.
fn streamed_file(redirect: Node, source: &str) -> Option<String> {
    let statement = std::iter::successors(redirect.parent(), Node::parent)
        .take(2)
        .find(|node| node.kind() == "redirected_statement")?;
    let mut command = statement.child_by_field_name("body")?;
    while matches!(command.kind(), "list" | "pipeline") {
        command = command.named_children(&mut command.walk()).last()?;
    }
    let target = word(redirect.child_by_field_name("destination")?, source);
    let is_streamed =
        matches!(word(command.child_by_field_name("name")?, source).text.as_str(), "cat" | "echo" | "printf");
    (is_streamed && redirect.child(0)?.kind() == ">" && target.certainty == Certainty::Literal)
        .then_some(target.text)
}

fn word(node: Node, source: &str) -> Word {
    let text = source.get(node.byte_range()).unwrap_or_default();
    let unquoted = || text.get(1..text.len().saturating_sub(1)).unwrap_or_default();
    let parts = || node.named_children(&mut node.walk()).collect::<Vec<_>>();
    let (text, certainty) = match node.kind() {
        "command_name" | "concatenation" => {
            let parts: Vec<Word> = parts().into_iter().map(|part| word(part, source)).collect();
            let certainty = parts
                .iter()
                .map(|part| part.certainty)
                .fold(Certainty::Literal, |a, b| if b > a { b } else { a });
            return Word { text: parts.into_iter().map(|part| part.text).collect(), certainty };
        }
        "raw_string" => (unquoted(), Certainty::Literal),
        "string" if !text.contains(['$', '`']) => (unquoted(), Certainty::Literal),
        "word" | "number" if text.contains(['\\', '{', '$']) || text.starts_with('~') => {
            (text, Certainty::Unknown)
        }
        "word" | "number" => {
            (text, if text.contains(['*', '?', '[']) { Certainty::Glob } else { Certainty::Literal })
        }
        _ => (text, Certainty::Unknown),
    };
    Word { text: text.into(), certainty }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Script {
        Script::parse(text.into())
    }

    #[test]
    fn plain_reading_is_known() {
        for text in [
            "cat a.txt",
            "ls -la src/*.rs | wc -l",
            "git diff HEAD~1 2>&1 && git status",
            "sed -n '1,20p' a; grep -rn \"a\\|b\" . 2> /dev/null",
            "find . -name '*.rs' | sort -u | head -5",
        ] {
            assert!(parse(text).is_read_only, "{text}");
        }
    }

    #[test]
    fn anything_that_might_write_is_not() {
        for text in [
            "cat a > b",
            "cat a >> b",
            "ls 2>/dev/null x >y",
            "ls &",
            "echo $(rm a)",
            "echo `rm a`",
            "echo \"$(rm a)\"",
            "cat <(rm a)",
            "X=1 ls",
            "./ls",
            "ls; rm a",
            "ls\nrm a",
            "sed -i s/a/b/ f",
            "sed -n '1w out' f",
            "sed -n 1p f -i",
            "sed -n 1p *",
            "find . -delete",
            "find . -dele\\te",
            "find . '-dele'te",
            "find . {-delete,}",
            "find *",
            "sort -uo f f",
            "sort --out=f f",
            "rg --pre ./x a",
            "git -c core.pager=x log",
            "git diff --output=f",
            "git grep -Ox a",
            "git checkout .",
            "cat 'a",
            "ls #\rrm a",
            "cat <<E\n$(rm a)\nE",
            "f() { rm a; }; f",
            "ls \\\n#x; rm a",
        ] {
            assert!(!parse(text).is_read_only, "{text}");
        }
    }

    #[test]
    fn printed_lines_are_found() {
        let shows = parse("cat a 'b c'; sed -n 3,5p d; head -n 4 e; tail -2 f; grep x g").shows;
        let lines = [
            ShownLines::Range(0..usize::MAX),
            ShownLines::Range(0..usize::MAX),
            ShownLines::Range(2..5),
            ShownLines::Range(0..4),
            ShownLines::Last(2),
        ];
        assert_eq!(
            shows,
            ["a", "b c", "d", "e", "f"].map(String::from).into_iter().zip(lines).collect::<Vec<_>>()
        );
    }

    #[test]
    fn git_commands_that_discard_are_found_with_their_paths() {
        let found = |text| {
            parse(text).discards.pop().map(|Discard { tracked, untracked, pathspecs, .. }| {
                (tracked, untracked, pathspecs.join(" "))
            })
        };
        let expect = |tracked, untracked, paths: &str| Some((tracked, untracked, paths.to_owned()));
        assert_eq!(found("make && git reset --hard HEAD~1"), expect(true, false, ":/"));
        assert_eq!(found("git checkout main -- a b"), expect(true, false, "a b"));
        assert_eq!(found("env X=1 git --no-pager restore -s HEAD a"), expect(true, false, "HEAD a"));
        assert_eq!(found("cd src; git checkout -- a"), expect(true, false, ":/"));
        assert_eq!(found("git -C src restore \"$file\""), expect(true, false, ":/"));
        assert_eq!(found("git stash -u"), expect(true, true, ":/"));
        assert_eq!(found("git clean -fd"), expect(false, true, "."));
        assert_eq!(found("git clean -fd -e keep"), expect(false, true, "."));
        assert_eq!(found("git clean -fde keep ../out"), expect(false, true, "../out"));
        assert_eq!(found("git checkout -f HEAD --"), expect(true, false, ":/"));
        for text in [
            "git stash list",
            "git stash pop",
            "git clean -nd",
            "git restore --staged a",
            "git reset a",
            "git checkout -b x",
            "echo git stash",
        ] {
            assert_eq!(found(text), None, "{text}");
        }
    }
}
