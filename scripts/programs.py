"""Programs that only the tests need. Run as a script, it installs those that are missing."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from coatcheck.local.toolchain import cache_directory, from_conda

UNPACKED = cache_directory() / "debian"


def find(program):
    return shutil.which(program) or shutil.which(program, path=UNPACKED / "usr" / "bin")


def required(program):
    if not (found := find(program)):
        raise FileNotFoundError(f"{program} is missing: run `make programs`")
    return found


def apt(*arguments, cwd=None):
    if shutil.which("apt-get"):
        _update_lists()
        environ = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        subprocess.run(["apt-get", "-qq", *arguments], env=environ, cwd=cwd, check=False)


@cache
def _update_lists():
    if os.geteuid() == 0:
        subprocess.run(["apt-get", "-qq", "update"], check=False)


def install_chromium():
    if not find("chromium") and os.geteuid() == 0:
        apt("install", "--yes", "--no-install-recommends", "chromium", "fonts-dejavu-core")
    from_playwright = [sys.executable, "-m", "playwright", "install", "--only-shell", "chromium"]
    if not find("chromium") and subprocess.call(from_playwright):
        sys.exit("No browser could be installed: put `chromium` on PATH.")


def install_prometheus():
    """The packages are only unpacked: installing them would need root, and start a service."""
    # Later releases of Debian have promtool in a package of its own.
    for program in ("prometheus", "promtool"):
        if not find(program):
            with TemporaryDirectory() as downloads:
                apt("download", program, cwd=downloads)
                for package in Path(downloads).glob("*.deb"):
                    UNPACKED.mkdir(parents=True, exist_ok=True)
                    subprocess.run(["dpkg-deb", "--extract", package, UNPACKED], check=True)
        if not find(program):
            sys.exit("Prometheus could not be installed: put `prometheus` and `promtool` on PATH.")


def servers_without_vector_sets():
    return {
        "Valkey": from_conda("valkey-server", "9") / "bin" / "valkey-server",
        "Redis 7": from_conda("redis-server", "7.2") / "bin" / "redis-server",
    }


if __name__ == "__main__":
    install_chromium()
    install_prometheus()
    servers_without_vector_sets()
