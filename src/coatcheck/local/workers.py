"""Runs the workers and the Data Map page as child processes, and restarts any that dies."""

import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Self

from coatcheck.errors import CoatcheckError
from coatcheck.local.ports import LOOPBACK
from coatcheck.local.process import Child

_RESTART_PAUSE = 1


class Service:
    """One `coatcheck` process that serves HTTP at `url`. It is launched at once, and ready when `probe` answers."""

    def __init__(
        self, name: str, arguments: Sequence[str], environ: Mapping[str, str], log: Path, port: int, probe: str
    ) -> None:
        self.name = name
        self.log = log
        self.port = port
        self.url = f"http://{LOOPBACK}:{port}"
        self._command = [sys.executable, "-m", "coatcheck", *arguments]
        self._environ = environ
        self._probe = probe
        self.launch()

    @property
    def pid(self) -> int:
        return self.child.pid

    def launch(self) -> None:
        self.child = Child(self.name, self._command, self.log, environ=self._environ)

    def is_ready(self) -> bool:
        try:
            with closing(HTTPConnection(LOOPBACK, self.port, timeout=2)) as connection:
                connection.request("GET", self._probe)
                return connection.getresponse().status == 200
        except (OSError, HTTPException):
            return False

    def stop(self) -> None:
        self.child.stop()


class WorkerProcess(Service):
    """`coatcheck worker`, with its metrics and health checks at `url`. It is ready once it has its partitions."""

    def __init__(self, stages: Sequence[str], environ: Mapping[str, str], log: Path, port: int) -> None:
        self.stages = tuple(stages)
        environ = {**environ, "COATCHECK_METRICS__PORT": str(port)}
        super().__init__(f"The worker for {', '.join(stages)}", ["worker", *stages], environ, log, port, "/readyz")


class AdminPage(Service):
    def __init__(self, environ: Mapping[str, str], log: Path, port: int) -> None:
        arguments = ["admin", "--host", LOOPBACK, "--port", str(port)]
        super().__init__("The Data Map page", arguments, environ, log, port, "/healthz")


class Supervisor:
    """On entry, waits until all services are ready. From then on it replaces any that dies."""

    def __init__(self, services: Sequence[Service], say: Callable[[str], None]) -> None:
        self._services = services
        self._say = say
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="service supervisor", daemon=True)

    def __enter__(self) -> Self:
        for service in self._services:
            service.child.wait_until(service.is_ready)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()

    def _watch(self) -> None:
        while not self._stopping.wait(_RESTART_PAUSE):
            for service in self._services:
                if not service.child.running:
                    self._say(f"{service.name} ended; starting it again (log: {service.log})")
                    service.child.kill()
                    try:
                        service.launch()
                    except CoatcheckError as error:
                        self._say(str(error))
