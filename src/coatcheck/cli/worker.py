"""`coatcheck worker`"""

from typing import Annotated

import typer

from coatcheck.agents import STAGES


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
