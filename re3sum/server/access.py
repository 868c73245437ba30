"""Access control: a bearer token if one is set, and otherwise same-origin loopback requests only.

A writing request is always refused from another origin, and without a token also through a proxy.
"""

import hmac
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

API_PREFIX = "/api/"  # Every route that returns model or archive data has this prefix.
SAFE_METHODS = ("GET", "HEAD", "OPTIONS")

# Any other path counts as a writing route for the unsafe methods, so a new route is protected by default.
_READING_POST_PATHS = (f"{API_PREFIX}summarize", f"{API_PREFIX}templates")
_PROXY_HEADERS = ("forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-real-ip")
_RESPONSE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",  # A cached response could contain a removed pair.
}


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def create_error_response(
    status_code: int, detail: str, headers: dict[str, str] | None = None
) -> JSONResponse:
    return JSONResponse({"detail": detail}, status_code, headers)


class AccessMiddleware:
    def __init__(self, app: ASGIApp, token: str | None, read_only: bool) -> None:
        self._app, self._token, self._read_only = app, token, read_only

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
            await send(message)

        error_response = None
        if scope["type"] == "http":
            path, headers = scope["path"], Headers(scope=scope)
            error_response = self._check_access(path, headers)
            if scope["method"] not in SAFE_METHODS and path not in _READING_POST_PATHS:
                error_response = error_response or self._check_write_access(headers)
        await (error_response or self._app)(scope, receive, send_with_headers)

    def _check_access(self, path: str, headers: Headers) -> JSONResponse | None:
        # Browsers do not attach bearer tokens automatically, so a token also prevents CSRF.
        if self._token:
            if path.startswith(API_PREFIX) and not _has_bearer_token(headers, self._token):
                detail = "The token is missing or wrong. Send the header `Authorization: Bearer TOKEN`."
                return create_error_response(401, detail, {"WWW-Authenticate": "Bearer"})
        # DNS rebinding: such a request reaches 127.0.0.1, but with the other site's Host header.
        elif not is_loopback(_parse_host_name(headers)):
            return create_error_response(
                403, "This server accepts only a loopback Host header. For others, set a token."
            )
        elif path.startswith(API_PREFIX) and _is_cross_site(headers):
            return create_error_response(403, "This server rejects cross-origin requests. Open its own page.")
        return None

    def _check_write_access(self, headers: Headers) -> JSONResponse | None:
        if self._read_only:
            detail = "This server is read-only: it has --read-only, or its work directory is not writable."
        elif _is_cross_site(headers, self._token is not None):
            detail = "This server rejects cross-origin changes. Open its own page."
        elif not self._token and any(name in headers for name in _PROXY_HEADERS):
            detail = "This server accepts changes through a proxy only if it has a token. Set one."
        else:
            return None
        return create_error_response(403, detail)


def _has_bearer_token(headers: Headers, token: str) -> bool:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and hmac.compare_digest(credentials.strip().encode(), token.encode())


def _parse_host_name(headers: Headers) -> str:
    try:
        return urlsplit(f"//{headers.get('host', '')}").hostname or ""
    except ValueError:
        return ""


def _is_cross_site(headers: Headers, allow_proxy: bool = False) -> bool:
    """Only browsers send Sec-Fetch-Site and Origin, so other clients count as same-origin."""
    fetch_site, host = headers.get("sec-fetch-site"), headers.get("host")
    if fetch_site not in (None, "none", "same-origin"):
        return True
    if allow_proxy:  # A proxy can change the scheme and Host, but the browser knows the page's origin.
        return not fetch_site and headers.get("origin") not in (None, f"http://{host}", f"https://{host}")
    return headers.get("origin") not in (None, f"http://{host}")
