"""Finds names in any letter case after an honorific, a greeting, a sign-off or a label."""

import re
from collections.abc import Callable

from coatcheck.detect.findings import Category, Finding
from coatcheck.detect.names.capitalised import kind_in_text
from coatcheck.detect.names.lexicon import Kind
from coatcheck.detect.names.shape import LOWER, PARTICLE, UPPER, WORD_OR_INITIAL, add_name, is_in_address
from coatcheck.detect.rules import Reader, Rule, TenantHints, any_of, rule
from coatcheck.detect.text.normalizing import BLANK

_HONORIFIC = any_of(
    "mr mrs (?-i:[Mm]s) mx miss dra? prof herrn? frau sra? srta senora? dona doctora? professor sir (?-i:Hr|Fr|Dna)"
)
_DEGREE = r"(?:med|rer|nat|phil|ing)\. "
_GREETING = any_of(
    "hi hello hey dear morning afternoon hallo moin servus liebe[rs]? guten~(?:tag|morgen) hola estimad[oa] querid[oa]"
)
_SIGN_OFF = any_of("""
    thanks thank~you thx regards cheers sincerely best wishes yours grue?ss?(?:en?)? danke? mfg [lv]g saludos? gracias
    atentamente abrazo cordialmente gez\\. fdo\\.:?
""")
NAME_LABEL = any_of("""
    (?:first|last|given|family|middle|full|maiden|sur|fore|nick|customer|patient|employee|contact|caller|holder)~name
    (?:vor|nach|familien|geburts)name apellidos? nombre~(?:completo|de~pila) card~holder kontoinhaber(?:in)?
""")
_ROLE = any_of("""
    name nombre from to cc von an para caller requeste[rd](?:~(?:by|for))? requestor author owner manager assignee
    (?:assigned|reported|opened|approved|signed|created)~(?:to|by) contact customer patient
    employee attn ansprechpartner(?:in)?
    anrufer(?:in)? absender kunde mitarbeiter(?:in)? medico paciente cliente solicitante responsable remitido~por
""")
_RELATION = any_of(r"""
    colleague co~worker (?:my|our|his|her)\s(?:manager|boss|supervisor|wife|husband|son|daughter)
    kollege?n? kollegin familie z\.\s?hd\.? companer[oa] colega mi\sjef[ea]
""")
_INTRODUCTION = any_of(
    r"my\sname\sis name's i\sam i'm this\sis mein\sname\sist ich\sheiss?e call\sme me\sllamo mi\snombre\ses"
)

_NEXT_WORD = re.compile(
    rf" ?(?P<name>(?:{PARTICLE} ){{0,2}}(?:[{UPPER}]\.[ -]?){{0,3}}"
    rf"(?P<word>[{UPPER}{LOWER}]{{2,40}}+(?:-[{UPPER}{LOWER}]{{1,40}}+){{0,3}}|[{UPPER}]['’][{UPPER}{LOWER}]{{2,40}}+))(?![0-9_]|[.:/]\w|:|\x1a)"
)
_SENTENCE_GOES_ON = re.compile(r" [^\W\d_]{1,30}+(?![\w@]|[.:]\w)")
_THING_BEFORE = re.compile(
    r"(?i:host|server|file|device|product|app|application|computer|group|domain|company|user|table)[ _-]$"
)
_DISPLAY_NAME_ENDS = re.compile(r"""(?: \([^()\n]{1,30}\))?["']? ?<\Z""")
_DEGREES_AND_HANDLE = re.compile(f"(?i:{_DEGREE})+{BLANK}")
_LIST_SEPARATOR = re.compile(r"\\?[,;]")
_LONGEST_LIST = 60
_MOST_WORDS = 5
_, _ORDINARY, _FAMILY_OR_ORDINARY, _, _UNKNOWN, _FAMILY, _ = Kind


def _before_a_word(cue: str) -> Callable[[Reader], Rule]:
    """Extends the cue by the next word's first letter, so that it matches once, and only where a name can start."""
    return rule(f"(?:{cue})[a-z?\\xc0-\\xff]", Category.PERSON)


@_before_a_word(rf"\b{_HONORIFIC}(?:\. ?| ) ?(?:{_DEGREE})*")
def after_honorific(text: str, start: int, end: int, hints: TenantHints) -> list[Finding]:
    if _DEGREES_AND_HANDLE.match(text, end - 1):
        return []
    is_title = text[start].isupper() and text[start : end - 1] not in ("Miss ", "Doctor ", "Frau ", "Professor ")
    return name_at(text, end - 1, hints, _ORDINARY if is_title else _FAMILY_OR_ORDINARY)


