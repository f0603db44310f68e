"""`coatcheck scan`: shows what would be masked in a text."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from coatcheck.cli.shared.inputs import AsJson, read_text
from coatcheck.cli.shared.lazy import open_store
from coatcheck.cli.shared.terminal import print_json, print_table, printable
from coatcheck.detect.findings import Category, Tier

if TYPE_CHECKING:
    from coatcheck.shield.shield import Shield

# A record's findings depend on its fields' classes, so it is shown masked.
_RECORD = re.compile(r'\A\s*[\[{].*"type"\s*:\s*"record"', re.DOTALL)


def scan(
    file: Annotated[Path | None, typer.Argument(help="UTF-8 text. Without it, standard input.")] = None,
    tenant: Annotated[str | None, typer.Option(help="Use this tenant's policy and directory. Needs Redis.")] = None,
    tier: Annotated[Tier | None, typer.Option(help="By default the tenant's, or identities_and_values.")] = None,
    masked: Annotated[bool, typer.Option("--masked", help="Print the text as a provider would see it.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show what would be masked in a text or a record. Sends and stores nothing."""
    text = read_text(file)
    if masked or _RECORD.search(text):
        from coatcheck.dialects.preview import preview

        seen = preview(_shield(tenant, tier), text)
        print_json({"masked": seen}) if as_json else print(printable(seen).removesuffix("\n"))
        return
    from coatcheck.detect.detector import Detector

    detector = _shield(tenant, tier).detector if tenant else Detector(tier or Tier.IDENTITIES_AND_VALUES)
    rows = [
        (*found.span, found.category, None if found.category is Category.SECRET else text[found.start : found.end])
        for found in detector.find(text)
    ]
    headings = ("start", "end", "category", "text")
    if as_json:
        print_json([dict(zip(headings, row, strict=True)) for row in rows])
    else:
        print_table(headings, rows)


def _shield(tenant_name: str | None, tier: Tier | None) -> "Shield":
    import asyncio

    from coatcheck.shield.handles import Mint
    from coatcheck.shield.policy.policy import Policy
    from coatcheck.shield.shield import Shield

    async def of_tenant(name: str) -> Shield:
        async with open_store() as store:
            shield = await store.shields.of(await store.tenants.get(name))
        return shield.on_tier(tier or shield.policy.tier)

    if tenant_name:
        return asyncio.run(of_tenant(tenant_name))
    return Shield(Policy(tier=tier or Tier.IDENTITIES_AND_VALUES), Mint(os.urandom(32)))
