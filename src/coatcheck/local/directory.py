"""The files that a stack keeps from one run to the next. Only their owner can read them."""

import fcntl
import json
import shlex
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from coatcheck.errors import CoatcheckError
from coatcheck.local.ports import free_port
from coatcheck.shield.keys import generate_key
from coatcheck.web.sessions import new_token


def private_directory(directory: Path) -> Path:
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    directory.chmod(0o700)
    return directory


def write_private(path: Path, text: str) -> None:
    """Replace `path` in one step, with mode 600."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as draft:
        draft.write(text)
    Path(draft.name).replace(path)


def stored_secret(path: Path, generate: Callable[[], str]) -> str:
    """The secret in `path`, generated on first use."""
    if not path.exists():
        write_private(path, generate() + "\n")
    return path.read_text(encoding="utf-8").strip()


class StackDirectory:
    def __init__(self, path: Path | str) -> None:
        self.path = Path(path).absolute()
        self.kafka = self.path / "kafka"
        self.redis = self.path / "redis"
        self.logs = self.path / "logs"
        self.config = self.path / "stack.toml"
        self.env_file = self.path / "env"
        self.ready_file = self.path / "ready.json"
        self.token_file = self.path / "admin.token"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keeps other stacks out. The system releases the lock when this process ends, even if it is killed."""
        if not self.path.exists():
            private_directory(self.path)
            (self.path / ".gitignore").write_text("*\n", encoding="utf-8")
        with (self.path / "lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise CoatcheckError(f"a stack already runs in {self.path}: stop it, or use another --dir") from None
            self.ready_file.unlink(missing_ok=True)
            private_directory(self.logs)
            if not self.config.exists():
                write_private(self.config, "# Further settings for this stack, read when it starts.\n")
            yield

    def master_key(self) -> str:
        file = self.path / "master.key"
        if self.redis.exists() and not file.exists():
            raise CoatcheckError(f"{file} is missing, and the data needs it: put it back, or use another --dir")
        return stored_secret(file, generate_key)

    def admin_token(self) -> str:
        return stored_secret(self.token_file, new_token)

    def ports(self, *names: str) -> dict[str, int]:
        """A port for each name: that of the last run, if it is free."""
        file = self.path / "ports.json"
        try:
            last = json.loads(file.read_bytes())
        except (FileNotFoundError, ValueError):
            last = {}
        ports = {name: free_port(last.get(name)) for name in names}
        write_private(file, json.dumps(ports) + "\n")
        return ports

    @contextmanager
    def announced(self, kafka: str, admin: str | None, env: Mapping[str, str]) -> Iterator[None]:
        """Writes the `env` file, and `ready.json`, which exists only while the stack is serving."""
        write_private(self.env_file, "".join(f"export {name}={shlex.quote(value)}\n" for name, value in env.items()))
        ready = {"kafka": kafka, "admin": admin, "env": dict(env)}
        try:
            write_private(self.ready_file, json.dumps(ready, indent=2) + "\n")
            yield
        finally:
            self.ready_file.unlink(missing_ok=True)
