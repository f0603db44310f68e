"""Backing Redis up and restoring it, as docs/operations.md has it."""

import shutil
import subprocess

from coatcheck.local import toolchain
from tests.support.replicas import command


def back_up(redis, file):
    command(redis, "CONFIG", "SET", "repl-diskless-sync-delay", 0)
    redis_cli = toolchain.redis_server().with_name("redis-cli")
    subprocess.run(
        [redis_cli, "-u", redis.url.replace("//:", "//default:"), "--rdb", file], check=True, capture_output=True
    )
    return file


def restore(redis, file):
    redis.stop()
    shutil.rmtree(folder := redis.directory / "appendonlydir")
    folder.mkdir()
    shutil.copy(file, folder / "appendonly.aof.1.base.rdb")
    (folder / "appendonly.aof.manifest").write_text("file appendonly.aof.1.base.rdb seq 1 type b\n")
    redis.start()
