//! The routes, and what every request goes through on its way to one.

use std::sync::Arc;
use std::time::Instant;

use axum::body::Body;
use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use serde_json::{Value, json};
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::decompression::RequestDecompressionLayer;
use uuid::Uuid;

use super::queue::Reply;
use super::refusal::Refusal;
use super::{Shared, body, monitor, wire};

const HEALTH: &str = "/health";

pub fn router(shared: &Arc<Shared>) -> Router {
    let system_one =
        post(system_one).layer(RequestDecompressionLayer::new().pass_through_unaccepted(true));
    Router::new()
        .route("/v1/systemone", system_one.clone())
        .route("/systemone", system_one)
        .route("/v1/models", get(models))
        .route(HEALTH, get(async || Json(json!({"status": "ok"}))))
        .route("/metrics", get(metrics))
        .fallback(async |method: Method, uri: Uri| no_route(StatusCode::NOT_FOUND, &method, &uri))
        .method_not_allowed_fallback(async |method: Method, uri: Uri| {
            no_route(StatusCode::METHOD_NOT_ALLOWED, &method, &uri)
        })
        .layer(CatchPanicLayer::custom(|_| {
            Refusal::failed("this is a bug in isolab").into_response()
        }))
        .layer(from_fn_with_state(shared.clone(), receive))
        .with_state(shared.clone())
}

/// Names the request, lets it in, reads its body as sent, and counts the response.
async fn receive(State(shared): State<Arc<Shared>>, request: Request, next: Next) -> Response {
    let (id, clock, server) = (Uuid::new_v4(), Instant::now(), &shared.server);
    let (mut head, mut upload) = request.into_parts();
    let route = head
        .extensions
        .get()
        .map_or("other", MatchedPath::as_str)
        .to_owned();
    head.extensions.insert(id);
    let received = match server
        .access
        .check(&head.headers, route == HEALTH)
        .and_then(|()| check_type(&head.headers))
    {
        Ok(()) => body::read(&mut upload, &server.limits, "the body").await,
        Err(refusal) => Err(refusal),
    };
    let mut response = match received {
        Ok(bytes) => next.run(Request::from_parts(head, Body::from(bytes))).await,
        Err(refusal) => {
            let response = refusal
                .with(header::CONNECTION, HeaderValue::from_static("close"))
                .into_response();
            if response.status() != StatusCode::REQUEST_TIMEOUT {
                body::discard(upload, server.limits.read_timeout);
            }
            response
        }
    };
    response.headers_mut().insert(
        "x-typesafe-request-id",
        id.to_string().try_into().expect("an id is plain text"),
    );
    let status = response.status().as_u16().to_string();
    if server.access_log {
        eprintln!(
            "{id} {route} {status} {:.1} ms",
            1e3 * clock.elapsed().as_secs_f64()
        );
    }
    shared
        .monitor
        .requests
        .get_or_create(&[("route", route), ("status", status)])
        .inc();
    response
}

/// Any other type is read as JSON, since `curl -d` calls its body a form.
fn check_type(headers: &HeaderMap) -> Result<(), Refusal> {
    let kind = headers
        .get(header::CONTENT_TYPE)
        .and_then(|value| value.to_str().ok()?.split_once('/'));
    match kind.map(|(kind, _)| kind.to_ascii_lowercase()).as_deref() {
        Some(kind @ ("multipart" | "image")) => Err(Refusal::no_images(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            &format!("a body of the type {kind}"),
        )),
        _ => Ok(()),
    }
}

async fn system_one(
    State(shared): State<Arc<Shared>>,
    Extension(id): Extension<Uuid>,
    request: Request,
) -> Reply {
    // The layer has removed the header of any encoding that it knows.
    if let Some(other) = request
        .headers()
        .get(header::CONTENT_ENCODING)
        .filter(|&encoding| encoding != "identity")
    {
        let message =
            format!("the Content-Encoding {other:?} is not supported; use zstd, gzip or none");
        let refusal = Refusal::usage(StatusCode::UNSUPPORTED_MEDIA_TYPE, message);
        return Err(refusal.with(
            header::ACCEPT_ENCODING,
            HeaderValue::from_static("zstd, gzip"),
        ));
    }
    let (clock, place) = (Instant::now(), shared.queue.reserve()?);
    let bytes = body::read(
        &mut request.into_body(),
        &shared.server.limits,
        "the decoded body",
    )
    .await?;
    let checking = shared.clone();
    // The place goes along, so that it also bounds the checks of clients that have left.
    let checked = tokio::task::spawn_blocking(move || {
        let request = wire::parse(&bytes, &checking.server)?;
        Ok::<_, Refusal>((checking.server.sizer.admit(&request)?, request, place))
    });
    let (size, request, place) = checked.await.map_err(Refusal::failed)??;
    let response = shared.queue.ask(id, request, size, place).await?;
    shared
        .monitor
        .answer_seconds
        .observe(clock.elapsed().as_secs_f64());
    Ok(response)
}

async fn models(State(shared): State<Arc<Shared>>) -> Json<Value> {
    Json(shared.server.names.list())
}

async fn metrics(State(shared): State<Arc<Shared>>) -> impl IntoResponse {
    (
        [(header::CONTENT_TYPE, monitor::MEDIA_TYPE)],
        shared.monitor.text(shared.queue.lengths()),
    )
}

fn no_route(status: StatusCode, method: &Method, uri: &Uri) -> Refusal {
    let cure = match uri.path() {
        path if path.starts_with("/v1/v1/") => {
            "this client adds /v1 itself, so take it off the base URL"
        }
        _ => "the routes are POST /v1/systemone, and GET /v1/models, /health and /metrics",
    };
    Refusal::usage(
        status,
        format!("there is no {method} {}; {cure}", uri.path()),
    )
}
