"""`coatcheck topics`: creates Kafka's topics and access rules."""

import sys
from typing import Annotated

import typer

from coatcheck.cli.shared.lazy import asynchronous, load_settings
from coatcheck.cli.shared.terminal import print_table

app = typer.Typer(help="Set up Kafka's topics.", no_args_is_help=True)


@app.command()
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

    kafka = load_settings().kafka
    print_table(["topic", "outcome"], (await apply_topics(kafka, reply_topic or ())).items())
    if acls:
        granted = sorted(await apply_acls(kafka, principal_prefix, reply_topic or ()))
        rows = [(principal_prefix + acl.account, acl.operation.name, acl.resource.name, acl.name) for acl in granted]
        print()
        print_table(["principal", "may", "resource", "name"], rows)
    for problem in (await diagnose(kafka)).problems:
        print(f"warning: {problem}", file=sys.stderr)
