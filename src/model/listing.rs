//! Asks every usable provider for its models.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use serde_json::Value;

use super::Models;
use crate::protocol::{ModelInfo, ModelPage, PageParams, ProviderProblem, Result};

/// Where Anthropic, OpenRouter, vLLM and Groq give a model's window.
const WINDOW_FIELDS: [&str; 4] = ["max_input_tokens", "context_length", "max_model_len", "context_window"];

impl Models {
    /// In order of id. The default model is always among them.
    pub async fn list(&self, page: &PageParams) -> Result<ModelPage> {
        let after: Option<String> = page.after()?;
        let default = self.default_name();
        let providers = self.usable_providers();
        let lists = join_all(providers.iter().map(|provider| self.models_at(provider))).await;

        let mut problems = Vec::new();
        let mut ids = Vec::from_iter(default.map(String::from));
        for list in lists {
            match list {
                Ok(list) => ids.extend(list),
                Err(problem) => problems.push(problem),
            }
        }
        let describe = |id: String| ModelInfo {
            provider: id.split('/').next().unwrap_or_default().into(),
            is_default: default == Some(&id),
            context_window: self.resolve(Some(&id)).ok().and_then(|model| model.known_window()),
            id,
        };
        let rest = ids.into_iter().filter(|id| Some(id) > after.as_ref());
        let models: BTreeMap<_, _> = rest.map(|id| (id.clone(), describe(id))).collect();
        Ok(ModelPage { page: page.page(models), problems })
    }

    async fn models_at(&self, provider: &str) -> Result<Vec<String>, ProviderProblem> {
        let problem =
            |message: String, status| ProviderProblem { provider: provider.into(), message, status };
        let endpoint = self.endpoint(provider).map_err(|message| problem(message, None))?;
        let answer = endpoint
            .get(endpoint.format.models_path())
            .await
            .map_err(|failure| problem(failure.explain(&endpoint.describe(&failure)), failure.status))?;
        // Ollama's is null while it has no model.
        let list = answer.get("data").ok_or_else(|| {
            problem("the answer is no list of models. Check the provider's `base_url`.".into(), None)
        })?;
        let note = |model: &Value| {
            let id = model["id"].as_str()?;
            // Gemini lists its models under a prefix that requests do without.
            let id = format!(
                "{provider}/{}",
                id.strip_prefix("models/gemini").map_or(id.into(), |rest| format!("gemini{rest}"))
            );
            let window =
                WINDOW_FIELDS.iter().find_map(|field| model[field].as_u64().filter(|&tokens| tokens > 0));
            if let Some(window) = window {
                endpoint.windows.entry(id.clone()).or_insert(window);
            }
            Some(id)
        };
        Ok(list.as_array().into_iter().flatten().filter_map(note).collect())
    }
}
