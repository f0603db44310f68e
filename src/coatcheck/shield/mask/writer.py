"""Replaces the findings in a text with handles, and collects the entries that the handle table needs for them."""

from collections.abc import Container

from coatcheck.detect.findings import Category, Finding
from coatcheck.detect.text.canonical import readable
from coatcheck.detect.text.handle_form import HASH_DIGITS, WITHHELD
from coatcheck.errors import Refusal
from coatcheck.shield.handles import NARROW_WITHHELD, Claim, Handle, person_identity, spell, value_identity
from coatcheck.shield.mask.scanned_text import ScannedText, Written
from coatcheck.shield.shield import Shield

MAX_HANDLES = 50_000


class Writer:
    """Masks the texts of one request. `claims` has each handle with the spelling that it is to be restored in."""

    def __init__(self, shield: Shield, taken: Container[Handle]) -> None:
        self._shield = shield
        self._taken = taken
        self._made: dict[tuple[str, Category, str | None], Claim] = {}
        self.claims: dict[Handle, Claim] = {}
        self.counts: dict[str, int] = {}

    def write(self, scan: ScannedText, findings: list[Finding]) -> str:
        written = scan.written
        if self._taken:  # the cached form may hold a handle that is taken
            written = self._written(scan, findings)
        elif written is None or written.findings != findings:
            written = scan.written = self._written(scan, findings)
        for claim in written.claims:
            # The first spelling wins, but the stored one beats any other: `jo@example.org` beats `jo%40example.org`.
            if self.claims.setdefault(claim.handle, claim).unusual and not claim.unusual:
                self.claims[claim.handle] = claim
        check_count(len(self.claims))
        for finding in findings:
            self.counts[finding.category] = self.counts.get(finding.category, 0) + 1
        return written.text

    def _written(self, scan: ScannedText, findings: list[Finding]) -> Written:
        text, narrow, locale = scan.text, scan.context.narrow, self._shield.policy.locale
        pieces: list[str] = []
        claims: dict[Claim, None] = {}
        done = 0
        for found in findings:
            if found.category is Category.SECRET:
                stand_in = NARROW_WITHHELD if narrow else WITHHELD
            else:
                value = scan.source[found.start : found.end], found.category, found.person_id
                if (claim := self._made.get(value)) is None:
                    claim = self._made[value] = self._claim(*value)
                    check_count(len(claims))
                claims[claim] = None
                stand_in = spell(claim.handle.id, locale, narrow=narrow)
            pieces += (text[done : found.start], stand_in)
            done = found.end
        pieces.append(text[done:])
        return Written(findings, "".join(pieces), list(claims))

    def _claim(self, spelling: str, category: Category, person_id: str | None) -> Claim:
        value = readable(category, spelling)
        if "%" in spelling and "%" not in value:  # an escaped value in a link must come back escaped
            identity, person_id = f"{category}\0link\0{spelling}", None
        else:
            identity = person_identity(person_id) if person_id else value_identity(category, spelling)
        mint = self._shield.mint
        handle = mint.handle(category, identity, self._taken)
        stored = (person_id and self._shield.directory.current(person_id, category)) or value
        if spelling == person_id:  # a field that holds a person's id is restored as their name
            spelling = stored
        return Claim(handle, spelling, mint.entry(handle, stored), stored != spelling)


def check_count(handles: int) -> None:
    if handles > MAX_HANDLES:
        raise Refusal("too_many_values", f"the request holds more than {MAX_HANDLES:,} distinct values", status=413)


def written_length(category: Category, locale: str) -> int:
    return len(WITHHELD if category is Category.SECRET else spell(f"{category}#{'0' * HASH_DIGITS}", locale))
