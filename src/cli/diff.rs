//! Shows the difference between two stored versions.

use std::time::Duration;

use anstyle::Style;
use similar::{ChangeTag, TextDiff};

use super::client::Client;
use super::text::{CYAN, DIM, GREEN, RED, paint, spelled};
use crate::protocol::method::{ChangeContent, Content};
use crate::protocol::{ErrorKind, Result, Version};

/// Past this, the diff is still right but may not be the shortest.
const PATIENCE: Duration = Duration::from_secs(1);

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
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(before, after);
    let mut lines = Vec::new();
    for hunk in diff.unified_diff().iter_hunks() {
        lines.push(paint(CYAN, hunk.header()));
        for change in hunk.iter_changes() {
            let style = match change.tag() {
                ChangeTag::Delete => RED,
                ChangeTag::Insert => GREEN,
                ChangeTag::Equal => Style::new(),
            };
            let line = change.to_string_lossy();
            lines.push(paint(
                style,
                format!("{}{}", change.tag(), spelled(line.lines().next().unwrap_or(""))),
            ));
            if change.missing_newline() {
                lines.push(paint(DIM, "\\ No newline at end of file"));
            }
        }
    }
    lines.join("\n")
}
