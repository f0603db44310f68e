"""`coatcheck send`: sends one request through the pipeline."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from coatcheck.cli.shared.inputs import AsJson, read_text
from coatcheck.cli.shared.lazy import asynchronous
from coatcheck.cli.shared.terminal import print_json, printable
from coatcheck.errors import CoatcheckError


@asynchronous
async def send(
    text: Annotated[str | None, typer.Argument(help="What to say to the model. Without it, standard input.")] = None,
    *,
    tenant: Annotated[str, typer.Option(help="Whose request this is.")],
    model: Annotated[str, typer.Option(help="The provider's name for the model.")] = "default",
    body: Annotated[
        Path | None, typer.Option(help="Send this JSON file, or - for standard input, as the body.")
    ] = None,
    api: str = "openai.chat",
    provider: str = "default",
    keep_handles: Annotated[bool, typer.Option("--keep-handles", help="Leave the reply masked.")] = False,
    timeout: Annotated[float, typer.Option(min=0, max=86_400, help="Seconds to wait.")] = 120,
    as_json: AsJson = False,
) -> None:
    """Send one request and print the reply."""
    from coatcheck.client.client import Client
    from coatcheck.dialects.registry import DIALECTS
    from coatcheck.messages.envelope import parse_object

    dialect = DIALECTS.get(api)
    if body and text:
        raise typer.BadParameter("give TEXT or --body, not both")
    if body:
        payload = parse_object(read_text(body).encode())
    elif dialect:
        payload = {"model": model, **dialect.body_for(text or read_text(None))}
    else:
        raise typer.BadParameter(f"text goes to one of {', '.join(DIALECTS)}; others need --body", param_hint="--api")
    options: dict[str, Any] = {"provider": provider, "keep_handles": keep_handles, "timeout": timeout}
    async with Client(tenant) as client:
        if payload.get("stream"):
            async for event in client.stream(api, payload, **options):
                print(printable(json.dumps(event, ensure_ascii=False)), flush=True)
            return
        response = await client.request(api, payload, **options)
    said = dialect.said(response.body) if dialect and response.body else None
    if as_json or (not said and not response.error):
        print_json(response.model_dump(exclude_unset=True))
    elif said:
        print(printable(str(said)))
    if response.error:
        raise CoatcheckError(f"{response.status} {response.error.code}: {response.error.message}")
