"""What a large directory and long lists of terms cost in scan speed, memory and pauses."""

import gc
import random
import time
import tracemalloc
from itertools import islice

from bench.rig import report
from coatcheck.detect.detector import Detector
from coatcheck.detect.findings import Category, Tier
from coatcheck.detect.names.lexicon import Kind, entries
from coatcheck.detect.tenant.directory import Directory, Person
from coatcheck.detect.tenant.terms import Terms

PEOPLE = 100_000
TERMS = 100_000
IDENTIFIERS = 1_000_000
SIZES = (200, 2_000, 64_000)
BYTES_PER_ROUND = 256_000
ROUNDS = 7
TIER = Tier.IDENTITIES_AND_VALUES


def directory(corpus):
    people = list(invented_people(PEOPLE))
    known = _fill(f"{PEOPLE:,} people", Directory, [[person] for person in people])
    _compare(corpus, f"{PEOPLE:,} people", Detector(TIER, directory=known))
    _compare(corpus, "empty directory and terms", Detector(TIER, directory=Directory(), terms=[Terms(Category.TERM)]))
    _flood(Detector(TIER, directory=known), people)

    pick, words = random.Random(2), _words(Kind.ORDINARY)
    phrases = [[" ".join(pick.sample(words, pick.choice((2, 2, 3))))] for _ in range(TERMS)]
    terms = _fill(f"{TERMS:,} terms", lambda: Terms(Category.TERM), phrases)
    _compare(corpus, f"{TERMS:,} terms", Detector(TIER, terms=[terms]))

    numbers = pick.sample(range(10**7, 10**8), IDENTIFIERS)
    tens = [[f"E-{number}" for number in numbers[at : at + 10]] for at in range(0, IDENTIFIERS, 10)]
    identifiers = _fill(f"{IDENTIFIERS:,} identifiers", lambda: Terms(Category.FIELD), tens)
    _compare(corpus, f"{IDENTIFIERS:,} identifiers", Detector(TIER, terms=[identifiers]))


def invented_people(count):
    """Names from the shipped lists, ordinary words among them. Some are far more common than others."""
    pick = random.Random(1)
    given = pick.sample(_words(Kind.GIVEN, Kind.GIVEN_OR_ORDINARY), 5_000)
    family = _words(Kind.FAMILY, Kind.FAMILY_OR_ORDINARY)
    pick.shuffle(family)

    def common(names):
        return names[int(len(names) * pick.random() ** 3)]

    for number in range(count):
        first, last = common(given), common(family)
        middle = f"{common(given)} " if number % 5 == 0 else ""
        username = (f"{first[0]}{last}", f"{first}.{last}", f"{first[0]}{last}{number % 97}")[number % 3].lower()
        yield Person(
            f"p-{number}", (f"{first} {middle}{last}",), (username,), (f"{first}.{last}@corp.example".lower(),)
        )


def _words(*kinds):
    return [word for word, known in entries().items() if known.kind in kinds]


def _fill(what, make, batches):
    """Builds the index twice, as tracing memory slows it."""
    tracemalloc.start()
    index = make()
    for batch in batches:
        index.add(batch)
    report(f"{what}: memory", f"{tracemalloc.get_traced_memory()[0] / 1e6:,.0f} MB")
    tracemalloc.stop()
    index, pauses = make(), []
    gc.collect()
    for batch in batches:
        started = time.thread_time()
        index.add(batch)
        pauses.append(time.thread_time() - started)
    pauses.sort()
    note = (
        f"p99.9 {pauses[-len(pauses) // 1000] * 1e3:.2f} ms, worst {pauses[-1] * 1e3:.1f} ms, all {sum(pauses):.1f} s"
    )
    report(f"{what}: adding {len(batch)}", f"{sum(pauses) / len(pauses) * 1e3:.3f} ms", note)
    return index


def _compare(corpus, what, detector):
    bare = Detector(TIER)
    for size in SIZES:
        texts = [text for _, text in islice(corpus.texts(size), BYTES_PER_ROUND // size)]
        rounds = [(_seconds(bare, texts), _seconds(detector, texts)) for _ in range(ROUNDS)]
        without, within = (size * len(texts) / min(times) / 1e6 for times in zip(*rounds, strict=True))
        note = f"{without:.1f} MB/s without: costs {1 - within / without:.0%}"
        report(f"{what}: scan at {size:,} B", f"{within:.1f} MB/s", note)


def _flood(detector, people):
    names = ", ".join(person.names[0] for person in people)
    for size in (250_000, 1_000_000, 4_000_000):
        seconds = _seconds(detector, [(names * (size // len(names) + 1))[:size]])
        report(f"nothing but directory names, {size:,} B", f"{size / seconds / 1e6:.2f} MB/s")


def _seconds(detector, texts):
    started = time.thread_time()
    for text in texts:
        detector.find(text)
    return time.thread_time() - started
