"""The errors for a Redis that is away, is full, or rejects one command."""

from collections.abc import Iterator
from contextlib import contextmanager

from redis import exceptions
from redis.asyncio.sentinel import MasterNotFoundError

from coatcheck.errors import Refusal

# Error replies that say something about the server, and nothing about the command.
_SERVER_STATES = {
    "BUSY": "is busy with a script",
    "LOADING": "is loading its data",
    "MASTERDOWN": "is a replica",
    "MISCONF": "cannot write to its disk",
    "NOREPLICAS": "has too few replicas to take writes",
    "UNBLOCKED": "is a replica",
}


class StoreError(Refusal):
    """Redis could not do what a request needs."""


class StoreUnavailable(StoreError):
    """The cause is temporary, so the work is worth repeating."""

    def __init__(self, cause: str, server: str = "Redis (redis.url)") -> None:
        super().__init__("store_unavailable", f"{server} {cause}", status=503, retryable=True)


class StoreFull(StoreUnavailable):
    """Only work that needs room fails."""

    def __init__(self) -> None:
        super().__init__("is full")


class FailingOver(StoreUnavailable):
    def __init__(self) -> None:
        super().__init__("may be failing over, as a replica has left it")


class ScriptMissing(StoreUnavailable):
    """Redis forgets its scripts when it restarts or fails over."""


class CommandFailed(StoreError):
    """Redis is healthy, and would reject the same command again."""

    def __init__(self, code: str) -> None:
        super().__init__("store_error", f"Redis rejected a command: {code}", status=500)


class NotThePrimary(exceptions.ConnectionError):
    """To redis-py this is a broken connection, so it connects again."""


@contextmanager
def translating_errors() -> Iterator[None]:
    try:
        yield
    except exceptions.WatchError:
        raise  # redis-py starts the transaction again
    except (exceptions.RedisError, OSError) as error:
        raise _translated(error) from None


def _translated(error: Exception) -> StoreError:
    code = getattr(error, "status_code", None)
    if code in _SERVER_STATES:
        return StoreUnavailable(_SERVER_STATES[code])
    match error:
        case exceptions.AuthenticationError():
            return StoreUnavailable("does not accept our credentials")
        case exceptions.OutOfMemoryError():
            return StoreFull()
        case exceptions.NoScriptError():
            return ScriptMissing("cannot be reached")
        case NotThePrimary():
            return StoreUnavailable("is a replica")
        case MasterNotFoundError():
            return StoreUnavailable("name no primary", server="the Sentinels (redis.sentinel)")
        case exceptions.TimeoutError():
            return StoreUnavailable("does not answer")
        case exceptions.ConnectionError() | exceptions.InvalidResponse() | OSError():
            return StoreUnavailable("cannot be reached")
    return CommandFailed(code or type(error).__name__)
