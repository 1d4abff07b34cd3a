//! An agent in one tool call, and the files that it may write.

use std::path::Path;
use std::sync::Arc;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::protocol::{AgentPath, Author, Error, ItemId, Result, ThreadId, Timestamp, TurnId};

#[derive(Clone)]
pub struct Actor {
    pub thread: ThreadId,
    pub path: AgentPath,
    pub turn: TurnId,
    pub turn_started: Timestamp,
    pub item: ItemId,
    pub scope: WriteScope,
}

impl Actor {
    pub fn author(&self) -> Author {
        Author::Agent {
            agent_path: self.path.clone(),
            thread_id: self.thread,
            turn_id: self.turn,
            item_id: self.item,
        }
    }
}

/// The files that an agent may write: those that match a glob of each of its lists.
#[derive(Clone, Default)]
pub struct WriteScope(Arc<Vec<(Vec<String>, GlobSet)>>);

impl WriteScope {
    pub fn new(lists: &[Vec<String>]) -> Result<Self> {
        let compiled = lists.iter().map(|globs| Ok((globs.clone(), compile(globs)?)));
        compiled.collect::<Result<_>>().map(|lists| Self(Arc::new(lists)))
    }

    pub fn check(&self, path: &str) -> Result<()> {
        match self.0.iter().find(|(_, set)| !set.is_match(path)) {
            Some((globs, _)) => Err(Error::file(
                path,
                format!(
                    "is outside your write scope ({}): tell your parent what should change there",
                    globs.join(", ")
                ),
            )),
            None => Ok(()),
        }
    }

    /// Whether two globs may match one file. It errs towards yes.
    pub fn may_overlap(a: &str, b: &str) -> bool {
        let is_wild = |c| "*?[]{}".contains(c);
        let (a, b) = (tidy(a), tidy(b));
        let covers = |glob: &str, path: &str| compile(&[glob.into()]).is_ok_and(|set| set.is_match(path));
        let [(a_start, a_end), (b_start, b_end)] =
            [a, b].map(|glob| match (glob.find(is_wild), glob.rfind(is_wild)) {
                (Some(first), Some(last)) => (glob[..first].to_owned(), &glob[last + 1..]),
                _ if Path::new(glob).extension().is_some() => (glob.to_owned(), glob),
                _ => (format!("{glob}/"), ""),
            });
        if a_end == a || b_end == b {
            return covers(a, b) || covers(b, a);
        }
        (a_start.starts_with(&b_start) || b_start.starts_with(&a_start))
            && (a_end.ends_with(b_end) || b_end.ends_with(a_end))
    }
}

fn tidy(glob: &str) -> &str {
    glob.trim_start_matches("./").trim_end_matches('/')
}

/// A glob that names a folder covers everything in it.
fn compile(globs: &[String]) -> Result<GlobSet> {
    let invalid = |cause| Error::invalid(format!("write_scope: {cause}"));
    let mut set = GlobSetBuilder::new();
    for glob in globs.iter().map(|glob| tidy(glob)) {
        if glob.starts_with('/') || glob.starts_with("..") {
            return Err(Error::invalid(format!("write_scope: {glob} must be relative to the workspace")));
        }
        for pattern in [glob.to_owned(), format!("{glob}/**")] {
            set.add(GlobBuilder::new(&pattern).literal_separator(true).build().map_err(invalid)?);
        }
    }
    set.build().map_err(invalid)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scopes_overlap_when_one_file_could_match_both() {
        for (a, b) in
            [("src/**", "src/a.rs"), ("src", "src/x/*.rs"), ("**/*.rs", "src/**"), ("a.rs", "./a.rs")]
        {
            assert!(WriteScope::may_overlap(a, b), "{a} {b}");
        }
        for (a, b) in
            [("src/**", "docs/**"), ("**/*.rs", "**/*.md"), ("src/a.rs", "src/b.rs"), ("src", "src2")]
        {
            assert!(!WriteScope::may_overlap(a, b), "{a} {b}");
        }
    }
}
