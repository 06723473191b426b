//! Accepts connections until a signal, and then lets the accepted requests finish.

use std::pin::pin;
use std::sync::Arc;

use anyhow::{Result, bail};
use axum::serve::Listener;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, watch};
use tokio::time::sleep;

use super::{Shared, routes};

/// Each can hold one body, so this bounds the memory of uploads. Further clients wait in the
/// system's backlog.
const MAX_CONNECTIONS: usize = 1024;
const MAX_HEADER_BYTES: usize = 64 << 10;

pub async fn listen(listener: std::net::TcpListener, shared: &Arc<Shared>) -> Result<()> {
    listener.set_nonblocking(true)?;
    let (mut listener, mut signals) = (TcpListener::from_std(listener)?, Signals::new()?);
    let (patience, service) = (
        shared.server.limits.read_timeout,
        TowerToHyperService::new(routes::router(shared)),
    );
    // `axum::serve` has no limit on the time for headers.
    let mut http = Builder::new(TokioExecutor::new()).http1_only();
    http.http1()
        .timer(TokioTimer::new())
        .header_read_timeout(patience)
        .max_buf_size(MAX_HEADER_BYTES);
    let (closing, room) = (
        watch::Sender::new(()),
        Arc::new(Semaphore::new(MAX_CONNECTIONS)),
    );

    eprintln!("listening on http://{}", listener.local_addr()?);
    loop {
        let accept = async {
            (
                room.clone().acquire_owned().await,
                Listener::accept(&mut listener).await.0,
            )
        };
        let (place, stream) = tokio::select! {
            accepted = accept => accepted,
            () = signals.next() => break,
        };
        stream.set_nodelay(true).ok();
        let connection = http
            .serve_connection(TokioIo::new(stream), service.clone())
            .into_owned();
        let mut closing = closing.subscribe();
        tokio::spawn(async move {
            let mut connection = pin!(connection);
            tokio::select! {
                _ = connection.as_mut() => {}
                _ = closing.changed() => {
                    connection.as_mut().graceful_shutdown();
                    connection.await.ok();
                }
            }
            drop(place);
        });
    }

    drop(listener);
    closing.send_replace(());
    eprintln!(
        "stopping after the requests in hand ({}); a second signal drops them",
        shared.queue.held()
    );
    // A client that never reads its answer must not keep the process alive.
    let stragglers = async {
        sleep(patience).await;
        shared.queue.emptied().await;
        sleep(patience).await;
    };
    tokio::select! {
        () = closing.closed() => Ok(()),
        () = stragglers => Ok(()),
        () = signals.next() => bail!("dropped the requests in hand ({})", shared.queue.held()),
    }
}

#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    fn new() -> Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
        ]))
    }

    async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn new() -> Result<Self> {
        Ok(Self(tokio::signal::windows::ctrl_c()?))
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}
