//! Random texts, edits and filters. Texts are short, with repeated lines, and lines that differ only in
//! their indentation or parentheses.

use fastrand::Rng;

const COMMON_LINES: [&str; 6] = ["}", "", "    return", "        return", "@login_required", "    }"];
const MIN_LINES: usize = 5;
const MAX_LINES: usize = 22;

pub struct Dice {
    pub rng: Rng,
    /// The number in the latest line that was made to be unlike all others.
    serial: usize,
}

/// An edit of a copy. `old` is whole lines, and occurs once in that copy.
pub struct Edit {
    pub old: String,
    pub new: String,
    pub result: String,
}

/// A program that reads a text and prints another.
pub struct Filter {
    /// The script for `sed`. Without one, the program is `sort`.
    pub script: Option<String>,
    pub output: String,
}

pub fn join(lines: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    lines.into_iter().map(|line| format!("{}\n", line.as_ref())).collect()
}

/// Whether the line began as a unique one. Two authors never come up with such a line independently.
pub fn is_numbered(line: &str) -> bool {
    line.contains(|it: char| it.is_ascii_digit())
}

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), serial: 0 }
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    /// The first of `count` numbers that no line has yet.
    pub fn numbers(&mut self, count: usize) -> usize {
        self.serial += count;
        self.serial + 1 - count
    }

    pub fn unique_line(&mut self) -> String {
        let indent = "    ".repeat(self.rng.usize(..3));
        format!("{indent}check(a + b * {})", self.numbers(1))
    }

    pub fn line(&mut self) -> String {
        if self.one_in(3) { self.rng.choice(COMMON_LINES).unwrap().into() } else { self.unique_line() }
    }

    pub fn text(&mut self) -> String {
        join((0..self.rng.usize(10..16)).map(|_| self.line()))
    }

    fn near_equal(&mut self, line: &str) -> String {
        match self.rng.u8(..4) {
            0 if line.starts_with("    ") => line[4..].into(),
            1 if line.contains("(a + b ") => line.replace("(a + b ", "((a + b) "),
            2 => format!("{line} "),
            _ => format!("    {line}"),
        }
    }

    pub fn edit(&mut self, copy: &str) -> Edit {
        let old = Vec::from_iter(copy.lines());
        let mut new = Vec::from_iter(copy.lines().map(String::from));
        let [at, other] = [(); 2].map(|()| self.rng.usize(..old.len().max(1)));
        match self.rng.u8(..12) {
            _ if old.len() < MIN_LINES => new.insert(at, self.unique_line()),
            _ if old.len() > MAX_LINES => drop(new.drain(at..old.len().min(at + 4))),
            0..3 => new.insert(at + 1, self.line()),
            3..5 => new.insert(at, old[other].into()),
            5..7 => new[at] = self.near_equal(old[at]),
            7..9 => drop(new.remove(at)),
            9 if old[at] != old[other] => {
                let moved = new.remove(at);
                new.insert(other, moved);
            }
            _ => new[at] = self.unique_line(),
        }
        let equal = |(old, new): &(&&str, &String)| *old == new;
        let mut head = old.iter().zip(&new).take_while(equal).count();
        let mut tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(equal).count();
        loop {
            let text = join(&old[head..old.len() - tail]);
            if (!text.is_empty() && copy.find(&text) == copy.rfind(&text)) || head + tail == 0 {
                return Edit { old: text, new: join(&new[head..new.len() - tail]), result: join(new) };
            }
            (head, tail) = (head.saturating_sub(1), tail.saturating_sub(1));
        }
    }

    /// A formatter, a codemod or a sorter, with what it makes of `input`, which has at least two lines.
    pub fn filter(&mut self, input: &str) -> Filter {
        let mut lines = Vec::from_iter(input.lines().map(String::from));
        let at = self.rng.usize(..lines.len() - 1);
        let mut substitute = |old: &str, new: &str| {
            lines.iter_mut().for_each(|line| *line = line.replace(old, new));
            Some(format!("s/{old}/{new}/g"))
        };
        let script = match self.rng.u8(..12) {
            0 if input.contains('\t') => substitute("\t", "    "),
            0 => substitute("    ", "\t"),
            1 if input.contains("verify") => substitute("verify", "check"),
            1 => substitute("check", "verify"),
            2 => {
                lines.sort();
                None
            }
            3..5 => {
                lines[at..].rotate_left(1);
                Some(format!("{}{{h;d}};$G", at + 1))
            }
            5..7 => {
                lines[at].insert_str(0, "    ");
                Some(format!("{}s/^/    /", at + 1))
            }
            7..9 if lines.len() > MIN_LINES => {
                lines.remove(at);
                Some(format!("{}d", at + 1))
            }
            _ => {
                lines[at] = self.line();
                Some(format!("{}s/.*/{}/", at + 1, lines[at]))
            }
        };
        Filter { script, output: join(lines) }
    }
}
