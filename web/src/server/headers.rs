//! What every response tells the browser not to do.

use axum::body::to_bytes;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};

/// The address holds the token, so it must not be passed on, and nor must the trace be.
const HEADERS: [(&str, &str); 5] = [
    ("cache-control", "no-store"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];
const ALLOW_NOTHING: &str = "default-src 'none'; base-uri 'none'; form-action 'none'";

/// A page carries its policy inside, to keep it when saved. What has none may load and run nothing.
pub(super) async fn protect(response: Response) -> Response {
    let (mut head, mut body) = response.into_parts();
    let mut policy = ALLOW_NOTHING.to_owned();
    if head.headers.get(CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"text/html")) {
        let Ok(page) = to_bytes(body, usize::MAX).await else {
            return StatusCode::INTERNAL_SERVER_ERROR.into_response();
        };
        policy = policy_of(&page).map_or(policy, str::to_owned);
        body = page.into();
    }
    let policy = HeaderValue::try_from(format!("{policy}; frame-ancestors 'none'"));
    let policy = policy.unwrap_or(HeaderValue::from_static(ALLOW_NOTHING));
    head.headers.insert(CONTENT_SECURITY_POLICY, policy);
    for (name, value) in HEADERS {
        head.headers.insert(name, HeaderValue::from_static(value));
    }
    Response::from_parts(head, body)
}

/// It stands before the title, and so before any text from a trace.
fn policy_of(page: &[u8]) -> Option<&str> {
    let (before_title, _) = str::from_utf8(page).ok()?.split_once("<title>")?;
    let (_, rest) = before_title.split_once(r#"http-equiv="Content-Security-Policy" content=""#)?;
    rest.split('"').next()
}
