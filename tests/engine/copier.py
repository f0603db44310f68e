"""A worker whose only stage copies the topic NAME to NAME.out: `python copier.py NAME`."""

import sys

from coatcheck.engine.chunk import Stage
from coatcheck.engine.faust_app import StageApp
from coatcheck.engine.process import run_process
from coatcheck.engine.worker import serve
from coatcheck.settings import load_settings


async def run(name):
    app = StageApp(Stage(name, name, capacity=2**20), refuse=None)

    @app.agent(app.chunks)
    async def copy(chunks):
        async for chunk in chunks:
            async with chunk:
                for record in chunk.records:
                    chunk.send(record, f"{name}.out", None, record.value)

    await serve([app], load_settings())


if __name__ == "__main__":
    run_process(run(sys.argv[1]), "INFO")
