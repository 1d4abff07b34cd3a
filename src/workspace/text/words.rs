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

/// Whether two texts are the same but for blank lines and spaces at the ends of lines.
pub fn differ_only_in_blanks(a: &str, b: &str) -> bool {
    let [a, b] = [a, b].map(|text| text.lines().map(str::trim_end).filter(|line| !line.is_empty()));
    a.eq(b)
}
