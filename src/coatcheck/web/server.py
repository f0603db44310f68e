"""The Data Map page's routes and HTTP server."""

import asyncio
import logging
import signal
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.resources import files

from aiohttp import web
from yarl import URL

from coatcheck.errors import CoatcheckError
from coatcheck.memory.store import IndexedStore
from coatcheck.settings import Settings, load_settings
from coatcheck.web import guards
from coatcheck.web.pages import Pages
from coatcheck.web.previews import Previews
from coatcheck.web.sessions import Clock, FailedSignIns, ReadTokens, Sessions
from coatcheck.web.sign_in import SignIn
from coatcheck.web.tier_changes import TierChanges

log = logging.getLogger(__name__)

_ASSETS = {"page.css": "text/css", "page.js": "text/javascript", "icon.svg": "image/svg+xml"}


async def serve(settings: Settings) -> None:
    """Serves the page until SIGTERM or Ctrl-C."""
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    # The tokens are read again for each request, so that removing one from the file ends its sessions.
    async with serving(settings, lambda: load_settings().admin.tokens) as url:
        print(f"The Data Map is at {settings.admin.url or url}", flush=True)
        await stop.wait()


@asynccontextmanager
async def serving(settings: Settings, read_tokens: ReadTokens, clock: Clock = time.monotonic) -> AsyncIterator[str]:
    """Yields the address that it listens on."""
    admin = settings.admin
    if not admin.tokens:
        raise CoatcheckError("setting admin.tokens: nobody could sign in; run `coatcheck admin --new-token NAME`")
    async with IndexedStore.open(settings) as store:
        sign_in = SignIn(Sessions(admin, read_tokens, clock), FailedSignIns(clock))
        app = _application(settings, store, sign_in)
        runner = web.AppRunner(app, access_log=None, auto_decompress=False, keepalive_timeout=75, shutdown_timeout=2)
        await runner.setup()
        try:
            try:
                await web.TCPSite(runner, admin.host, admin.port).start()
            except OSError:
                raise CoatcheckError(f"setting admin.port: cannot listen on {admin.host}:{admin.port}") from None
            if admin.host not in guards.LOOPBACK_HOSTS and not (admin.url and admin.url.scheme == "https"):
                log.warning("listening beyond loopback without TLS: put a proxy in front, and set admin.url")
            yield str(URL.build(scheme="http", host=admin.host, port=runner.addresses[0][1]))
        finally:
            await runner.cleanup()


def _application(settings: Settings, store: IndexedStore, sign_in: SignIn) -> web.Application:
    previews = Previews(store)
    pages, tiers = Pages(store, previews), TierChanges(store, previews, settings.kafka)
    app = web.Application(
        middlewares=[guards.explain_failures, guards.check_origin(settings.admin), sign_in.required],
        client_max_size=guards.PREVIEW_FORM_BYTES,
    )
    app.on_response_prepare.append(guards.add_headers)
    app.add_routes(
        [
            web.get("/healthz", _health, name="health"),
            web.get("/static/{file}", _asset, name="asset"),
            web.get("/sign-in", sign_in.ask, name="sign_in"),
            web.post("/sign-in", sign_in.enter, name="sign_in"),
            web.post("/sign-out", sign_in.leave),
            web.get("/", pages.tenants),
            web.get("/tenants/{tenant}", pages.data_map),
            web.get("/tenants/{tenant}/live", pages.live, name="live"),
            web.get("/tenants/{tenant}/preview", pages.data_map, name="preview"),
            web.post("/tenants/{tenant}/preview", pages.preview, name="preview"),
            web.get("/tenants/{tenant}/tier", tiers.ask),
            web.post("/tenants/{tenant}/tier", tiers.apply),
        ]
    )
    return app


async def _health(_: web.Request) -> web.Response:
    """Does not check Redis or Kafka: restarting this server would not bring them back."""
    return web.Response(text="ok\n")


async def _asset(request: web.Request) -> web.Response:
    if (name := request.match_info["file"]) not in _ASSETS:
        raise web.HTTPNotFound
    text = (files("coatcheck.web") / "static" / name).read_text(encoding="utf-8")
    return web.Response(text=text, content_type=_ASSETS[name])
