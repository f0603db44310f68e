import argparse
import asyncio
import sys

from bench import pressure, traffic
from bench.chat import chat
from bench.commands import commands
from bench.corpus import Corpus
from bench.directory import directory
from bench.floods import floods
from bench.latency import latency
from bench.rebuild import rebuild
from bench.rig import Rig
from bench.stages import stages

WITHOUT_SERVERS = (directory, floods, chat)
WITH_SERVERS = (
    *(stages, latency, pressure.scaling, pressure.largest, pressure.tables, pressure.tenants),
    *(traffic.in_flight, traffic.streams, traffic.flood, traffic.sdk_route, rebuild, commands),
)
ONLY_BY_NAME = (pressure.backlog, pressure.soak)
BENCHMARKS = {benchmark.__name__: benchmark for benchmark in (*WITH_SERVERS, *WITHOUT_SERVERS, *ONLY_BY_NAME)}


async def on_a_new_stack(benchmark, corpus):
    """So that none inherits another's backlog."""
    async with Rig.open(corpus) as rig:
        await benchmark(rig)


parser = argparse.ArgumentParser(prog="python -m bench")
parser.add_argument(
    "names", nargs="*", metavar="NAME", help=f"{', '.join(BENCHMARKS)}; by default all but the last two"
)
parser.add_argument("--corpus", nargs="+", default=[], help="JSON Lines files with a `text` in each row")
arguments = parser.parse_args()
if not set(arguments.names) <= set(BENCHMARKS):
    parser.error(f"a benchmark is one of {', '.join(BENCHMARKS)}")

corpus = Corpus(arguments.corpus)
print(f"Text: {corpus.description}")
for benchmark in [BENCHMARKS[name] for name in arguments.names] or (*WITH_SERVERS, *WITHOUT_SERVERS):
    print(f"\n{benchmark.__name__}: {benchmark.__doc__ or sys.modules[benchmark.__module__].__doc__}", flush=True)
    if benchmark in WITHOUT_SERVERS:
        benchmark(corpus)
    else:
        asyncio.run(on_a_new_stack(benchmark, corpus))
