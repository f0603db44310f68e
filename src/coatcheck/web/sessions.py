"""Administrators' tokens, sessions and failed sign-ins. These are kept in memory, so they work while Redis is down."""

import hashlib
import math
import secrets
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from coatcheck.settings import AdminSettings


def new_token() -> str:
    return f"coatcheck-admin-{secrets.token_hex(32)}"


def hashed(token: str) -> str:
    """A token is 256 random bits, so it needs no slow password hash."""
    return f"sha256:{hashlib.sha256(token.strip().encode()).hexdigest()}"


MAX_FAILURES = 5
_FAILURE_SECONDS = 60
_MAX_ADDRESSES = 10_000
_SESSIONS_PER_ACTOR = 20

Clock = Callable[[], float]
ReadTokens = Callable[[], Mapping[str, str]]
"""Returns each administrator's name and token hash, from the current settings."""


@dataclass(eq=False, repr=False)
class Session:
    actor: str
    token_hash: str
    started: float
    last_used: float
    id: str = field(default_factory=secrets.token_urlsafe)
    form_token: str = field(default_factory=secrets.token_urlsafe)
    notices: dict[str, str] = field(default_factory=dict)
    """By tenant: a message to show once, the next time that its page is opened."""


class Sessions:
    def __init__(self, settings: AdminSettings, read_tokens: ReadTokens, clock: Clock = time.monotonic) -> None:
        self._settings = settings
        self._read_tokens = read_tokens
        self._clock = clock
        self._sessions: dict[str, Session] = {}

    def start(self, token: str) -> Session | None:
        """None if no administrator has this token."""
        given = hashed(token)
        actor = next((name for name, known in self._read_tokens().items() if secrets.compare_digest(known, given)), "")
        if not actor:
            return None
        session = Session(actor, given, self._clock(), self._clock())
        self._sessions[session.id] = session
        for oldest in [each for each in self._sessions.values() if each.actor == actor][:-_SESSIONS_PER_ACTOR]:
            self.end(oldest)
        return session

    def find(self, id: str, *, is_activity: bool) -> Session | None:
        if (session := self._sessions.get(id)) is None:
            return None
        now = self._clock()
        if (
            now - session.last_used > self._settings.idle_minutes * 60
            or now - session.started > self._settings.session_hours * 3600
            or self._read_tokens().get(session.actor) != session.token_hash
        ):
            self.end(session)
            return None
        if is_activity:
            session.last_used = now
        return session

    def end(self, session: Session) -> None:
        self._sessions.pop(session.id, None)


class FailedSignIns:
    """Makes an IP address wait after `MAX_FAILURES` wrong tokens within a minute."""

    def __init__(self, clock: Clock = time.monotonic) -> None:
        self._clock = clock
        self._failures: dict[str, list[float]] = {}

    def seconds_to_wait(self, address: str) -> int:
        failures = self._failures.get(address, [])
        if len(failures) < MAX_FAILURES:
            return 0
        return max(math.ceil(failures[0] + _FAILURE_SECONDS - self._clock()), 0)

    def failed(self, address: str) -> None:
        self._failures[address] = [*self._failures.pop(address, []), self._clock()][-MAX_FAILURES:]
        if len(self._failures) > _MAX_ADDRESSES:
            del self._failures[next(iter(self._failures))]
