"""The errors that users meet. Their messages name a cause and never quote content."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class CoatcheckError(Exception):
    """A failure that its one-line message fully explains."""


class Refusal(CoatcheckError):
    """A request that cannot be served. `code` is stable: callers, dead letters and metrics use it."""

    def __init__(self, code: str, message: str, *, status: int = 422, retryable: bool = False) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.status = status
        self.retryable = retryable


def explain(error: "ValidationError") -> str:
    """One line on the first fault that pydantic found, without the input that its own message would quote."""
    fault = error.errors(include_input=False, include_url=False)[0]
    problem = {"extra_forbidden": "unknown name", "missing": "is required"}.get(fault["type"], fault["msg"])
    problem = problem.removeprefix("Value error, ")
    place = ".".join(name_of(step) for step in fault["loc"])
    return f"{place}: {problem[0].lower()}{problem[1:]}" if place else problem


def name_of(key: object) -> str:
    """A key as an error may show it. `max_tokens` is shown, but not `Ilka Berg`, which may be someone's data."""
    return str(key) if re.fullmatch(r"[a-z_]+(?:[A-Z-]?[a-z_]+)?\d?|\d{1,6}", str(key)[:60]) else "(not shown)"
