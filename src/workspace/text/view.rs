//! How an agent's view of a file moves. It takes in only lines that the agent was shown or wrote,
//! so a later rewrite from memory cannot drop another author's work unnoticed.

use std::ops::Range;

use super::diff::{hunks, lines};
use super::merge::join;

/// The view after the agent was shown the lines `shown` of `current`.
pub fn vouch(view: &str, current: &str, shown: &[Range<usize>]) -> String {
    let (old, new) = (lines(view), lines(current));
    let is_shown = |line: usize| shown.iter().any(|range| range.contains(&line));
    let (mut result, mut next) = (Vec::new(), 0);
    for hunk in hunks(&old, &new) {
        result.extend(&old[next..hunk.old.start]);
        next = hunk.old.end;
        let mut replaced = Some(&old[hunk.old]);
        // A deletion shows only between the lines on both sides of it.
        let around = hunk.new.start.saturating_sub(1)..new.len().min(hunk.new.end + 1);
        if hunk.new.is_empty() && !around.into_iter().all(is_shown) {
            result.extend(replaced.take().unwrap_or_default());
        }
        for line in hunk.new {
            // The old lines stand in for the new ones that were not shown.
            result.extend(if is_shown(line) {
                &new[line..=line]
            } else {
                replaced.take().unwrap_or_default()
            });
        }
    }
    result.extend(&old[next..]);
    join(result)
}

/// The view after the agent edited `current` into `edited`. It has seen the lines that it replaced,
/// and none of those around them.
pub fn after_edit(view: &str, current: &str, edited: &str) -> String {
    let (now, edited) = (lines(current), lines(edited));
    let edits = hunks(&now, &edited);
    let view = vouch(view, current, &Vec::from_iter(edits.iter().map(|edit| edit.old.clone())));
    let known = lines(&view);
    // For each line of `current` and for its end: what the view has there.
    let mut places: Vec<(Vec<&str>, Option<&str>)> =
        now.iter().map(|&line| (Vec::new(), Some(line))).collect();
    places.push((Vec::new(), None));
    let own = edits.into_iter().map(|edit| (edit.old, &edited[edit.new]));
    let unseen = hunks(&known, &now).into_iter().map(|hunk| (hunk.new, &known[hunk.old]));
    for (absent, instead) in own.chain(unseen) {
        // The agent may have written again what another had deleted.
        let place = &mut places[absent.start].0;
        if !instead.is_empty() && !place.windows(instead.len()).any(|own| own == instead) {
            place.extend(instead);
        }
        places[absent].iter_mut().for_each(|(_, line)| *line = None);
    }
    join(places.into_iter().flat_map(|(before, line)| before.into_iter().chain(line)).collect())
}

#[cfg(test)]
#[allow(clippy::single_range_in_vec_init)]
mod tests {
    use super::*;

    #[test]
    fn a_partial_read_takes_in_only_what_it_showed() {
        assert_eq!(vouch("a\nb\nc\nd\n", "A\nb\nc\nD\n", &[0..2]), "A\nb\nc\nd\n");
        assert_eq!(vouch("a\nb\nc\nd\n", "a\nc\n", &[0..1]), "a\nb\nc\nd\n");
    }

    #[test]
    fn reading_page_by_page_takes_in_everything() {
        let current = "1\n2\n3\n4\n";
        assert_eq!(vouch(&vouch("x\n", current, &[0..2]), current, &[2..4]), current);
    }

    #[test]
    fn an_edit_inside_anothers_block_takes_in_only_the_edited_line() {
        assert_eq!(after_edit("a\nz\n", "a\n1\n2\n3\nz\n", "a\n1\nTWO\n3\nz\n"), "a\nTWO\nz\n");
        assert_eq!(after_edit("a\nz\n", "a\n1\n2\nz\n", "a\n1\nNEW\n2\nz\n"), "a\nNEW\nz\n");
        assert_eq!(after_edit("", "1\n2\n", "1\nNEW\n2\n"), "NEW\n");
        assert_eq!(after_edit("a\nold\nz\n", "a\n1\n2\nz\n", "a\n1\nNEW\n2\n"), "a\nold\nNEW\n");
    }
}
