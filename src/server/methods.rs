//! The method table: every request of the protocol, and LSP's two that act on conflicts.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use jsonrpsee::types::{Id, Params};
use jsonrpsee::{ConnectionId, MethodCallback, RpcModule};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::diagnostics;
use super::message::{self, Request};
use crate::app::App;
use crate::protocol::method::*;
use crate::protocol::{ErrorKind, Result};

pub(super) struct Methods(RpcModule<App>);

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
        let call = move |params: Params<'static>, app, _| async move {
            let params =
                message::parse_params(params.as_str().unwrap_or_default()).map_err(message::error_object)?;
            let result = handle(params, app).await.map_err(message::error_object)?;
            // jsonrpsee's own writer checks a size limit for every token.
            serde_json::value::to_raw_value(&result)
                .map_err(|cause| message::error_object(ErrorKind::Internal.because(cause.to_string())))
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
        let call = callback(
            Id::Null,
            Params::new(Some(params.json())).into_owned(),
            ConnectionId(0),
            usize::MAX,
            Default::default(),
        );
        match AssertUnwindSafe(call).catch_unwind().await {
            // LSP allows negative ids, which jsonrpsee's type cannot hold, so the id goes in afterwards.
            Ok(response) => response.as_json().get().replacen("\"id\":null", &format!("\"id\":{id}"), 1),
            Err(_) => message::response(
                id,
                Err(ErrorKind::Internal.because(format!("{method} failed with an internal error"))),
            ),
        }
    }
}
