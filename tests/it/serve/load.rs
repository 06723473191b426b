//! Concurrent clients, a full queue, clients that leave, and shutdown.

use std::net::TcpStream;

use serde_json::{Value, json};

use super::server::{Reply, Server};
use super::{noul, ticket};

/// A server whose model is held by a request of 256 long passes, until the stream is dropped.
fn busy(flags: &[&str]) -> (Server, TcpStream) {
    let roomy = ["--topology", "shared-prefix", "--max-tokens", "1000000"];
    let server = Server::start(&[&roomy, flags].concat());
    let questions: Value = (0..256)
        .map(|n| (format!("{n}"), noul(format!("{n}{}", "7".repeat(1500)))))
        .collect();
    let long = server.begin(&json!({"state": "Long.", "questions": questions}));
    server.await_metric("running", 1);
    (server, long)
}

#[test]
fn sixteen_concurrent_clients_get_the_bytes_of_serial_ones() {
    let requests: Vec<Value> = (0..12)
        .map(|n| ticket("An oak by the gate. ".repeat(n % 6) + &"?".repeat(n / 6)))
        .collect();
    let serial = Server::start(&["--cache", "0"]);
    let expected: Vec<String> = requests
        .iter()
        .map(|request| serial.ask(request).text)
        .collect();
    assert_eq!(serial.metric("cached_tokens_total"), 0.0);

    let server = Server::start(&[]);
    std::thread::scope(|scope| {
        for client in 0..16 {
            let (server, requests, expected) = (&server, &requests, &expected);
            scope.spawn(move || {
                for place in (0..3).map(|turn| (client + 5 * turn) % requests.len()) {
                    let reply = server.ask(&requests[place]);
                    assert_eq!((reply.status, &reply.text), (200, &expected[place]));
                }
            });
        }
    });
    assert!(server.metric("cached_tokens_total") > 0.0 && server.metric("cache_bytes") > 0.0);
}

#[test]
fn a_full_queue_says_when_to_retry_and_clients_that_leave_cost_nothing() {
    let (server, long) = busy(&["--queue", "4"]);
    let [oak, leaves, elm] =
        ["An oak.", "A yew.", "An elm."].map(|state| server.begin(&ticket(state)));
    server.await_metric("waiting", 3);
    assert_eq!(server.get("/health", &[]).json(200)["status"], "ok");
    let full = server.ask(&ticket("An ash."));
    full.is(429, "rate_limit_error", "--queue");
    assert_eq!(
        [full.header("retry-after"), full.header("retry-after-ms")],
        ["1", "100"]
    );

    drop(leaves);
    server.await_metric("waiting", 2);
    let ash = server.begin(&ticket("An ash."));
    server.await_metric("waiting", 3);
    drop(long);
    let together = [oak, elm, ash].map(|stream| Reply::read(&stream).json(200));
    let counts = [
        "abandoned_total",
        "decisions_total",
        "batch_requests_count",
        "batch_requests_sum",
    ];
    assert_eq!(counts.map(|name| server.metric(name)), [2.0, 9.0, 2.0, 4.0]);

    let alone = Server::start(&[]);
    assert_eq!(
        together,
        ["An oak.", "An elm.", "An ash."].map(|state| alone.ask(&ticket(state)).json(200))
    );
    // Had the long request run to its end, its state would be in the cache too.
    assert_eq!(server.metric("cache_bytes"), alone.metric("cache_bytes"));
}

#[test]
fn sigterm_finishes_what_was_accepted() {
    let (mut server, long) = busy(&[]);
    let (_idle, waiting) = (
        server.connect(),
        ["An oak.", "An elm."].map(|state| server.begin(&ticket(state))),
    );
    server.await_metric("waiting", 2);
    server.terminate();
    assert!(
        server
            .next_line()
            .starts_with("stopping after the requests in hand (3)")
    );
    drop(long);
    waiting
        .iter()
        .for_each(|stream| drop(Reply::read(stream).json(200)));
    assert_eq!(server.wait(), (Some(0), String::new()));
}

#[test]
fn a_second_signal_stops_at_once() {
    let (mut server, _long) = busy(&[]);
    server.terminate();
    server.next_line();
    server.terminate();
    assert_eq!(
        server.wait(),
        (Some(2), "error: dropped the requests in hand (1)\n".into())
    );
}
