//! How an agent's view of a file moves. It takes in only lines that the agent was shown or wrote,
//! so a later rewrite from memory cannot drop another author's work unnoticed.

use std::collections::HashSet;
use std::ops::Range;

use super::merge::{Hunk, Region, join};
use super::{Merge, Side, hunks, lines, words};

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

/// Whether the agent wrote all these lines out in its command.
pub fn is_typed<'a>(lines: impl IntoIterator<Item = &'a str>, command: &str) -> bool {
    lines.into_iter().all(|line| command.contains(line.trim()))
}

/// [`after_edit`] for a command, which shows its agent nothing. What it made of unseen lines, as a
/// formatter or `sort` does, stays unseen.
pub fn after_command(view: &str, current: &str, edited: &str, command: &str) -> String {
    if is_typed(edited.lines(), command) {
        return edited.into();
    }
    let (now, edited) = (lines(current), lines(edited));
    let unseen: Vec<Range<usize>> = hunks(&lines(view), &now).into_iter().map(|hunk| hunk.new).collect();
    let mut foreign: HashSet<_> =
        unseen.iter().flat_map(|range| &now[range.clone()]).map(|line| words(line)).collect();
    foreign.remove(&Vec::new());
    let replaces_unseen = |hunk: &Hunk| {
        let nearest = unseen.partition_point(|range| range.end <= hunk.old.start);
        unseen.get(nearest).is_some_and(|range| range.start < hunk.old.end)
    };
    let size = |lines: &[&str]| lines.iter().map(|line| words(line).len()).sum::<usize>();
    let edits = hunks(&now, &edited);
    // Unseen words that left their place may have come to any place that grew, in lines of another shape.
    let have_left = edits
        .iter()
        .any(|hunk| replaces_unseen(hunk) && size(&edited[hunk.new.clone()]) < size(&now[hunk.old.clone()]));
    let (mut own, mut next) = (Vec::new(), 0);
    for hunk in edits {
        let written = &edited[hunk.new.clone()];
        let is_derived = replaces_unseen(&hunk)
            || (have_left && size(written) > size(&now[hunk.old.clone()]))
            || written.iter().any(|line| foreign.contains(&words(line)));
        if !is_derived || is_typed(written.iter().copied(), command) {
            own.extend(now[next..hunk.old.start].iter().chain(written));
            next = hunk.old.end;
        }
    }
    own.extend(&now[next..]);
    after_edit(view, current, &join(own))
}

/// `file` as someone has it who missed the change from `before` to `after`, and with it any later work
/// among its lines. Lines that replaced all of it are no part of it.
pub fn missing(file: &str, before: &str, after: &str) -> String {
    let merge = Merge::new(after, file, before);
    let has_survivor = |region: &Region| {
        let old: HashSet<_> = merge.proposed[region.proposed.clone()].iter().collect();
        let now: HashSet<_> = merge.current[region.current.clone()].iter().collect();
        merge.base[region.base.clone()].iter().any(|line| now.contains(line) && !old.contains(line))
    };
    let is_missed =
        |region: &&Region| region.winner.map_or_else(|| has_survivor(region), |side| side == Side::Proposed);
    merge.taking(merge.regions.iter().filter(is_missed))
}

/// The view without the work that `raw` lacked and `mended` has again.
pub fn before_mend(view: &str, raw: &str, mended: &str) -> String {
    if let Some(unmended) = Merge::new(mended, view, raw).clean() {
        return unmended;
    }
    // The view has only a part of that work.
    let (view, mended) = (lines(view), lines(mended));
    let put_back: HashSet<&str> =
        hunks(&lines(raw), &mended).into_iter().flat_map(|hunk| &mended[hunk.new]).copied().collect();
    let mut kept = view.clone();
    // Only where the view differs from `raw`, since a line such as `}` is in many places.
    for hunk in hunks(&lines(raw), &view) {
        kept[hunk.new].iter_mut().filter(|line| put_back.contains(**line)).for_each(|line| *line = "");
    }
    kept.concat()
}

#[cfg(test)]
#[allow(clippy::single_range_in_vec_init)]
mod tests {
    use super::*;

    #[test]
    fn a_block_that_was_put_back_leaves_the_view_even_if_only_part_was_seen() {
        assert_eq!(before_mend("a\nX\nz\n", "a\nz\nA\n", "a\nX\nY\nz\nA\n"), "a\nz\n");
    }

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
    fn a_command_takes_in_its_own_lines_and_nothing_made_from_unseen_ones() {
        let after = |edited, command| after_command("a\nb\nc\n", "a\nnew\nb\nc\n", edited, command);
        assert_eq!(after("a\nNEW\nb\nC\n", "format"), "a\nb\nC\n");
        assert_eq!(after("a\nb\nc\nnew\n", "sort"), "a\nb\nc\n");
        assert_eq!(after("(new)\na\nb\nc\n", "sort and restyle"), "a\nb\nc\n");
        assert_eq!(after_command("a\nb\n", "a\nb\nf(x)\n", "f(\n  x,\n)\na\nb\n", "sort and wrap"), "a\nb\n");
        assert_eq!(after("a\nmine\nb\nc\n", "sed s/new/mine/"), "a\nmine\nb\nc\n");
    }

    #[test]
    fn a_stale_write_doubles_nothing_in_the_view() {
        assert_eq!(after_command("a\nb\nc\n", "a\nc\n", "a\nb\nc\n", "restore"), "a\nb\nc\n");
        assert_eq!(after_command("1\n2\n3\n", "2\n3\n1\n", "1\n2\n4\n", "write 1 2 4"), "1\n2\n4\n");
    }

    #[test]
    fn an_edit_inside_anothers_block_takes_in_only_the_edited_line() {
        assert_eq!(after_edit("a\nz\n", "a\n1\n2\n3\nz\n", "a\n1\nTWO\n3\nz\n"), "a\nTWO\nz\n");
        assert_eq!(after_edit("a\nz\n", "a\n1\n2\nz\n", "a\n1\nNEW\n2\nz\n"), "a\nNEW\nz\n");
        assert_eq!(after_edit("", "1\n2\n", "1\nNEW\n2\n"), "NEW\n");
        assert_eq!(after_edit("a\nold\nz\n", "a\n1\n2\nz\n", "a\n1\nNEW\n2\n"), "a\nold\nNEW\n");
    }
}
