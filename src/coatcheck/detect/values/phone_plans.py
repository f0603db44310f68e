"""The world's numbering plans, from phonenumbers. It is slow to import, and many texts never need it."""

from functools import cache


def is_region(code: str) -> bool:
    import phonenumbers

    return code in phonenumbers.SUPPORTED_REGIONS


def starts_with_country(digits: str) -> bool:
    return digits.startswith(_calling_codes())


def is_valid(written: str, region: str | None = None) -> bool:
    """Whether this number exists, dialled from `region` or else with its country code."""
    import phonenumbers

    try:
        number = phonenumbers.parse(written, region)
    except phonenumbers.NumberParseException:
        return False
    if not phonenumbers.is_valid_number(number):
        return False
    if region is None or written.lstrip("(")[0] == "0":
        return True
    # Without its trunk prefix, almost any number would be valid in a country such as Germany.
    return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.NATIONAL).lstrip("(")[0] != "0"


@cache
def _calling_codes() -> tuple[str, ...]:
    import phonenumbers

    return tuple(map(str, phonenumbers.COUNTRY_CODE_TO_REGION_CODE))
