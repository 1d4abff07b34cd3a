//! The demo's script: what the model replies and what the user types, in a fixed order.
//! Each step waits for the request that ends the one before; pauses are only for the reader.

use std::path::Path;
use std::time::Duration;

use serde_json::json;

use super::model::{Model, Request};
use crate::cli::client::Client;
use crate::cli::text::{BOLD, DIM, indent, paint, plain};
use crate::outbox::Outgoing;
use crate::protocol::{Error, Result};

pub const FILE: &str = "fetch.py";
pub const TASK: &str = "Document fetch.py and make it retry.";
pub const ORIGINAL: &str = "\
import urllib.request

TIMEOUT = 5

def fetch(url):
    return get(url)

def get(url):
    return urllib.request.urlopen(url, timeout=TIMEOUT).read()
";

/// An old text and its replacement.
pub type Edit = (&'static str, &'static str);
pub const USER_TIMEOUT: Edit = ("TIMEOUT = 5\n", "TIMEOUT = 30\n");
pub const AGENT_TIMEOUT: Edit = ("TIMEOUT = 5\n", "TIMEOUT = 2\n");
pub const DOCSTRING: Edit = ("def get(url):\n", "def get(url):\n    \"\"\"Return the body at url.\"\"\"\n");
pub const RETRY: Edit = (
    "    return get(url)\n",
    "    try:\n        return get(url)\n    except OSError:\n        return get(url)\n",
);

const ROOT: &str = "/root";
pub const DOCS: &str = "/root/docs";
pub const RETRIES: &str = "/root/retry";

/// Time for a person to read, or none when the output is piped.
#[derive(Clone, Copy)]
pub struct Pace(pub bool);

impl Pace {
    pub async fn pause(self, seconds: f32) {
        if self.0 {
            tokio::time::sleep(Duration::from_secs_f32(seconds)).await;
        }
    }
}

pub struct Story<'a> {
    pub client: &'a Client,
    pub model: Model,
    pub file: &'a Path,
    pub pace: Pace,
}

impl Story<'_> {
    pub async fn play(&mut self) -> Result<()> {
        self.narrate("1. The root starts two children, and both read the file.").await;
        let spawn =
            |name, task| ("spawn_agent", json!({"task_name": name, "message": task, "fork_turns": "none"}));
        let children =
            [spawn("docs", "Add a docstring to get()."), spawn("retry", "Make fetch() retry once.")];
        self.request(ROOT).await?.call(&children).await?;
        let wait = [("wait_agent", json!({}))];
        self.request(ROOT).await?.call(&wait).await?;
        for child in [DOCS, RETRIES] {
            self.request(child).await?.call(&[("read_file", json!({"path": FILE}))]).await?;
        }
        let (docs, retry) = (self.request(DOCS).await?, self.request(RETRIES).await?);

        self.narrate("2. Meanwhile you set TIMEOUT = 30 and save. Both children now hold a stale copy.")
            .await;
        self.log(paint(
            DIM,
            "The demo plays you with a plain write, so you appear as \"an outside program\".",
        ));
        save(self.file, &edited(&[USER_TIMEOUT]))?;
        self.pace.pause(2.0).await;

        self.narrate("3. A merge: docs rewrites the whole file from its stale copy.").await;
        self.rewrite(docs, DOCS, &[DOCSTRING]).await?.answer("get() has a docstring.").await?;
        self.request(ROOT).await?.call(&wait).await?;

        self.narrate("4. A conflict: retry does the same, and also sets TIMEOUT = 2, on your line.").await;
        let retry = self.rewrite(retry, RETRIES, &[RETRY, AGENT_TIMEOUT]).await?;
        retry.answer("My edit clashes with the user's timeout, so I left it to them.").await?;
        self.request(ROOT)
            .await?
            .answer("The docstring is in. The retry waits for your choice of timeout.")
            .await
    }

    async fn request(&mut self, agent: &str) -> Result<Request> {
        let request = self.model.request(agent).await?;
        self.pace.pause(0.4).await;
        Ok(request)
    }

    /// Has a child write the file it read, with its own edits, and shows what it is told.
    async fn rewrite(&mut self, request: Request, agent: &str, edits: &[Edit]) -> Result<Request> {
        request.call(&[("write_file", json!({"path": FILE, "content": edited(edits)}))]).await?;
        let next = self.request(agent).await?;
        self.log(paint(DIM, format!("warpweft tells {agent}:")));
        self.log(indent(&paint(DIM, "  │ "), &plain(next.tool_output())));
        self.pace.pause(4.0).await;
        Ok(next)
    }

    async fn narrate(&self, heading: &str) {
        self.log(format!("\n{}", paint(BOLD, heading)));
        self.pace.pause(1.5).await;
    }

    /// The line goes through the outbox, to keep its place among the events.
    fn log(&self, line: String) {
        self.client.outbox.push(Outgoing::Encoded(line));
    }
}

pub fn edited(edits: &[Edit]) -> String {
    edits.iter().fold(ORIGINAL.into(), |text, (old, new)| text.replace(old, new))
}

pub fn save(file: &Path, text: &str) -> Result<()> {
    std::fs::write(file, text).map_err(|cause| Error::file(file.display(), cause))
}
