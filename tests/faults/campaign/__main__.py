import argparse
import asyncio
import logging
import sys
import tempfile
from functools import partial
from pathlib import Path

from tests.faults.campaign.faults import FAULTS
from tests.faults.campaign.run import campaign
from tests.faults.campaign.verdicts import OUTCOMES

parser = argparse.ArgumentParser(prog="make faults")
parser.add_argument("--sites", nargs="+", choices=FAULTS, default=list(FAULTS))
parser.add_argument("--requests", type=int, default=100_000, help="at least this many on each site")
parser.add_argument("--rate", type=int, default=200, help="requests a second")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--faults", nargs="+", choices=set().union(*FAULTS.values()), metavar="FAULT")
parser.add_argument("--directory", help="keep the servers' data and logs here")
options = vars(parser.parse_args())
sites, directory = options.pop("sites"), options.pop("directory")


def run_on(site):
    print(f"On {'three brokers and Redis under Sentinel' if site == 'replicated' else 'one broker and one Redis'}\n")
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(directory or scratch) / site
        report = asyncio.run(campaign(home, site, **options, say=partial(print, flush=True)))
    print(f"\n{sum(report.tally[outcome] for outcome in OUTCOMES):,} requests")
    for count in (*OUTCOMES, "duplicate responses", "provider calls", "repeated after kill -9", "repeated otherwise"):
        print(f"  {count:<26}{report.tally[count]:>8,}")
    print(f"  {'documents at the end':<26}{report.documents:>8,}")
    lists = {"wrong in the index": report.wrong_in_index, "leaked": report.leaks, "crashed workers": report.crashes}
    for label, found in lists.items():
        print(f"  {label:<26}{len(found):>8,}  {', '.join(found[:10])}")
    print(*report.examples, sep="\n", flush=True)
    return report.holds


logging.getLogger().addHandler(logging.NullHandler())
sys.exit(not all([run_on(site) for site in sites]))  # noqa: C419  # each site runs, whatever the one before showed
