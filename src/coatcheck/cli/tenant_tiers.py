"""The `coatcheck tenant` commands that set tiers, and `confirm`, which follows a rollback of Redis."""

from pathlib import Path
from typing import Annotated

import typer

from coatcheck.cli.shared.inputs import Actor, Reason, read_file_as
from coatcheck.cli.shared.lazy import asynchronous, load_settings, open_store
from coatcheck.cli.shared.terminal import print_table
from coatcheck.cli.tenant import say_held_back, warn_if_held_back
from coatcheck.detect.categories import Tier
from coatcheck.errors import CoatcheckError, Refusal


@asynchronous
async def set_tier(name: str, tier: Tier, actor: Actor, reason: Reason = None) -> None:
    """Change a tenant's tier, through the control stage. Its memory index is then rebuilt."""
    await _change(name, tier, actor, reason)


@asynchronous
async def import_tenants(
    file: Annotated[Path, typer.Argument(help="CSV, Excel, JSON or TOML with tenant, installed and, if chosen, tier.")],
    actor: Actor,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only print each tenant's tier.")] = False,
) -> None:
    """Create older tenants, each on the tier of its install date. Tenants that exist stay as they are."""
    from coatcheck.imports.tenants import read_tenants
    from coatcheck.shield.policy.policy import Policy
    from coatcheck.store.tenants.records import TenantExists

    tiers = read_file_as(file, read_tenants)
    if dry_run:
        print_table(["tenant", "tier"], tiers.items())
        return
    rows: list[tuple[str, str | None, str]] = []
    async with open_store() as store:
        await store.key_check.check_once()
        for name, tier in tiers.items():
            try:
                await store.tenants.create(name, Policy(tier=tier), actor=actor, reason="imported")
                rows.append((name, tier, "created"))
                await warn_if_held_back(store, name)
            except TenantExists:
                rows.append((name, None, "exists already"))
    print_table(["tenant", "tier", "outcome"], rows)


@asynchronous
async def migrate(
    actor: Actor,
    names: Annotated[list[str] | None, typer.Argument(help="Only these tenants.")] = None,
    apply: Annotated[bool, typer.Option("--apply", help="Move them up, one by one.")] = False,
    reason: Reason = "moved up to the default tier",
) -> None:
    """List the tenants below the default tier and, only with --apply, move them up."""
    async with open_store() as store:
        tenants = await store.tenants.load(names or await store.tenants.names())
        below = []
        for name, tenant in tenants.items():
            if isinstance(tenant, Refusal):
                raise CoatcheckError(f"{name}: {tenant.message}")
            if tenant.policy.tier is not Tier.IDENTITIES_AND_VALUES and (status := await store.rebuilds.status(name)):
                below.append((name, tenant.policy.tier, status.documents))
    if not below:
        print("No tenant is below the default tier.")
    elif apply:
        for name, *_ in below:
            await _change(name, Tier.IDENTITIES_AND_VALUES, actor, reason)
    else:
        print_table(["tenant", "tier", "documents to re-embed"], below)
        print("Nothing changed. --apply moves them up.")


@asynchronous
async def confirm(name: str, actor: Actor, reason: Reason = None) -> None:
    """Serve a tenant again after Redis went back to an older copy, and its lost changes were made again."""
    async with open_store() as store:
        was_held = await store.editor.confirm(name, actor=actor, reason=reason)
    print(f"{name} is served again." if was_held else f"Nothing changed: {name} was not held back.")


async def _change(name: str, tier: Tier, actor: str, reason: str | None) -> None:
    from coatcheck.client.tiers import change_tier
    from coatcheck.imports.summary import outcome

    confirmation = await change_tier(load_settings().kafka, name, tier, actor=actor, reason=reason)
    print(outcome(name, confirmation.changed), flush=True)
    say_held_back(name, confirmation.held_back)
