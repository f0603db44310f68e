"""Secrets that only a label gives away: passwords, PINs and tokens, in prose and in configuration."""

import re
from collections.abc import Iterator
from itertools import islice

from coatcheck.detect.findings import Category, Finding, Span
from coatcheck.detect.rules import TenantHints, rule
from coatcheck.detect.secrets.labels import (
    CODE,
    KEY,
    LABEL_SUFFIX,
    PASSWORD,
    SSN,
    describes_secret,
    is_function_word,
    is_other_value,
    looks_like_password,
    looks_random,
    may_be_secret,
)
from coatcheck.detect.structure.assignments import VALUE, assigned, end_of_phrase, is_last, value_at, value_span
from coatcheck.detect.text.normalizing import BLANK

_COPULAS = frozenset({"is", "was", "ist", "lautet", "war", "es", "era"})
_STATING = _COPULAS | {"as", "auf", "to", "now", "jetzt", "ahora", "be", "será"}
_INTRODUCERS = _STATING | {"are", "a", "por", "sea", "=", ":", "-", "->"}
_NEXT_CLAUSE = (" and ", " but ", " und ", " aber ", " y ", " pero ")
_PARTICIPLE = re.compile(r".*(?:ed|ing|ble|ly|lich|ig|ada|ida)|(?:ab)?ge.*(?:t|en)")
_CHANGED = re.compile(r"\b(?:[Cc]hanged|[Ss]et|was reset|been reset)\b")
_NAME_GOES_ON = re.compile(r"[\w=]|-\w")
# What may follow a label before its value. Routers write the type of hash there: `password 7 0822455D0A16`.
_CLOSERS = re.compile(r"""['’]s(?= )|[*"'),]{0,3}(?: [05789](?= ))?""")
_ALONE_IN_LINE = re.compile(r"[^\s,;|]{1,200}+[ \r]*(?:\n|\Z)")
_AND = re.compile(r"(?:,| ?/|,? (?:and|or|und|oder|y|o)) ?")
_IS_MY = re.compile(
    r" (?:(?:is|was|as|ist|als|es|como) (?:my|the|your|[dm]ein|das|der|die|Ihr|mi|tu|su|la|el)(?: \w+)?|as|als|como) \Z"
)
_DIGITS = r"(?<![^\W_])(?P<code>\d(?:[ -]?\d){2,15})(?![^\W_]|[.:/-]\d)"
_DIGITS_AFTER = re.compile(rf"(?P<gap>[^\d\n.!?{BLANK}]{{0,40}}?\.?[ ]?(?:(?<=:)\s{{1,4}})?){_DIGITS}")
_NEXT_CODE = re.compile(rf"(?:{_AND.pattern}|\s{{1,8}}){_DIGITS}")
_LINK = re.compile(r"(?:^|\b(?:is|was|to|of|ist|lautet|auf|es|a|number|code|nummer|nr|no)|[:=])[\W_]*$", re.IGNORECASE)
_SSN_AFTER = re.compile(
    rf"[^\d\n{BLANK}]{{0,40}}?(?<![^\W_])"
    rf"(\d\d[ ]?\d{{6}}[ ]?[A-Z][ ]?\d{{3}}|\d(?:[ ./-]?\d){{3,14}})(?![^\W_])"
)
_ACCOUNT_AND_SLASH = re.compile(r"(?::| with| as| mit| con| como)? [^\s/]{2,64} ?/ ?")
_PHRASE = re.compile(r"[^\W\d_]{1,30}+(?: [^\s\"]{1,30}+){2,30}")
_REACH = 10
"""How many words after its label a secret may stand."""
_LONGEST_LIST = 16


@rule(rf"{PASSWORD}{LABEL_SUFFIX}\b", Category.SECRET)
def password(text: str, start: int, end: int, _: TenantHints) -> Iterator[Finding]:
    is_directory = text.startswith("PWD=/", start) and text[start - 1 : start] != "_"
    if not is_directory and not text.endswith(("alabra ", "alabras "), 0, start):
        yield from _secrets_near(text, start, end, may_be_word=True)


@rule(rf"{KEY}{LABEL_SUFFIX}\b", Category.SECRET)
def key(text: str, start: int, end: int, _: TenantHints) -> Iterator[Finding]:
    return _secrets_near(text, start, end, may_be_word=False)


@rule(rf"{CODE}(?:\b|\d)", Category.SECRET)
def code(text: str, start: int, end: int, _: TenantHints) -> Iterator[Finding]:
    if text[end - 1].isdigit() and text[end : end + 1].isdigit():
        end -= 1
    span = assigned(text, start, end) or _before_label(text, start)
    if span and any(map(str.isdigit, text[slice(*span)])):
        yield Finding(*span, Category.SECRET)
    if (digits := _DIGITS_AFTER.match(text, end)) and _LINK.search(digits["gap"]):
        yield Finding(*digits.span("code"), Category.SECRET)
        for _code in range(_LONGEST_LIST):
            following = _NEXT_CODE.match(text, digits.end())
            if not following or len(following["code"]) != len(digits["code"]):
                break
            digits = following
            yield Finding(*digits.span("code"), Category.SECRET)


@rule(r"\b(?:the|my|your|der|mein|el|mi) (?:code|codigo) (?:is|was|ist|lautet|es):? \d{6}\b", Category.SECRET)
def one_time_code(_text: str, _start: int, end: int, _: TenantHints) -> Iterator[Finding]:
    yield Finding(end - 6, end, Category.SECRET)


@rule(r"(?:pass|seed|recovery)[ -]?phrase ?[:=] *[a-z]", Category.SECRET)
def phrase(text: str, _start: int, end: int, _: TenantHints) -> Iterator[Finding]:
    """A pass phrase may be a sentence, so it runs to the end of its line."""
    if (words := _PHRASE.match(text, end - 1)) and not any(map(describes_secret, words[0].split()[:2])):
        yield Finding(*words.span(), Category.SECRET)


