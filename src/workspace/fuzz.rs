//! The fuzz target for decoding, merging and editing text.

use std::collections::HashSet;

use super::lines::{Mark, Origin, Weave};
use super::text::{self, Merge, Side, Text};
use crate::protocol::{Author, ChangeId};

/// The input is three versions of a file, with a NUL between them.
pub fn merges(input: &[u8]) {
    let decode = |bytes: &[u8]| {
        let text = Text::decode(bytes).ok()?;
        assert_eq!(text.rewrite(&text.body).as_deref(), Ok(bytes), "a file survives being read");
        Some(text)
    };
    let texts: Option<Vec<Text>> = input.splitn(3, |&byte| byte == 0).map(decode).collect();
    let Some([base, current, proposed]) = texts.as_deref() else { return };
    let _ = current.rewrite(&proposed.body);
    let [base, current, proposed] = [base, current, proposed].map(|text| text.body.as_str());

    let merge = Merge::new(base, current, proposed);
    assert_keeps(&merge.preferring(Side::Current), base, current);
    assert_keeps(&merge.preferring(Side::Proposed), base, proposed);
    assert_eq!(Merge::new(base, base, proposed).clean().as_deref(), Some(proposed));

    let everything = 0..text::lines(current).len() + 1;
    assert_eq!(text::vouch(base, current, std::slice::from_ref(&everything)), current);
    let [now, wanted] = [current, proposed].map(text::lines);
    let written = text::hunks(&now, &wanted).into_iter().flat_map(|hunk| [&now[hunk.old], &wanted[hunk.new]]);
    let seen: String = written.flatten().chain([&base]).map(|lines| format!("{lines}\n")).collect();
    assert_keeps(&seen, "", &text::after_edit(base, current, proposed));
    let (mut weave, texts) =
        (Weave::committed(text::lines(base).len(), ChangeId(1)), [base, current, proposed, base]);
    for (change, pair) in (1..).zip(texts.windows(2)) {
        let [old, new] = [pair[0], pair[1]].map(text::lines);
        let edit = weave.align(&old, &new, text::hunks(&old, &new));
        weave.apply(edit, ChangeId(change), Mark::new(vec![Author::User], Origin::Generated));
        assert_eq!(weave.live().count(), new.len());
    }

    assert_eq!(text::apply_edits(current.into(), &text::minimal_edits(current, proposed)), proposed);
}

/// Every line that `side` added to `base` is in `merged`.
fn assert_keeps(merged: &str, base: &str, side: &str) {
    let [merged, base, side] =
        [merged, base, side].map(|text| text.split_terminator('\n').collect::<HashSet<_>>());
    assert!(side.difference(&base).all(|line| merged.contains(line)));
}
