//! Models, and how hard they think.

use super::{Page, wire};

wire! {
    /// How much a model reasons. A model that lacks a level gets its nearest one.
    #[derive(Copy, Eq, clap::ValueEnum)]
    pub enum Effort {
        None,
        Low,
        Medium,
        High,
        Max,
    }

    pub struct ModelInfo {
        /// `provider/model`.
        pub id: String,
        pub provider: String,
        /// Whether a thread that names no model uses it.
        pub is_default: bool,
        /// In tokens, where it is known.
        pub context_window: Option<u64>,
    }

    /// Why a provider's models are not listed.
    pub struct ProviderProblem {
        pub provider: String,
        pub message: String,
        /// The HTTP status, if it refused. A server that has no list of models may still run them.
        pub status: Option<u16>,
    }

    pub struct ModelPage {
        #[serde(flatten)]
        pub page: Page<ModelInfo>,
        pub problems: Vec<ProviderProblem>,
    }
}
