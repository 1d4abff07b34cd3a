//! Tells whether lines stand in a command's own text, as they do in a here-document or after `echo`.

/// What a shell or a script puts around a piece of text.
const DELIMITERS: &str = " \t\n'\"`";

/// Whether the command spells out all these lines, in order. Blank lines alone are not typed.
pub fn is_typed<'a>(lines: impl IntoIterator<Item = &'a str> + Clone, command: &str) -> bool {
    let spells_out = |mut rest: &str| {
        let mut lines = lines.clone().into_iter().map(str::trim).filter(|line| !line.is_empty()).peekable();
        lines.peek().is_some() && lines.all(|line| after(rest, line).map(|later| rest = later).is_some())
    };
    spells_out(command) || (command.contains('\\') && spells_out(&unescaped(command)))
}

/// What follows the first place where `line` stands by itself in `text`.
fn after<'a>(text: &'a str, line: &str) -> Option<&'a str> {
    text.match_indices(line).find_map(|(start, _)| {
        let (before, rest) = (&text[..start], &text[start + line.len()..]);
        let starts = before.chars().next_back().is_none_or(|c| DELIMITERS.contains(c));
        let ends = rest.chars().next().is_none_or(|c| DELIMITERS.contains(c) || ";>".contains(c));
        (starts && ends).then_some(rest)
    })
}

/// The text as `printf`, a quoted string or an unquoted here-document gives it.
fn unescaped(command: &str) -> String {
    let (mut text, mut chars) = (String::with_capacity(command.len()), command.chars());
    while let Some(c) = chars.next() {
        match (c == '\\').then(|| chars.next()).flatten() {
            Some('n') => text.push('\n'),
            Some('t') => text.push('\t'),
            Some(quoted @ ('\\' | '"' | '\'' | '$' | '`')) => text.push(quoted),
            other => text.extend([c].into_iter().chain(other)),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_in_a_command_is_typed_and_a_programs_output_is_not() {
        for (text, command, expected) in [
            ("if a:\n    b(\"\\n\")\n", "cat > f <<'EOF'\nif a:\n    b(\"\\n\")\nEOF", true),
            ("a = $1\nb\n", "printf \"a = \\$1\\nb\\n\" > f", true),
            ("one\ntwo\n", "echo one>f; echo 'two' >> f", true),
            ("two\none\n", "echo one two | tr ' ' '\\n' | tac > f", false),
            ("A\nZ\n", "tr a-z A-Z < in > out", false),
            ("new\n", "sed -i s/old/new/ f", false),
            ("\n", "echo > f", false),
        ] {
            assert_eq!(is_typed(text.lines(), command), expected, "{command}");
        }
    }
}
