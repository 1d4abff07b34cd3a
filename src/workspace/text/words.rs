//! What a text says, apart from its layout.

/// Names, numbers and operators: a line without the spaces and punctuation that formatters move.
pub fn words(line: &str) -> Vec<&str> {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    let mut words = Vec::new();
    for piece in line.split_inclusive(|c| !is_name(c)) {
        let name = piece.trim_end_matches(|c| !is_name(c));
        let mark =
            piece[name.len()..].trim_matches(|c: char| c.is_whitespace() || ",;(){}\"'`\\".contains(c));
        words.extend([name, mark].into_iter().filter(|word| !word.is_empty()));
    }
    words
}
