//! `warpweft run`: gives a root a task and follows its tree until it is quiet.

mod follow;
mod progress;
mod prompt;
mod screen;
mod signals;
mod summary;

use std::io::Read;
use std::path::PathBuf;
use std::process::ExitCode;

use super::client::Client;
use super::find;
use super::output::{say, tell};
use super::text::plain;
use crate::protocol::method::{ThreadDelete, ThreadResume, ThreadStart, TurnStart};
use crate::protocol::{Effort, Error, Image, Input, Result, ThreadId};
pub use follow::Follower;
pub use screen::{LogWriter, Screen};
pub use signals::Signals;
use summary::Summary;

/// The exit code after Ctrl-C or another request to stop.
pub const INTERRUPTED: u8 = 130;

const AFTER_HELP: &str = "\
Progress and a summary go to stderr, and the answer to stdout. Ctrl-C stops every agent.
A command that needs approval is asked about on the terminal; with no terminal it is denied.

Exit codes:
  0  done      1  failed      2  usage      3  conflicts left open      130  interrupted";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// What to do; `-` reads it from stdin
    task: String,
    /// The model, such as `ollama/qwen3-coder` [default: the thread's, or the configured one]
    #[arg(short, long, value_name = "PROVIDER/MODEL")]
    model: Option<String>,
    /// How much the model reasons [default: the thread's, or the configured one]
    #[arg(long)]
    effort: Option<Effort>,
    /// Attach a PNG, JPEG, GIF or WebP image; may be repeated
    #[arg(long, value_name = "FILE")]
    image: Vec<PathBuf>,
    /// Continue a thread: the end of its id, or `last`
    #[arg(short, long, value_name = "THREAD")]
    resume: Option<String>,
    /// Let no agent change a file
    #[arg(long)]
    read_only: bool,
    /// Print every notification on stdout as a line of JSON, in place of progress and answer
    #[arg(long)]
    json: bool,
}

impl Args {
    pub async fn run(self) -> Result<ExitCode> {
        let mut input = vec![Input::Text { text: self.read_task()? }];
        for file in &self.image {
            let bytes = std::fs::read(file).map_err(|cause| Error::file(file.display(), cause))?;
            input.push(Input::Image(
                Image::from_bytes(&bytes).map_err(|cause| Error::file(file.display(), cause))?,
            ));
        }
        let client = Client::here(true)?;
        let code = self.run_task(&client, input).await;
        client.outbox.close();
        client.close().await;
        code
    }

    fn read_task(&self) -> Result<String> {
        let mut task = self.task.clone();
        if task == "-" {
            let mut bytes = Vec::new();
            std::io::stdin().read_to_end(&mut bytes).map_err(|cause| Error::file("stdin", cause))?;
            task = encoding_rs::UTF_8.decode(&bytes).0.into_owned();
        }
        if task.trim().is_empty() {
            return Err(Error::invalid("the task is empty: say what the agents should do"));
        }
        Ok(task)
    }

    async fn run_task(&self, client: &Client, input: Vec<Input>) -> Result<ExitCode> {
        let mut signals = Signals::catch()?;
        let root = self.root(client).await?;
        let mut follower = Follower::new(client, root, Screen::stderr(), self.json).await?;
        let turn = TurnStart {
            thread_id: root,
            input,
            effort: self.effort,
            model: self.model.clone(),
            read_only: self.read_only,
            wake_parents: true,
        };
        if let Err(error) = client.call(turn).await {
            if self.resume.is_none() {
                client.call(ThreadDelete { thread_id: root }).await?;
            }
            return Err(error);
        }
        let stopped = follower.follow(&mut signals).await?;
        let summary = Summary::gather(client, root, &follower.progress, stopped).await?;
        if let Some(answer) = follower.progress.answer.as_ref().filter(|_| !self.json && summary.answered()) {
            tell("");
            say(plain(answer).trim_end())?;
        }
        tell(summary.text());
        Ok(summary.exit_code())
    }

    async fn root(&self, client: &Client) -> Result<ThreadId> {
        let thread = match &self.resume {
            Some(name) => {
                client.call(ThreadResume { thread_id: find::thread(client, name).await?.id }).await?.thread
            }
            None => {
                client.call(ThreadStart { model: self.model.clone(), ..Default::default() }).await?.thread
            }
        };
        Ok(thread.id)
    }
}
