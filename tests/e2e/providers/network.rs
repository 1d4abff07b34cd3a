//! HTTPS with the system's certificates, and proxies.

use std::net::SocketAddr;
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;

use crate::support::*;

/// A name for loopback that is not exempt from the proxy.
const PROXIED_HOST: &str = "model.localhost";

/// A new authority's certificate, and a TLS server's settings with a certificate from it.
fn authority() -> (String, TlsAcceptor) {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "test authority");
    let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let (key, names) = (KeyPair::generate().unwrap(), ["127.0.0.1", PROXIED_HOST].map(String::from));
    let certificate = CertificateParams::new(names).unwrap().signed_by(&key, &issuer).unwrap();
    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate.into()], key.into());
    (issuer.pem(), Arc::new(config.unwrap()).into())
}

/// Puts TLS before the scripted model. As a proxy, it takes a `CONNECT` first.
fn front(runtime: &Runtime, model: &Model, tls: TlsAcceptor, is_proxy: bool) -> SocketAddr {
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let (address, model) = (listener.local_addr().unwrap(), model.address);
    runtime.spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let (mut socket, tls) = (BufReader::new(socket), tls.clone());
            tokio::spawn(async move {
                if is_proxy {
                    while socket.read_line(&mut String::new()).await? > 2 {}
                    socket.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
                }
                copy_bidirectional(&mut tls.accept(socket).await?, &mut TcpStream::connect(model).await?)
                    .await
            });
        }
    });
    address
}

fn trusting(project: Project, authority: &str, base_url: &str) -> Project {
    let file = project.home.join("authority.pem");
    std::fs::write(&file, authority).unwrap();
    project
        .env("SSL_CERT_FILE", file.to_str().unwrap())
        .config(&format!("providers.responses.base_url = '{base_url}'"))
}

#[test]
fn https_trusts_the_systems_authorities_and_no_other() {
    let runtime = Runtime::new().unwrap();
    let ((ours, tls), (other, _)) = (authority(), authority());
    let project = Project::new();
    let url = format!("https://{}/v1", front(&runtime, &project.model, tls, false));
    project.model.script(|_| Some(Reply::say("done")));
    let run = |project: &Project| project.command().args(["run", "go"]).output().unwrap();

    let project = trusting(project, &other, &url);
    assert_has(&String::from_utf8_lossy(&run(&project).stderr), &["certificate", "SSL_CERT_FILE"]);
    assert_eq!(project.model.request_count("/root"), 0);
    assert_eq!(run(&trusting(project, &ours, &url)).stdout, b"done\n");
}

#[test]
fn https_goes_through_the_proxy() {
    let (runtime, (authority, tls), project) = (Runtime::new().unwrap(), authority(), Project::new());
    let proxy = front(&runtime, &project.model, tls, true);
    // Without a `CONNECT` first, nothing answers at this address.
    let url = format!("https://{PROXIED_HOST}:{}/v1", proxy.port());
    Scene::of(trusting(project, &authority, &url).env("HTTPS_PROXY", &format!("http://{proxy}")))
        .end_turn("done");
}

#[test]
fn loopback_goes_round_the_proxy() {
    let proxy = Model::start();
    Scene::of(Project::new().env("HTTP_PROXY", &format!("http://{}", proxy.address))).end_turn("done");
}
