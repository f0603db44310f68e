"""Which column of a directory holds what."""

import re
from collections.abc import Mapping

from coatcheck.imports.headings import Role, holds_secrets, is_another_persons, names_a_place, role_of
from coatcheck.imports.names import looks_like_a_name, words_of
from coatcheck.imports.reading import Remarks, Unreadable, key_of
from coatcheck.imports.sheets import Sheet
from coatcheck.shield.policy.vetting import is_filler

ID_ROLES = (Role.ID, Role.USER_ID, Role.STAFF_NUMBER)
Columns = dict[Role, list[int]]

# What Export-Csv writes for a property with several values.
_LOST_LIST = re.compile(r"System\.(?:\w+\[\]$|Collections\.)|Microsoft\.[\w.]+Collection$")
_STAFF_NUMBER = re.compile(r"[A-Z]{0,4}-?\d[\d.,-]*")
_HOLDS_ADDRESS = re.compile(r"\w@[\w-]+\.\w")


def assign(sheet: Sheet, chosen: Mapping[str, Role], remarks: Remarks) -> Columns:
    """Each role's columns, best first. Empty columns have no role."""
    roles = {column: found for column, heading in enumerate(sheet.headings) if (found := role_of(heading))}
    told = {column: (role, -1) for heading, role in chosen.items() for column in readable_columns(sheet, heading, role)}
    columns: Columns = {role: [] for role in Role}
    for column, (role, _) in sorted((roles | told).items(), key=lambda item: item[1][1]):
        sample = sheet.sample(column)
        if role is not Role.IGNORE and any(map(_LOST_LIST.match, sample)):
            remarks.warnings.append(
                f"Column {sheet.label(column)} is not read: PowerShell wrote the name of a type in place of its values."
                " Export them with -join ';'."
            )
        elif role is Role.NAME and column not in told and _holds_staff_numbers(sheet.headings[column], sample):
            columns[Role.STAFF_NUMBER].append(column)
        elif sample and role is not Role.IGNORE:
            columns[role].append(column)
    _settle_half_names(sheet, columns, told)
    for column, heading in enumerate(sheet.headings):
        if column not in roles and column not in told and not holds_secrets(heading):
            _warn_of_people(sheet, column, remarks)
    return columns


def readable_columns(sheet: Sheet, heading: str, role: Role) -> list[int]:
    if holds_secrets(heading) and role is not Role.IGNORE:
        raise Unreadable(f'column "{heading}" holds passwords or the like, and is never read')
    return sheet.columns_called(heading)


def _holds_staff_numbers(heading: str, sample: list[str]) -> bool:
    """A column "Employee" may hold either names or numbers."""
    is_vague = key_of(heading).startswith(("employee", "person", "mitarbeiter", "empleado"))
    return is_vague and 2 * sum(bool(_STAFF_NUMBER.fullmatch(cell)) for cell in sample) > len(sample)


def _settle_half_names(sheet: Sheet, columns: Columns, told: Mapping[int, object]) -> None:
    """Beside "Vorname", "Name" may be the surname. Beside "Apellidos", "Nombre" may be the given name."""
    for present, absent in ((Role.GIVEN_NAME, Role.SURNAME), (Role.SURNAME, Role.GIVEN_NAME)):
        for column in columns[Role.NAME]:
            if column in told or key_of(sheet.headings[column]) not in ("name", "nombre"):
                continue
            if columns[present] and not columns[absent] and not _includes(sheet, column, columns[present][0]):
                columns[absent].append(column)
        columns[Role.NAME] = [column for column in columns[Role.NAME] if column not in columns[absent]]


def _includes(sheet: Sheet, whole: int, part: int) -> bool:
    pairs = [(cells[whole], cells[part]) for _, cells in sheet.rows[:1000] if whole in cells and part in cells]
    return 2 * sum(words_of(half) < words_of(name) for name, half in pairs) >= len(pairs)


def _warn_of_people(sheet: Sheet, column: int, remarks: Remarks) -> None:
    if is_another_persons(sheet.headings[column]):
        return
    sample = [cell[:300] for cell in sheet.sample(column) if not is_filler(cell)]
    names = 0 if names_a_place(sheet.headings[column]) else sum(map(looks_like_a_name, sample))
    addresses = sum(bool(_HOLDS_ADDRESS.search(cell)) for cell in sample)
    for what, role, found in (("addresses", Role.EMAIL, addresses), ("names", Role.NAME, names)):
        if found and 2 * found >= len(sample):
            remarks.warnings.append(
                f"Column {sheet.label(column)} is not read, but seems to hold {what}."
                f" Say what it is with --column HEADING={role}, or HEADING=ignore."
            )
            return
