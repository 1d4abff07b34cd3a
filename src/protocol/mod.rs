//! The plain types that cross the wire. This module is the one source of `schema/`.

mod agent_path;
mod check;
mod error;
mod event;
mod ids;
mod image;
mod item;
mod ledger;
pub mod method;
mod model;
mod page;
mod replacement;
mod thread;

pub use agent_path::AgentPath;
pub use check::*;
pub use error::{Error, ErrorKind, Result};
pub use event::*;
pub use ids::*;
pub use image::Image;
pub use item::*;
pub use ledger::*;
pub use model::*;
pub use page::{Page, PageParams};
pub use replacement::*;
pub use thread::*;

/// Declares wire structs: camelCase, with a schema.
macro_rules! wire {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "camelCase")]
        $item
    )*};
}
use wire;
