"""`coatcheck admin`: serves the Data Map page, or makes a token for signing in to it."""

import json
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from coatcheck.cli.shared.lazy import load_settings
from coatcheck.errors import CoatcheckError, explain

if TYPE_CHECKING:
    from coatcheck.settings import AdminSettings


def admin(
    host: Annotated[str | None, typer.Option(help="Where to listen. By default admin.host, or 127.0.0.1.")] = None,
    port: Annotated[int | None, typer.Option(help="By default admin.port, or 8470.")] = None,
    new_token: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only make a token for this administrator, and its setting.")
    ] = None,
) -> None:
    """Serve the Data Map page: each tenant's tier, fields, index and audit trail."""
    if new_token is not None:
        _print_token(new_token.strip())
        return
    settings = load_settings()
    options = {name: value for name, value in (("host", host), ("port", port)) if value is not None}
    settings = settings.model_copy(update={"admin": _checked(dict(settings.admin) | options)})
    from coatcheck.engine.process import run_process
    from coatcheck.web.server import serve

    run_process(serve(settings), settings.log_level)


def _print_token(name: str) -> None:
    """The token goes to standard error, so that `>> coatcheck.toml` saves only its hash."""
    from coatcheck.web.sessions import hashed, new_token

    token = new_token()
    _checked({"tokens": {name: hashed(token)}})
    print(f"The token for {name}, shown only this once:\n\n  {token}\n", file=sys.stderr)
    print("Its hash goes under [admin.tokens] in coatcheck.toml:\n", file=sys.stderr)
    print(f'{json.dumps(name, ensure_ascii=False)} = "{hashed(token)}"')


def _checked(values: dict[str, Any]) -> "AdminSettings":
    from pydantic import ValidationError

    from coatcheck.settings import AdminSettings

    try:
        return AdminSettings.model_validate(values)
    except ValidationError as error:
        raise CoatcheckError(f"admin.{explain(error)}") from None
