//! What a child inherits: references into its ancestors' histories, never copies.

use std::collections::HashSet;

use crate::protocol::method::ForkTurns;
use crate::protocol::{Error, Result};
use crate::store::{Db, Segment, ThreadRecord};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fork {
    All,
    /// The last so many turns, the running one included.
    Turns(usize),
}

impl Fork {
    pub fn parse(turns: Option<&ForkTurns>) -> Result<Self> {
        match turns {
            None => Ok(Self::All),
            Some(ForkTurns::Count(count)) => Ok(Self::Turns(*count)),
            Some(ForkTurns::Named(name)) => match name.trim().to_lowercase().as_str() {
                "all" => Ok(Self::All),
                "none" => Ok(Self::Turns(0)),
                count => count
                    .parse()
                    .map(Self::Turns)
                    .map_err(|_| Error::invalid("fork_turns must be \"none\", \"all\" or a number of turns")),
            },
        }
    }

    pub fn segments(self, db: &Db, parent: &ThreadRecord) -> Result<Vec<Segment>> {
        let all = || db.segments(parent.id, &parent.identity.inherits);
        let wanted = match self {
            Self::All => return all(),
            Self::Turns(0) => return Ok(Vec::new()),
            Self::Turns(count) => count,
        };
        let (mut segments, mut turns) = (Vec::new(), HashSet::new());
        for part in all()?.into_iter().rev() {
            let part = Segment { with_environment: false, ..part };
            let starts = db.turn_starts(parent.id, &part)?;
            let taken = starts
                .into_iter()
                .filter(|(_, turn)| turns.contains(turn) || (turns.len() < wanted && turns.insert(*turn)));
            segments.extend(taken.last().map(|(first, _)| Segment { first, ..part }));
        }
        segments.reverse();
        Ok(segments)
    }
}
