"""The entry point: registers the commands, and turns a `CoatcheckError` into a one-line message."""

import io
import logging
import sys

import typer

from coatcheck.cli import admin, audit, dead_letters, erase, keys, reembed, scan, send, status, tenant, topics, worker
from coatcheck.cli.dev_and_demo import demo, dev
from coatcheck.cli.shared.terminal import printable
from coatcheck.cli.tenant_tiers import confirm, import_tenants, migrate, set_tier
from coatcheck.errors import CoatcheckError

# Typer's own tracebacks show local variables, which here hold the very data that we protect.
app = typer.Typer(
    help="A privacy shield for AI traffic: personal data out, handles in, replies restored.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(demo, dev, scan.scan, send.send, audit.audit),
    *(worker.worker, keys.keygen, admin.admin, status.status, erase.erase, keys.rotate_key),
):
    app.command()(command)
tenant.app.command()(set_tier)
tenant.app.command()(migrate)
tenant.app.command()(confirm)
tenant.app.command("import")(import_tenants)
app.add_typer(tenant.app, name="tenant")
app.add_typer(topics.app, name="topics")
app.add_typer(reembed.app, name="reembed")
app.add_typer(dead_letters.app, name="dead-letters")


def main() -> None:
    # Silences the libraries' logs, since a command reports its own failure in one line.
    logging.getLogger().addHandler(logging.NullHandler())
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # or a name such as Łukasz fails on an ASCII terminal
    try:
        app(prog_name="coatcheck")
    except CoatcheckError as error:
        sys.exit(f"coatcheck: {printable(str(error))}")
