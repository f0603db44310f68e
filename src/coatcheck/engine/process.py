"""Setting up a worker's process (logs, limits, event loop), and ending it with an exit status."""

import gc
import logging
import os
import resource
import sys
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, NoReturn

import uvloop

from coatcheck.engine.logs import configure_logs
from coatcheck.errors import CoatcheckError

log = logging.getLogger(__name__)


def run_process(worker: Coroutine[Any, Any, None], log_level: str) -> NoReturn:
    configure_logs(log_level)
    # Each provider call in flight holds a socket.
    with suppress(ValueError):
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    # A large request's thread hands the processor back to other tenants this often.
    sys.setswitchinterval(0.0005)
    # Chunks make many short-lived objects and few cycles.
    gc.set_threshold(20_000)
    status = 1
    try:
        uvloop.new_event_loop().run_until_complete(worker)
        status = 0
    except CoatcheckError as error:
        print(f"coatcheck: {error}", file=sys.stderr)
    except BaseException:
        log.critical("the worker failed", exc_info=True)
    # Python's own report of an exception would quote its message, and its exit would wait for threads.
    sys.stderr.flush()
    os._exit(status)
