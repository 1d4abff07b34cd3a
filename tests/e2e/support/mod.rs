//! The harness. A test makes a [`Project`], drives the binary through a [`Client`], and answers for
//! each agent's model through its [`Puppet`]. A [`Scene`] is all three, with the root mid-turn.

mod client;
mod inbox;
mod model;
mod project;
mod puppet;
mod reply;
mod request;
mod scene;
pub mod schema;
pub mod watched;

pub use client::{Client, RpcError, assert_fits, frame, input};
pub use model::Model;
pub use project::Project;
pub use puppet::Puppet;
pub use reply::{Reply, Stop};
pub use request::{Entry, Format, Request};
pub use scene::Scene;
pub use serde_json::{Value, json};

/// `line 1` to `line {count}`: a file with room for edits that do not overlap.
pub fn numbered_lines(count: usize) -> String {
    (1..=count).map(|number| format!("line {number}\n")).collect()
}

/// The arguments of `apply_patch`.
pub fn patch(hunks: &str) -> Value {
    json!({"patch": format!("*** Begin Patch\n{hunks}*** End Patch")})
}

/// The string that `value` must be.
#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("expected a string, found {value}"))
}

#[track_caller]
pub fn assert_has(text: &str, facts: &[&str]) {
    for fact in facts {
        assert!(text.contains(fact), "expected {fact:?} in:\n{text}");
    }
}

/// Asserts that a tool call worked.
#[track_caller]
pub fn assert_ok(output: &str) {
    assert!(!output.starts_with("Error:"), "the call failed: {output}");
}

/// Asserts that a tool call failed, and that its output names these facts.
#[track_caller]
pub fn assert_refused(output: &str, facts: &[&str]) {
    assert!(output.starts_with("Error:"), "the call did not fail: {output}");
    assert_has(output, facts);
}
