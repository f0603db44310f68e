"""Installs a package from conda-forge. `toolchain` runs this as a child process, so Ctrl-C can stop a download."""

import argparse
import asyncio
from pathlib import Path

import rattler


async def install(spec: str, staging: Path, destination: Path, *, dependencies: bool) -> None:
    """Install into `staging`, with the paths inside the files already pointing at `destination`."""
    downloads = staging.parent / "downloads"
    records = await rattler.solve(
        ["conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=downloads),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    if not dependencies:
        records = [record for record in records if rattler.MatchSpec(spec).matches(record)]
    await rattler.install(
        records,
        staging,
        cache_dir=downloads,
        alternative_target_prefix=destination,
        execute_link_scripts=False,
        show_progress=False,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("spec")
    parser.add_argument("staging", type=Path)
    parser.add_argument("destination", type=Path)
    parser.add_argument("--no-dependencies", dest="dependencies", action="store_false")
    asyncio.run(install(**vars(parser.parse_args())))
