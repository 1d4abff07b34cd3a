//! Shows conflicts as diagnostics with quick fixes, so that an editor needs no plugin for them.

use std::collections::BTreeSet;
use std::sync::Arc;

use gen_lsp_types::{
    Code, CodeAction, CodeActionKind, CodeActionParams, Command, Diagnostic, DiagnosticSeverity,
    ExecuteCommandParams, Message, Position, Range,
};
use serde_json::json;
use url::Url;

use super::client::{Client, Peer};
use super::message::parse_params;
use crate::app::App;
use crate::protocol::method::{Changes, ConflictResolve};
use crate::protocol::{Author, Choice, Conflict, Error, Event, LineRange, Result};

pub(super) const RESOLVE_COMMAND: &str = "warpweft.conflict.resolve";

#[derive(Default)]
pub(super) struct Diagnostics {
    /// The files that have some.
    shown: BTreeSet<String>,
    stale: BTreeSet<String>,
}

impl Diagnostics {
    pub fn follow(&mut self, peer: &Peer, event: &Event) {
        match event {
            Event::ConflictOpened { conflict } | Event::ConflictResolved { conflict } => {
                self.stale.insert(conflict.path.clone());
            }
            Event::ChangeRecorded { changes } => {
                self.stale.extend(changes.iter().filter_map(|change| self.shown.get(&change.path).cloned()));
            }
            Event::WorkspaceReady { .. } => {
                let open = peer.app.workspace().history.conflicts().unwrap_or_default();
                self.stale.extend(open.into_iter().map(|conflict| conflict.path));
            }
            _ => {}
        }
    }

    /// Sends those of each file that events have touched, once however many there were.
    pub fn publish(&mut self, client: &Client, peer: &Peer) {
        for path in std::mem::take(&mut self.stale) {
            let conflicts = peer.app.workspace().history.conflicts_in(&path).unwrap_or_default();
            let diagnostics: Vec<Diagnostic> = conflicts.iter().flat_map(diagnostics).collect();
            if let Some(uri) = uri(peer, &path) {
                client.notify(
                    "textDocument/publishDiagnostics",
                    json!({"uri": uri, "diagnostics": diagnostics}),
                );
            }
            if conflicts.is_empty() {
                self.shown.remove(&path)
            } else {
                self.shown.insert(path)
            };
        }
    }
}

fn uri(peer: &Peer, path: &str) -> Option<String> {
    peer.app
        .workspace()
        .buffers
        .shown(path)
        .map(|(uri, _)| uri)
        .or_else(|| Url::from_file_path(peer.root.join(path)).ok().map(String::from))
}

fn diagnostics(conflict: &Conflict) -> Vec<Diagnostic> {
    let line = |line: usize| Position { line: line as u32, character: 0 };
    let diagnostic = |&LineRange { start, end }| Diagnostic {
        range: Range { start: line(start), end: line(end.max(start + 1)) },
        severity: Some(DiagnosticSeverity::Warning),
        code: Some(Code::String(format!("conflict {}", conflict.id))),
        source: Some("warpweft".into()),
        message: Message::String(conflict.summary()),
        data: Some(json!({"conflictId": conflict.id})),
        ..Default::default()
    };
    let whole_file = conflict.ranges.is_empty().then_some(&LineRange { start: 0, end: 1 });
    conflict.ranges.iter().chain(whole_file).map(diagnostic).collect()
}

pub(super) async fn code_actions(params: CodeActionParams, app: Arc<App>) -> Result<Vec<CodeAction>> {
    let file = params.text_document.uri.to_file_path().ok();
    let Some(path) = file.and_then(|file| app.workspace().folder.resolve(file).ok()) else {
        return Ok(Vec::new());
    };
    let mut actions = Vec::new();
    for conflict in app.workspace().history.conflicts_in(&path)? {
        let diagnostics = diagnostics(&conflict);
        let is_here = |Diagnostic { range, .. }: &Diagnostic| {
            range.start.line <= params.range.end.line && params.range.start.line < range.end.line
        };
        if !diagnostics.iter().any(is_here) {
            continue;
        }
        let proposer = Author::names(conflict.authors.first(), "");
        for (choice, title) in [
            (Choice::Current, "Keep the current lines".into()),
            (Choice::Proposed, format!("Take the lines by {proposer}")),
        ] {
            let arguments =
                Some(vec![json!(ConflictResolve { conflict_id: conflict.id, choice, text: None })]);
            let command = Some(Command {
                title: String::clone(&title),
                tooltip: None,
                command: RESOLVE_COMMAND.into(),
                arguments,
            });
            actions.push(CodeAction {
                title,
                kind: Some(CodeActionKind::QuickFix),
                diagnostics: Some(diagnostics.clone()),
                command,
                ..Default::default()
            });
        }
    }
    Ok(actions)
}

pub(super) async fn execute_command(params: ExecuteCommandParams, app: Arc<App>) -> Result<Changes> {
    match (params.command.as_str(), params.arguments.as_deref()) {
        (RESOLVE_COMMAND, Some([argument])) => {
            app.call(parse_params::<ConflictResolve>(&argument.to_string())?).await
        }
        _ => Err(Error::invalid(format!(
            "the only command is {RESOLVE_COMMAND}, with the params of conflict/resolve as its one argument"
        ))),
    }
}
