"""Phone numbers, and other long numbers that are found by their label."""

import re
from collections.abc import Iterator

from coatcheck.detect.findings import Category, Finding
from coatcheck.detect.rules import TenantHints, rule
from coatcheck.detect.values import check_digits, phone_plans
from coatcheck.detect.values.number_labels import DIGITS, is_part_of_identifier, label_before

_MORE_DIGITS = r"(?:[ ./()-]{0,3}\d)"
_END = r"(?:\b|x)"
_EXTENSION = re.compile(r" ?(?:x|ext\.? ?)\d{1,6}\b")
_SEPARATORS = str.maketrans("", "", " ./()-_+")
_GROUP = re.compile(r"\d+")
_DATE = re.compile(r"(?:(?:19|20)\d\d([./-])[01]?\d\1[0-3]?\d|[0-3]?\d([./-])[0-3]?\d\2(?:19|20)?\d\d)(?![./-]?\d)")
_DATE_AFTER = re.compile(r" (?:20\d\d-[01]\d-[0-3]\d|[0-3]\d[./][0-3]\d[./]20\d\d)")
_AMOUNT = re.compile(r"[1-9]\d{0,2}(?:\.\d{3})+|\d+\.\d+|(?:19|20)\d\d ?[/-] ?(?:19|20)\d\d")
_SORT_CODE = re.compile(r"\d\d-\d\d-\d\d")
_LABEL_AFTER = re.compile(r"[ -]?\(?(?:office|fax|mobile|cell|home|work|phone)\b", re.IGNORECASE)
_TRUNK = re.compile(r"(?<![\w-])(?:00|\+)?1[ .-]\Z")
_LONGEST = 64


@rule(rf"\+ ?\(?[1-9]{_MORE_DIGITS}{{6,}}", Category.PHONE)
def international_phone(text: str, start: int, end: int, _: TenantHints) -> Iterator[Finding]:
    if end - start > 16 and (date := _DATE_AFTER.search(text, start + 8, min(end, start + _LONGEST))):
        end = date.start()
    written = text[start : min(end, start + _LONGEST)]
    digits = written.translate(_SEPARATORS)
    if text[start - 1 : start].isdigit() or (len(digits) < 10 and _AMOUNT.fullmatch(written, 1)):
        return
    if not phone_plans.starts_with_country(digits):
        return
    if len(digits) > 14:  # other numbers may follow
        ends = [group.end() for group in _GROUP.finditer(written)]
        end = start + next((at for at in reversed(ends) if phone_plans.is_valid(written[:at])), len(written))
    yield Finding(*_widened(text, start, end), Category.PHONE)


@rule(rf"(?:\(\d{{3}}\) ?\d{{3}}[ .-]|\b[2-9]\d\d(?:-\d{{3}}-|\.\d{{3}}\.))\d{{4}}{_END}", Category.PHONE)
def north_american_phone(text: str, start: int, end: int, _: TenantHints) -> Iterator[Finding]:
    if trunk := _TRUNK.search(text, max(0, start - 4), start):
        start = trunk.start()
    start, end = _widened(text, start, end - (text[end - 1] in "xX"))
    is_inner = text[start - 2 : start - 1].isdigit() and text[start - 1] == "-"
    if not is_inner and not is_part_of_identifier(text, start, end):
        yield Finding(start, end, Category.PHONE)


@rule(rf"\d{_MORE_DIGITS}{{5,}}{_END}", *DIGITS, is_fallback=True)
def long_number(text: str, start: int, end: int, hints: TenantHints) -> Iterator[Finding]:
    if end - start > _LONGEST or text[start - 1 : start] == "+":
        return
    end -= text[end - 1] in "xX"
    if _DATE.match(text, start) and not _SORT_CODE.fullmatch(text, start, end):
        return
    start, wide_end = _widened(text, start, end)
    if is_part_of_identifier(text, start, wide_end):
        return
    written = text[start:end]
    digits = written.translate(_SEPARATORS)
    label = label_before(text, start)
    if label is Category.NATIONAL_ID and check_digits.is_national_id(digits):
        yield Finding(start, end, label)
    elif label and label is not Category.NATIONAL_ID and _may_be(label, written, digits):
        yield Finding(start, wide_end, label)
    elif len(digits) >= 7 and _is_phone(text, start, end, hints.regions):
        yield Finding(start, wide_end, Category.PHONE)


def _may_be(category: Category, written: str, digits: str) -> bool:
    return len(digits) in DIGITS[category] and (len(digits) == 9 or not _AMOUNT.fullmatch(written))


def _is_phone(text: str, start: int, end: int, regions: tuple[str, ...]) -> bool:
    written = text[start:end]
    if _LABEL_AFTER.match(text, end) and not _AMOUNT.fullmatch(written):
        return True
    if written.startswith("00") and not written.isdigit() and phone_plans.is_valid(f"+{written[2:]}"):
        return True
    return bool(regions) and any(phone_plans.is_valid(written, region) for region in regions)


def _widened(text: str, start: int, end: int) -> tuple[int, int]:
    """The span of a number together with its opening bracket and its extension."""
    if text[start - 1 : start] == "(" and ")" in text[start:end]:
        start -= 1
    extension = _EXTENSION.match(text, end)
    return start, extension.end() if extension else end
