"""Secrets that need no label: API keys, private keys, hashes, SSNs, and credentials in URLs and headers."""

import re
from collections.abc import Iterator

from coatcheck.detect.findings import Category, Finding
from coatcheck.detect.rules import TenantHints, any_of, rule
from coatcheck.detect.secrets.commands import argument_at
from coatcheck.detect.secrets.labels import is_placeholder

_VENDOR_PREFIX = any_of(r"""
    sk- [sr]k-(?:live|test)- whsec- gh[pousr]- github-pat- gl(?:pat|rt|dt|ptt|sa)- xox[abeprs]-
    xapp- hf- gsk- xai- pplx-
    npm- pypi- do[opr]-v1- shp(?:at|ss|ca|pa)- sq0(?:atp|csp)- dapi lin-api- ntn- r8- dckr-pat-
    sbp- hv[sb]\. SG\. ya29\.
    AIza GOCSPX- ATATT AGE-SECRET-KEY- eyJ
""")
_TOKEN = re.compile(r"[A-Za-z0-9_+/~-]++(?:\.[A-Za-z0-9_+/~-]++)*+={0,2}")
_RANDOM = re.compile(r"[A-Za-z][0-9]|[0-9][A-Za-z]|[a-z][A-Z]{2}|[A-Z]{12}|[a-z]{20}|[0-9]{12}")
_KEY_LINES = re.compile(
    r"(?:[\s>\"',+#]{0,40}+(?:(?:Proc-Type|DEK-Info|Version|Comment):[^\n]*+|[A-Za-z0-9+/=]{16,}+))*+"
    r"(?:\s{1,40}+[A-Za-z0-9+/]{1,15}+=+)?"
)
_KEY_END = re.compile(r"[\s>\"',#A-Za-z0-9+/=.]{0,8192}+-{4,5} ?END[A-Z0-9 ]{0,40}-{4,5}")
_URL_PASSWORD = re.compile(r"(?!\d{1,5}[/?#])((?:(?!://)[^\s\"<>]){1,256})@(?=[\w\[\x1a])")
_HASH = re.compile(r"[A-Za-z0-9./+$=,]{16,512}")
_WEAKLY_LABELLED = re.compile(r"[A-Za-z0-9_+/:~.-]++={0,2}")
_MIXED_CHARACTERS = re.compile(r"[A-Za-z][0-9]|[a-z][A-Z]{2}")
_NO_KEY = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|\w+://.*|.*\.[a-z]{2,4}")
_NOT_SECRET_KEYS = ("public", "cache", "idempotency", "partition", "primary", "foreign", "row", "host", "object")
_REST_OF_HEADER = re.compile(r"(?:=\"[^\r\n\"]{0,512}\"|[^\r\n\"']){1,8192}+")
_LONGEST = 16_384


@rule(rf"(?-i)\b{_VENDOR_PREFIX}[A-Za-z0-9-]{{16}}", Category.SECRET)
def vendor_key(text: str, start: int, _end: int, _: TenantHints) -> Iterator[Finding]:
    if (token := _TOKEN.match(text, start)) and (token.end() - start > 200 or _RANDOM.search(token[0], 3)):
        yield Finding(*token.span(), Category.SECRET)


@rule(
    r"(?-i)\b(?:(?:AKIA|ASIA)[A-Z0-9]{16}|SK[0-9a-f]{32}|key-[0-9a-f]{32}|\d{8,10}:AA[\w-]{33})\b"
    r"|\b\d{6}(?:-\d{6}){7}\b",  # BitLocker
    Category.SECRET,
)
def fixed_key(_text: str, start: int, end: int, _: TenantHints) -> Iterator[Finding]:
    yield Finding(start, end, Category.SECRET)


