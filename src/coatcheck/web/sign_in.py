"""Signing in and out, and keeping everyone else from the pages."""

import logging
import re
import secrets

from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from coatcheck.errors import CoatcheckError
from coatcheck.web.guards import ORIGIN, form_of
from coatcheck.web.rendering import SESSION, Problem, page, redirect
from coatcheck.web.sessions import FailedSignIns, Session, Sessions

log = logging.getLogger(__name__)

_OPEN_ROUTES = ("health", "asset", "sign_in")
_TENANT_PAGE = re.compile(r"/tenants/[A-Za-z0-9][A-Za-z0-9._-]*")


class SignIn:
    def __init__(self, sessions: Sessions, failures: FailedSignIns) -> None:
        self._sessions = sessions
        self._failures = failures

    @web.middleware
    async def required(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Every route needs a session, unless it is listed as open. Every form needs that session's token."""
        route = request.match_info.route.name
        if route in _OPEN_ROUTES:
            return await handler(request)
        # The page's automatic refresh does not count as activity, or an open tab would never time out.
        if (session := self._session_of(request, is_activity=route != "live")) is None:
            return redirect(str(URL("/sign-in").with_query(next=_page_of(request.path))))
        request[SESSION] = session
        if request.method not in ("GET", "HEAD"):
            sent = (await form_of(request)).get("form_token", "")
            if not secrets.compare_digest(sent.encode(), session.form_token.encode()):
                raise Problem(403, "This form is out of date", "Nothing was done. Open the page and try again.")
        return await handler(request)

    async def ask(self, request: web.Request) -> web.Response:
        return page(request, "sign_in", next=_page_of(request.query.get("next", "")), fault=None)

    async def enter(self, request: web.Request) -> web.Response:
        form = await form_of(request)
        address, wanted = request.remote or "", _page_of(form.get("next", ""))
        if seconds := self._failures.seconds_to_wait(address):
            fault = f"Too many attempts. Try again in {seconds} s."
            response = page(request, "sign_in", status=429, next=wanted, fault=fault)
            response.headers["Retry-After"] = str(seconds)
            return response
        try:
            session = self._sessions.start(form.get("token", ""))
        except CoatcheckError as error:
            raise _settings_unreadable(error) from None
        if session is None:
            self._failures.failed(address)
            log.warning("a sign-in was refused")
            return page(request, "sign_in", status=403, next=wanted, fault="This is no administrator's token.")
        log.info("an administrator signed in", extra={"actor": session.actor})
        response = redirect(wanted)
        response.set_cookie(_cookie(request), session.id, httponly=True, samesite="Strict", secure=_is_secure(request))
        return response

    async def leave(self, request: web.Request) -> web.Response:
        self._sessions.end(request[SESSION])
        response = redirect("/sign-in")
        response.del_cookie(_cookie(request), secure=_is_secure(request))
        return response

    def _session_of(self, request: web.Request, *, is_activity: bool) -> Session | None:
        try:
            return self._sessions.find(request.cookies.get(_cookie(request), ""), is_activity=is_activity)
        except CoatcheckError as error:
            raise _settings_unreadable(error) from None


def _page_of(path: str) -> str:
    """Where to go after signing in: a tenant's page or the start page, so that a link cannot redirect elsewhere."""
    return found[0] if (found := _TENANT_PAGE.match(path)) else "/"


def _is_secure(request: web.Request) -> bool:
    return request[ORIGIN].scheme == "https"


def _cookie(request: web.Request) -> str:
    # Browsers share cookies between ports, so two local stacks would sign each other out.
    return f"{'__Host-' if _is_secure(request) else ''}coatcheck-{request[ORIGIN].port}"


def _settings_unreadable(error: CoatcheckError) -> Problem:
    log.error("the settings cannot be read", extra={"cause": str(error)})
    return Problem(503, "The settings cannot be read", "Nobody is let in until they can. The server's log says why.")
