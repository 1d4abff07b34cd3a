//! The method table: every request of the protocol, and LSP's two that act on conflicts.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};

use futures_util::FutureExt;
use jsonrpsee::types::{ErrorObjectOwned, Id, Params};
use jsonrpsee::{ConnectionId, Extensions, MethodCallback, RpcModule};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::diagnostics;
use super::message::{self, Request};
use crate::app::App;
use crate::protocol::method::*;
use crate::protocol::{ErrorKind, Result};

pub(super) struct Methods(RpcModule<App>);

/// A call's result as JSON. It travels beside jsonrpsee's response, which would parse it all again.
type Encoded = Arc<OnceLock<String>>;

impl Methods {
    pub fn new(app: Arc<App>) -> Self {
        let mut methods = Self(RpcModule::from_arc(app));
        macro_rules! register {
            ($($name:literal: $params:ty => $result:ty,)*) => {
                $(methods.add($name, |params: $params, app| async move { app.call(params).await });)*
            };
        }
        crate::client_methods!(register);
        methods.add("textDocument/codeAction", diagnostics::code_actions);
        methods.add("workspace/executeCommand", diagnostics::execute_command);
        methods
    }

    fn add<P, R, F>(&mut self, name: &'static str, handle: fn(P, Arc<App>) -> F)
    where
        P: DeserializeOwned + Send + 'static,
        R: Serialize + 'static,
        F: Future<Output = Result<R>> + Send + 'static,
    {
        let call = move |params: Params<'static>, app, extensions: Extensions| async move {
            let params =
                message::parse_params(params.as_str().unwrap_or_default()).map_err(message::error_object)?;
            let result = handle(params, app).await.map_err(message::error_object)?;
            let json = serde_json::to_string(&result)
                .map_err(|cause| message::error_object(ErrorKind::Internal.because(cause.to_string())))?;
            extensions.get::<Encoded>().map(|encoded| encoded.set(json));
            Ok::<_, ErrorObjectOwned>(())
        };
        self.0.register_async_method(name, call).expect("method names are distinct");
    }

    /// The encoded response.
    pub async fn call(&self, Request { id, method, params }: &Request) -> String {
        let Some(MethodCallback::Async(callback)) = self.0.method(method) else {
            return message::response(
                id,
                Err(ErrorKind::MethodNotFound.because(format!("there is no method `{method:.100}`"))),
            );
        };
        let (encoded, mut extensions) = (Encoded::default(), Extensions::new());
        extensions.insert(encoded.clone());
        let params = Params::new(Some(params.json())).into_owned();
        let call = callback(Id::Null, params, ConnectionId(0), usize::MAX, extensions);
        match (AssertUnwindSafe(call).catch_unwind().await, encoded.get()) {
            (Ok(_), Some(result)) => format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#),
            // LSP allows negative ids, which jsonrpsee's type cannot hold, so the id goes in afterwards.
            (Ok(refusal), None) => {
                refusal.as_json().get().replacen("\"id\":null", &format!("\"id\":{id}"), 1)
            }
            (Err(_), _) => message::response(
                id,
                Err(ErrorKind::Internal.because(format!("{method} failed with an internal error"))),
            ),
        }
    }
}
