"""`coatcheck status`"""

import typer

from coatcheck.cli.reembed import progress_line
from coatcheck.cli.shared.inputs import AsJson
from coatcheck.cli.shared.lazy import asynchronous
from coatcheck.cli.shared.terminal import print_json, print_table, printable


@asynchronous
async def status(as_json: AsJson = False) -> None:
    """Show lag, dead letters and rebuilds, and name what is misconfigured. Exits with 1 if anything is."""
    from coatcheck.operations.status import overview
    from coatcheck.settings import load_settings

    seen = await overview(load_settings())
    if as_json:
        stages = {stage: state._asdict() for stage, state in seen.stages.items()}
        print_json(
            vars(seen) | {"stages": stages, "rebuilds": [each.model_dump(exclude={"run"}) for each in seen.rebuilds]}
        )
    else:
        if seen.stages:
            print_table(
                ["stage", "workers", "lag"], [(name, each.workers, each.lag) for name, each in seen.stages.items()]
            )
            letters = ", ".join(f"{count:,} {reason}" for reason, count in seen.dead_letters.most_common())
            print(printable(f"\nDead letters in the last day: {letters or 'none'}"))
        if seen.tenants is not None:
            print(f"Tenants: {seen.tenants:,}")
            print("\n  ".join(["Rebuilds:" + " none" * (not seen.rebuilds), *map(progress_line, seen.rebuilds)]))
        print(printable("\n  ".join(["Problems:" + " none" * (not seen.problems), *seen.problems])))
    raise typer.Exit(int(bool(seen.problems)))
