//! Reads a body within a size and a time, before decoding and after.

use std::future::poll_fn;
use std::pin::Pin;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::http::StatusCode;
use tokio::time::timeout;

use super::Limits;
use super::refusal::Refusal;

/// The whole of `body`, which a refusal calls `what`. No more than the limit is ever held.
pub async fn read(body: &mut Body, limits: &Limits, what: &str) -> Result<Vec<u8>, Refusal> {
    let reading = async {
        let mut bytes = Vec::new();
        // A declared length is refused before any of it is read.
        while bytes.len() as u64 + body.size_hint().lower().min(u32::MAX.into())
            <= limits.body as u64
        {
            match next(body).await {
                None => return Ok(bytes),
                Some(Ok(data)) => bytes.extend_from_slice(&data),
                Some(Err(why)) => {
                    return Err(Refusal::usage(
                        StatusCode::BAD_REQUEST,
                        format!("{what} is damaged: {why}"),
                    ));
                }
            }
        }
        let message = format!(
            "{what} is over the limit of {} bytes (--max-body); send less",
            limits.body
        );
        Err(Refusal::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "request_too_large",
            message,
        ))
    };
    timeout(limits.read_timeout, reading)
        .await
        .unwrap_or_else(|_| {
            let message = format!(
                "{what} did not arrive within {:?} (--read-timeout)",
                limits.read_timeout
            );
            Err(Refusal::new(
                StatusCode::REQUEST_TIMEOUT,
                "request_timeout",
                message,
            ))
        })
}

/// Throws away the rest of a refused upload, for a while. Closing on it would reset the connection,
/// and a client that is still sending would never see why.
pub fn discard(mut body: Body, patience: Duration) {
    tokio::spawn(timeout(patience, async move {
        while let Some(Ok(_)) = next(&mut body).await {}
    }));
}

async fn next(body: &mut Body) -> Option<Result<Bytes, axum::Error>> {
    let frame = poll_fn(|context| Pin::new(&mut *body).poll_frame(context)).await?;
    Some(frame.map(|frame| frame.into_data().unwrap_or_default()))
}
