//! What reaches an agent before each step: mail, the user's input, and what the runtime has to say.

use std::collections::HashSet;

use super::{Turn, history, prompt};
use crate::protocol::{ContextKind, Event, Item, ItemBody, MailState, Result};
use crate::store::{ItemRecord, Unread};
use crate::workspace::{Actor, Heard};

/// What this turn has looked into already.
#[derive(Default)]
pub(super) struct Briefed {
    environment: bool,
    folders: HashSet<String>,
    /// How far the ledger had got at the last look.
    noticed: Option<Heard>,
}

impl Turn<'_> {
    /// Moves the inbox into the history in one transaction. Mail past a quarter of the model's window,
    /// which a compaction could not keep, is left for the next step; the result says whether any is.
    pub(super) fn deliver(&mut self, briefed: &mut Briefed) -> Result<bool> {
        let Actor { thread, turn, .. } = self.actor;
        let context = self.context;
        let (workspace, outbox) = (&context.services.workspace, &context.services.outbox);
        let heard = workspace.heard();
        let has_moved = briefed.noticed.replace(heard).map_or(heard.change.0 > 0, |earlier| earlier != heard);
        let notice = if has_moved { workspace.seen.notice(thread)? } else { None };
        let guidance = self.new_guidance(briefed);
        if notice.is_none() && guidance.is_empty() && self.host.unread() == Unread::default() {
            return Ok(false);
        }
        let (budget, mut taken) = (self.model.context_window() / 4, 0);
        let fits = |mail: &Item| {
            let is_first = taken == 0;
            taken += history::tokens(mail);
            is_first || taken <= budget
        };
        let (records, left, is_owed_a_turn): (Vec<ItemRecord>, _, _) = context.store.write(|db| {
            let notice = notice.as_ref().map(|notice| Item::context(ContextKind::Notice, &notice.text));
            let items = guidance.into_iter().chain(db.take_inbox(thread, fits)?).chain(notice);
            let records =
                items.map(|item| db.append_item(thread, turn, item.id, item)).collect::<Result<_>>()?;
            let left = db.unread(thread)?;
            Ok((records, left, left.mail > 0 && db.has_waking_mail(thread)?))
        })?;
        self.host.delivered(left, is_owed_a_turn);
        for record in records {
            if let ItemBody::Mail(mail) = &record.item.body {
                tracing::info!(mail_id = %record.item.id, kind = ?mail.kind, trigger_turn = mail.trigger_turn, "mail delivered");
                outbox.emit(Event::AgentMail {
                    thread_id: thread,
                    mail_id: record.item.id,
                    state: MailState::Delivered,
                    mail: mail.clone(),
                });
            }
            self.complete(record);
        }
        notice.map_or(Ok(()), |notice| workspace.seen.told(thread, &notice))?;
        Ok(left.mail > 0)
    }

    /// The environment if it is not what the history last said, and the `AGENTS.md` of each folder
    /// that the agent has just come to.
    fn new_guidance(&self, briefed: &mut Briefed) -> Vec<Item> {
        let services = &self.context.services;
        let mut items = Vec::new();
        if !std::mem::replace(&mut briefed.environment, true) {
            let environment = prompt::environment(services, self.host);
            if !environment.is_empty()
                && self.history.said(ContextKind::Environment).next_back() != Some(&environment)
            {
                items.push(Item::context(ContextKind::Environment, environment));
            }
        }
        for file in std::mem::take(&mut *self.context.visited.lock()) {
            let folders = file
                .match_indices('/')
                .map(|(end, _)| &file[..end])
                .filter(|&folder| briefed.folders.insert(folder.into()));
            let texts = folders.filter_map(|folder| services.guidance.folder_instructions(folder));
            let new =
                texts.filter(|text| self.history.said(ContextKind::Instructions).all(|said| said != text));
            items.extend(new.map(|text| Item::context(ContextKind::Instructions, text)));
        }
        items
    }
}
