//! A command's output as text, capped at its head and tail.

use encoding_rs::{Decoder, UTF_8};

const HEAD_BYTES: usize = 8 << 10;
const TAIL_BYTES: usize = 16 << 10;

pub struct Output {
    decoder: Decoder,
    head: String,
    tail: String,
    left_out: usize,
}

impl Default for Output {
    fn default() -> Self {
        Self {
            decoder: UTF_8.new_decoder_without_bom_handling(),
            head: String::new(),
            tail: String::new(),
            left_out: 0,
        }
    }
}

impl Output {
    /// Returns the text of these bytes. A character may be split over two calls.
    pub fn push(&mut self, bytes: &[u8]) -> String {
        let mut text =
            String::with_capacity(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
        let _ = self.decoder.decode_to_string(bytes, &mut text, false);
        let room = if self.tail.is_empty() { HEAD_BYTES - self.head.len() } else { 0 };
        let (head, tail) = text.split_at(text.floor_char_boundary(room));
        self.head += head;
        self.tail += tail;
        let excess = self.tail.ceil_char_boundary(self.tail.len().saturating_sub(TAIL_BYTES));
        self.tail.drain(..excess);
        self.left_out += excess;
        text
    }

    /// Marks a character that the end of the output cut short.
    pub fn finish(&mut self) {
        let mut rest = String::with_capacity(8);
        let _ =
            std::mem::replace(&mut self.decoder, UTF_8.new_decoder()).decode_to_string(&[], &mut rest, true);
        self.push(rest.as_bytes());
    }

    pub fn is_empty(&self) -> bool {
        self.head.is_empty()
    }

    /// The text since the last call.
    pub fn take(&mut self) -> String {
        let (head, tail) = (std::mem::take(&mut self.head), std::mem::take(&mut self.tail));
        match std::mem::take(&mut self.left_out) {
            0 => head + &tail,
            bytes => format!("{head}\n[{bytes} bytes left out]\n{tail}"),
        }
    }
}
