//! Shows the difference between two stored versions.

use anstyle::Style;

use super::client::Client;
use super::text::{CYAN, DIM, GREEN, RED, paint, spelled};
use crate::protocol::method::{ChangeContent, Content};
use crate::protocol::{ErrorKind, Result, Version};

/// Coloured hunks, or a line that says why there are none.
pub async fn between(client: &Client, before: Option<Version>, after: Option<Version>) -> Result<String> {
    match tokio::try_join!(bytes(client, before), bytes(client, after)) {
        Ok((before, after)) if before.contains(&0) || after.contains(&0) => {
            Ok(paint(DIM, format!("binary: {} → {} bytes", before.len(), after.len())))
        }
        Ok((before, after)) if before == after => Ok(paint(DIM, "no line differs")),
        Ok((before, after)) => Ok(hunks(&before, &after)),
        Err(error) if error.kind == ErrorKind::NotFound => Ok(paint(DIM, error)),
        Err(error) => Err(error),
    }
}

/// A file that does not exist has no bytes.
pub async fn bytes(client: &Client, version: Option<Version>) -> Result<Vec<u8>> {
    use base64::prelude::*;
    let Some(version) = version else { return Ok(Vec::new()) };
    match client.call(ChangeContent { version }).await? {
        Content::Text { text } => Ok(text.into()),
        Content::Binary { base64 } => {
            BASE64_STANDARD.decode(base64).map_err(|cause| ErrorKind::Internal.because(cause.to_string()))
        }
    }
}

fn hunks(before: &[u8], after: &[u8]) -> String {
    let coloured = |line: &str| {
        let style = match line.chars().next() {
            Some('@') => CYAN,
            Some('-') => RED,
            Some('+') => GREEN,
            Some('\\') => DIM,
            _ => Style::new(),
        };
        paint(style, spelled(line))
    };
    crate::diff::unified(before, after, 3).lines().map(coloured).collect::<Vec<_>>().join("\n")
}
