"""Finds Java, Maven, Redis and Kafka, and installs what is missing into the user's cache."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import NoEncryption, pkcs12
from rich.console import Console
from rich.text import Text

from coatcheck.errors import CoatcheckError
from coatcheck.local.process import Child

KAFKA_VERSION = "4.4.0"

# Kafka's own dependencies include no logging back end.
_POM = f"""\
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>coatcheck</groupId><artifactId>local-kafka</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>{KAFKA_VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
"""


def cache_directory() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "coatcheck"


@cache
def java() -> Path:
    found = _on_path("java", "-version", r'version "(\d+)', at_least=17)
    return found or from_conda("openjdk", "21") / "lib" / "jvm" / "bin" / "java"


@cache
def redis_server() -> Path:
    found = _on_path("redis-server", "--version", r"Redis server v=(\d+)", at_least=8)
    return found or from_conda("redis-server", "8") / "bin" / "redis-server"


def kafka_jars() -> Path:
    """The directory that holds the broker and its dependencies."""
    name = f"kafka-{KAFKA_VERSION}"
    if (cache_directory() / name).exists():
        return cache_directory() / name
    environ = {**os.environ, "PATH": f"{java().parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}"}
    environ.pop("JAVA_HOME", None)
    maven = _maven()

    def resolve(staging: Path, log: Path) -> None:
        pom = staging.with_name("pom.xml")
        pom.write_text(_POM, encoding="utf-8")
        command: list[str | Path] = [
            maven,
            "--batch-mode",
            f"--file={pom}",
            f"-Dmaven.repo.local={staging.with_name('repository')}",
            f"-DoutputDirectory={staging}",
            "-DincludeScope=runtime",
            *_trust_options(staging.with_name("trusted.p12")),
            "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies",
        ]
        Child("Fetching Kafka with Maven", command, log, environ=environ).finish()

    return _install(name, f"Kafka {KAFKA_VERSION} with Maven", resolve)


def _maven() -> Path:
    if found := shutil.which("mvn"):
        return Path(found).absolute()
    # Maven's only dependency is a JDK, and `java()` already provides one.
    return from_conda("maven", "3", "--no-dependencies") / "bin" / "mvn"


def _trust_options(store: Path) -> list[str]:
    """Makes a JDK that we installed trust the certificate authorities in SSL_CERT_FILE, such as a company's own."""
    bundle = os.environ.get("SSL_CERT_FILE")
    if not bundle or not java().is_relative_to(cache_directory()):
        return []
    try:
        # Some long-standing authorities have serial numbers that the library warns about.
        with warnings.catch_warnings(action="ignore"):
            authorities = x509.load_pem_x509_certificates(Path(bundle).read_bytes())
    except (OSError, ValueError):
        raise CoatcheckError("SSL_CERT_FILE does not name a readable file of PEM certificates") from None
    entries = [pkcs12.PKCS12Certificate(each, str(number).encode()) for number, each in enumerate(authorities)]
    store.write_bytes(pkcs12.serialize_java_truststore(entries, NoEncryption()))
    return [f"-Djavax.net.ssl.trustStore={store}"]


def _on_path(program: str, version_flag: str, major_version: str, *, at_least: int) -> Path | None:
    found = shutil.which(program)
    if not found:
        return None
    answer = subprocess.run([found, version_flag], capture_output=True, text=True, errors="replace")
    version = re.search(major_version, answer.stdout + answer.stderr)
    return Path(found).absolute() if version and int(version[1]) >= at_least else None


def from_conda(package: str, major_version: str, *options: str) -> Path:
    name = f"{package}-{major_version}"

    def install(staging: Path, log: Path) -> None:
        arguments: list[str | Path] = [f"{package} {major_version}.*", staging, cache_directory() / name, *options]
        command = [sys.executable, "-P", Path(__file__).with_name("conda_install.py"), *arguments]
        Child(f"Installing {package} from conda-forge", command, log).finish()

    return _install(name, f"{package} {major_version} from conda-forge", install)


def _install(name: str, label: str, build: Callable[[Path, Path], None]) -> Path:
    """Runs `build(staging, log)` unless the cache has `name`. A failed build leaves no half-made entry."""
    destination = cache_directory() / name
    if destination.exists():
        return destination
    console = Console(stderr=True, soft_wrap=True)
    console.print(Text(f"Installing {label} into {destination} (first run only)"))
    started = time.monotonic()
    scratch = destination.with_name(f"{name}.partial")
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        with destination.with_name(f"{name}.lock").open("w") as lock, console.status("downloading"):
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not destination.exists():
                shutil.rmtree(scratch, ignore_errors=True)
                scratch.mkdir()
                build(scratch / name, destination.with_name(f"{name}.log"))
                (scratch / name).rename(destination)
                shutil.rmtree(scratch)
    except OSError as error:
        raise CoatcheckError(f"Cannot write to {destination.parent}: {error.strerror}. Set XDG_CACHE_HOME.") from None
    console.print(Text(f"  done in {time.monotonic() - started:.0f} s"))
    return destination
