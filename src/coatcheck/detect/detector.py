"""The entry point of detection: runs every search over a text, and merges what they find."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from coatcheck.detect.findings import Category, Finding, Tier
from coatcheck.detect.merge import around_handles, blanked, is_crowded, merge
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

_MOST_RESCANS = 4
_SHORT_TEXT = 8_000
"""Below this length, `in` rules out a value faster than the value can be added to an automaton."""
_ONLY_SECRETS = frozenset({Category.SECRET})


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

    `regions` are the ISO codes of the countries whose local phone numbers are found without a label.
    `vocabulary` holds the tenant's phrases that are not people. What is later added to `directory` or to one of
    the `terms` is found too.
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
        self._hints = TenantHints(tuple(region.upper() for region in regions), Vocabulary(vocabulary))
        if not all(map(phone_plans.is_region, self._hints.regions)):
            raise ValueError("Unknown phone region; use two-letter ISO codes such as DE or US")
        self._categories = Tier(tier).categories
        self._categories_but_names = self._categories - {Category.PERSON}
        self._tenant = TenantSearch(Tier(tier), self._hints, directory, terms)

    def find_all(self, texts: Iterable[LabelledText]) -> list[list[Finding]]:
        """The findings of each text, sorted and never overlapping. They do not depend on the other texts."""
        found: dict[LabelledText, list[Finding]] = {}
        # Keys and short values recur in a request, so each distinct text is scanned once.
        return [found[each].copy() if each in found else found.setdefault(each, self._find(*each)) for each in texts]

    def find(self, text: str, *, label: str = "", names: bool = True) -> list[Finding]:
        """`find_all` for one text."""
        return self.find_all([LabelledText(text, label, names)])[0]

    def with_repeats(self, text: str, found: list[Finding], repeats: Repeats) -> list[Finding]:
        """The text's own findings, plus the places where it repeats values that were found in other texts."""
        normalized = NormalizedText(text)
        again = list(repeats.find(normalized.text, self._hints.vocabulary, found if normalized.text is text else ()))
        return merge(found + normalized.locate(again)) if again else found

    def _find(self, text: str, label: str, names: bool) -> list[Finding]:
        normalized = NormalizedText(text)
        findings = self._find_in_normalized(normalized.text, label, names, is_short=len(text) < _SHORT_TEXT)
        if findings and normalized.text is not text:
            findings = merge(normalized.locate(list(around_handles(normalized.text, findings))))
        if normalized.has_decoded and (more := self._find_with_escapes_kept(text, label, names)):
            return merge(findings + more)
        return findings

    def _find_in_normalized(self, text: str, label: str, names: bool, *, is_short: bool) -> list[Finding]:
        findings = self._by_rules(text, names)
        if label not in fields.USUAL_KEYS:
            findings += self._by_label(text, label, names)
        if not (findings := merge(self._tenant.complete(text, findings, label, names))):
            return findings
        for _ in range(_MOST_RESCANS):
            if not (is_crowded(text, findings) and (more := self._rescan(text, findings, names))):
                break
            findings = merge(findings + more)
        values = {(text[found.start : found.end], found.category): None for found in findings}
        repeats = Repeats(values, only_in=blanked(text, findings) if is_short else None)
        again = list(repeats.find(text, self._hints.vocabulary, findings)) if repeats else []
        return merge(findings + again) if again else findings

    def _find_with_escapes_kept(self, text: str, label: str, names: bool) -> list[Finding]:
        """Values that decoding cuts in two: the password `two%20words`, or the account `CORP\\tokwuosa`."""
        normalized = NormalizedText(text, keep_escapes=True)
        secrets = rules_for(_ONLY_SECRETS).find(normalized.text, self._hints)
        findings = [secret for secret in secrets if has_inner_escape(normalized.text, secret)]
        findings += self._tenant.behind_backslashes(normalized.text, label, names)
        return normalized.locate(list(around_handles(normalized.text, findings)))

    def _by_rules(self, text: str, names: bool) -> list[Finding]:
        findings = rules_for(self._categories if names else self._categories_but_names).find(text, self._hints)
        return findings + find_names(text, self._hints.vocabulary) if names else findings

    def _rescan(self, text: str, findings: list[Finding], names: bool) -> list[Finding]:
        """Values that show only once the findings are masked, such as a number that ran into its neighbour."""
        rest = blanked(text, findings)
        return list(around_handles(rest, self._tenant.complete(rest, self._by_rules(rest, names), "", names)))

    def _by_label(self, text: str, label: str, names: bool) -> list[Finding]:
        """What the label gives away: under `phone_number`, `030 2312541` is scanned as `phone = 030 2312541`."""
        category = fields.category_under(label)
        is_whole = category is Category.SECRET or (category is Category.PERSON and names)
        findings = fields.read_as(category, text) if category and is_whole else []
        if names:
            findings += namesakes.under_person_key(label, text, self._hints.vocabulary)
        if lead_in := fields.lead_in(label):
            for found in self._by_rules(lead_in + text, names=False):
                if found.start >= len(lead_in):
                    findings.append(found.moved(found.start - len(lead_in), found.end - len(lead_in)))
        return findings


_default_detector = cache(Detector)
