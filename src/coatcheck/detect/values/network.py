"""Email, IP and MAC addresses."""

import ipaddress
import re
from collections.abc import Iterator

from coatcheck.detect.findings import Category, Finding
from coatcheck.detect.rules import TenantHints, rule

# Scripts that put no space between words are left out, or an address would swallow its neighbours.
_LETTERS = "A-Za-z0-9À-ÖØ-öø-ɏͰ-ԯḀ-ỿ"
_MAILBOX_BACKWARDS = re.compile(
    rf"\"[^\"\n]{{1,64}}\"|(?:#TXE#)?[{_LETTERS}_+%.-]++(?:['’&][{_LETTERS}_+%.-]++)?|[^\W\d_]{{1,8}}"
)
_DOMAIN = re.compile(
    rf"(?:[{_LETTERS}_-]{{1,63}}+\.){{1,12}}(?:xn--[a-z0-9-]{{1,59}}|[A-Za-z]{{2,24}}|[À-ԯ]{{2,24}})|\[[0-9.]{{7,15}}\]"
)
_FILE_TYPES = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".service")
_SPELLED_AT = r" ?[\[({](?:at|arroba|@)[\])}] ?"
_SPOKEN = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}(?: dot \w{1,30}){0,2} at [\w-]{1,63}(?: dot [\w-]{1,63}){1,4}\Z")
_SPELLED_DOMAIN = re.compile(
    r"[\w-]{1,63}(?:(?:\.| ?[\[({](?:dot|punkt|punto|\.)[\])}] ?)[\w-]{1,63}){1,6}", re.IGNORECASE
)
_URL_USER = re.compile(r"://(?:[^\s/@]*:(?!\d{1,5}[?#])[^\s/]*|[\w-]{20,})$")
_VERSION_LABEL = re.compile(
    r"\b(?:version|versión|ver|build|release|firmware|rev)\W{0,4}$|(?<!-)\bv[. ]{0,2}$|(?:Chrome|Edg|OPR)/$"
    r"|(?<=\w)(?<!addr)(?<!ip)(?<!src)(?<!dst)(?<!host)==$",
    re.IGNORECASE,
)
_IPV6 = re.compile(r"[0-9A-Fa-f:]{2,64}+(?:(?:\.\d{1,3}){3})?")
_HEX_AND_COLONS = "0123456789ABCDEFabcdef:"
_LONGEST_IPV6 = 45
_MORE_PAIRS = re.compile(r"(?:[:-][0-9A-Fa-f]{2}\b){0,3}")
_PAIR_BEFORE = re.compile(r"(?<![0-9A-Za-z])[0-9A-Fa-f]{2}[:-]\Z")
MAC_LABEL = r"\b(?:mac|bssid|hwaddr)(?:[ -]?(?:address|addr|adresse))?"
_LOOSE_MAC = re.compile(r"\W{1,4}(?:(?:is|ist|lautet|es):? )?([0-9A-Fa-f]{2}(?:[ .-]?[0-9A-Fa-f]{2}){5})\b")


@rule(rf"@| @ |{_SPELLED_AT}", Category.EMAIL)
def email(text: str, start: int, end: int, _: TenantHints) -> Iterator[Finding]:
    if not (domain := (_DOMAIN if text[start:end].strip() == "@" else _SPELLED_DOMAIN).match(text, end)):
        return
    before = text[start - 128 if start > 128 else 0 : start]
    mailbox = _MAILBOX_BACKWARDS.match(before[::-1])
    if not mailbox or domain[0].endswith(_FILE_TYPES) or ("://" in before and _URL_USER.search(before)):
        return
    if (length := len(mailbox[0].rstrip(".-"))) and mailbox[0] != "tig":  # "git@", reversed, is nobody
        yield Finding(start - length, domain.end(), Category.EMAIL)


@rule(r" dot (?:com|org|net|edu|gov|io|uk|de|es)\b", Category.EMAIL)
def spoken_email(text: str, _start: int, end: int, _: TenantHints) -> Iterator[Finding]:
    if address := _SPOKEN.search(text, max(0, end - 128), end):
        yield Finding(*address.span(), Category.EMAIL)


@rule(r"\d+(?:(?:\.|\[\.\])\d+){3,}", Category.IP)
def ipv4(text: str, start: int, end: int, _: TenantHints) -> Iterator[Finding]:
    parts = text[start:end].replace("[.]", ".").split(".", 5)
    if len(parts) == 5 and (len(parts[4]) > 3 or min(len(parts[0]), len(parts[4])) > 1):
        # tcpdump and netstat write the port after a dot.
        end -= len(parts.pop()) + 1
    is_address = len(parts) == 4 and all(len(part) <= 3 and int(part) <= 255 for part in parts)
    if is_address and not _VERSION_LABEL.search(text, max(0, start - 14), start):
        yield Finding(start, end, Category.IP)


@rule(r"[0-9a-f]::|::[0-9a-f]|:(?:[0-9a-f]{1,4}:){6}", Category.IP)
def ipv6(text: str, start: int, _end: int, _: TenantHints) -> Iterator[Finding]:
    before = text[max(0, start - _LONGEST_IPV6) : start]
    start -= len(before) - len(before.rstrip(_HEX_AND_COLONS))
    match = _IPV6.match(text, start)
    is_too_long = match and len(match[0]) > _LONGEST_IPV6 + len("dead::65535")
    if not match or is_too_long or _is_letter(text[match.end() : match.end() + 1]):
        return
    address = match[0] if match[0].endswith("::") else match[0].rstrip(":")
    end = start + len(address)
    if _is_letter(text[start - 1 : start]) or address[1:2] != ":" == address[0]:  # a label ran into it: "src:2001:…"
        address = address.partition(":")[2]
        start = end - len(address)
    for candidate in (address, address.rpartition(":")[0]):  # the last part may be a port
        if any(map(str.isdigit, candidate)) and len(candidate) > 4 and _is_ipv6(candidate):
            yield Finding(start, start + len(candidate), Category.IP)
            return


@rule(r"\b(?:[0-9a-f]{1,2}(?::[0-9a-f]{1,2}){5}|[0-9a-f]{2}(?:-[0-9a-f]{2}){5})\b", Category.MAC)
def mac(text: str, start: int, end: int, _: TenantHints) -> Iterator[Finding]:
    """A MAC address has six or eight pairs of digits. A longer run is a key's fingerprint."""
    more = _MORE_PAIRS.match(text, end)
    follows_a_pair = _PAIR_BEFORE.search(text, max(0, start - 3), start)
    if more and len(more[0]) <= 6 and end - start > len("0:0:0:0:0:0") and not follows_a_pair:
        yield Finding(start, more.end(), Category.MAC)


@rule(r"\b[0-9a-f]{4}\.[0-9a-f]{4}\.[0-9a-f]{4}\b", Category.MAC)
def dotted_mac(_text: str, start: int, end: int, _: TenantHints) -> Iterator[Finding]:
    yield Finding(start, end, Category.MAC)


@rule(rf"{MAC_LABEL}\b", Category.MAC)
def labelled_mac(text: str, _start: int, end: int, _: TenantHints) -> Iterator[Finding]:
    if address := _LOOSE_MAC.match(text, end):
        yield Finding(*address.span(1), Category.MAC)


def _is_letter(character: str) -> bool:
    return character.isascii() and character.isalpha()


def _is_ipv6(candidate: str) -> bool:
    try:
        ipaddress.IPv6Address(candidate)
    except ValueError:
        return False
    return True
