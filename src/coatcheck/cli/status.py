"""`coatcheck status`: prints the health of a deployment."""

import typer

from coatcheck.cli.reembed import progress_line
from coatcheck.cli.shared.inputs import AsJson
from coatcheck.cli.shared.lazy import asynchronous, load_settings
from coatcheck.cli.shared.terminal import print_json, print_table, printable


@asynchronous
async def status(as_json: AsJson = False) -> None:
    """Show lag, dead letters and rebuilds, and name what is misconfigured. Exits with 1 if anything is."""
    from coatcheck.operations.status import overview

    health = await overview(load_settings())
    if as_json:
        stages = {stage: state._asdict() for stage, state in health.stages.items()}
        rebuilds = [each.model_dump(exclude={"run"}) for each in health.rebuilds]
        print_json(vars(health) | {"stages": stages, "rebuilds": rebuilds})
    else:
        if health.stages:
            rows = [(name, each.workers, each.lag) for name, each in health.stages.items()]
            print_table(["stage", "workers", "lag"], rows)
            letters = ", ".join(f"{count:,} {reason}" for reason, count in health.dead_letters.most_common())
            print(printable(f"\nDead letters in the last day: {letters or 'none'}"))
        if health.tenants is not None:
            print(f"Tenants: {health.tenants:,}")
            print("\n  ".join(["Rebuilds:" + " none" * (not health.rebuilds), *map(progress_line, health.rebuilds)]))
        print(printable("\n  ".join(["Problems:" + " none" * (not health.problems), *health.problems])))
    raise typer.Exit(int(bool(health.problems)))
