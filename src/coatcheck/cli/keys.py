"""`coatcheck keygen` and `coatcheck rotate-key`: making and changing the master key."""

from coatcheck.cli.shared.inputs import Actor
from coatcheck.cli.shared.lazy import asynchronous, open_store
from coatcheck.errors import CoatcheckError


def keygen() -> None:
    """Print a new master key. Keep it safe: without it, no handle or dead letter can be opened."""
    from coatcheck.shield.keys import generate_key

    print(generate_key())


@asynchronous
async def rotate_key(actor: Actor) -> None:
    """Wrap every tenant's key in the first master key. No handle changes."""
    async with open_store() as store:
        outcomes = {name: await store.tenants.rewrap(name, actor=actor) for name in await store.tenants.names()}
    print(f"Rewrapped {sum(outcome is True for outcome in outcomes.values())} of {len(outcomes)} tenants' keys.")
    if locked := [name for name, outcome in outcomes.items() if outcome is None]:
        raise CoatcheckError(f"none of the master keys opens: {', '.join(locked)}")
    print("Keep the old key listed while dead letters or backups from before now are wanted.")
