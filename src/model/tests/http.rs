//! Requests to a scripted server on a real socket.

use std::collections::VecDeque;

use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use super::*;

/// Answers each request with the next raw response.
#[derive(Default)]
struct Script {
    responses: VecDeque<String>,
    heads: Vec<String>,
    connections: usize,
}

async fn serve(responses: impl IntoIterator<Item = String>) -> (Provider, Arc<Mutex<Script>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1/", listener.local_addr().unwrap());
    let script =
        Arc::new(Mutex::new(Script { responses: responses.into_iter().collect(), ..Script::default() }));
    let shared = script.clone();
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            shared.lock().connections += 1;
            tokio::spawn(answer(BufReader::new(socket), shared.clone()));
        }
    });
    (provider(Api::Chat, &url, Some("KEY")), script)
}

async fn answer(mut socket: BufReader<TcpStream>, script: Arc<Mutex<Script>>) -> Option<()> {
    loop {
        let mut head = String::new();
        while socket.read_line(&mut head).await.ok()? > 2 {}
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "))?;
        let mut body = vec![0; length.parse().unwrap()];
        socket.read_exact(&mut body).await.ok()?;
        serde_json::from_slice::<Value>(&body).unwrap();
        script.lock().heads.push(head);
        let response = script.lock().responses.pop_front()?;
        socket.write_all(response.as_bytes()).await.ok()?;
    }
}