@_before_a_word(rf"\b{_RELATION},? ")
def after_relation(text: str, _start: int, end: int, hints: TenantHints) -> list[Finding]:
    return name_at(text, end - 1, hints, _UNKNOWN)


@_before_a_word(rf"\b{_GREETING},? +")
def after_greeting(text: str, _start: int, end: int, hints: TenantHints) -> list[Finding]:
    return name_at(text, end - 1, hints, _FAMILY_OR_ORDINARY)


@_before_a_word(rf"\b{_SIGN_OFF}(?:[,.!]* *\r?\n[\s>-]*|,? +(?:- ?)?)|\n--? ?(?:\r?\n)? ?")
def after_sign_off(text: str, _start: int, end: int, hints: TenantHints) -> list[Finding]:
    found = name_at(text, end - 1, hints, _FAMILY_OR_ORDINARY)
    return [] if found and _SENTENCE_GOES_ON.match(text, found[0].end) else found


@_before_a_word(rf"""{NAME_LABEL}["'*]* *(?:[:=>|?]| is | ist | es )[ \t"'*]*""")
def after_name_label(text: str, _start: int, end: int, hints: TenantHints) -> list[Finding]:
    return name_at(text, end - 1, hints, _ORDINARY, any_case=True)


@_before_a_word(rf"""\b{_ROLE}\**:[ \t"'*]*|\b{_INTRODUCTION} +|\bcn=""")
def after_role(text: str, start: int, end: int, hints: TenantHints) -> list[Finding]:
    is_named = text[start:end].lower().startswith(("my", "me", "mi ", "ich"))
    found = name_at(text, end - 1, hints, _FAMILY_OR_ORDINARY, any_case=is_named)
    if not found or _THING_BEFORE.search(text, max(0, start - 12), start):
        return []
    # "Quistorp, Zorvath; Brandvold, Ilka"
    while len(found) < _LONGEST_LIST and (separator := _LIST_SEPARATOR.match(text, found[-1].end)):
        if not (following := name_at(text, separator.end(), hints, _UNKNOWN)):
            break
        found += following
    return found


@rule(r"<(?:mailto:)?[a-z0-9.+-]{1,64}@", Category.PERSON)
def before_address(text: str, start: int, _end: int, hints: TenantHints) -> list[Finding]:
    """A mail's display name, read backwards: `"Quistorp, Zorvath (Sales)" <zq@…`."""
    reach = max(0, start - 120)
    closing = _DISPLAY_NAME_ENDS.search(text, reach, start + 1)
    assert closing
    spans: list[tuple[int, int]] = []
    position = closing.start()
    for word in reversed(list(WORD_OR_INITIAL.finditer(text, reach, position))[-_MOST_WORDS:]):
        needed = _FAMILY_OR_ORDINARY if spans else _UNKNOWN
        if (
            text[word.end() : position] not in ("", " ", ", ")
            or kind_in_text(text, *word.span(), hints.vocabulary) < needed
        ):
            break
        spans.append(word.span())
        position = word.start()
    found: list[Finding] = []
    for span in reversed(spans):
        if not is_in_address(text, *span):
            add_name(found, text, *span)
    return found


def name_at(text: str, position: int, hints: TenantHints, least: Kind, *, any_case: bool = False) -> list[Finding]:
    """The name that starts here, if its first word is of the kind `least` or more like a name."""
    first: re.Match[str] | None = None
    last: re.Match[str] | None = None
    for _ in range(_MOST_WORDS):
        if not (match := _NEXT_WORD.match(text, position)):
            break
        word, (start, end), needed = match["word"], match.span("word"), least
        if not any_case and (word.islower() or word.isupper()):
            has_case_of_last = last and last["word"].islower() == word.islower() and not last["word"].istitle()
            needed = _UNKNOWN if has_case_of_last or (word.isupper() and len(word) > 4) else _FAMILY
        if last:
            needed = max(needed, _ORDINARY if any_case and word.istitle() else _FAMILY_OR_ORDINARY)
        if kind_in_text(text, start, end, hints.vocabulary) < needed or is_in_address(text, start, end):
            break
        first, last, position = first or match, match, end
    return [Finding(first.start("name"), position, Category.PERSON)] if first else []
