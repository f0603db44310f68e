"""A tenant's policy, key and knowledge in one object, which finds the values to mask in that tenant's texts."""

import copy
import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Self

from coatcheck.detect.detector import Detector, LabelledText
from coatcheck.detect.findings import Category, Finding, Tier
from coatcheck.detect.merge import merge
from coatcheck.detect.secrets.answers import secrets_in
from coatcheck.detect.tenant.directory import Directory
from coatcheck.detect.tenant.erased import Erased
from coatcheck.detect.tenant.terms import ErasedTerms, Terms
from coatcheck.detect.text.handle_form import SKIPPED
from coatcheck.detect.text.windowed_search import matches
from coatcheck.shield.erasure import fingerprint
from coatcheck.shield.handles import NARROW_WITHHELD, Mint
from coatcheck.shield.policy.data_map import DataMap
from coatcheck.shield.policy.policy import Policy
from coatcheck.shield.text_context import TextContext

_MASKED_ALREADY = re.compile(f"{SKIPPED.pattern}|^{NARROW_WITHHELD}$")
_CONTENT = re.compile(r"\S(?:.*\S)?", re.DOTALL)
_PERSON_OR_ADDRESS = re.compile(r"""(?<![^\s<>,;()"])[^\s<>,;()"@]++@[^\s<>,;()"]+|;""")
_FRAME = ' \t\r\n<>,()"'


class Shield:
    def __init__(
        self,
        policy: Policy,
        mint: Mint,
        vocabulary: tuple[str, ...] = (),
        directory: Directory | None = None,
        identifiers: Terms | None = None,
        erased: Collection[bytes] = (),
    ) -> None:
        """`erased` holds the `fingerprints_of` all that the tenant has erased. A further erasure needs a new shield."""
        self.policy, self.mint, self._vocabulary = policy, mint, vocabulary
        self.directory = self._unerased = Directory() if directory is None else directory
        self.identifiers = Terms(Category.FIELD) if identifiers is None else identifiers
        self.erased = frozenset(erased)
        self.data_map = DataMap(policy.data_map)
        self.cache_key = object()
        """Cached findings are kept under this, so a shield that has learned something does not reuse them."""
        labels = [name for table, described in policy.data_map.items() for name in (table, *described.fields)]
        phrases = [*vocabulary, *labels]
        possessives = [f"{term}s" for term in policy.hidden_terms if len(term) > 4 and term[-1].isalpha()]
        hidden = Terms(Category.TERM, [*policy.hidden_terms, *possessives])
        terms: list[Terms | ErasedTerms] = [hidden, self.identifiers]
        if self.erased:
            forgotten = Erased(self.erased, partial(fingerprint, mint))
            self.directory = self.directory.with_erased(forgotten)
            terms.append(ErasedTerms(Category.FIELD, forgotten))
        self.detector = Detector(
            policy.tier, regions=policy.phone_regions, vocabulary=phrases, directory=self.directory, terms=terms
        )

    def on_tier(self, tier: Tier) -> "Shield":
        """This tenant's shield as it would be on that tier."""
        if tier is self.policy.tier:
            return self
        policy = self.policy.model_copy(update={"tier": tier})
        return Shield(policy, self.mint, self._vocabulary, self._unerased, self.identifiers, self.erased)

    def is_for(self, policy: Policy, vocabulary: tuple[str, ...], directory: Directory) -> bool:
        return directory is self._unerased and (policy, vocabulary) == (self.policy, self._vocabulary)

    def refreshed(self) -> Self:
        """A copy to use after the directory or the identifiers have grown."""
        shield = copy.copy(self)
        shield.cache_key = object()
        return shield

    def find(self, text: str, context: TextContext) -> list[Finding]:
        return self.find_all([(text, context)])[0]

    def find_all(self, texts: Sequence[tuple[str, TextContext]]) -> list[list[Finding]]:
        detected = self.detector.find_all([LabelledText(text, context.label, context.names) for text, context in texts])
        return [self._in_context(*each, findings) for each, findings in zip(texts, detected, strict=True)]

    def _in_context(self, text: str, context: TextContext, findings: list[Finding]) -> list[Finding]:
        if context.secret_answer:
            findings = merge(findings + secrets_in(text))
        # A user id that is an address gets that address's handle.
        if context.whole is None or (context.narrow and len(findings) == 1 and findings[0].span == (0, len(text))):
            return findings
        # The whole text is a value, except for secrets, which are never stored, and handles, which stay as they are.
        secrets = [finding for finding in findings if finding.category is Category.SECRET]
        gaps = sorted([secret.span for secret in secrets] + [done.span() for done in matches(_MASKED_ALREADY, text)])
        covered, start = [], 0
        for end, next_start in [*gaps, (len(text), 0)]:
            if (content := _CONTENT.search(text, start, end)) and (not gaps or any(map(str.isalnum, content[0]))):
                covered += self._as_a_whole(text, *content.span(), context.whole, None if gaps else context.person_id)
            start = next_start
        return sorted(secrets + covered)

    def _as_a_whole(self, text: str, start: int, end: int, category: Category, person_id: str | None) -> list[Finding]:
        if category not in (Category.PERSON, Category.REFERENCE, Category.USER):
            return [Finding(start, end, category)]
        spans = _people_in(text, start, end) if category is Category.PERSON else [(start, end)]
        return [self._reference(text, *span, category, person_id) for span in spans]

    def _reference(self, text: str, start: int, end: int, category: Category, person_id: str | None) -> Finding:
        """A value that points at someone gets that person's own handle, if the directory knows them."""
        value = text[start:end]
        known = self.directory.identify(value)
        if "@" in value or category is Category.USER:
            form = Category.EMAIL if "@" in value else Category.USER
            is_current = known and (self.directory.current(known, form) or "").casefold() == value.casefold()
            return Finding(start, end, form, known if is_current else None)
        if known and not person_id:
            is_username = (self.directory.current(known, Category.USER) or "").casefold() == value.casefold()
            return Finding(start, end, Category.USER if is_username else Category.PERSON, known)
        return Finding(start, end, category, person_id)


def _people_in(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The three spans in `Ilka Brandvold <ilka@example.org>; tomas@example.org`."""
    if "@" not in text and ";" not in text:
        yield start, end
        return
    for mark in (*_PERSON_OR_ADDRESS.finditer(text, start, end), None):
        between = text[start : mark.start() if mark else end]
        if name := between.strip(_FRAME):
            yield (at := start + between.index(name)), at + len(name)
        if mark:
            start = mark.end()
            if mark[0] != ";":
                yield mark.span()
