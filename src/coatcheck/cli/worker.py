"""`coatcheck worker`: runs stages of the pipeline."""

from typing import Annotated

import typer

from coatcheck.agents import STAGES
from coatcheck.cli.shared.lazy import load_settings


def worker(
    stages: Annotated[list[str], typer.Argument(metavar="STAGE...", help=f"Any of {', '.join(STAGES)}; or all.")],
) -> None:
    """Run stages of the pipeline."""
    if not set(stages) <= {*STAGES, "all"}:
        raise typer.BadParameter(f"a stage is one of {', '.join(STAGES)}, or all", param_hint="STAGE")
    settings = load_settings()
    from coatcheck.engine.process import run_process
    from coatcheck.worker.assembly import run_worker

    run_process(run_worker(STAGES if "all" in stages else stages, settings), settings.log_level)
