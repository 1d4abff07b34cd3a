//! The transport to a streamable HTTP server.

use std::error::Error;

use reqwest::header::{HeaderName, HeaderValue};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};
use url::Url;

use crate::config::McpServer;
use crate::http::{client_for, is_loopback, root_cause};

type Transport = StreamableHttpClientTransport<reqwest::Client>;

/// Also says whether the server is on this machine.
pub fn transport(url: &str, config: &McpServer) -> Result<(Transport, bool), String> {
    let url = (Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https")))
        .ok_or("its `url` must be an http or https address")?;
    let mut settings = StreamableHttpClientTransportConfig::with_uri(url.as_str());
    if let Some(variable) = &config.bearer_token_env {
        let token = std::env::var(variable).ok().filter(|token| !token.trim().is_empty());
        let token = token
            .ok_or_else(|| format!("the variable that `bearer_token_env` names, {variable}, is not set"))?;
        settings = settings.auth_header(token.trim());
    }
    for (name, value) in &config.headers {
        let (Ok(name), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
            return Err(format!("its header `{name}` has a character that no header may have"));
        };
        value.set_sensitive(true);
        settings.custom_headers.insert(name, value);
    }
    let client = client_for(&url).build().map_err(|error| root_cause(&error))?;
    Ok((Transport::with_client(client, settings), is_loopback(&url)))
}

/// Why a transport failed, without the address.
pub fn cause(error: &(dyn Error + 'static)) -> String {
    match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::AuthRequired(_)) => {
            "HTTP 401. Check its `bearer_token_env` and `headers`".into()
        }
        Some(StreamableHttpError::InsufficientScope(_)) => "HTTP 403. Check what its token allows".into(),
        Some(StreamableHttpError::Client(error)) => root_cause(error),
        _ => root_cause(error),
    }
}
