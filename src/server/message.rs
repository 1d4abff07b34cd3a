//! JSON-RPC envelopes. A message's kind follows from whether it has an `id` and a `method`.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::protocol::{Error, ErrorKind, Result};

pub(super) enum Message {
    Request(Request),
    Notification {
        method: String,
        params: Params,
    },
    /// With the result, or `None` for an error.
    Response {
        id: Value,
        result: Option<Box<RawValue>>,
    },
}

pub(super) struct Request {
    pub id: Value,
    pub method: String,
    pub params: Params,
}

pub(super) struct Params(Option<Box<RawValue>>);

impl Params {
    /// No params are an empty object, and so is `[]`, which is how Lua encodes one.
    pub fn json(&self) -> &str {
        self.0.as_deref().map(RawValue::get).filter(|json| *json != "[]").unwrap_or("{}")
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        parse_params(self.json())
    }
}

pub(super) fn parse_params<T: DeserializeOwned>(json: &str) -> Result<T> {
    if !json.starts_with('{') {
        return Err(Error::invalid("params must be one object"));
    }
    serde_json::from_str(json)
        .map_err(|cause| Error::invalid(format!("invalid params: {:.300}", cause.to_string())))
}

#[derive(Deserialize)]
struct Envelope {
    #[serde(default)]
    jsonrpc: Value,
    #[serde(default, deserialize_with = "present")]
    id: Option<Value>,
    method: Option<Value>,
    params: Option<Box<RawValue>>,
    #[serde(default, deserialize_with = "present")]
    result: Option<Box<RawValue>>,
    error: Option<Box<RawValue>>,
}

/// Tells a null from a missing member.
fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

impl Message {
    /// The error comes with the id to answer under.
    pub fn parse(body: &[u8]) -> Result<Self, (Value, Error)> {
        let invalid =
            |id: Option<Value>, why: &str| (id.unwrap_or_default(), ErrorKind::InvalidRequest.because(why));
        let is_object = body.trim_ascii_start().starts_with(b"{");
        let Some(Envelope { jsonrpc, id, method, params, result, error }) =
            is_object.then(|| serde_json::from_slice(body).ok()).flatten()
        else {
            return Err(match serde_json::from_slice::<&RawValue>(body) {
                Ok(_) => invalid(None, "a message must be one JSON-RPC object; batches are not supported"),
                Err(cause) => (Value::Null, ErrorKind::Parse.because(format!("invalid JSON: {cause}"))),
            });
        };
        match (id, method) {
            (Some(id), None) if result.is_some() || error.is_some() => {
                Ok(Self::Response { id, result: result.filter(|_| error.is_none()) })
            }
            (Some(id), _) if !id.is_string() && !id.is_number() => {
                Err(invalid(None, "`id` must be a number or a string"))
            }
            (id, _) if jsonrpc != "2.0" => Err(invalid(id, "`jsonrpc` must be \"2.0\"")),
            (Some(id), Some(Value::String(method))) => {
                Ok(Self::Request(Request { id, method, params: Params(params) }))
            }
            (None, Some(Value::String(method))) => Ok(Self::Notification { method, params: Params(params) }),
            (id, _) => Err(invalid(id, "`method` must be a string")),
        }
    }
}

pub(super) fn response(id: &Value, result: Result<Value>) -> String {
    match result {
        Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": error_object(error)}),
    }
    .to_string()
}

pub(super) fn error_object(Error { kind, message }: Error) -> jsonrpsee::types::ErrorObjectOwned {
    jsonrpsee::types::ErrorObject::owned(kind.code(), message, Some(json!({"kind": kind})))
}

pub(super) fn notification(method: &str, params: impl Serialize) -> String {
    json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string()
}
