"""Child processes that cannot outlive this one."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from coatcheck.errors import CoatcheckError

# The watchdog waits on a pipe from this process. If we die, the pipe closes, and it kills the child's process group.
# Unlike PR_SET_PDEATHSIG, this covers grandchildren and macOS, and does not fire when a thread ends.
_WATCHDOG = ["/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -s KILL 0"]


class Child:
    """A running command, with its output appended to `log`. Ctrl-C does not reach it: its owner stops it."""

    def __init__(
        self, name: str, command: Sequence[str | Path], log: Path, *, environ: Mapping[str, str] | None = None
    ) -> None:
        self.name = name
        self.log = log
        with log.open("ab") as output:
            self._log_start = output.tell()
            self._watchdog = subprocess.Popen(
                _WATCHDOG, stdin=subprocess.PIPE, stdout=output, stderr=output, process_group=0
            )
            try:
                self._process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    cwd=log.parent,
                    env=environ,
                    process_group=self._watchdog.pid,
                )
            except OSError as error:
                self._watchdog.communicate()
                raise CoatcheckError(f"{name} could not be run: {command[0]}: {error.strerror}") from None

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def output(self) -> str:
        """What this run has written to the log."""
        with self.log.open("rb") as log:
            log.seek(self._log_start)
            return log.read().decode(errors="replace")

    def wait_until(self, is_ready: Callable[[], bool], *, timeout: float = 120) -> None:
        """Return once `is_ready()` holds. On any other outcome, a signal included, the process is killed."""
        deadline = time.monotonic() + timeout
        try:
            while not is_ready():
                if not self.running:
                    raise self._failure(f"did not start: {self._cause()}")
                if time.monotonic() > deadline:
                    raise self._failure(f"did not start within {timeout:g} s")
                time.sleep(0.05)
        except BaseException:
            self.kill()
            raise

    def finish(self) -> None:
        """Wait for a command that is meant to end, and to succeed."""
        try:
            if self._process.wait() != 0:
                raise self._failure(f"failed: {self._cause()}")
        finally:
            self.kill()

    def terminate(self) -> None:
        """Ask the process to end, without waiting."""
        self._process.terminate()

    def stop(self, *, grace: float = 15) -> None:
        """Ask the process to end, and kill it after `grace` seconds."""
        try:
            self.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(grace)
        finally:
            self.kill()

    def kill(self) -> None:
        """SIGKILL the process and all that it started."""
        # Until the watchdog is reaped, no other process can get the group's id.
        if self._watchdog.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._watchdog.pid, signal.SIGKILL)
            self._watchdog.communicate()
        self._process.wait()

    def _failure(self, what: str) -> CoatcheckError:
        return CoatcheckError(f"{self.name} {what} (log: {self.log})")

    def _cause(self) -> str:
        """The log's most telling line: Java's innermost cause, Maven's first errors, or else the last."""
        lines = [line.strip() for line in self.output().splitlines() if line.strip() and not line.startswith("\t")]
        if not lines:
            return f"exit status {self._process.returncode}"
        causes = [line.removeprefix("Caused by: ") for line in lines if line.startswith("Caused by: ")]
        errors = [line.removeprefix("[ERROR]").strip() for line in lines if line.startswith("[ERROR]")]
        return " ".join(causes[-1:] or errors[:3] or lines[-1:])[:600]
