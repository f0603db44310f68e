"""People who share their name with one of the tenant's phrases: the patient Carl Zeiss, and the supplier.

The tenant's phrases are normally not taken for names. These rules make an exception where the text calls one a person.
The less a cue says, the more the phrase must look like a name: "Mr Zorblax" is a person, but "Hi Zorblax" may be a bot,
and "Assigned to: Zorblax Quux" a team.
"""

import re
from collections.abc import Callable
from functools import lru_cache

from coatcheck.detect.findings import Category, Finding
from coatcheck.detect.names import cues
from coatcheck.detect.names.capitalised import parts_of
from coatcheck.detect.names.lexicon import Kind, kind_of
from coatcheck.detect.rules import Rule, TenantHints, any_of, rule, skeleton
from coatcheck.detect.tenant.vocabulary import Vocabulary
from coatcheck.detect.values.number_labels import split_camel_case

_PERSON_NOUN = any_of("""
    patient(?:in|en)? paciente employee emplead[oa] mitarbeiter(?:in|s)? caller anrufer(?:in|s)? person persona
    applicant candidate candidat[oa] bewerber(?:in|s)? doctor physician arzt(?:in|es)? medic[oa] student alumn[oa]
    guest insured versicherte[nr]? asegurad[oa] signed~by signature unterschrift firmado~por
""")
_PERSON_LABEL = rf"\b{_PERSON_NOUN}(?:'s)?(?:[ .-]?(?:name|nombre))?"
_is_person_key = re.compile(f"{_PERSON_LABEL}$".encode()).search
_THING_BEFORE = re.compile(r"(?i:supplier|vendor|manufacturer|brand|team|project|service|site)[ _-]\Z")
_WORD = re.compile(r"\w+")
_NO_TENANT = TenantHints((), Vocabulary())

_Test = Callable[[list[Kind]], bool]
"""Whether a phrase with words of these kinds may be the person whom a cue announces."""


def _always(_: list[Kind]) -> bool:
    return True


def _looks_like_a_name(kinds: list[Kind]) -> bool:
    enough = Kind.GIVEN_OR_ORDINARY if len(kinds) > 1 else Kind.FAMILY
    return bool(kinds) and min(kinds) > Kind.ORDINARY and max(kinds) >= enough


def _opens_with_a_given_name(kinds: list[Kind]) -> bool:
    return len(kinds) > 1 and kinds[0] in (Kind.GIVEN, Kind.GIVEN_OR_ORDINARY) and _looks_like_a_name(kinds)


def _namesakes(text: str, cue: int, names: list[Finding], vocabulary: Vocabulary, test: _Test) -> list[Finding]:
    """Of the `names` that a cue would give without a vocabulary, those that hold a phrase and pass the test."""
    found = []
    for start, end in (name.span for name in names):
        words = _WORD.finditer(text, start, end)
        at, phrase = next(((w.start(), p) for w in words if (p := vocabulary.phrase_at(text, w.start()))), (0, ""))
        # In "Dr Pepper", the cue is part of the phrase.
        is_cued = phrase and not (cue < start and vocabulary.phrase_at(text, cue) == phrase)
        if is_cued and test(list(map(kind_of, parts_of(phrase.title())))):
            stands_here = text[at : at + len(phrase)].lower() == phrase
            found.append(Finding(start, max(end, at + len(phrase)) if stands_here else end, Category.PERSON))
    return found


def _despite_vocabulary(cue_rule: Rule, test: _Test) -> None:
    """Adds a rule that finds what `cue_rule` does, and also the tenant's phrases that pass the test."""

    @rule(cue_rule.cue, Category.PERSON)
    def read(text: str, start: int, end: int, hints: TenantHints) -> list[Finding]:
        found = list(cue_rule.read(text, start, end, hints))
        if not hints.vocabulary or _THING_BEFORE.search(text, max(0, start - 16), start):
            return found
        # Between bars, the next cell of a header row may follow, and "miss" is also a verb.
        is_weaker = test is _always and ("|" in text[start:end] or text.startswith("miss ", start))
        names = list(cue_rule.read(text, start, end, _NO_TENANT))
        return _namesakes(text, start, names, hints.vocabulary, _looks_like_a_name if is_weaker else test) + found


_despite_vocabulary(cues.after_honorific, _always)
_despite_vocabulary(cues.after_relation, _looks_like_a_name)
_despite_vocabulary(cues.after_greeting, _looks_like_a_name)
_despite_vocabulary(cues.after_sign_off, _looks_like_a_name)
_despite_vocabulary(cues.after_name_label, _always)
_despite_vocabulary(cues.after_role, _opens_with_a_given_name)
_despite_vocabulary(cues.before_address, _opens_with_a_given_name)


@rule(rf"""{_PERSON_LABEL}["'*]* ?[:=][ \t"'*]*[a-z?\xc0-\xff]""", Category.PERSON)
def after_person_label(text: str, start: int, end: int, hints: TenantHints) -> list[Finding]:
    return _labelled(text, start, end - 1, hints.vocabulary)


def under_person_key(key: str, text: str, vocabulary: Vocabulary) -> list[Finding]:
    """The tenant's phrase at the start of the text, if the text's key is one such as `patient`."""
    return _labelled(text, 0, 0, vocabulary) if vocabulary and _names_a_person(key[-64:]) else []


def _labelled(text: str, cue: int, position: int, vocabulary: Vocabulary) -> list[Finding]:
    names = cues.name_at(text, position, _NO_TENANT, Kind.ORDINARY, any_case=True) if vocabulary else []
    return _namesakes(text, cue, names, vocabulary, _looks_like_a_name)


@lru_cache(maxsize=4096)
def _names_a_person(key: str) -> bool:
    return bool(_is_person_key(skeleton(split_camel_case(key)).lower()))
