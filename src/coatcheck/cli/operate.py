"""Commands that set up and run a deployment."""

import sys
from typing import Annotated

import typer

from coatcheck.agents import STAGES
from coatcheck.cli.common import asynchronous
from coatcheck.cli.terminal import print_table

topics = typer.Typer(help="Set up Kafka's topics.", no_args_is_help=True)


def worker(
    stages: Annotated[list[str], typer.Argument(metavar="STAGE...", help=f"Any of {', '.join(STAGES)}; or all.")],
) -> None:
    """Run stages of the pipeline."""
    if not set(stages) <= {*STAGES, "all"}:
        raise typer.BadParameter(f"a stage is one of {', '.join(STAGES)}, or all", param_hint="STAGE")
    from coatcheck.settings import load_settings

    settings = load_settings()
    from coatcheck.engine.process import run_process
    from coatcheck.worker.assembly import run_worker

    run_process(run_worker(STAGES if "all" in stages else stages, settings), settings.log_level)


def keygen() -> None:
    """Print a new master key. Keep it safe: without it, no handle or dead letter can be opened."""
    from coatcheck.shield.keys import generate_key

    print(generate_key())


@topics.command()
@asynchronous
async def apply(
    reply_topic: Annotated[
        list[str] | None, typer.Option(help="Also make this ai.responses.* topic, for a service's `reply_to`.")
    ] = None,
    acls: Annotated[bool, typer.Option("--acls", help="Also add each account's access rules.")] = False,
    principal_prefix: Annotated[str, typer.Option(help="With an account's name, its Kafka user.")] = "User:coatcheck-",
) -> None:
    """Create the topics, or bring their settings up to date. What an operator has set on a topic stays."""
    from coatcheck.kafka.cluster.acls import apply_acls
    from coatcheck.kafka.cluster.diagnosis import diagnose
    from coatcheck.kafka.cluster.topics import apply_topics
    from coatcheck.settings import load_settings

    kafka = load_settings().kafka
    print_table(["topic", "outcome"], (await apply_topics(kafka, reply_topic or ())).items())
    if acls:
        granted = sorted(await apply_acls(kafka, principal_prefix, reply_topic or ()))
        rows = [
            (principal_prefix + each.account, each.operation.name, each.resource.name, each.name) for each in granted
        ]
        print()
        print_table(["principal", "may", "resource", "name"], rows)
    for problem in (await diagnose(kafka)).problems:
        print(f"warning: {problem}", file=sys.stderr)
