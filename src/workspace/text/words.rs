//! What a text says, apart from its layout.

pub fn is_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Names and numbers.
pub fn names(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c| !is_name(c)).filter(|name| !name.is_empty())
}

/// Names, numbers and operators: a line without the spaces and punctuation that formatters move.
pub fn words(line: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for piece in line.split_inclusive(|c| !is_name(c)) {
        let name = piece.trim_end_matches(|c| !is_name(c));
        let mark =
            piece[name.len()..].trim_matches(|c: char| c.is_whitespace() || ",;(){}\"'`\\".contains(c));
        words.extend([name, mark].into_iter().filter(|word| !word.is_empty()));
    }
    words
}

/// False for a blank line, and for one of punctuation alone. Such a line says nothing of where it came from.
pub fn has_names(line: &str) -> bool {
    line.contains(is_name)
}
