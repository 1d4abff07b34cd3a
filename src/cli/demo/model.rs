//! A Chat Completions endpoint on loopback that has no mind of its own: it holds each request until
//! the story says what to reply.

use std::io;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::protocol::{Error, ErrorKind, Result};

/// Far more than any request of the story.
const MAX_REQUEST: u64 = 1 << 20;

pub struct Model {
    listener: TcpListener,
    /// Requests that came before the story got to them.
    held: Vec<Request>,
}

pub struct Request {
    agent: String,
    body: Value,
    stream: TcpStream,
}

impl Model {
    pub async fn start() -> Result<Self> {
        Ok(Self { listener: TcpListener::bind("127.0.0.1:0").await.map_err(broken)?, held: Vec::new() })
    }

    pub fn url(&self) -> Result<String> {
        Ok(format!("http://{}/v1", self.listener.local_addr().map_err(broken)?))
    }

    /// Waits for this agent's next request, which also shows that its last tool calls have ended.
    pub async fn request(&mut self, agent: &str) -> Result<Request> {
        loop {
            if let Some(at) = self.held.iter().position(|request| request.agent == agent) {
                return Ok(self.held.remove(at));
            }
            let (stream, _) = self.listener.accept().await.map_err(broken)?;
            // Whatever else connects, such as an editor that probes new ports, is hung up on.
            self.held.extend(Request::read(stream).await.ok());
        }
    }
}

impl Request {
    async fn read(mut stream: TcpStream) -> io::Result<Self> {
        let mut reader = BufReader::new((&mut stream).take(MAX_REQUEST));
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") && reader.read_until(b'\n', &mut head).await? > 0 {}
        let mut headers = [httparse::EMPTY_HEADER; 32];
        httparse::Request::new(&mut headers).parse(&head).map_err(io::Error::other)?;
        let header = |name: &str| {
            let found = headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
            String::from_utf8_lossy(found.map_or(&[], |header| header.value)).into_owned()
        };
        let mut body = Vec::new();
        let length = header("content-length").parse().map_err(io::Error::other)?;
        reader.take(length).read_to_end(&mut body).await?;
        Ok(Self { agent: header("x-warpweft-agent"), body: serde_json::from_slice(&body)?, stream })
    }

    /// What the runtime answered to the agent's last tool call.
    pub fn tool_output(&self) -> &str {
        let mut messages = self.body["messages"].as_array().into_iter().flatten();
        let output = messages.rfind(|message| message["role"] == "tool");
        output.and_then(|message| message["content"].as_str()).unwrap_or_default()
    }

    pub async fn call(self, calls: &[(&str, Value)]) -> Result<()> {
        let calls = calls.iter().enumerate().map(|(index, (name, arguments))| {
            let function = json!({"name": name, "arguments": arguments.to_string()});
            json!({"index": index, "id": uuid::Uuid::now_v7(), "type": "function", "function": function})
        });
        self.reply(json!({"tool_calls": calls.collect::<Vec<_>>()}), "tool_calls").await
    }

    pub async fn answer(self, text: &str) -> Result<()> {
        self.reply(json!({"content": text}), "stop").await
    }

    async fn reply(mut self, delta: Value, finish_reason: &str) -> Result<()> {
        // With no tokenizer, four bytes count as a token.
        let [input, output] = [&self.body, &delta].map(|json| json.to_string().len() / 4);
        let chunk = json!({
            "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}],
            "usage": {"prompt_tokens": input, "completion_tokens": output},
        });
        let response = format!(
            "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n\
             data: {chunk}\n\ndata: [DONE]\n\n"
        );
        self.stream.write_all(response.as_bytes()).await.map_err(broken)
    }
}

fn broken(cause: io::Error) -> Error {
    ErrorKind::Provider.because(format!("the scripted model on 127.0.0.1 failed: {cause}"))
}
