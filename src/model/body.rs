//! A request body as a list of shared pieces, so that no request holds its own copy of a history.

use std::collections::VecDeque;
use std::convert::Infallible;

use bytes::Bytes;

/// The most that is copied at once.
pub const CHUNK: usize = 128 << 10;

/// Iterating takes the body out in chunks.
#[derive(Default)]
pub struct Body {
    pieces: VecDeque<Bytes>,
    len: usize,
}

impl Body {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn push(&mut self, piece: impl Into<Bytes>) {
        let piece = piece.into();
        self.len += piece.len();
        self.pieces.push_back(piece);
    }

    /// Writes `pieces` between `open` and `close`, or nothing if there are none. Tells which it did.
    pub fn list<'a>(
        &mut self,
        [open, separator, close]: [&'static str; 3],
        pieces: impl Iterator<Item = &'a Bytes>,
    ) -> bool {
        let mut any = false;
        for piece in pieces {
            self.push(if any { separator } else { open });
            self.push(piece.clone());
            any = true;
        }
        if any {
            self.push(close);
        }
        any
    }
}

impl Iterator for Body {
    type Item = Bytes;

    fn next(&mut self) -> Option<Bytes> {
        let size = self.len.min(CHUNK);
        let mut chunk = Vec::with_capacity(size);
        while chunk.len() < size {
            let mut piece = self.pieces.pop_front()?;
            let room = size - chunk.len();
            if piece.len() > room {
                self.pieces.push_front(piece.split_off(room));
            }
            chunk.extend_from_slice(&piece);
        }
        self.len -= size;
        (size > 0).then(|| chunk.into())
    }
}

impl From<Body> for reqwest::Body {
    fn from(mut body: Body) -> Self {
        if body.len <= CHUNK {
            return body.next().unwrap_or_default().into();
        }
        Self::wrap_stream(futures_util::stream::iter(body.map(Ok::<_, Infallible>)))
    }
}
