"""The checks on every request (its host, origin and form), the security headers, and the error pages."""

import asyncio
import logging
from urllib.parse import parse_qsl

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from yarl import URL

from coatcheck.errors import CoatcheckError, Refusal
from coatcheck.settings import AdminSettings
from coatcheck.store.redis.errors import StoreUnavailable
from coatcheck.store.tenants.records import UnknownTenant
from coatcheck.web.previews import MAX_CHARACTERS
from coatcheck.web.rendering import Problem, page

log = logging.getLogger(__name__)

LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")
ORIGIN = web.RequestKey("origin", URL)

_FORM_BYTES = 16 * 1024
# A character is up to four bytes, and a form spells each byte as %XX.
PREVIEW_FORM_BYTES = 12 * MAX_CHARACTERS + _FORM_BYTES
_FORM_SECONDS = 20
_FORM = web.RequestKey("form", dict[str, str])
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # Under no-referrer, browsers send our own forms with `Origin: null`.
    "Referrer-Policy": "same-origin",
    "Server": "coatcheck",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


@web.middleware
async def explain_failures(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Exception as error:
        problem = _as_problem(error)
        return page(request, "problem", status=problem.status, problem=problem)


def _as_problem(error: Exception) -> Problem:
    match error:
        case Problem():
            return error
        case web.HTTPException():
            return Problem(error.status, "There is no such page", "The list of tenants leads to all that there are.")
        case UnknownTenant():
            return Problem(404, "There is no such tenant", "It may have been erased, or its name is misspelt.")
        case StoreUnavailable():
            log.error("Redis is unavailable", extra={"cause": error.message})
            return Problem(503, "Redis is away", f"{error.message}. You stay signed in: try again when it is back.")
        case CoatcheckError():
            return Problem(error.status if isinstance(error, Refusal) else 503, "This cannot be shown", str(error))
    log.error("a page failed", exc_info=error)
    return Problem(500, "Something went wrong", "The server's log says where.")


def check_origin(settings: AdminSettings) -> Middleware:
    public = URL(str(settings.url)).origin() if settings.url else None

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        # Health probes may use any host name, and the answer reveals nothing.
        if request.match_info.route.name == "health":
            return await handler(request)
        origin = _own_origin(request.headers.get("Host", ""), public)
        if origin is None:
            raise Problem(421, "This is not the page's address", "To serve it under this name, set admin.url.")
        if request.method not in ("GET", "HEAD") and request.headers.get("Origin") != str(origin):
            raise Problem(403, "This form came from elsewhere", "Nothing was done. Open the page and try again.")
        request[ORIGIN] = origin
        return await handler(request)

    return guard


def _own_origin(host: str, public: URL | None) -> URL | None:
    """None for a host name that is not ours. Its owner could point it here, and read our pages (DNS rebinding)."""
    try:
        if public and URL.build(scheme=public.scheme, authority=host) == public:
            return public
        origin = URL.build(scheme="http", authority=host)
        return origin if origin.host in LOOPBACK_HOSTS and origin.user is None else None
    except ValueError:
        return None


async def form_of(request: web.Request) -> dict[str, str]:
    if _FORM not in request:
        request[_FORM] = await _read_form(request)
    return request[_FORM]


async def _read_form(request: web.Request) -> dict[str, str]:
    limit = PREVIEW_FORM_BYTES if request.match_info.route.name == "preview" else _FORM_BYTES
    unreadable = Problem(400, "This form cannot be read", "Nothing was done. Open the page and try again.")
    if request.content_length is None or request.content_type != "application/x-www-form-urlencoded":
        raise unreadable
    if request.content_length > limit:
        raise Problem(413, "This is too much to send", f"A preview takes up to {MAX_CHARACTERS:,} characters.")
    try:
        async with asyncio.timeout(_FORM_SECONDS):
            body = await request.read()
        fields = await asyncio.to_thread(parse_qsl, body.decode(), errors="strict", max_num_fields=10)
    except (ValueError, OSError):
        raise unreadable from None
    return {name: value.replace("\r\n", "\n") for name, value in fields}
