"""Formats counts, field names and audited values for people to read."""


def count_of(number: int, one: str, many: str = "") -> str:
    return f"1 {one}" if number == 1 else f"{number:,} {many or one + 's'}"


def spoken(name: str) -> str:
    return name.replace("_", " ")


def written_out(value: object) -> str:
    """`{"list_originals": {"from": True, "to": False}}` gives `list originals: yes -> no`."""
    match value:
        case bool():
            return "yes" if value else "no"
        case {"from": before, "to": after}:
            return f"{written_out(before)} -> {written_out(after)}"
        case dict():
            return ", ".join(f"{spoken(name)}: {written_out(item)}" for name, item in value.items())
        case list() | None:
            return ", ".join(map(written_out, value or ())) or "none"
    return str(value)
