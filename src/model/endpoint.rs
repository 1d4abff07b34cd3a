//! One provider's HTTP endpoint: its connections, its key, and the pause that it asked of everyone.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use dashmap::DashMap;
use parking_lot::Mutex;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Client, RequestBuilder, Response};
use serde_json::Value;
use tokio::time::{Instant, timeout};
use url::Url;

use super::body::Body;
use super::draft::Draft;
use super::failure::{Failure, Retry};
use super::format::{self, Format};
use super::{Progress, events};
use crate::config::Provider;
use crate::http::{client_for, root_cause};
use crate::protocol::AgentPath;

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_LOOKUP_BYTES: usize = 16 << 20;
/// A local model can take minutes to read a prompt.
const STALL_SECONDS: u32 = 600;
const MAX_ERROR_BYTES: usize = 64 << 10;
const MAX_REASON_CHARS: usize = 600;

pub struct Endpoint {
    pub format: &'static dyn Format,
    pub max_output_tokens: Option<u64>,
    pub context_window: Option<u64>,
    /// The windows that the provider has told of, by `provider/model`.
    pub windows: DashMap<String, u64>,
    /// True for a server on plain HTTP with no key, until it turns out to be another.
    pub may_be_ollama: AtomicBool,
    /// Ends with a slash.
    url: Url,
    headers: HeaderMap,
    key: Option<String>,
    key_variable: Option<String>,
    stall: Duration,
    /// Built by the first request.
    client: OnceLock<reqwest::Result<Client>>,
    held_until: Mutex<Option<Instant>>,
}

impl Endpoint {
    /// The error says what to fix in the provider's settings.
    pub fn new(provider: &Provider, key: Option<String>) -> Result<Self, String> {
        let format = format::of(provider.api);
        let mut url = Url::parse(&provider.base_url)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or("`base_url` must be an http or https address, such as http://127.0.0.1:11434/v1")?;
        url.set_path(&format!("{}/", url.path().trim_end_matches('/')));

        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        for (name, value) in format.headers() {
            headers.insert(*name, HeaderValue::from_static(value));
        }
        if let Some(key) = &key {
            let mut bearer = HeaderValue::try_from(format!("Bearer {key}"))
                .map_err(|_| "the key holds a line break or another control character")?;
            bearer.set_sensitive(true);
            headers.insert(AUTHORIZATION, bearer);
        }
        Ok(Self {
            format,
            max_output_tokens: provider.max_output_tokens,
            context_window: provider.context_window,
            windows: DashMap::new(),
            may_be_ollama: AtomicBool::new(url.scheme() == "http" && key.is_none()),
            url,
            headers,
            key,
            key_variable: provider.api_key_env.clone(),
            stall: Duration::from_secs(provider.stall_seconds.map_or(STALL_SECONDS, u32::from).into()),
            client: OnceLock::new(),
            held_until: Mutex::new(None),
        })
    }

    /// What is left of the pause that the provider asked for.
    pub fn held_for(&self) -> Option<Duration> {
        let until = (*self.held_until.lock())?;
        Some(until - Instant::now()).filter(|left| !left.is_zero())
    }

    /// Sends the request once, and reads the response into `draft`.
    pub async fn attempt(
        &self,
        body: Body,
        agent: &AgentPath,
        draft: &mut Draft,
        progress: &mut dyn Progress,
    ) -> Result<(), Failure> {
        let request = self
            .client()?
            .post(self.url_of(self.format.path()))
            .header(ACCEPT, "text/event-stream")
            .header("x-warpweft-agent", agent.as_str())
            .header(CONTENT_LENGTH, body.len())
            .body(body);
        let response =
            timeout(self.stall, self.send(request)).await.map_err(|_| events::stalled(self.stall))??;
        let is_other = |kind: &HeaderValue| !kind.as_bytes().starts_with(b"text/event-stream");
        let is_no_stream = response.headers().get(CONTENT_TYPE).is_some_and(is_other);
        match events::read(response.bytes_stream(), self.format, self.stall, draft, progress).await {
            Err(_) if is_no_stream && draft.is_empty() => Err(Retry::Never
                .because("the response is no event stream")
                .advise("Check the provider's `base_url` and `api`")),
            outcome => outcome,
        }
    }

    /// The JSON at `path`, which is relative to the base URL.
    pub async fn get(&self, path: &str) -> Result<Value, Failure> {
        let request = self.client()?.get(self.url_of(path));
        let fetch = async { Ok::<_, Failure>(start_of(self.send(request).await?, MAX_LOOKUP_BYTES).await) };
        let late = |_| Retry::Never.because(format!("no answer within {} s", LOOKUP_TIMEOUT.as_secs()));
        serde_json::from_slice(&timeout(LOOKUP_TIMEOUT, fetch).await.map_err(late)??).map_err(|_| {
            Retry::Never.because("the answer is no JSON").advise("Check the provider's `base_url`")
        })
    }

    /// The cause of `failure` on one short line, without the key or control characters.
    pub fn describe(&self, failure: &Failure) -> String {
        let cause = match &self.key {
            Some(key) => &failure.cause.replace(key, "[key]"),
            None => &failure.cause,
        };
        let words =
            cause.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
        Vec::from_iter(words).join(" ").chars().take(MAX_REASON_CHARS).collect()
    }

    /// Keeps the base URL's query, which a gateway may need.
    fn url_of(&self, path: &str) -> Url {
        let mut url = self.url.join(path).expect("an http address takes any relative path");
        if url.query().is_none() {
            url.set_query(self.url.query());
        }
        url
    }

    fn client(&self) -> Result<&Client, Failure> {
        let build = || client_for(&self.url).default_headers(self.headers.clone()).build();
        self.client.get_or_init(build).as_ref().map_err(|error| {
            Retry::Never
                .because(root_cause(error))
                .advise("Check the system's certificates and proxy settings")
        })
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, Failure> {
        let response = request.send().await.map_err(|error| self.unanswered(error))?;
        if response.status().is_success() {
            return Ok(response);
        }
        let (status, headers) = (response.status(), response.headers().clone());
        let text = start_of(response, MAX_ERROR_BYTES).await;
        let text = String::from_utf8_lossy(&text);
        let failure = Failure::status(status, &headers, &text, self.key_variable.as_deref());
        if let Retry::After(pause) = failure.retry {
            let mut until = self.held_until.lock();
            *until = until.max(Some(Instant::now() + pause));
        }
        Err(failure)
    }

    fn unanswered(&self, error: reqwest::Error) -> Failure {
        // The rest of the address may hold a password.
        let origin = self.url.origin().ascii_serialization();
        let could_not_connect = error.is_connect();
        let cause = root_cause(&error.without_url());
        if could_not_connect && cause.contains("certificate") {
            Retry::Never
                .because(format!("cannot trust {origin}: {cause}"))
                .advise("Add its authority to the system's certificates, or name their file in SSL_CERT_FILE")
        } else if could_not_connect {
            Retry::Briefly
                .because(format!("cannot connect to {origin}: {cause}"))
                .advise("Check that the server is running and reachable, and the provider's `base_url`")
        } else {
            Retry::WithBackoff.because(format!("{origin} did not answer: {cause}"))
        }
    }
}

/// The body, or as much of it as arrives before an error or the limit.
async fn start_of(mut response: Response, limit: usize) -> Vec<u8> {
    let mut body = Vec::new();
    while body.len() < limit
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    body
}
