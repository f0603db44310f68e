"""Where all finders' results meet."""

import re
from collections.abc import Iterator

from coatcheck.detect.findings import Category, Finding
from coatcheck.detect.text.normalizing import BLANK

_CROWDED = re.compile(r"[A-Za-z0-9]|[ ./:()-]{1,2}[0-9]")


def merge(findings: list[Finding]) -> list[Finding]:
    """Sorted and without overlaps. Findings that overlap become one, so no part of either is left behind."""
    if len(findings) < 2:
        return findings
    merged: list[Finding] = []
    end = -1
    for finding in sorted(findings, key=lambda finding: finding.start):
        if finding.start >= end:
            merged.append(leader := finding)
            end = finding.end
        elif finding != leader:
            if finding.person_id and leader.person_id not in (None, finding.person_id) and finding[:2] == leader[:2]:
                leader = finding = finding._replace(person_id=None)  # it could be either person
            leader = max(leader, finding, key=_rank)
            start, end = merged[-1].start, max(end, finding.end)
            # More than a person's own name must not be restored as that name.
            person_id = leader.person_id if (start, end) == leader[:2] else None
            merged[-1] = Finding(start, end, leader.category, person_id)
    return merged


def _rank(finding: Finding) -> tuple[bool, int, bool, int]:
    """A secret always wins: anything else would be stored and restored."""
    start, end, category, person_id = finding
    return category is Category.SECRET, end - start, person_id is not None, category.precedence


def around_handles(text: str, findings: list[Finding]) -> Iterator[Finding]:
    """Cuts the blanked handles out of the findings in a plain text."""
    for finding in findings:
        start, end, category, _ = finding
        if text.find(BLANK, start, end) < 0:
            yield finding
            continue
        for piece in text[start:end].split(BLANK):
            if any(map(str.isalnum, piece)):
                yield Finding(start, start + len(piece), category)
            start += len(piece) + 1


def crowded(text: str, findings: list[Finding]) -> bool:
    """Whether a value stands so close to other letters or digits that it may have hidden a second one."""
    return any(
        category is not Category.PERSON
        and (_CROWDED.match(text, end) or _CROWDED.match(text[max(0, start - 3) : start][::-1]))
        for start, end, category, _ in findings
    )


def blanked(text: str, findings: list[Finding]) -> str:
    """The text as if these sorted findings were handles, at the same offsets."""
    pieces, done = [], 0
    for start, end, _, _ in findings:
        pieces.append(text[done:start] + BLANK * (end - start))
        done = end
    return "".join(pieces) + text[done:]
