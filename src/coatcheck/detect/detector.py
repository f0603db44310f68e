"""Finds personal data and secrets in free text."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from coatcheck.detect.findings import Category, Finding, Tier
from coatcheck.detect.merge import around_handles, blanked, crowded, merge
from coatcheck.detect.names.capitalised import find_names
from coatcheck.detect.repeats import Repeats
from coatcheck.detect.rulebook import rules_for
from coatcheck.detect.rules import TenantHints
from coatcheck.detect.structure import fields
from coatcheck.detect.tenant import namesakes
from coatcheck.detect.tenant.directory import Directory
from coatcheck.detect.tenant.search import TenantSearch
from coatcheck.detect.tenant.terms import ErasedTerms, Terms
from coatcheck.detect.tenant.vocabulary import Vocabulary
from coatcheck.detect.text.normalizing import NormalizedText, has_inner_escape
from coatcheck.detect.values import phone_plans

_MOST_REREADINGS = 4
_SHORT = 8_000
"""Below this length, a plain search for each value costs less than building an automaton."""


class LabelledText(NamedTuple):
    """One text of a batch."""

    text: str
    label: str = ""
    """The JSON key or field name that the text stood under."""
    names: bool = True
    """Whether to look for people's names in it."""


def scan(text: str, tier: Tier | str = Tier.IDENTITIES_AND_VALUES) -> list[Finding]:
    """What this tier masks in the text: sorted, and never overlapping."""
    return _default_detector(tier).find(text)


class Detector:
    """Detection for one tenant. Cheap to make, and safe to share between threads.

    `regions` are the ISO codes of the countries whose local phone numbers count without a label.
    `vocabulary` holds the tenant's phrases that are not people. `directory` and `terms` are held, not copied:
    what is added to them later is found too.
    """

    def __init__(
        self,
        tier: Tier | str,
        *,
        regions: Iterable[str] = (),
        vocabulary: Iterable[str] = (),
        directory: Directory | None = None,
        terms: Sequence[Terms | ErasedTerms] = (),
    ) -> None:
        if tier not in tuple(Tier):
            raise ValueError(f"Unknown tier; choose one of: {', '.join(Tier)}")
        self._finds_values = Tier(tier).masks(Category.EMAIL)
        self._local = TenantHints(tuple(region.upper() for region in regions), Vocabulary(vocabulary))
        if not all(map(phone_plans.is_region, self._local.regions)):
            raise ValueError("Unknown phone region; use two-letter ISO codes such as DE or US")
        self._knowledge = TenantSearch(Tier(tier), self._local, directory, terms)

    def find_all(self, texts: Iterable[LabelledText]) -> list[list[Finding]]:
        """The findings of each text, sorted and never overlapping. They do not depend on the other texts."""
        batch = list(texts)
        normalized = {each: NormalizedText(each.text) for each in dict.fromkeys(batch)}
        found = {each: self._find(plain, *each) for each, plain in normalized.items()}
        return [found[each].copy() for each in batch]

    def find(self, text: str, *, label: str = "", names: bool = True) -> list[Finding]:
        """`find_all` for one text."""
        return self.find_all([LabelledText(text, label, names)])[0]

    def _find(self, plain: NormalizedText, text: str, label: str, names: bool) -> list[Finding]:
        findings = self._find_as_read(text, plain, label, names)
        if plain.has_decoded and (more := self._find_as_written(text, label, names)):
            return merge(findings + more)
        return findings

    def with_echoes(self, text: str, found: list[Finding], echoes: Repeats) -> list[Finding]:
        """What `find` has `found` in the text, and where values from other texts stand in it."""
        plain = NormalizedText(text)
        again = list(echoes.find(plain.text, self._local.vocabulary, found if plain.text is text else ()))
        return merge(found + plain.locate(again)) if again else found

    def _find_as_read(self, text: str, plain: NormalizedText, label: str, names: bool) -> list[Finding]:
        findings = self._read(plain.text, names)
        if label not in fields.USUAL_KEYS:
            findings += self._read_labelled(plain.text, label, names)
        if not (findings := self._knowledge.complete(plain.text, findings, label, names)):
            return findings
        findings = merge(findings)
        for _ in range(_MOST_REREADINGS):
            if not (crowded(plain.text, findings) and (more := self._reread(plain.text, findings, names))):
                break
            findings = merge(findings + more)
        values = {(plain.text[start:end], category): None for start, end, category, _ in findings}
        echoes = Repeats(values, only_in=blanked(plain.text, findings) if len(text) < _SHORT else None)
        if again := list(echoes.find(plain.text, self._local.vocabulary, findings)):
            findings = merge(findings + again)
        return merge(plain.locate(list(around_handles(plain.text, findings)))) if plain.text is not text else findings

    def _find_as_written(self, text: str, label: str, names: bool) -> list[Finding]:
        """What a seeming escape cuts in two: the password `two%20words`, the account `CORP\\tokwuosa`."""
        plain = NormalizedText(text, keep_escapes=True)
        secrets = rules_for(False, False).find(plain.text, self._local)
        findings = [secret for secret in secrets if has_inner_escape(plain.text, secret)]
        findings += self._knowledge.behind_backslashes(plain.text, label, names)
        return plain.locate(list(around_handles(plain.text, findings)))

    def _read(self, text: str, names: bool) -> list[Finding]:
        findings = rules_for(self._finds_values, names).find(text, self._local)
        if names:
            findings += find_names(text, self._local.vocabulary)
        return findings

    def _reread(self, text: str, findings: list[Finding], names: bool) -> list[Finding]:
        """What comes to light once the findings are masked, such as a number that ran into its neighbour."""
        rest = blanked(text, findings)
        return list(around_handles(rest, self._knowledge.complete(rest, self._read(rest, names), "", names)))

    def _read_labelled(self, text: str, label: str, names: bool) -> list[Finding]:
        findings = [found for found in fields.read_field(label, text) if names or found.category is not Category.PERSON]
        if names:
            findings += namesakes.under_person_key(label, text, self._local.vocabulary)
        if lead_in := fields.lead_in(label):
            shift = len(lead_in)
            findings += [
                Finding(start - shift, end - shift, category)
                for start, end, category, _ in self._read(lead_in + text, names=False)
                if start >= shift
            ]
        return findings


@cache
def _default_detector(tier: Tier | str) -> Detector:
    return Detector(tier)
