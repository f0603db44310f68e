"""A worker whose only stage copies the topic NAME to NAME.out: `python copier.py NAME`."""

import sys

from coatcheck.engine.process import run_process
from coatcheck.engine.worker import serve
from coatcheck.settings import load_settings


class Copy:
    capacity = 2**20

    def __init__(self, name):
        self.name = self.topic = name

    async def handle(self, chunk):
        for record in chunk.records:
            chunk.send(record, f"{self.topic}.out", None, record.value)


if __name__ == "__main__":
    run_process(serve([Copy(sys.argv[1])], load_settings()), "INFO")
