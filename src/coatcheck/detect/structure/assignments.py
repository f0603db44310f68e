"""Finds the value that is assigned to a secret's label in configuration, markup, code and forms."""

import re

from coatcheck.detect.findings import Span
from coatcheck.detect.rules import any_of
from coatcheck.detect.secrets.labels import (
    LABEL_SUFFIX,
    describes_secret,
    is_function_word,
    is_other_value,
    is_placeholder,
    may_be_secret,
)
from coatcheck.detect.text.normalizing import BLANK

VALUE = re.compile(
    r"""(?P<quote>"{3}|'{3}|["'`])(?P<quoted>(?:\\.|''(?=\w)|(?!(?P=quote)).){1,4096}+)(?P=quote)(?!\w)"""
    r"|[„“«‘](?P<curly>[^\n“”»’]{1,200}+)[“”»’]"
    r"|(?P<bare>\S++)"
)
_LONGEST = 16_384

_QUALIFIER = any_of(r"""
    is was ist lautet war es era será new old neu alt nueva antigua actual temporal inicial
    (?:(?:is|was|has\sbeen)\s)?(?:now|(?:set|reset|changed)\sto) ist\sjetzt es\sahora
""")
_LAYOUT_TAG = any_of("td th dt dd b i em strong span font code p div br key string value")
_LINK = re.compile(
    rf"""{LABEL_SUFFIX}(?:
        ["']?,?\s{{1,40}}["']?value["']?[ ]?[=:][ ]?                     # name="password" value="…"
      | ["']?(?P<element>[ ][^<>\n]{{1,80}}|)(?<![=-])>\s{{0,40}}(?:<value>|<!\[CDATA\[)?
      | (?P<cell>:?(?!</th>\s*<th)(?:\s{{0,40}}</?{_LAYOUT_TAG}\b[^<>]{{0,200}}>:?){{1,6}})[ ]?
      | (?:\(|["'],[ ]?)(?=["'][^\n]{{1,200}}?["']\))                    # setPassword("…")
      | (?P<more_name>(?:[_.-][a-z0-9]{{1,20}}){{1,3}})?["'`*\])]{{0,3}}
        (?:[ ]\([^()\n]{{1,30}}\)|:[ ]str(?:ing)?(?=[ ]=)|[ ]{_QUALIFIER}(?=[ ]?:)
          | (?P<purpose>[ ](?:for|für|zum|para|del?)(?:[ ][^\s:]{{1,30}}+){{1,4}})(?=:\s))?
        [ \t]{{0,40}}(?P<sign>:=|=>|[:=|\t]|\.{{4,60}}+:?)(?:\*\*(?=\s))?[ \t]{{0,80}}+
        (?P<below>(?:[|>]-?)?\r?\n[\s>]{{0,40}})?(?:[\[b](?=["'])|!!str[ ])?
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_CLOSING_TAG = re.compile(r"</[\w:.-]*\Z")
_ELEMENT_TEXT = re.compile(r"[^<\n]{1,4096}?(?=\s{0,40}(?:\]\]>)?</)")
_FLAG = re.compile(r"""(?:^|[\s"'])--?(?:\w[\w-]*)?\Z""")
_AFTER_FLAG = re.compile(r"""["'], ?| (?!-)""")
_PARAMETER = re.compile(r"([?&;])[\w.-]*\Z")
_UP_TO_SEMICOLON = re.compile(r"[^;=\n\"']{1,64}(?=;)")
_NEXT_PARAMETER = re.compile(r"[&;][\w .-]{1,40}=|[\"']?/?>$|</|<br\b|[\"']?,[\"'][\w-]+[\"']:")
_ESCAPED_END = re.compile(r"\\+[nrt\"]")
_MORE_CELLS = re.compile(r" *[|\t] *[^\s|]")
_RULING_BELOW = re.compile(r"[^\n]{0,200}\n\| ?:?--|[^\n]{0,200}\n\+--[^\n]{0,400}\n\|")
_ROW_ABOVE = re.compile(r"\|[ \r]*+\n(?:\+[^\n]*+\n)?[^\n]*+\Z")
_MORE_WORDS = re.compile(r"(?: [^\s:=()|#/<,;-][^\s:=()]{0,30}){1,7}(?=[ \r]?(?:\n|$))")
_MORE_GROUPS = re.compile(r"(?: \d{3,6}(?![^\s,.;)\"])){1,8}")
_SHORTEST_PHRASE = 14


def assigned(text: str, label_start: int, label_end: int) -> Span | None:
    """The value in `label: value`, `label="value"`, `<label>value</label>` or `--label value`."""
    link = _LINK.match(text, label_end)
    if link and link["element"] is not None:
        element = _ELEMENT_TEXT.match(text, link.end())
        is_closing = _CLOSING_TAG.search(text, max(0, label_start - 40), label_start)
        return element.span() if element and not is_closing and not is_placeholder(element[0]) else None
    before = text[max(0, label_start - 40) : label_start]
    gap = link or ("-" in before and _FLAG.search(before) and _AFTER_FLAG.match(text, label_end))
    if not gap or not (value := value_at(text, gap.end())):
        return None
    start, end = value_span(value)
    if value["bare"] and link and link["sign"] == "=" and (parameter := _PARAMETER.search(before)):
        end = _end_of_parameter(text, start, end, parameter[1])
    if start == end or is_placeholder(text[start:end]):
        return None
    return None if link and _is_something_else(text, link, start, end) else (start, end)


def value_at(text: str, position: int) -> re.Match[str] | None:
    return VALUE.match(text, position, position + _LONGEST)


def value_span(value: re.Match[str]) -> Span:
    """The span of a `VALUE`, without the quotes or punctuation around it."""
    if not (bare := value["bare"]):
        return value.span("quoted" if value["quoted"] else "curly")
    start = value.start()
    if next_parameter := _NEXT_PARAMETER.search(bare):
        bare = bare[: next_parameter.start()]
    if "\\" in bare and '"' in value.string[max(0, start - _LONGEST) : start].rpartition("\n")[2]:
        bare = _ESCAPED_END.split(bare, 1)[0]  # only within quotes is `\n` surely a line break
    bare = bare.rstrip(".,;\"'`")
    if bare.endswith((")", "]", "}")) and not any(bracket in bare for bracket in "([{"):
        bare = bare.rstrip(")]}\"'")
    if bare.startswith('"'):
        start, bare = start + 1, bare[1:]
    margin = 2 if len(bare) > 4 and bare.startswith("**") and bare.endswith("**") else 0
    return start + margin, start + len(bare) - margin


def is_last(text: str, end: int) -> bool:
    """Whether no word follows in this clause."""
    following = text[end : end + 2].lstrip(" ")[:1]
    return not following.isalnum() and following != BLANK


def end_of_phrase(text: str, start: int, end: int) -> int:
    """A pass phrase without quotes runs to the end of its line, and a key in groups of digits to its last group."""
    first = text[start:end]
    if first.isdigit() and (groups := _MORE_GROUPS.match(text, end)):
        return groups.end()
    rest = first.isalpha() and _MORE_WORDS.match(text, end)
    return rest.end() if rest and not any(map(is_function_word, rest[0].split())) else end


def _end_of_parameter(text: str, start: int, end: int, separator: str) -> int:
    if separator != ";":
        return start + len(text[start:end].partition("&")[0])
    whole = _UP_TO_SEMICOLON.match(text, start)  # a connection string's value may hold spaces
    return max(end, whole.end()) if whole else end


def _is_something_else(text: str, link: re.Match[str], start: int, end: int) -> bool:
    """Whether this is a setting about the secret, the next heading of a table, or the start of a sentence."""
    found = text[start:end]
    if found[0] == "(" and (found[1:].isalpha() or found[1:2] in ("'", '"')):
        return True
    if link["more_name"]:
        return not may_be_secret(found)
    if link["sign"] == "=" or text[start - 1] in "\"'`„“«‘":
        return False
    if not found.isalpha():
        return bool(link["purpose"] or link["cell"]) and (found.endswith(":") or is_other_value(found))
    if is_function_word(found) or (
        describes_secret(found) and end_of_phrase(text, start, end) - end <= _SHORTEST_PHRASE
    ):
        return True
    if link["sign"] == "|" and _is_in_header(text, end) and not _starts_row(text, link.start()):
        return True
    if link["sign"] in ("|", "\t") and _MORE_CELLS.match(text, end):
        return found.istitle() or (text.find("\n", end, end + 200) >= 0 and not _starts_row(text, link.start()))
    return bool(link["below"] or link["purpose"] or link["cell"]) and not is_last(text, end)


def _is_in_header(text: str, position: int) -> bool:
    """Whether a drawn line follows this row, and no row is above it. Some tables draw a line under every row."""
    return bool(_RULING_BELOW.match(text, position)) and not _ROW_ABOVE.search(text, max(0, position - 1000), position)


def _starts_row(text: str, position: int) -> bool:
    row = text[max(0, position - 80) : position].rpartition("\n")[2].lstrip("| ")
    return "|" not in row and "\t" not in row
