"""Merges overlapping findings, and keeps findings apart from what is masked already."""

import re
from collections.abc import Iterator
from operator import attrgetter

from coatcheck.detect.findings import Category, Finding
from coatcheck.detect.text.normalizing import BLANK

_CROWDED = re.compile(r"[A-Za-z0-9]|[ ./:()-]{1,2}[0-9]")


def merge(findings: list[Finding]) -> list[Finding]:
    """Sorted and without overlaps. Findings that overlap become one, so no part of either is left behind."""
    if len(findings) < 2:
        return findings
    merged: list[Finding] = []
    end = -1
    for finding in sorted(findings, key=attrgetter("start")):
        if finding.start >= end:
            merged.append(leader := finding)
            end = finding.end
        elif finding != leader:
            if finding.person_id and leader.person_id not in (None, finding.person_id) and finding.span == leader.span:
                leader = finding = finding._replace(person_id=None)  # it could be either person
            leader = max(leader, finding, key=_rank)
            start, end = merged[-1].start, max(end, finding.end)
            # A person's handle is restored as their name, so a span that holds more must not get it.
            is_wider = start < leader.start or end > leader.end
            merged[-1] = leader._replace(start=start, end=end, person_id=None) if is_wider else leader
    return merged


def _rank(finding: Finding) -> tuple[bool, int, bool, int]:
    """Decides whose category a merged finding gets. A secret always wins, as other values are stored."""
    is_secret = finding.category is Category.SECRET
    return is_secret, finding.end - finding.start, finding.person_id is not None, finding.category.precedence


def around_handles(text: str, findings: list[Finding]) -> Iterator[Finding]:
    """The findings in a normalized text, each split where a handle stands inside it."""
    for finding in findings:
        start, end = finding.start, finding.end
        if text.find(BLANK, start, end) < 0:
            yield finding
            continue
        for piece in text[start:end].split(BLANK):
            if any(map(str.isalnum, piece)):
                yield Finding(start, start + len(piece), finding.category)
            start += len(piece) + 1


def is_crowded(text: str, findings: list[Finding]) -> bool:
    """Whether a value stands so close to other letters or digits that it may have hidden a second one."""
    return any(
        found.category is not Category.PERSON
        and (_CROWDED.match(text, found.end) or _CROWDED.match(text[max(0, found.start - 3) : found.start][::-1]))
        for found in findings
    )


def blanked(text: str, findings: list[Finding]) -> str:
    """The text with each character of these sorted findings replaced by `BLANK`, so that offsets stay the same."""
    pieces, done = [], 0
    for found in findings:
        pieces.append(text[done : found.start] + BLANK * (found.end - found.start))
        done = found.end
    return "".join(pieces) + text[done:]
