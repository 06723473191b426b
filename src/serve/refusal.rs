//! Why a request gets no answer, in the status and shape that the API's clients look for.

use std::time::Duration;

use axum::Json;
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::Error;

#[derive(Debug)]
pub struct Refusal {
    status: StatusCode,
    detail: Value,
    headers: Vec<(HeaderName, HeaderValue)>,
}

impl Refusal {
    pub fn new(status: StatusCode, error_type: &str, message: impl Into<String>) -> Self {
        Self {
            status,
            detail: json!({"error_type": error_type, "message": message.into()}),
            headers: Vec::new(),
        }
    }

    pub fn usage(status: StatusCode, message: impl Into<String>) -> Self {
        Self::new(status, "api_usage_error", message)
    }

    /// The body does not fit the schema at `path`.
    pub fn invalid(path: &[&str], kind: &str, message: impl ToString) -> Self {
        let detail = json!([{"loc": ([&["body"], path].concat()), "msg": message.to_string(), "type": kind}]);
        Self {
            status: StatusCode::UNPROCESSABLE_ENTITY,
            detail,
            headers: Vec::new(),
        }
    }

    /// The hosted service words this one refusal as a bare string.
    pub fn too_many_options(message: String) -> Self {
        Self {
            status: StatusCode::BAD_REQUEST,
            detail: message.into(),
            headers: Vec::new(),
        }
    }

    /// Clients shrink a request and send it again on exactly this status and type.
    pub fn too_many_tokens(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "max_tokens_exceeded", message)
    }

    pub fn no_images(status: StatusCode, found: &str) -> Self {
        Self::usage(
            status,
            format!(
                "{found} is for images, and this server reads text only, or data URLs under \"images\" if its model has vision; send JSON"
            ),
        )
    }

    pub fn busy(queue: usize, wait: Duration) -> Self {
        let message = format!(
            "the server has {queue} requests in hand, which is its limit (--queue); try again"
        );
        Self::new(StatusCode::TOO_MANY_REQUESTS, "rate_limit_error", message)
            .with(
                header::RETRY_AFTER,
                (wait.as_secs_f64().ceil() as u64).into(),
            )
            .with(
                HeaderName::from_static("retry-after-ms"),
                (wait.as_millis() as u64).into(),
            )
    }

    /// The server's own fault.
    pub fn failed(message: impl ToString) -> Self {
        Self::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "server_error",
            message.to_string(),
        )
    }

    fn bad_gateway(message: String) -> Self {
        Self::new(StatusCode::BAD_GATEWAY, "server_error", message)
    }

    pub fn with(mut self, name: HeaderName, value: HeaderValue) -> Self {
        self.headers.push((name, value));
        self
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::TooLong { .. } => Self::too_many_tokens(error.to_string()),
            Error::Request(message) => Self::invalid(&[], "value_error", message),
            // Its words may quote the request, so they go to its sender and not to the log.
            Error::Failed(why) => Self::bad_gateway(format!("the engine gave no answer: {why}")),
            // The engine's address is not for clients.
            Error::Endpoint(why) => {
                eprintln!("error: {why}");
                Self::bad_gateway("the engine cannot be used; this server's log says why".into())
            }
            fault => {
                eprintln!("error: {fault}");
                Self::failed(fault)
            }
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(json!({"detail": self.detail}))).into_response();
        response.headers_mut().extend(self.headers);
        response
    }
}
