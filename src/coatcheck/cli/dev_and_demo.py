"""`coatcheck dev` and `coatcheck demo`, which both run a local stack."""

import shlex
import shutil
import signal
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from coatcheck.cli.reembed import progress_line
from coatcheck.cli.shared.inputs import read_text
from coatcheck.cli.shared.terminal import printable
from coatcheck.errors import CoatcheckError, Refusal

if TYPE_CHECKING:
    from coatcheck.local.demo.transcript import Transcript
    from coatcheck.local.stack import LocalStack

ProviderUrl = Annotated[
    str | None,
    typer.Option(metavar="URL", help="An OpenAI-compatible base, ending in /v1. Without it, a built-in echo answers."),
]
ProviderKeyEnv = Annotated[
    str | None, typer.Option(metavar="NAME", help="The environment variable that holds the provider's key.")
]
EmbeddingModel = Annotated[
    str | None, typer.Option(metavar="NAME", help="The model at --provider-url that embeds for the memory index.")
]


def dev(
    directory: Annotated[Path, typer.Option("--dir", help="Where the stack keeps its data.")] = Path(".coatcheck"),
    provider_url: ProviderUrl = None,
    provider_key_env: ProviderKeyEnv = None,
    embedding_model: EmbeddingModel = None,
    workers: Annotated[bool, typer.Option(help="Run the workers too.")] = True,
) -> None:
    """Run Kafka, Redis, the workers and the Data Map page on this machine, until Ctrl-C."""
    _interrupt_on_signals()
    with suppress(KeyboardInterrupt):
        from coatcheck.local.stack import LocalStack

        with LocalStack(
            directory,
            provider_url=provider_url,
            provider_key_env=provider_key_env,
            embedding_model=embedding_model,
            workers=workers,
            admin=True,
            say=_say,
        ) as stack:
            typer.echo(printable(_ready_message(stack, echo=provider_url is None)))
            _keep_servers_running(stack)
    _say("Stopped.")


def demo(
    file: Annotated[Path | None, typer.Argument(help="UTF-8 text to send in place of the sample tickets.")] = None,
    provider_url: ProviderUrl = None,
    provider_key_env: ProviderKeyEnv = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The model to ask at --provider-url.")] = None,
    embedding_model: EmbeddingModel = None,
) -> None:
    """Send a few tickets, or FILE, through a scratch stack, and show what the provider saw. Then change a tier."""
    import asyncio

    from coatcheck.local.demo.tickets import SYSTEM_PROMPT, TICKETS, UNMASKABLE, Trip, own_sample, send
    from coatcheck.local.demo.transcript import Transcript
    from coatcheck.local.echo.replies import ECHO_MODEL
    from coatcheck.local.stack import LocalStack

    if (model or embedding_model) and not provider_url:
        raise CoatcheckError(f"{'--model' if model else '--embedding-model'} needs --provider-url")
    samples = [own_sample(file.name, read_text(file))] if file else TICKETS
    transcript = Transcript(printable, echo=provider_url is None)

    async def show_trips(stack: LocalStack) -> list[Trip]:
        name, prompt = (model or "default", SYSTEM_PROMPT) if provider_url else (ECHO_MODEL, None)
        trips = []
        async for trip in send([*samples, UNMASKABLE], stack.settings, model=name, prompt=prompt):
            transcript.show(trip)
            trips.append(trip)
        return trips

    _interrupt_on_signals()
    with (
        _scratch_directory() as scratch,
        LocalStack(scratch, provider_url=provider_url, provider_key_env=provider_key_env, say=_say) as stack,
    ):
        transcript.opening()
        *trips, _refused = asyncio.run(show_trips(stack))
        if not file:
            asyncio.run(_show_tier_change(stack, transcript, embedding_model))
    if failed := sum(trip.response.error is not None for trip in trips):
        rejected = any(trip.provider_saw and trip.response.status in (400, 404, 422) for trip in trips)
        hint = "; the provider may need --model" if rejected and not model else ""
        raise CoatcheckError(f"{failed} of {len(trips)} requests failed, as shown above{hint}")
    transcript.closing()


async def _show_tier_change(stack: "LocalStack", transcript: "Transcript", embedding_model: str | None) -> None:
    from coatcheck.local.demo.tier_change import tier_change
    from coatcheck.memory.storage.rebuilds import Status

    is_first = True
    try:
        async for step in tier_change(stack.settings, embedding_model):
            if isinstance(step, Status):
                transcript.show_progress(progress_line(step), is_first=is_first)
                is_first = False
            else:
                transcript.show_memory(step)
    except Refusal as refusal:
        transcript.without_memory(refusal)


def _say(message: str) -> None:
    typer.secho(printable(message), err=True, dim=True)


def _interrupt_on_signals() -> None:
    """Makes SIGTERM and a closed terminal stop the stack as cleanly as Ctrl-C. Under `nohup`, it keeps running."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)


def _keep_servers_running(stack: "LocalStack") -> None:
    while True:
        time.sleep(1)
        for server in (stack.redis, stack.kafka):
            if not server.running:
                _say(f"{server.name} ended; starting it again (log: {server.log})")
                server.start()


def _ready_message(stack: "LocalStack", *, echo: bool) -> str:
    provider = stack.settings.providers["default"].url
    facts = [
        ("Kafka", stack.kafka.address),
        ("Redis", f"127.0.0.1:{stack.redis.port}"),
        ("Provider", "the built-in echo, which is no model" if echo else f"{provider.host}:{provider.port}"),
        ("Tenant", "demo"),
        *(("Worker", f"{', '.join(worker.stages)}: {worker.url}/metrics") for worker in stack.workers),
        *([("Data Map", stack.admin.url)] if stack.admin else []),
        ("Sign in", f"with the token in {stack.directory.token_file}"),
        ("Data", str(stack.directory.path)),
    ]
    commands = [
        f"source {shlex.quote(str(stack.directory.env_file))}",
        *([] if stack.workers else ["coatcheck worker all &"]),
        'coatcheck send --tenant demo "Write to Ilka Brandvold."',
    ]
    return "\n".join(
        [
            "\ncoatcheck is ready.\n",
            *(f"  {label:10}{fact}" for label, fact in facts),
            "\nIn another terminal:\n",
            *(f"  {command}" for command in commands),
            "\nCtrl-C stops the stack and keeps its data.",
        ]
    )


@contextmanager
def _scratch_directory() -> Iterator[Path]:
    """Removed afterwards, because Kafka's files hold the text in clear. Only a log that an error names is kept."""
    scratch = Path(tempfile.mkdtemp(prefix="coatcheck-demo-"))
    kept = {}
    try:
        yield scratch
    except CoatcheckError as error:
        kept = {log: log.read_bytes() for log in scratch.glob("*/*.log") if str(log) in str(error)}
        raise
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        for log, content in kept.items():
            scratch.mkdir(mode=0o700, exist_ok=True)
            log.parent.mkdir(exist_ok=True)
            log.write_bytes(content)
