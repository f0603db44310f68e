"""Reads a directory of people from an export or a spreadsheet."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from coatcheck.imports.directory.columns import Role, assign_roles, role_of
from coatcheck.imports.directory.names import looks_like_a_name
from coatcheck.imports.directory.rows import RowReader
from coatcheck.imports.formats.documents import DOCUMENT_FORMATS, parse
from coatcheck.imports.formats.sheets import Sheet, csv_sheet, find_header, object_sheet, without_totals
from coatcheck.imports.results import NoHeader, ParsedFile, Remarks, Unreadable, heading_key, validated
from coatcheck.phrasing import count_of
from coatcheck.shield.policy.changes import MAX_PEOPLE, Change, PersonEntry

_LISTS_OF_PEOPLE = ("people", "users", "value", "result", "records", "resources", "employees", "data", "items")
_MORE_PAGES = ("@odata.nextLink", "nextPageToken")
_NO_HEADER = "has no header among its first rows; add one, such as id,name,email, or name each column with --column"


def read_directory(
    text: str, format: str, *, id_column: str | None = None, roles: Mapping[str, Role] | None = None
) -> ParsedFile:
    """`roles` gives the role of columns whose headings are not known, or are misleading."""
    remarks, roles = Remarks(), roles or {}
    if format in DOCUMENT_FORMATS:
        sheet = object_sheet(list(_objects(text, format, remarks)))
    else:
        sheet = _csv(text, {heading_key(heading) for heading in (*roles, id_column) if heading}, remarks)
    if not 0 < len(sheet.rows) <= MAX_PEOPLE:
        raise Unreadable(f"holds more than {MAX_PEOPLE:,} people" if sheet.rows else "holds no people")
    reader = RowReader(sheet, assign_roles(sheet, roles, remarks), id_column)
    people = merged_by_id((row.place, person) for row in sheet.rows if (person := reader.person(row)))
    if not people:
        raise Unreadable("holds no people")
    reader.add_remarks(remarks)
    if nameless := sum(not person.names for person in people):
        remarks.warnings.append(f"No name was read for {count_of(nameless, 'person', 'people')}.")
    return ParsedFile(Change(people=people), remarks)


def merged_by_id(placed: Iterable[tuple[str, PersonEntry]]) -> list[PersonEntry]:
    """Merges the entries that share an id: some exports have a row for each of a person's addresses."""
    people: dict[str, tuple[str, PersonEntry]] = {}
    for place, person in placed:
        if person.id in people:
            first_place, first = people[person.id]
            if not _same_person(first, person):
                raise Unreadable(f"{place}: has the id of {first_place}, but is another person")
            place, person = first_place, validated(PersonEntry, dict(first.after(person)), place)
        people[person.id] = place, person
    return [person for _, person in people.values()]


def _same_person(one: PersonEntry, other: PersonEntry) -> bool:
    def agree(ours: tuple[str, ...], theirs: tuple[str, ...]) -> bool | None:
        return bool({*map(str.casefold, ours)} & {*map(str.casefold, theirs)}) if ours and theirs else None

    verdicts = {agree(one.names, other.names), agree(one.usernames, other.usernames)} - {None}
    return all(verdicts) if verdicts else agree(one.emails, other.emails) is not False


def _csv(text: str, chosen: set[str], remarks: Remarks) -> Sheet:
    header = find_header(text, lambda heading: role_of(heading) or heading_key(heading) in chosen)
    # A row with one known heading and a person's name, such as `Ilka Berg,User`, is data rather than a header.
    if header is None or (
        header.matches == 1
        and any(looks_like_a_name(cell, words=2) for cell in header.cells if heading_key(cell) not in chosen)
    ):
        raise NoHeader(_NO_HEADER if text.strip() else "is empty")
    return without_totals(csv_sheet(text, header, remarks), remarks)


def _objects(text: str, format: str, remarks: Remarks) -> Iterator[tuple[str, Any]]:
    values = parse(text, format)
    for line, value in values:
        people = _unwrapped(value, remarks)
        if people is None:
            yield f"line {line}", value
        else:
            page = f"the list at line {line}, " if len(values) > 1 else ""
            yield from ((f"{page}person {number}", person) for number, person in enumerate(people, 1))
    if isinstance(last := values[-1][1], dict) and any(last.get(name) for name in _MORE_PAGES):
        remarks.warnings.append("The file is one page of a longer list. Load the following pages too.")


def _unwrapped(value: Any, remarks: Remarks) -> list[Any] | None:
    """The people in `[...]`, or in a wrapper such as `{"users": [...]}`. None if `value` is itself one person."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else None
    nested = [name for name, member in value.items() if isinstance(member, list | dict)]
    if any(role_of(name) for name in value if name not in nested) or not nested:
        return None
    lists = [name for name in nested if heading_key(name) in _LISTS_OF_PEOPLE] or nested
    if len(lists) > 1 and lists is nested:
        raise Unreadable('holds several lists or tables; put the people in one list called "people"')
    if len(lists) < len(nested):
        remarks.warnings.append("Only the people are read. The file holds other lists or tables too.")
    return [person for name in lists for person in _listed(value[name], remarks)]


def _listed(people: Any, remarks: Remarks) -> list[Any]:
    if isinstance(people, dict) and all(isinstance(person, dict) for person in people.values()):
        return [{"id": id} | person for id, person in people.items()]
    inner = _unwrapped(people, remarks)
    return [people] if inner is None else inner
