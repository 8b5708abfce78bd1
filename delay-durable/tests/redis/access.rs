//! Passwords, users, databases, prefixes and TLS.

use delay_durable::store::Store;
use delay_durable::{Clock, Error, redis::RedisStore};
use delay_redis_rig::{Server, TlsServer};

use crate::support::*;

fn with_login(server: &Server, login: &str) -> String {
    format!("redis://{login}@127.0.0.1:{}", server.port())
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_password_is_used_and_never_shown() {
    let mut server = Server::start(&["appendonly yes", "requirepass hunter/2"]);
    let url = with_login(&server, ":hunter%2F2");
    let store = open(&format!("{url}?timeout=3s")).await;
    assert_works(&store).await;

    let mut shown = vec![format!("{store:?}")];
    for (url, cause) in [
        (server.url(), "put :PASSWORD@"),
        (with_login(&server, ":hunter3"), "did not accept"),
        (with_login(&server, "hunter:hunter"), "did not accept"),
        (format!("{url}/99"), "database"),
    ] {
        let reason = refusal(&url).await;
        assert!(reason.contains(cause), "{reason}");
        shown.push(reason);
    }
    let missing = RedisStore::open(&format!("{url}/1"), false, Clock::default()).await;
    shown.push(format!("{:?}", missing.unwrap_err()));
    server.kill();
    shown.push(format!("{:?}", try_open(&url).await.unwrap_err()));
    shown.push(format!("{:?}", store.stats(QUEUE).await.unwrap_err()));
    assert!(!shown.concat().contains("hunter"), "{shown:?}");
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn the_documented_acl_is_enough() {
    let docs = include_str!("../../../docs/redis.md");
    let rule = docs
        .lines()
        .find(|line| line.starts_with("ACL SETUSER"))
        .unwrap();
    let server = Server::durable();
    let replica = server.replica();
    server.run(rule);

    let store = open(&format!("{}/2", with_login(&server, "app:PASSWORD"))).await;
    let mut hints = store.watch(QUEUE);
    tokio::time::timeout(PATIENCE, hints.changed())
        .await
        .unwrap()
        .unwrap();
    assert_works(&store).await;
    assert_eq!(store.queues().await.unwrap(), [QUEUE]);
    assert_eq!(server.query::<Vec<redis::Value>>("ACL LOG"), []);
    drop(replica);
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_user_who_may_not_publish_loses_only_hints() {
    let server = Server::durable();
    server.run("ACL SETUSER app on >pw ~* resetchannels +@all");
    assert_works(&open(&with_login(&server, "app:pw")).await).await;
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_denial_says_so_without_naming_the_user() {
    let server = Server::durable();
    server.run("ACL SETUSER hunter on >pw ~* +@all -hlen");
    let reason = refusal(&with_login(&server, "hunter:pw")).await;
    assert!(
        reason.contains("no permissions to run") && !reason.contains("hunter"),
        "{reason}"
    );
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_user_who_may_not_read_info_must_accept_the_risk() {
    let server = Server::durable();
    server.run("ACL SETUSER app on >pw ~* &* +@all -info");
    let url = with_login(&server, "app:pw");
    assert!(refusal(&url).await.contains("+info"));
    assert_works(&open(&format!("{url}?accept-data-loss=true")).await).await;
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn databases_and_prefixes_are_separate_stores() {
    let server = Server::durable();
    let places = ["", "/1", "?prefix=shop", "/1?prefix=shop"];
    for place in places {
        put(
            &open(&format!("{}{place}", server.url())).await,
            message(&format!("at {place}")),
        )
        .await
        .unwrap();
    }
    for place in places {
        let store = open(&format!("{}{place}", server.url())).await;
        assert_eq!(drain(&store).await, [format!("at {place}")]);
    }
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn tls_checks_the_server_and_presents_a_certificate() {
    let tls = TlsServer::start();
    let [ca, cert, key] = ["ca.pem", "leaf.pem", "leaf.key"].map(|name| tls.file(name));
    let (ca, cert, key) = (ca.display(), cert.display(), key.display());
    let url = format!(
        "rediss://127.0.0.1:{}?tls-cert={cert}&tls-key={key}",
        tls.tls_port
    );
    assert_works(&open(&format!("{url}&tls-ca={ca}")).await).await;

    let untrusted = try_open(&url).await.unwrap_err().to_string();
    assert!(
        untrusted.ends_with("certificate: UnknownIssuer"),
        "{untrusted}"
    );
    let not_a_certificate = try_open(&format!("{url}&tls-ca={key}")).await.unwrap_err();
    assert!(matches!(not_a_certificate, Error::Invalid(text) if text.contains("leaf.key")));
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_url_that_does_not_suit_the_port_gets_the_likely_cause() {
    let tls = TlsServer::start();
    let (plain, secure) = (tls.server.port(), tls.tls_port);
    let ca = tls.file("ca.pem");
    for (url, cause) in [
        (
            format!("rediss://127.0.0.1:{secure}?tls-ca={}", ca.display()),
            "add tls-cert",
        ),
        (
            format!("rediss://127.0.0.1:{plain}?timeout=3s"),
            "speaks TLS",
        ),
        (format!("redis://127.0.0.1:{secure}"), "rediss://"),
        (format!("redis://:pw@127.0.0.1:{secure}"), "rediss://"),
        (
            format!("redis+sentinel://127.0.0.1:{plain}/main"),
            "not a Sentinel",
        ),
    ] {
        let error = try_open(&url).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{url}: {error}");
    }
}
