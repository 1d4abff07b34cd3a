//! Writes to stdout and stderr, with colour only where it is wanted. A reader that has left is no error.

use std::fmt::Display;
use std::io::{self, Write};

use serde::Serialize;

use super::text;
use crate::protocol::{Error, ErrorKind, Result};

/// Prints a line of a command's result.
pub fn say(line: impl Display) -> Result<()> {
    written(writeln!(anstream::stdout().lock(), "{line}"))
}

/// Prints a line beside the result, on stderr, where a failure has nowhere to be reported.
pub fn tell(line: impl Display) {
    let _ = writeln!(anstream::stderr().lock(), "{line}");
}

/// The outcome of a write to stdout.
pub fn written(outcome: io::Result<()>) -> Result<()> {
    match outcome {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(Error::file("stdout", cause)),
        _ => Ok(()),
    }
}

/// One line of JSON, which also escapes the control characters that JSON allows as they are.
pub fn json(value: &impl Serialize) -> Result<String> {
    let json =
        serde_json::to_string(value).map_err(|cause| ErrorKind::Internal.because(cause.to_string()))?;
    Ok(text::replace(&json, text::controls_terminal, |c| format!("\\u{:04x}", u32::from(c))))
}

/// Prints rows of cells in aligned columns.
pub fn table<const N: usize>(heads: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Result<()> {
    let heads = heads.map(|head| text::paint(text::DIM, head));
    say(text::columns(std::iter::once(heads).chain(rows)).join("\n"))
}
