//! LSP's `Content-Length` framing. A broken frame is reported once, and reading goes on at the next.

use bytes::{Buf, Bytes, BytesMut};
use tokio_util::codec::Decoder;

use crate::protocol::{ErrorKind, Result};

const MAX_HEADER_BYTES: usize = 8 << 10;
const MAX_BODY_BYTES: usize = 16 << 20;
const LENGTH: &str = "content-length";

#[derive(Default)]
pub(super) enum Frames {
    #[default]
    Header,
    Body(usize),
    /// Inside a body that is too large, with this much of it to come.
    Skipping(usize),
    /// Looking for the next header.
    Lost,
}

impl Decoder for Frames {
    type Item = Result<Bytes>;
    type Error = std::io::Error;

    fn decode(&mut self, input: &mut BytesMut) -> std::io::Result<Option<Self::Item>> {
        loop {
            match *self {
                Self::Header => {
                    input.advance(input.iter().take_while(|byte| byte.is_ascii_whitespace()).count());
                    match parse_header(input) {
                        Ok(None) => return Ok(None),
                        Ok(Some((header, body))) if body > MAX_BODY_BYTES => {
                            input.advance(header);
                            *self = Self::Skipping(body);
                            let message = format!(
                                "the message has {body} bytes, and the limit is {} MiB",
                                MAX_BODY_BYTES >> 20
                            );
                            return Ok(Some(Err(ErrorKind::InvalidRequest.because(message))));
                        }
                        Ok(Some((header, body))) => {
                            input.advance(header);
                            *self = Self::Body(body);
                        }
                        Err(cause) => {
                            input.advance(1);
                            *self = Self::Lost;
                            let message = format!(
                                "broken frame: {cause}. A message starts with `Content-Length: N` and a blank line"
                            );
                            return Ok(Some(Err(ErrorKind::Parse.because(message))));
                        }
                    }
                }
                Self::Body(length) if input.len() < length => return Ok(None),
                Self::Body(length) => {
                    *self = Self::Header;
                    return Ok(Some(Ok(input.split_to(length).freeze())));
                }
                Self::Skipping(left) if input.len() < left => {
                    *self = Self::Skipping(left - input.len());
                    input.clear();
                    return Ok(None);
                }
                Self::Skipping(left) => {
                    input.advance(left);
                    *self = Self::Header;
                }
                Self::Lost => {
                    let next = input
                        .windows(LENGTH.len())
                        .position(|bytes| bytes.eq_ignore_ascii_case(LENGTH.as_bytes()));
                    input.advance(next.unwrap_or(input.len().saturating_sub(LENGTH.len())));
                    if next.is_none() {
                        return Ok(None);
                    }
                    *self = Self::Header;
                }
            }
        }
    }
}

/// The lengths of the header and the body, once the whole header is in.
fn parse_header(input: &[u8]) -> Result<Option<(usize, usize)>, String> {
    let mut fields = [httparse::EMPTY_HEADER; 16];
    match httparse::parse_headers(&input[..input.len().min(MAX_HEADER_BYTES)], &mut fields)
        .map_err(|cause| cause.to_string())?
    {
        httparse::Status::Partial if input.len() >= MAX_HEADER_BYTES => Err("the header is too long".into()),
        httparse::Status::Partial => Ok(None),
        httparse::Status::Complete((length, fields)) => {
            let field = fields
                .iter()
                .find(|field| field.name.eq_ignore_ascii_case(LENGTH))
                .ok_or("no Content-Length")?;
            let body = str::from_utf8(field.value).ok().and_then(|value| value.trim().parse().ok());
            Ok(Some((length, body.ok_or("Content-Length is no number")?)))
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_good_frame_is_found_after_any_junk_however_it_is_split(
            junk in "(\\{\"a\":1\\}|\r\n|\n|x: y|Content-Length: z|é|\0| ){0,8}",
            piece in 1..40_usize,
        ) {
            let stream = format!("{junk}\r\n\r\nContent-Length: 2\r\n\r\n{{}}");
            let (mut frames, mut input, mut last) = (Frames::default(), BytesMut::new(), None);
            for bytes in stream.as_bytes().chunks(piece) {
                input.extend_from_slice(bytes);
                while let Some(frame) = frames.decode(&mut input).unwrap() {
                    last = Some(frame);
                }
            }
            prop_assert_eq!(last, Some(Ok(Bytes::from("{}"))));
        }
    }
}
