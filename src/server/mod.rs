//! `warpweft serve`: JSON-RPC on stdio with LSP's framing and lifecycle. No agent logic is here.

mod client;
mod diagnostics;
mod documents;
mod frames;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod message;
mod methods;
mod progress;
mod requests;
mod session;
mod writer;

use std::process::ExitCode;
use std::sync::Arc;

use futures_util::StreamExt;
use tokio_util::codec::FramedRead;

use self::client::Client;
use self::session::Session;
use crate::outbox::Outbox;

pub async fn serve() -> ExitCode {
    let client = Arc::new(Client::new(Outbox::default()));
    let mut writer = tokio::spawn(writer::write_all(client.clone()));
    let mut session = Session::new(client.clone());
    let mut frames = FramedRead::new(tokio::io::stdin(), frames::Frames::default());
    let read = async {
        while let Some(Ok(frame)) = frames.next().await {
            client.outbox.room().await;
            if let Some(code) = session.receive(frame).await {
                return code;
            }
        }
        ExitCode::SUCCESS
    };
    let code = tokio::select! {
        code = read => code,
        _ = &mut writer => ExitCode::SUCCESS,
    };
    client.hang_up();
    session.end().await;
    client.outbox.close_and_flush(writer).await;
    code
}
