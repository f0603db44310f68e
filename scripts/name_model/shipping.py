"""Writes the compressed word lists that `coatcheck.detect.names.lexicon` reads."""

import gzip
from collections import defaultdict
from pathlib import Path

DATA = Path(__file__).parents[2] / "src/coatcheck/detect/data"


def write_lines(name, lines):
    packed = gzip.compress("\n".join(lines).encode(), mtime=0)
    (DATA / f"{name}.txt.gz").write_bytes(packed)
    print(f"{name}: {len(packed):,} bytes")


def write_groups(name, heading_of):
    """One line for each heading, followed by the words that have it."""
    groups = defaultdict(list)
    for word, heading in heading_of.items():
        groups[heading].append(word)
    write_lines(name, [" ".join([heading, *sorted(words)]) for heading, words in sorted(groups.items())])


def write_weights(name, weights):
    write_groups(name, {feature: f"{weight:.2f}" for feature, weight in weights.items() if abs(weight) >= 0.05})
