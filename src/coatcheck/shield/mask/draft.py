"""Masks one request in two steps: scan its texts, then put them back with handles in place of the values."""

from collections.abc import Callable, Collection, Container, Mapping
from dataclasses import dataclass, field
from typing import Any

from coatcheck.detect.findings import Category, Finding
from coatcheck.errors import Refusal
from coatcheck.shield.handles import Claim, Handle
from coatcheck.shield.mask.propagation import propagate
from coatcheck.shield.mask.repeated_fields import with_repeated_fields
from coatcheck.shield.mask.scanned_text import rescan_if_misread, scan_texts
from coatcheck.shield.mask.template import Template
from coatcheck.shield.mask.writer import Writer, check_count, written_length
from coatcheck.shield.offsets import Swap
from coatcheck.shield.shield import Shield

MAX_UNKNOWN_HANDLES = 10


@dataclass(slots=True)
class Masked:
    body: Any
    claims: list[Claim]
    carried: list[str]
    """Ids of the known handles that the request already held."""
    counts: dict[str, int]
    """Findings by category."""
    locale: str
    changes: dict[tuple[str, str], list[Finding]]
    """The findings that turned a text into a masked text. One text may be masked differently in two places."""
    documents: list[list[Swap]] = field(default_factory=list)
    """For each document that may be cited, the swaps that take masked offsets back to the caller's."""

    def swaps(self, text: Any, masked: Any) -> list[Swap]:
        """How the offsets moved when `text`, one of the request's strings, became `masked`."""
        findings = self.changes.get((text, masked), []) if isinstance(text, str) and isinstance(masked, str) else []
        return [(found.start, found.end, written_length(found.category, self.locale)) for found in findings]


class Draft:
    """A scanned request. The caller looks up its `carried` handles, then calls `mask`, and again after a collision."""

    def __init__(self, shield: Shield, template: Template, finish: Callable[[Masked], None] = lambda _: None) -> None:
        """`finish` makes the last changes to a masked body, such as adding the instruction to copy handles."""
        self._shield, self._template, self._finish = shield, template, finish
        self._scans = scans = scan_texts(shield, template.slots)
        self.restorable = {id for scan in scans for id in scan.handles}
        """The handles that a reply may be restored with, if the tenant has them."""
        self.carried = self.restorable.union([id for scan in scans for id in scan.ascii_handles])
        """All that looks like a handle, and must be looked up: also `User_201912345678` in free text."""
        check_count(len(self.carried))
        self.signed_with_values: list[str] = []
        """Signed texts with clear values in them. They cannot be masked, so only the provider may have written them."""
        if any(scan.context.signed for scan in scans):
            pairs = zip(scans, propagate(shield, scans, {}), strict=True)
            self.signed_with_values = [scan.text for scan, findings in pairs if findings and scan.context.signed]

    def new_identifiers(self) -> set[str]:
        """The values of identifier fields that the shield must learn before this request is masked."""
        return {
            scan.text
            for scan in self._scans
            if scan.context.learn
            and scan.findings == [Finding(0, len(scan.text), Category.FIELD)]
            and scan.text not in self._shield.identifiers
        }

    def mask(
        self, known: Mapping[str, str | None], taken: Container[Handle] = (), earlier: Collection[str] = ()
    ) -> Masked:
        """`known` has the values behind carried handles, None for erased ones. `taken` has the handles that collided,
        and `earlier` those of the turns that the provider keeps.
        """
        shield, scans = self._shield, self._scans
        carried: dict[str, str] = {}
        if self.carried or earlier:
            if len(self.restorable.difference(known)) > MAX_UNKNOWN_HANDLES:
                raise Refusal("unknown_handles", f"the request holds more than {MAX_UNKNOWN_HANDLES} unknown handles")
            carried = {id: value for id in sorted(self.restorable.union(earlier)) if (value := known.get(id))}
            scans = [rescan_if_misread(shield, scan, known) for scan in scans]

        writer, texts, changes = Writer(shield, taken), [], {}
        for scan, findings in zip(scans, with_repeated_fields(scans, propagate(shield, scans, carried)), strict=True):
            text = scan.text
            if findings and not scan.context.signed:
                text = writer.write(scan, findings)
                changes[scan.text, text] = findings
            texts.append(text)

        body, claims = self._template.filled(texts), list(writer.claims.values())
        masked = Masked(body, claims, list(carried), writer.counts, shield.policy.locale, changes)
        self._finish(masked)
        return masked
