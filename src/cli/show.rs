//! `warpweft show`: a tree or a transcript, to read or to export. It only reads, so it also works
//! on a tree that another process is running.

use serde::Serialize;

use super::client::Client;
use super::output::{json, say, tell};
use super::text::{self, DIM, paint};
use super::{find, threads, transcript, tree};
use crate::protocol::method::ThreadRead;
use crate::protocol::{Agent, Item, Result, Thread};

const EXAMPLES: &str = "\
Examples:
  warpweft show                          The newest thread's tree
  warpweft show 3fa9c1d2/root            The transcript of that thread's root
  warpweft show /root/tests              The transcript of the newest agent with this path
  warpweft show 3fa9c1d2 -f markdown     Every transcript of that thread";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A thread (the end of its id, or `last`), an agent's path, or both joined
    #[arg(value_name = "THREAD|AGENT", default_value = find::LAST)]
    target: String,
    /// Markdown and JSON hold whole transcripts: of the agent, or of every agent in the thread
    #[arg(short, long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    #[value(alias = "md")]
    Markdown,
    Json,
}

#[derive(Serialize)]
struct Export {
    thread: Thread,
    agents: Vec<History>,
}

#[derive(Serialize)]
struct History {
    #[serde(flatten)]
    agent: Agent,
    items: Vec<Item>,
}

impl Args {
    pub async fn run(self, client: &Client) -> Result<()> {
        let (thread, agent) = find::agent(client, &self.target).await?;
        let whole_tree = !self.target.contains('/');
        let agents = if whole_tree { client.tree(thread.id).await? } else { vec![agent] };
        if whole_tree && self.format == Format::Text {
            return overview(&thread, &agents);
        }
        let mut export = Export { thread, agents: Vec::new() };
        for agent in agents {
            let request = |page| ThreadRead { thread_id: agent.thread_id, newest_first: false, page };
            export.agents.push(History { items: client.list(usize::MAX, request).await?, agent });
        }
        match self.format {
            Format::Json => say(json(&export)?),
            Format::Text => {
                export.agents.iter().try_for_each(|it| say(transcript::text(&it.agent, &it.items)))
            }
            Format::Markdown => {
                say(transcript::markdown_title(&export.thread))?;
                export.agents.iter().try_for_each(|it| say(transcript::markdown(&it.agent, &it.items)))
            }
        }
    }
}

fn overview(thread: &Thread, agents: &[Agent]) -> Result<()> {
    let facts = [
        thread.model.clone(),
        Some(text::count(agents.len(), "agent")),
        Some(text::tokens(tree::usage(agents))),
        Some(format!("last turn {}", text::ago(thread.updated_at))),
    ];
    let facts = paint(DIM, facts.into_iter().flatten().collect::<Vec<_>>().join(" · "));
    say(format!("{}\n{facts}\n\n{}", threads::title(thread), tree::lines(agents, |_| None).join("\n")))?;
    tell(paint(DIM, format!("\nRead a transcript with: warpweft show {}/root", text::short_id(thread.id))));
    Ok(())
}
