//! One line of a weave, and the stored form of many.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::protocol::{Author, ChangeId};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Origin {
    /// By a tool, as text in a command, or in an editor.
    Typed,
    /// By a program.
    Generated,
    /// Git brought it from a commit, a stash or a patch.
    Git,
}

/// Who made a change, and how.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    /// One author, or the candidates.
    pub authors: Vec<Author>,
    pub origin: Origin,
    /// Whether its authors may not have made it themselves: it is a repair of their work, or a write that only
    /// came while their command ran.
    pub is_presumed: bool,
}

impl Mark {
    pub fn new(authors: Vec<Author>, origin: Origin) -> Self {
        Self { authors, origin, is_presumed: false }
    }

    pub fn is_agents(&self) -> bool {
        self.authors.iter().all(|author| author.thread().is_some())
    }

    /// Whether these are the same agents as its authors.
    pub fn is_by(&self, writers: &[Author]) -> bool {
        are_among(&self.authors, writers) && are_among(writers, &self.authors)
    }
}

/// Whether each of the `authors` is one of the `others`. The user and outside programs count as one.
pub fn are_among(authors: &[Author], others: &[Author]) -> bool {
    authors.iter().all(|author| others.iter().any(|other| other.thread() == author.thread()))
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Line {
    /// It stays the same for as long as the line's bytes do, through a removal and a return too.
    pub id: u64,
    /// The change that wrote it, then those that modified it. Empty if it came from a commit.
    pub written_by: Rc<[ChangeId]>,
    /// The change that last put it into the file, or took it out.
    pub placed_by: ChangeId,
    /// Whether a commit holds it.
    pub is_committed: bool,
    /// For a line that was removed, the hash by which it is known if it comes back.
    #[serde(skip)]
    pub removed: Option<u64>,
}

pub(super) fn hash(line: &str) -> u64 {
    let [a, b, c, d, e, f, g, h, ..] = *blake3::hash(line.as_bytes()).as_bytes();
    u64::from_le_bytes([a, b, c, d, e, f, g, h])
}

/// Stores neighbouring lines with the same history as one entry.
pub(super) mod runs {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::Line;

    #[derive(Serialize, Deserialize)]
    struct Run {
        first: Line,
        count: usize,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        removed: Vec<u64>,
    }

    pub fn serialize<S: Serializer>(lines: &[Line], serializer: S) -> Result<S::Ok, S::Error> {
        let follows = |a: &Line, b: &Line| {
            a.id + 1 == b.id
                && (a.placed_by, a.is_committed, a.removed.is_some())
                    == (b.placed_by, b.is_committed, b.removed.is_some())
                && a.written_by == b.written_by
        };
        serializer.collect_seq(lines.chunk_by(follows).map(|run| Run {
            first: run[0].clone(),
            count: run.len(),
            removed: run.iter().filter_map(|line| line.removed).collect(),
        }))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Line>, D::Error> {
        let expand = |Run { first, count, removed }: Run| {
            (0..count).map(move |at| Line {
                id: first.id + at as u64,
                removed: removed.get(at).copied(),
                ..first.clone()
            })
        };
        Ok(Vec::<Run>::deserialize(deserializer)?.into_iter().flat_map(expand).collect())
    }
}
