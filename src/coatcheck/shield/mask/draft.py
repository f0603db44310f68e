"""Masking the strings of one request."""

from collections.abc import Callable, Collection, Container, Mapping
from dataclasses import dataclass, field
from typing import Any

from coatcheck.detect.findings import Category, Finding
from coatcheck.errors import Refusal
from coatcheck.shield.handles import Claim, Handle, category_of
from coatcheck.shield.mask.propagation import Carried, spread
from coatcheck.shield.mask.repeated_fields import with_repeated_fields
from coatcheck.shield.mask.scanned_text import ScannedText, read_again, read_knowing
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
    changes: dict[str, dict[str, list[Finding]]]
    """For each string that changed: its masked forms, each with the findings that made it."""
    documents: list[list[Swap]] = field(default_factory=list)
    """For each document that may be cited, the way from masked offsets back to the caller's."""

    def swaps(self, text: Any, masked: Any = None) -> list[Swap]:
        """What masking did to the offsets of one of the request's strings.

        One text may be masked differently in two places. `masked` says which is meant; by default, the first.
        """
        forms = self.changes.get(text, {}) if isinstance(text, str) else {}
        found = next((findings for form, findings in forms.items() if masked in (None, form)), [])
        return [(start, end, written_length(category, self.locale)) for start, end, category, _ in found]


class Draft:
    """A request that has been scanned. Writing it out is a second step, which a collision may repeat."""

    def __init__(self, shield: Shield, template: Template, finish: Callable[[Masked], None] | None = None) -> None:
        self._shield, self._template, self._finish = shield, template, finish
        # A lone string is seldom seen again. A chat's turns, its system text and its tools come with every request.
        read = read_again if len(template.slots) > 1 else ScannedText
        self._readings = [read(shield, text, context) for text, context in template.slots]
        self.restorable = {id for reading in self._readings for id in reading.carried}
        """The handles that a reply may be restored with, if the tenant has them."""
        self.carried = self.restorable.union([id for reading in self._readings for id in reading.ascii_handles])
        """All that looks like a handle, and must be looked up: also `User_201912345678` in free text."""
        check_count(len(self.carried))
        self.signed_with_values: list[str] = []
        """Signed text with clear values in it. The provider may have made them up; nobody else may send them."""
        if any(context.signed for _, context in template.slots):
            found = zip(self._readings, self._findings(self._readings, []), strict=True)
            self.signed_with_values = [
                reading.text for reading, findings in found if findings and reading.context.signed
            ]

    def new_identifiers(self) -> set[str]:
        """Those that the shield must learn before this request is written out."""
        return {
            reading.text
            for reading in self._readings
            if reading.context.learn
            and reading.findings == [Finding(0, len(reading.text), Category.FIELD)]
            and reading.text not in self._shield.identifiers
        }

    def mask(
        self, known: Mapping[str, str | None], taken: Container[Handle] = (), earlier: Collection[str] = ()
    ) -> Masked:
        """Writes the request out.

        `known` has the values behind carried handles, None for erased ones. `taken` has the handles that collided,
        and `earlier` those of the turns that the provider keeps.
        """
        carried: dict[str, str] = {}
        readings = self._readings
        if self.carried or earlier:
            if len(self.restorable.difference(known)) > MAX_UNKNOWN_HANDLES:
                raise Refusal("unknown_handles", f"the request holds more than {MAX_UNKNOWN_HANDLES} unknown handles")
            carried = {id: value for id in sorted(self.restorable.union(earlier)) if (value := known.get(id))}
            readings = [read_knowing(self._shield, r, known) if r.carried or r.ascii_handles else r for r in readings]
        findings = self._findings(readings, [(value, Category(category_of(id))) for id, value in carried.items()])
        findings = with_repeated_fields(readings, findings)
        writer = Writer(self._shield, taken)
        written = [reading.text for reading in readings]
        changes: dict[str, dict[str, list[Finding]]] = {}
        for slot, (reading, found) in enumerate(zip(readings, findings, strict=True)):
            if found and not reading.context.signed:
                written[slot] = writer.write(reading, found)
                changes.setdefault(reading.text, {})[written[slot]] = found
        body = self._template.filled(written)
        claims = list(writer.claims.values())
        masked = Masked(body, claims, list(carried), writer.counts, self._shield.policy.locale, changes)
        if self._finish:
            self._finish(masked)
        return masked

    def _findings(self, readings: list[ScannedText], carried: Carried) -> list[list[Finding]]:
        if (len(readings) > 1 and any(reading.findings for reading in readings)) or (readings and carried):
            return spread(self._shield, readings, carried)
        return [reading.findings for reading in readings]
