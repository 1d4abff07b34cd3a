//! Turns `provider/model` into a [`Model`], from the config and the built-in providers.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Endpoint, Model};
use crate::config::{Api, Config, Provider};
use crate::protocol::{ErrorKind, Result};

/// Name, format, base URL and key variable.
const BUILT_IN: [(&str, Api, &str, Option<&str>); 6] = [
    ("anthropic", Api::Anthropic, "https://api.anthropic.com/v1", Some("ANTHROPIC_API_KEY")),
    ("deepseek", Api::Chat, "https://api.deepseek.com", Some("DEEPSEEK_API_KEY")),
    ("gemini", Api::Chat, "https://generativelanguage.googleapis.com/v1beta/openai", Some("GEMINI_API_KEY")),
    ("ollama", Api::Chat, "http://127.0.0.1:11434/v1", None),
    ("openai", Api::Responses, "https://api.openai.com/v1", Some("OPENAI_API_KEY")),
    ("openrouter", Api::Chat, "https://openrouter.ai/api/v1", Some("OPENROUTER_API_KEY")),
];

/// With no model named, the first of these whose key is set.
const DEFAULTS: [(&str, &str); 2] =
    [("ANTHROPIC_API_KEY", "anthropic/claude-sonnet-5-6"), ("OPENAI_API_KEY", "openai/gpt-5.6-terra")];

/// Every provider that this process may use. Agents on one provider share its connections.
pub struct Models {
    config: Arc<Config>,
    environment: fn(&str) -> Option<String>,
    endpoints: Mutex<HashMap<String, Arc<Endpoint>>>,
}

impl Models {
    pub fn new(config: Arc<Config>) -> Self {
        Self::with_environment(config, |variable| std::env::var(variable).ok())
    }

    pub(super) fn with_environment(config: Arc<Config>, environment: fn(&str) -> Option<String>) -> Self {
        Self { config, environment, endpoints: Mutex::default() }
    }

    /// The model called `name`, else the config's, else the default for a key that is set.
    pub fn resolve(&self, name: Option<&str>) -> Result<Model> {
        self.find(name).map_err(|problem| ErrorKind::Config.because(problem))
    }

    /// Every environment variable that may hold a provider's key.
    pub fn key_variables(&self) -> Vec<String> {
        let built_in = BUILT_IN.iter().filter_map(|(.., variable)| *variable);
        let configured =
            self.config.providers.values().filter_map(|provider| provider.api_key_env.as_deref());
        built_in.chain(configured).collect::<BTreeSet<_>>().into_iter().map(String::from).collect()
    }

    /// The config's model, else the default for a key that is set.
    pub fn default_name(&self) -> Option<&str> {
        let by_key =
            || DEFAULTS.iter().find(|(key, _)| self.variable(key).is_some()).map(|(_, model)| *model);
        self.config.model.as_deref().or_else(by_key)
    }

    /// The configured ones, the default model's, and those whose key is set. With none of these, Ollama.
    pub(super) fn usable_providers(&self) -> BTreeSet<&str> {
        let keyed = BUILT_IN.iter().filter(|(.., key)| key.is_some_and(|key| self.variable(key).is_some()));
        let usable: BTreeSet<_> = keyed
            .map(|(name, ..)| *name)
            .chain(self.config.providers.keys().map(String::as_str))
            .chain(self.default_name().and_then(|name| name.split('/').next()))
            .collect();
        if usable.is_empty() { ["ollama"].into() } else { usable }
    }

    fn find(&self, name: Option<&str>) -> Result<Model, String> {
        let name = name.or_else(|| self.default_name()).ok_or(
            "no model is chosen: set ANTHROPIC_API_KEY or OPENAI_API_KEY, or name a model such as \
             ollama/NAME with --model or as `model` in config.toml",
        )?;
        let Some((provider, _)) = name.split_once('/').filter(|(_, model)| !model.is_empty()) else {
            return Err(format!("{name:?} names no model: write provider/model, such as ollama/qwen3-coder"));
        };
        Ok(Model { name: name.into(), endpoint: self.endpoint(provider)? })
    }

    pub(super) fn endpoint(&self, provider: &str) -> Result<Arc<Endpoint>, String> {
        let mut endpoints = self.endpoints.lock();
        if !endpoints.contains_key(provider) {
            endpoints.insert(provider.into(), Arc::new(self.new_endpoint(provider)?));
        }
        Ok(endpoints[provider].clone())
    }

    fn new_endpoint(&self, name: &str) -> Result<Endpoint, String> {
        let Some(provider) = self.config.providers.get(name).cloned().or_else(|| built_in(name)) else {
            let configured = self.config.providers.keys().map(String::as_str);
            let known: BTreeSet<_> = BUILT_IN.iter().map(|(name, ..)| *name).chain(configured).collect();
            return Err(format!(
                "there is no provider {name:?}: use one of {}, or add it under [providers] in config.toml",
                Vec::from_iter(known).join(", ")
            ));
        };
        let key = provider.api_key_env.as_deref().map(|variable| self.key(variable)).transpose();
        key.and_then(|key| Endpoint::new(&provider, key))
            .map_err(|problem| format!("provider {name}: {problem}"))
    }

    fn key(&self, variable: &str) -> Result<String, String> {
        self.variable(variable).ok_or_else(|| {
            // Anything but a usual variable name may be a pasted key, so it is not quoted.
            if variable.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_')) {
                format!("the key is missing: set the environment variable {variable}")
            } else {
                "the key is missing: `api_key_env` must name an environment variable that holds it".into()
            }
        })
    }

    fn variable(&self, name: &str) -> Option<String> {
        (self.environment)(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }
}

fn built_in(name: &str) -> Option<Provider> {
    let (_, api, base_url, variable) = BUILT_IN.into_iter().find(|(known, ..)| *known == name)?;
    Some(Provider {
        api,
        base_url: base_url.into(),
        api_key_env: variable.map(String::from),
        context_window: None,
        max_output_tokens: None,
        stall_seconds: None,
    })
}