@rule(rf"{SSN}\b", Category.SECRET)
def labelled_ssn(text: str, _start: int, end: int, _: TenantHints) -> Iterator[Finding]:
    if (number := _SSN_AFTER.match(text, end)) and (len(number[1]) >= 9 or _LINK.search(text[end : number.start(1)])):
        yield Finding(*number.span(1), Category.SECRET)


@rule(r"\b(?:log-?in|anmeldung|acceso)[: ]", Category.SECRET)
def login(text: str, _start: int, end: int, _: TenantHints) -> Iterator[Finding]:
    """The password in `login with admin / Gr4vel!Pit`."""
    if (account := _ACCOUNT_AND_SLASH.match(text, end - 1)) and (value := value_at(text, account.end())):
        start, end = value_span(value)
        is_secret = may_be_secret if account[0].endswith(" / ") else looks_like_password
        if is_secret(text[start:end]) and "/" not in text[start:end]:
            yield Finding(start, end, Category.SECRET)


def _secrets_near(text: str, start: int, end: int, *, may_be_word: bool) -> Iterator[Finding]:
    """The secrets that belong to this label. A password `may_be_word`, such as "sunshine"; a token may not."""
    span = _in_assignment(text, start, end, may_be_word=may_be_word)
    if not span and not _NAME_GOES_ON.match(text, end):
        span = _in_prose(text, start, end, may_be_word=may_be_word)
        if (before := _before_label(text, start)) and may_be_secret(text[slice(*before)]):
            yield Finding(*before, Category.SECRET)
    for _ in range(_LONGEST_LIST):
        if not span:
            return
        yield Finding(*span, Category.SECRET)
        span = _next_in_list(text, span[1])


def _in_assignment(text: str, label_start: int, label_end: int, *, may_be_word: bool) -> Span | None:
    if not (span := assigned(text, label_start, label_end)):
        return None
    start, end = span
    value = text[start:end].strip("*")
    is_configuration = "=" in text[label_end:start] or text[start - 1] in "\"'>"
    is_set_apart = len(value) > 3 and (is_configuration or is_last(text, end))
    is_secret = may_be_word or BLANK in value or looks_random(value) or is_set_apart
    return (start, end_of_phrase(text, start, end)) if is_secret else None


def _in_prose(text: str, label_start: int, label_end: int, *, may_be_word: bool) -> Span | None:
    """The secret in "my password for the portal is …": the first word in the sentence that looks like one."""
    closers = _CLOSERS.match(text, label_end)
    previous, position, is_subject = "", closers.end() if closers else label_end, False
    for value in islice(VALUE.finditer(text, position, position + 400), _REACH):
        word = value[0]
        introduced = not previous or previous in _INTRODUCERS or previous[-1] == ":"
        is_below = "\n" in text[position : value.start()] and not previous.endswith(":")
        has_left_sentence = is_below and not (introduced and _ALONE_IN_LINE.match(text, value.start()))
        if has_left_sentence or (introduced and word[0] == BLANK):
            return None
        if not previous:  # "password reset is done" is about the reset
            is_subject = word in _COPULAS or is_function_word(word) or not word.isalpha() or word.endswith(("a", "al"))
        is_stated = not is_below and previous.rstrip(":") in _STATING
        if is_stated or not word.isalpha():
            start, end = value_span(value_at(text, value.start()) or value)
            found = text[start:end]
            if not introduced:
                is_secret = looks_like_password(found) and not found.startswith("--")
            elif looks_random(found):
                is_secret = previous.rstrip(":") in _COPULAS or not value["bare"] or not is_other_value(found)
            elif not value["bare"]:
                is_secret = may_be_word
            elif found.isdigit():
                is_secret = may_be_word and len(found) > 3
            else:
                is_secret = may_be_word and is_subject and is_stated and _is_word_given_as_password(text, start, end)
            if is_secret and not describes_secret(found):
                return start, end_of_phrase(text, start, end) if found.isdigit() else end
            if word[-1] in ".?!":
                return None
        if word.lstrip("\"'(") == text[label_start:label_end]:
            return None  # the label stands again, and the rule will run again from there
        previous, position = word.lower(), value.end()
    return None


def _before_label(text: str, label_start: int) -> Span | None:
    """The secret that stands before its label, as in "Gr4vel!Pit is my password"."""
    if not (link := _IS_MY.search(text, max(0, label_start - 30), label_start)):
        return None
    words = text[max(0, link.start() - 200) : link.start() + 1].rsplit(None, 1)
    value = VALUE.match(text, link.start() - len(words[-1]), link.start()) if words else None
    return value_span(value) if value else None


def _next_in_list(text: str, end: int) -> Span | None:
    separator = _AND.match(text, end + text.startswith(("'", '"'), end))
    if not separator or not (value := value_at(text, separator.end())) or "=" in value[0] or ":" in value[0]:
        return None
    start, end = value_span(value)
    is_secret = may_be_secret if separator[0] == " / " or not value["bare"] else looks_like_password
    return (start, end) if is_secret(text[start:end]) else None


def _is_word_given_as_password(text: str, start: int, end: int) -> bool:
    """Whether "my password is <word>" gives a password ("sunshine") and does not describe one ("blocked")."""
    word = text[start:end]
    if len(word) < 3 or not word[0].isalpha() or is_function_word(word) or _PARTICIPLE.fullmatch(word) or "@" in word:
        return False
    if text.endswith(" to ", 0, start) and not _CHANGED.search(text, max(0, start - 60), start):
        return False
    return is_last(text, end) or text.startswith(_NEXT_CLAUSE, end)
