//! The fuzz target for frames and the messages in them.

use bytes::{Bytes, BytesMut};
use tokio_util::codec::Decoder;

use super::frames::Frames;
use super::message::Message;

fn bodies(stream: &[u8], piece: usize) -> Vec<Bytes> {
    let (mut frames, mut input, mut bodies) = (Frames::default(), BytesMut::new(), Vec::new());
    for bytes in stream.chunks(piece) {
        input.extend_from_slice(bytes);
        while let Some(frame) = frames.decode(&mut input).expect("no input ends the stream") {
            bodies.extend(frame);
        }
    }
    bodies
}

/// How a stream is cut into reads does not change which messages are found in it.
pub fn frames(stream: &[u8]) {
    let whole = bodies(stream, usize::MAX);
    for piece in [1, 7] {
        assert_eq!(bodies(stream, piece), whole);
    }
    for body in whole {
        if let Err((id, error)) = Message::parse(&body) {
            assert!(!error.message.is_empty() && !id.is_object() && !id.is_array());
        }
    }
}