@rule(r"\$(?:[156y]|2[aby]|apr1|argon2(?:id?|d))\$", Category.SECRET)
def password_hash(text: str, start: int, _end: int, _: TenantHints) -> Iterator[Finding]:
    if hashed := _HASH.match(text, start):
        yield Finding(start, start + len(hashed[0].rstrip(".,")), Category.SECRET)


@rule(r"""(?:key|key-data|signature|[?&]code)["']? ?[:=] ?["']?[a-z0-9+/:~.-]{16}""", Category.SECRET)
def weakly_labelled(text: str, start: int, end: int, _: TenantHints) -> Iterator[Finding]:
    """Most things called a key are no secret, so here the value must look like one."""
    if text[max(0, start - 12) : start].lower().rstrip("_- ").endswith(_NOT_SECRET_KEYS):
        return
    if token := _WEAKLY_LABELLED.match(text, end - 16, end + _LONGEST):
        value = token[0].rstrip(".:")
        if len(_MIXED_CHARACTERS.findall(value, 0, 64)) > 3 and not _NO_KEY.fullmatch(value):
            yield Finding(token.start(), token.start() + len(value), Category.SECRET)


@rule(r"hooks\.slack\.com/services/|discord\.com/api/webhooks/|webhook\.office\.com/webhookb2/", Category.SECRET)
def webhook(text: str, _start: int, end: int, _: TenantHints) -> Iterator[Finding]:
    return argument_at(text, end)


@rule(r"-{4,5} ?BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)? ?-{4,5}", Category.SECRET)
def private_key(text: str, start: int, end: int, _: TenantHints) -> Iterator[Finding]:
    """Also finds a key that was cut off before its END line."""
    for part in (_KEY_LINES, _KEY_END):
        if match := part.match(text, end):
            end = match.end()
    yield Finding(start, end, Category.SECRET)


@rule(r"://[^\s/:]*:", Category.SECRET)
def url_password(text: str, _start: int, end: int, _: TenantHints) -> Iterator[Finding]:
    if (password := _URL_PASSWORD.match(text, end)) and not is_placeholder(password[1]):
        yield Finding(*password.span(1), Category.SECRET)


@rule(r"://[a-z0-9-]{20,}@", Category.SECRET)
def url_token(text: str, start: int, end: int, _: TenantHints) -> Iterator[Finding]:
    if _RANDOM.search(text, start, end):
        yield Finding(start + len("://"), end - 1, Category.SECRET)


@rule(
    r"""\bbearer +|authorization(?:["']? ?[:=] ?["']?|["'], ?["'])"""
    r"(?:(?:basic|bearer|token|negotiate|ntlm|api-?key) +)?",
    Category.SECRET,
)
def authorization(text: str, start: int, end: int, _: TenantHints) -> Iterator[Finding]:
    token = _TOKEN.match(text, end, end + _LONGEST)
    if not token or is_placeholder(token[0]):
        return
    has_scheme = text[start] in "aA" and text[end - 2].isalpha() and text[end - 1] == " "
    if has_scheme or (len(token[0]) > 7 and _RANDOM.search(token[0])):
        yield Finding(*token.span(), Category.SECRET)


@rule(r"\bcookie: ?[\w.-]+=|authorization: digest ", Category.SECRET)
def rest_of_header(text: str, _start: int, end: int, _: TenantHints) -> Iterator[Finding]:
    if values := _REST_OF_HEADER.match(text, end):
        yield Finding(*values.span(), Category.SECRET)


@rule(r"\b\d{3}(?:-\d\d-| \d\d )\d{4}\b", Category.SECRET)
def ssn(text: str, start: int, end: int, _: TenantHints) -> Iterator[Finding]:
    # The shape alone decides: a mistyped or not yet issued number is still someone's secret.
    separator = text[start + 3]
    before, after = text[max(0, start - 2) : start], text[end : end + 2]
    is_part = (before[-1:] == separator and before[0].isdigit()) or (after[:1] == separator and after[1:].isdigit())
    if not is_part:
        yield Finding(start, end, Category.SECRET)
