//! Why an attempt failed, whether another may succeed, and what the user can do about it.

use std::time::{Duration, SystemTime};

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::entry::Extra;
use super::overflow::Overflow;
use crate::protocol::{Error, ErrorKind};

/// A provider that asks for a longer pause fails the request instead.
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

/// OpenAI's error codes and Anthropic's error types for trouble that passes.
const PASSING: [&str; 6] = [
    "server_error",
    "rate_limit_exceeded",
    "api_error",
    "overloaded_error",
    "rate_limit_error",
    "timeout_error",
];

/// A signature holds only for the account, instructions, tools and history that it was made with.
const REFUSED: [(&str, Extra); 4] = [
    ("signature", Extra::Opaque),
    ("encrypted content", Extra::Opaque),
    ("redacted_thinking", Extra::Opaque),
    ("image", Extra::Images),
];

#[derive(Debug)]
pub struct Failure {
    /// May quote the provider, and so a key: `Endpoint::describe` makes it fit to show.
    pub cause: String,
    pub retry: Retry,
    /// The HTTP status, if the provider answered with one that is no success.
    pub status: Option<u16>,
    pub overflow: Option<Overflow>,
    /// What the provider may have objected to.
    pub refused: Option<Extra>,
    advice: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Retry {
    Never,
    /// Nobody answered, or the answer was empty, which is most often a mistake that the user should hear of soon.
    Briefly,
    WithBackoff,
    /// The provider said how long to wait.
    After(Duration),
}

impl Retry {
    /// How many retries a request may have had for this failure to get another.
    pub fn limit(self) -> u32 {
        match self {
            Self::Never => 0,
            Self::Briefly => 2,
            Self::WithBackoff | Self::After(_) => 5,
        }
    }

    pub fn because(self, cause: impl Into<String>) -> Failure {
        Failure {
            cause: cause.into(),
            retry: self,
            status: None,
            overflow: None,
            refused: None,
            advice: None,
        }
    }
}

impl Failure {
    pub fn advise(self, advice: impl Into<String>) -> Self {
        Self { advice: Some(advice.into()), ..self }
    }

    pub fn overflow(cause: String, overflow: Overflow) -> Self {
        Self { overflow: Some(overflow), ..Retry::Never.because(cause) }
    }

    /// An HTTP response that is no success.
    pub fn status(status: StatusCode, headers: &HeaderMap, body: &str, key_variable: Option<&str>) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        // Gemini wraps its error in a list.
        let json = json.get(0).unwrap_or(&json);
        let error = json.get("error").unwrap_or(json);
        let text = message(error).unwrap_or(body);
        let text = if text.is_empty() { status.canonical_reason().unwrap_or("no message") } else { text };
        let cause = format!("HTTP {}: {text}", status.as_u16());
        let too_many_bytes = (status == StatusCode::PAYLOAD_TOO_LARGE).then_some(Overflow { window: None });
        if let Some(overflow) = Overflow::find(text).or_else(|| Overflow::find(body)).or(too_many_bytes) {
            return Self::overflow(cause, overflow);
        }
        let mut failure = match pause(headers) {
            _ if !passes(status.as_u16().into()) || error["code"] == "insufficient_quota" => {
                Retry::Never.because(cause)
            }
            Some(pause) if pause > LONGEST_PAUSE => {
                Retry::Never.because(cause).advise(format!("Try again in {} minutes", pause.as_secs() / 60))
            }
            Some(pause) => Retry::After(pause).because(cause),
            None => Retry::WithBackoff.because(cause),
        };
        failure.status = Some(status.as_u16());
        // Local servers answer 500 to an image that their model cannot take, and OpenRouter 404.
        if matches!(status.as_u16(), 400 | 404 | 422 | 500) {
            let body = body.to_lowercase();
            failure.refused =
                REFUSED.into_iter().find(|(word, _)| body.contains(word)).map(|(_, extra)| extra);
        }
        match (status.as_u16(), key_variable) {
            (300..400, _) => {
                failure.advise("Redirects are not followed: set `base_url` to the final address")
            }
            (400 | 422, _) => failure.advise("Check the model's name and limits, and that it can call tools"),
            (401 | 403, Some(variable)) => {
                failure.advise(format!("Check the key in {variable}, and that it may use this model"))
            }
            (401 | 403, None) => failure.advise("Set the provider's `api_key_env` in config.toml"),
            (404 | 405, _) => {
                failure.advise("Check the model's name, and the provider's `base_url` and `api`")
            }
            _ => failure,
        }
    }

    /// An error object inside a stream.
    pub fn reported(error: &Value) -> Self {
        let passing = [&error["code"], &error["type"]].into_iter().any(|code| {
            code.as_u64().is_some_and(passes) || code.as_str().is_some_and(|code| PASSING.contains(&code))
        });
        let retry = if passing { Retry::WithBackoff } else { Retry::Never };
        let cause = message(error).map_or_else(|| format!("the response failed: {error}"), String::from);
        match Overflow::find(&error.to_string()) {
            Some(overflow) => Self::overflow(cause, overflow),
            None => retry.because(cause),
        }
    }

    /// `reason` is the cause, made fit to show.
    pub fn into_error(self, model: &str, reason: &str) -> Error {
        let kind = if self.overflow.is_some() { ErrorKind::ContextOverflow } else { ErrorKind::Provider };
        kind.because(format!("{model}: {}", self.explain(reason)))
    }

    pub fn explain(&self, reason: &str) -> String {
        match &self.advice {
            Some(advice) => format!("{}. {advice}.", reason.trim_end_matches('.')),
            None => reason.into(),
        }
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Retry::WithBackoff.because(format!("the stream held a malformed event ({error})"))
    }
}

/// Whether the trouble that this status stands for goes away by itself.
fn passes(status: u64) -> bool {
    matches!(status, 408 | 409 | 429 | 500..600)
}

fn message(error: &Value) -> Option<&str> {
    error.get("message").unwrap_or(error).as_str()
}

/// `Retry-After` is seconds or a date. OpenAI also sends it in milliseconds.
fn pause(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let span = |name, per_second: f64| {
        Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? / per_second).ok()
    };
    span("retry-after-ms", 1000.0).or_else(|| span("retry-after", 1.0)).or_else(|| {
        let date = httpdate::parse_http_date(header("retry-after")?).ok()?;
        Some(date.duration_since(SystemTime::now()).unwrap_or_default())
    })
}
