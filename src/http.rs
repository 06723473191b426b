//! What the clients of the hub and of a measured server both read from HTTP.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;

pub const USER_AGENT: &str = concat!("isolab/", env!("CARGO_PKG_VERSION"));

/// The longest wait that is taken as it is. A clock cannot hold a deadline that is ages away.
pub const LONGEST_TIMEOUT: Duration = Duration::from_secs(u32::MAX as u64);

/// The text of the header called `name`.
pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// The wait that a reply asks for: `retry-after-ms`, or else `retry-after` in seconds or as a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    wait(
        header(headers, "retry-after-ms"),
        header(headers, "retry-after"),
        SystemTime::now(),
    )
}

fn wait(ms: Option<&str>, after: Option<&str>, now: SystemTime) -> Option<Duration> {
    let number = |text: &str, unit: f64| {
        Duration::try_from_secs_f64(text.trim().parse::<f64>().ok()? / unit).ok()
    };
    let date = || {
        Some(
            httpdate::parse_http_date(after?)
                .ok()?
                .duration_since(now)
                .unwrap_or_default(),
        )
    };
    ms.and_then(|ms| number(ms, 1000.0))
        .or_else(|| number(after?, 1.0))
        .or_else(date)
}

/// The innermost error, which says what happened and does not repeat an address that may hold a
/// secret.
pub fn cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), cause)
}

#[test]
fn milliseconds_win_over_seconds_and_dates() {
    // RFC 9110's example date is 784111777 in Unix time.
    let (date, now) = (
        "Sun, 06 Nov 1994 08:49:37 GMT",
        SystemTime::UNIX_EPOCH + Duration::from_secs(784_111_770),
    );
    let asked = |ms, after| wait(ms, after, now).map(|wait| wait.as_millis());
    assert_eq!(asked(Some("250"), Some("3")), Some(250));
    assert_eq!(asked(Some("soon"), Some("1.5")), Some(1500));
    assert_eq!(asked(None, Some(date)), Some(7000));
    assert_eq!(
        [
            asked(None, Some("-1")),
            asked(None, Some("inf")),
            asked(None, None)
        ],
        [None; 3]
    );
}
