"""ASGI middleware that checks a request's host, origin and token before its body is read."""

import secrets
from collections.abc import Iterable

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

# A load balancer's probe has no token.
_PUBLIC_PATHS = ("/health",)


class AccessControlMiddleware:
    """Accepts requests to localhost, to the connection's own address and to `allowed_hosts`."""

    def __init__(self, app: ASGIApp, allowed_hosts: Iterable[str], token: str | None) -> None:
        self._app, self._token = app, token
        self._hosts = {"localhost", "127.0.0.1", "::1", *map(_parse_host_name, allowed_hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        rejection = self._check_request(scope) if scope["type"] == "http" else None
        await (rejection or self._app)(scope, receive, send)

    def _check_request(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        # A page whose domain was rebound to this address still sends that domain as the host.
        if (name := _parse_host_name(host)) not in self._hosts and name != scope["server"][0]:
            detail = f"Host {host!r:.80} is not allowed. Start the service with --allowed-host."
            return JSONResponse({"detail": detail}, 400)
        if (origin := headers.get("origin")) not in (None, f"http://{host}", f"https://{host}"):
            detail = f"Origin {origin!r:.80} is not allowed. Call the service from your back end."
            return JSONResponse({"detail": detail}, 403)
        if self._token and scope["path"] not in _PUBLIC_PATHS:
            scheme, _, token = headers.get("authorization", "").partition(" ")
            is_correct = secrets.compare_digest(token.encode(), self._token.encode())
            if scheme.lower() != "bearer" or not is_correct:
                detail = "Authorization must be 'Bearer' and the value of TURNCRAFT_TOKEN."
                return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        return None


def _parse_host_name(host: str) -> str:
    """Return `host` in lower case, without its port or the brackets of an IPv6 address."""
    name, separator, port = host.rpartition(":")
    return (name if separator and port.isdigit() else host).strip("[]").lower()
