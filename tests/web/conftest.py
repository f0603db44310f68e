import re
from contextlib import AsyncExitStack

import aiohttp
import pytest

from coatcheck.settings import AdminSettings
from coatcheck.web.server import serving
from coatcheck.web.sessions import hashed, new_token


class Site:
    """A running Data Map, and a visitor who keeps its cookie and fills in its forms as a browser would."""

    actor = "Rosa Quill"

    def __init__(self):
        self.token = new_token()
        self.tokens = {self.actor: hashed(self.token)}
        self.now = 0.0
        self.headers = {}

    async def request(self, method, path, headers=None, **options):
        headers = {name: value for name, value in (self.headers | (headers or {})).items() if value is not None}
        async with self.http.request(method, self.url + path, headers=headers, allow_redirects=False, **options) as got:
            got.html = await got.text()
            got.hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', got.html))
            got.words = " ".join(re.sub("<[^>]+>", "", got.html).split())
            return got

    async def get(self, path, headers=None):
        return await self.request("GET", path, headers)

    async def post(self, path, headers=None, **form):
        return await self.request("POST", path, headers, data=self.form | form or {"empty": ""})

    async def sign_in(self, headers=None, **form):
        self.form = {}
        response = await self.post("/sign-in", headers, **{"token": self.token} | form)
        if response.cookies:
            self.headers["Cookie"] = "; ".join(f"{name}={each.value}" for name, each in response.cookies.items())
            self.form = (await self.get("/no-such-page", headers)).hidden
        return response


@pytest.fixture
async def open_site(stack):
    async def start(*, admin=None, **sections):
        site = Site()
        sections["admin"] = AdminSettings(port=0, tokens=site.tokens, **admin or {})
        settings = stack.settings.model_copy(update=sections)
        site.url = await running.enter_async_context(serving(settings, lambda: site.tokens, lambda: site.now))
        site.http = await running.enter_async_context(aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()))
        site.headers["Origin"], site.form = site.url, {}
        return site

    async with AsyncExitStack() as running:
        yield start


@pytest.fixture
async def site(open_site, store):
    """With its administrator signed in."""
    opened = await open_site()
    assert (await opened.sign_in()).status == 303
    return opened
