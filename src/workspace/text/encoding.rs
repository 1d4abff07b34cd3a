//! A file as text, and back. Rewriting keeps every byte outside the edit: encoding, BOM and line ends.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use super::diff::{hunks, lines};

pub const MAX_TEXT_BYTES: usize = 8 << 20;

#[derive(Clone, Debug)]
pub struct Text {
    /// With no BOM, and `\n` for every line end.
    pub body: String,
    encoding: &'static Encoding,
    has_bom: bool,
    /// For each line end, whether it is CRLF. Empty when none is.
    crlf: Vec<bool>,
}

impl Default for Text {
    fn default() -> Self {
        Self { body: String::new(), encoding: UTF_8, has_bom: false, crlf: Vec::new() }
    }
}

impl Text {
    /// The error says why the bytes are no text. Bytes that are not Unicode are read as
    /// Windows-1252, which maps all 256 of them, so those of any legacy encoding survive an edit.
    pub fn decode(bytes: &[u8]) -> Result<Self, String> {
        if bytes.len() > MAX_TEXT_BYTES {
            return Err(format!("is over {} MiB, too large to show or merge", MAX_TEXT_BYTES >> 20));
        }
        let (encoding, bom) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
        let (encoding, has_bom, text) =
            match encoding.decode_without_bom_handling_and_without_replacement(&bytes[bom..]) {
                Some(text) => (encoding, bom > 0, text),
                None => (WINDOWS_1252, false, WINDOWS_1252.decode_without_bom_handling(bytes).0),
            };
        if text.contains('\0') {
            return Err("is a binary file, which is never shown or merged".into());
        }
        let body = to_lf(&text).into_owned();
        let ends = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        let crlf = if body.len() == text.len() {
            Vec::new()
        } else {
            ends.map(|line| line.ends_with("\r\n")).collect()
        };
        Ok(Self { body, encoding, has_bom, crlf })
    }

    pub fn is_unicode(&self) -> bool {
        self.encoding != WINDOWS_1252
    }

    /// The bytes of this file with `body` as its text.
    pub fn rewrite(&self, body: &str) -> Result<Vec<u8>, String> {
        let mut text = self.with_line_ends(body);
        if self.has_bom {
            text.to_mut().insert(0, '\u{FEFF}');
        }
        if self.encoding == UTF_16LE {
            return Ok(text.encode_utf16().flat_map(u16::to_le_bytes).collect());
        }
        if self.encoding == UTF_16BE {
            return Ok(text.encode_utf16().flat_map(u16::to_be_bytes).collect());
        }
        match self.encoding.encode(&text) {
            (bytes, _, false) => Ok(bytes.into_owned()),
            _ => {
                let alien =
                    text.chars().find(|c| self.encoding.encode(c.encode_utf8(&mut [0; 4])).2).unwrap_or('?');
                Err(format!(
                    "is in a legacy encoding (read as Windows-1252) that cannot hold {alien:?}: use another character or an escape"
                ))
            }
        }
    }

    /// An unchanged line keeps its end. A new one takes that of the line it replaces or follows.
    fn with_line_ends<'a>(&self, body: &'a str) -> Cow<'a, str> {
        if self.crlf.is_empty() {
            return body.into();
        }
        if self.crlf.iter().all(|&crlf| crlf) {
            return body.replace('\n', "\r\n").into();
        }
        let (old, new) = (lines(&self.body), lines(body));
        let mut sources = Vec::with_capacity(new.len());
        let mut next = 0;
        for hunk in hunks(&old, &new) {
            sources.extend(next..hunk.old.start);
            sources.extend(
                (hunk.old.start..).take(hunk.new.len()).map(|line| line.min(hunk.old.end.saturating_sub(1))),
            );
            next = hunk.old.end;
        }
        sources.extend(next..old.len());
        let mut text = String::with_capacity(body.len() + new.len());
        for (line, source) in new.iter().zip(sources) {
            match line.strip_suffix('\n') {
                Some(line) if self.crlf[source.min(self.crlf.len() - 1)] => text.extend([line, "\r\n"]),
                _ => text.push_str(line),
            }
        }
        text.into()
    }
}

pub fn to_lf(text: &str) -> Cow<'_, str> {
    if text.contains('\r') { text.replace("\r\n", "\n").into() } else { text.into() }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn edited(bytes: &[u8], old: &str, new: &str) -> Result<Vec<u8>, String> {
        let text = Text::decode(bytes)?;
        text.rewrite(&text.body.replace(old, new))
    }

    #[test]
    fn new_lines_follow_their_neighbours_in_a_mixed_file() {
        assert_eq!(edited(b"a\r\nb\nc\r\nd", "b\n", "B\nB2\n").unwrap(), b"a\r\nB\nB2\nc\r\nd");
        assert_eq!(edited(b"a\r\nb\nc\r\nd", "c\n", "c\nnew\n").unwrap(), b"a\r\nb\nc\r\nnew\r\nd");
    }

    #[test]
    fn a_character_that_the_encoding_lacks_is_refused() {
        assert_eq!(edited(b"caf\xe9 x", "x", "€").unwrap(), b"caf\xe9 \x80");
        assert!(edited(b"caf\xe9 x", "x", "日").unwrap_err().contains('日'));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_survives_unchanged(
            bom in prop::sample::select(vec![&b""[..], b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"]),
            rest in prop::collection::vec(prop::sample::select(vec![&b"a"[..], b"\r", b"\n", b"\xe9", b"\x81", b"\xef\xbb\xbf"]), 0..20),
        ) {
            let bytes = [bom, &rest.concat()].concat();
            prop_assert_eq!(edited(&bytes, "z", "z").unwrap(), bytes);
        }
    }
}
