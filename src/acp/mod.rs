//! `warpweft acp`: the Agent Client Protocol on stdio. No agent logic is here.
//!
//! A session is a thread, under the same id. The connection reads nothing while a handler runs, so
//! whatever may wait for the client's answer runs in a task.

mod approval;
mod commands;
mod content;
mod editor;
mod events;
mod folder;
mod replay;
mod sessions;
mod show;
mod wire;

use std::process::ExitCode;

use agent_client_protocol::v1::{self, schema as acp};
use agent_client_protocol::{self as sdk, on_receive_notification, on_receive_request};

use self::sessions::Sessions;
use crate::outbox::Outbox;
use crate::protocol::{Error, ErrorKind};

type Connection = v1::ConnectionTo<sdk::Client>;

pub async fn serve() -> ExitCode {
    let output = Outbox::default();
    let mut writer = tokio::spawn(wire::write_all(output.clone()));
    let sessions = &Sessions::new(output.clone());
    let connection = sdk::Agent
        .v1()
        .on_receive_request(
            async |request: acp::InitializeRequest, reply, _| reply.respond(sessions.initialize(request)),
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: acp::NewSessionRequest, reply, client| match sessions.start(request, client).await
            {
                Ok((folder, root)) => {
                    reply.respond(acp::NewSessionResponse::new(root.to_string()))?;
                    folder.greet(root).await;
                    Ok(())
                }
                Err(error) => reply.respond_with_error(failure(error)),
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: acp::LoadSessionRequest, reply, client| {
                reply.respond_with_result(sessions.load(request, client).await.map_err(failure))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: acp::ListSessionsRequest, reply, _| {
                reply.respond_with_result(sessions.list(request).await.map_err(failure))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: acp::PromptRequest, reply, _| match sessions.find(&request.session_id) {
                Ok((folder, thread)) => {
                    folder.prompt(thread, request.prompt, reply).await;
                    Ok(())
                }
                Err(error) => reply.respond_with_error(failure(error)),
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async |cancel: acp::CancelNotification, _| {
                if let Ok((folder, thread)) = sessions.find(&cancel.session_id) {
                    folder.cancel(thread);
                }
                Ok(())
            },
            on_receive_notification!(),
        )
        .connect_to(wire::lines(output.clone()));
    let outcome = tokio::select! {
        outcome = connection => outcome,
        _ = &mut writer => Ok(()),
    };
    sessions.end().await;
    output.close_and_flush(writer).await;
    outcome.map_or_else(
        |cause| {
            tracing::error!("the connection failed: {cause}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// ACP has none of LSP's codes, and its own -32002 means "not found".
fn failure(Error { kind, message }: Error) -> sdk::Error {
    let code = match kind {
        ErrorKind::Parse | ErrorKind::InvalidRequest | ErrorKind::InvalidParams => kind.code(),
        ErrorKind::NotFound => -32002,
        _ => ErrorKind::Internal.code(),
    };
    sdk::Error::new(code, message)
}
