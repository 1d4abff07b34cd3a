//! Providers on all three formats, as the client sees them.

mod endpoints;
mod inputs;
mod network;
mod prompts;
mod reasoning;
mod streams;
mod windows;

use crate::support::*;

/// Waits for the root's turn to fail, for a reason that holds each of `facts`.
#[track_caller]
fn assert_fails(scene: &Scene, facts: &[&str]) {
    let turn = scene.client.turn_end(&scene.thread);
    assert_eq!(turn["status"], "errored", "{turn}");
    assert_has(text(&turn["reason"]), facts);
}

fn each_format() -> impl Iterator<Item = Scene> {
    Format::ALL.into_iter().map(|format| Scene::of(Project::new().format(format)))
}
