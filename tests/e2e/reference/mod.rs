//! Seeded stories in which agents, commands, an editor and outside programs write the same files.
//! After each step, the workspace's three rules are checked against a model that shares no code with it.
//!
//! `REFERENCE_STEPS` sets the number of steps, which the attribution tiers share. `REFERENCE_SEED` sets the
//! seed of the first story, and each further story takes the next seed.

mod alignment;
mod authorship;
mod commands;
mod editor;
mod edits;
mod rules;
mod story;
mod tools;
mod user;

use std::collections::BTreeMap;

use rules::Tally;
use story::Story;

const STEPS_IN_STORY: u64 = 200;
const DEFAULT_STEPS: u64 = 2400;
const TIERS: u64 = if cfg!(feature = "linux") { 2 } else { 1 };

/// The last one does not exist at first, so that a file can be renamed.
const PATHS: [Path; 3] = ["alpha.txt", "beta.txt", "gamma.txt"];

type Path = &'static str;
/// The text of each file that exists. Every line has a line end.
type Files = BTreeMap<Path, String>;

#[test]
fn the_three_rules_hold_when_commands_are_observed() {
    play_stories(false);
}

#[cfg(feature = "linux")]
#[test]
fn the_three_rules_hold_when_commands_are_supervised() {
    play_stories(true);
}

fn play_stories(supervise: bool) {
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse().expect(name));
    let first = setting("REFERENCE_SEED", 0);
    let stories = setting("REFERENCE_STEPS", DEFAULT_STEPS).div_ceil(TIERS * STEPS_IN_STORY);
    let mut tally = Tally::default();
    for seed in first..first + stories {
        let mut story = Story::new(seed, supervise, &mut tally);
        (0..STEPS_IN_STORY).for_each(|_| story.step());
    }
    println!("supervise = {supervise}, {} steps: {tally:?}", stories * STEPS_IN_STORY);
}