fn response(status: u16, header: &str, body: &str) -> String {
    format!("HTTP/1.1 {status} X\r\n{header}\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}

fn says(text: &str, end: &str) -> String {
    response(200, "content-type: text/event-stream", &(sse(&[chat_delta(json!({ "content": text }))]) + end))
}

const DONE: &str = "data: [DONE]\n\n";

async fn ask(model: &Model, text: &str) -> (Result<Reply>, Heard) {
    let (model, history) = (model.clone(), user(text));
    let task = tokio::spawn(async move {
        let (agent, root) = (&AgentPath::root(), ThreadId::generate());
        let mut heard = Heard::default();
        let request = Request { instructions: "", tools: &[], history: &history, agent, root, effort: None };
        (model.respond(request, &mut heard).await, heard)
    });
    task.await.unwrap()
}

fn model(provider: Provider) -> Model {
    models(provider).resolve(Some("p/m")).unwrap()
}

#[tokio::test]
async fn small_and_large_requests_share_one_connection_and_state_their_length() {
    let (provider, script) = serve([says("Hi", DONE), says("Hi", DONE)]).await;
    let model = model(provider);
    for text in ["x".repeat(3 * body::CHUNK), "x".into()] {
        assert_eq!(outline(&ask(&model, &text).await.0.unwrap()), ["answer Hi"]);
    }
    let script = script.lock();
    assert_eq!(script.connections, 1);
    for head in &script.heads {
        for line in [
            "POST /v1/chat/completions HTTP/1.1",
            "x-warpweft-agent: /root",
            "authorization: Bearer sk-secret",
        ] {
            assert!(head.lines().any(|sent| sent == line), "{head}");
        }
        assert!(!head.contains("chunked"));
    }
}

/// Never sends the end that it promised.
fn stalls_after(text: &str) -> String {
    let whole = says(text, DONE);
    whole.strip_suffix(DONE).unwrap().into()
}

#[tokio::test]
async fn a_retry_after_a_stall_repeats_no_text() {
    for (second, shown) in [("Héllo", "Héllo"), ("Hè, other words", "Hé")] {
        let (provider, _) = serve([stalls_after("Hé"), says(second, DONE)]).await;
        let (reply, heard) =
            ask(&model(Provider { stall_seconds: 1.try_into().ok(), ..provider }), "Go").await;
        let reply = reply.unwrap();
        assert_eq!(outline(&reply), [format!("answer {second}")]);
        assert!(heard.deltas.iter().all(|(id, ..)| *id == reply.items[0].id));
        assert_eq!(heard.text_of(reply.items[0].id), shown);
        assert_eq!(heard.retries[0].2, "the provider sent nothing for 1 s");
    }
}

#[tokio::test]
async fn passing_failures_are_retried_five_times() {
    let failures = [408, 409, 429, 500, 529, 503].map(|status| response(status, "retry-after: 0", "busy"));
    let (provider, _) = serve(failures.into_iter().chain([says("Cut", ""), says("Hi", DONE)])).await;
    let model = model(provider);
    let (reply, heard) = ask(&model, "Go").await;
    assert_eq!(reply.unwrap_err().message, "p/m: HTTP 503: busy");
    assert_eq!(Vec::from_iter(heard.retries.iter().map(|(attempt, ..)| *attempt)), [1, 2, 3, 4, 5]);

    let (reply, heard) = ask(&model, "Go").await;
    assert_eq!(outline(&reply.unwrap()), ["answer Hi"]);
    assert_eq!(heard.retries[0].2, "the stream stopped before its end marker");
}

#[tokio::test]
async fn retry_after_holds_every_model_of_the_provider() {
    let in_five_minutes = httpdate::fmt_http_date(std::time::SystemTime::now() + Duration::from_secs(300));
    for header in [
        "retry-after: 300".into(),
        "retry-after-ms: 300000".into(),
        format!("retry-after: {in_five_minutes}"),
    ] {
        let (provider, script) = serve([response(429, &header, "")]).await;
        let models = models(provider);
        let [first, second] = ["p/a", "p/b"].map(|name| models.resolve(Some(name)).unwrap());
        let (agent, mut heard) = (&AgentPath::root(), Heard::default());
        let mut body = body::Body::default();
        body.push("{}");
        first.endpoint.attempt(body, agent, &mut Draft::default(), &mut heard).await.unwrap_err();

        let request = Request {
            instructions: "",
            tools: &[],
            history: &[],
            agent,
            root: ThreadId::generate(),
            effort: None,
        };
        assert!(futures_util::FutureExt::now_or_never(second.respond(request, &mut heard)).is_none());
        assert!(heard.retries[0].1 > Duration::from_secs(200));
        assert_eq!(script.lock().heads.len(), 1);
    }
}

#[tokio::test]
async fn a_refused_request_fails_at_once_with_the_fix_and_without_the_key() {
    let error = r#"{"error":{"message":"Not\n\u001bsk-secret."}}"#;
    for (status, header, body, expected) in [
        (400, "a: b", &*format!("[{error}]"), "HTTP 400: Not [key]. Check the model's name and limits"),
        (401, "a: b", error, "HTTP 401: Not [key]. Check the key in KEY"),
        (403, "retry-after: 0", error, "HTTP 403: Not [key]. Check the key in KEY"),
        (404, "a: b", "", "HTTP 404: Not Found. Check the model's name, and the provider's `base_url`"),
        (307, "location: /elsewhere", "", "Redirects are not followed"),
        (429, "retry-after: 7200", error, "Try again in 120 minutes"),
        (200, "content-type: text/html", "<html>", "no event stream. Check the provider's `base_url`"),
    ] {
        let (provider, script) = serve([response(status, header, body)]).await;
        let message = ask(&model(provider), "Go").await.0.unwrap_err().message;
        assert!(message.contains(expected), "{message}");
        assert_eq!(script.lock().heads.len(), 1);
    }
}

#[tokio::test]
async fn a_refused_connection_says_what_to_check() {
    let not_listening = TcpSocket::new_v4().unwrap();
    not_listening.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = not_listening.local_addr().unwrap();
    let (reply, heard) =
        ask(&model(provider(Api::Chat, &format!("http://me:secret@{address}"), None)), "Go").await;
    let message = reply.unwrap_err().message;
    assert!(message.starts_with(&format!("p/m: cannot connect to http://{address}: ")), "{message}");
    assert!(message.contains("Check that the server is running"));
    assert_eq!(heard.retries.len(), 2);
}
