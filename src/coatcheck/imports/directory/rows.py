"""Builds a person's entry from one row of a directory."""

import re
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from coatcheck.imports.directory import cells
from coatcheck.imports.directory.columns import ID_ROLES, Columns, Role, readable_columns
from coatcheck.imports.directory.names import name_in, names_among
from coatcheck.imports.formats.sheets import ITEM_SEPARATOR, Sheet, SheetRow
from coatcheck.imports.results import Remarks, Unreadable, validated
from coatcheck.phrasing import count_of
from coatcheck.shield.policy.changes import MAX_FORMS, PersonEntry
from coatcheck.shield.policy.vetting import can_be_a_name

T = TypeVar("T")

_LOGIN = re.compile(r"[A-Za-z][\w.\\-]{1,30}")
_NO_NAME = "a number or a code stands in place of a name, and is left out"
_GROUPED_DIGITS = re.compile(r"\d{1,3}(?:[.,' ]\d{3})+(?:[.,]00)?")


class RowReader:
    def __init__(self, sheet: Sheet, columns: Columns, id_column: str | None) -> None:
        self._sheet = sheet
        self._columns = columns
        if not any(columns[role] for role in Role if role not in (Role.ID, Role.STAFF_NUMBER)):
            raise Unreadable("has no column of names, usernames or addresses under a known heading; use --column")
        ids = [column for role in ID_ROLES for column in columns[role]]
        self._id = readable_columns(sheet, id_column, Role.ID)[:1] if id_column else ids[:1]
        logins = columns[Role.USERNAME] + columns[Role.EMAIL]
        self._id_is_login = bool(self._id) and self._id[0] in logins
        optional = not self._id or (not id_column and self._id[0] in columns[Role.STAFF_NUMBER])
        self._fallback_ids = logins if optional else []
        if not (self._id or self._fallback_ids):
            raise Unreadable("has no column of ids, usernames or addresses; pick the ids with --id-column")
        self._fallback_uses = Counter[int]()
        self._warnings: dict[str, str] = {}

    def person(self, row: SheetRow) -> PersonEntry | None:
        emails = self._read(row, Role.EMAIL, cells.addresses_in)
        names, usernames = list[str](), list[str]()
        logins = [login for login in self._read(row, Role.USER_ID, cells.values_in) if cells.is_login(login)]
        forms = (
            (Role.NAME, self._names(row, Role.NAME)),
            (Role.GIVEN_NAME, self._joined_names(row)),
            (Role.USERNAME, self._read(row, Role.USERNAME, cells.aliases_in) + logins),
            (Role.ALIAS, self._read(row, Role.ALIAS, cells.aliases_in)),
        )
        for role, values in forms:
            for value in values:
                if "@" in value and (addresses := self._addresses_among(value)):
                    emails += addresses
                    if "<" not in value[1:]:
                        continue
                if role is Role.USERNAME or (role is Role.ALIAS and value.islower() and " " not in value):
                    usernames.append(value.rpartition("\\")[2])
                # A lone given name is not added to a full one: every Jan in a text would get this person's handle.
                elif role is Role.GIVEN_NAME and " " not in value and names:
                    continue
                elif can_be_a_name(name := name_in(value)):
                    names.append(name)
                elif _LOGIN.fullmatch(name):
                    usernames.append(name.rpartition("\\")[2])
                else:
                    self._warnings.setdefault(_NO_NAME, row.place)
        id = self._id_of(row)
        if not (id or names or usernames or emails):
            return None
        if not id:
            raise Unreadable(f"{row.place}: has no id; give it one, or pick another column with --id-column")
        if _GROUPED_DIGITS.fullmatch(id):
            self._warnings.setdefault("an id's digits are grouped, and it is taken as it is written", row.place)
        entry = {"names": _distinct(names), "usernames": _distinct(usernames), "emails": _distinct(emails)}
        if max(map(len, entry.values())) > MAX_FORMS:
            raise Unreadable(f"{row.place}: a person has at most {MAX_FORMS} names, usernames or addresses each")
        return validated(PersonEntry, {"id": id, **entry}, row.place)

    def add_remarks(self, remarks: Remarks) -> None:
        label = self._sheet.label
        read = {column: [Role.ID] for column in self._id}
        for role, columns in self._columns.items():
            for column in columns if role not in (Role.ID, Role.STAFF_NUMBER) else ():
                read.setdefault(column, []).append(Role.USERNAME if role is Role.USER_ID else role)
        remarks.notes += [f"Column {label(column)}: {' and '.join(roles)}" for column, roles in read.items()]
        self._sheet.note_unread(read, remarks)
        for column, people in self._fallback_uses.items():
            remarks.warnings.append(
                f"Column {label(column)} serves as the id of {count_of(people, 'person', 'people')} without one."
                " A handle is made from the id, so it changes if that value does. --id-column picks another."
            )
        remarks.warnings += [f"In {place}, and perhaps later: {warning}." for warning, place in self._warnings.items()]

    def _id_of(self, row: SheetRow) -> str:
        for column in self._id + self._fallback_ids:
            reader = cells.id_in if column in self._id and not self._id_is_login else cells.login_as_id
            if column in row.cells and (id := self._cell(row, column, reader)):
                if column not in self._id:
                    self._fallback_uses[column] += 1
                return id
        return ""

    def _names(self, row: SheetRow, role: Role) -> list[str]:
        return self._read(row, role, partial(self._names_in, row.place))

    def _names_in(self, place: str, cell: str) -> list[str]:
        found = []
        # Each item of a JSON list is a name of its own, so none is dropped as the firm beside another.
        for values in map(cells.values_in, cell.split(ITEM_SEPARATOR)):
            addressed = [value for value in values if "@" in value and self._addresses_among(value)]
            names, had_more = names_among([value for value in values if value not in addressed], cell)
            if had_more:
                self._warnings.setdefault("what stands beside a name, such as a firm, is left out", place)
            found += names + addressed
        return found

    def _name_parts(self, row: SheetRow, role: Role) -> list[str]:
        """Drops parts without letters. Once joined, as in `Ilka 1002`, they could pass for a name."""
        parts = self._names(row, role)
        with_letters = [part for part in parts if any(map(str.isalpha, part))]
        if len(with_letters) < len(parts):
            self._warnings.setdefault(_NO_NAME, row.place)
        return with_letters

    def _joined_names(self, row: SheetRow) -> list[str]:
        given, middle, surnames, second = (
            self._name_parts(row, role)[:MAX_FORMS] if self._columns[role] else []
            for role in (Role.GIVEN_NAME, Role.MIDDLE_NAME, Role.SURNAME, Role.SECOND_SURNAME)
        )
        if not (given and surnames):
            return given + surnames
        names = [f"{given[0]} {surnames[0]} {last}" for last in second]
        names += [f"{first} {last}" for first in given for last in surnames]
        return names + [" ".join((given[0], name, surnames[0], *second)) for name in middle]

    def _read(self, row: SheetRow, role: Role, reader: Callable[[str], list[str]]) -> list[str]:
        return [value for at in self._columns[role] if at in row.cells for value in self._cell(row, at, reader)]

    def _cell(self, row: SheetRow, column: int, reader: Callable[[str], T]) -> T:
        try:
            return reader(row.cells[column])
        except Unreadable as fault:
            raise Unreadable(f"{row.place}, column {self._sheet.label(column)}: {fault}") from None

    @staticmethod
    def _addresses_among(value: str) -> list[str]:
        try:
            return cells.addresses_in(value)
        except Unreadable:
            return []  # "Ilka @ Home" is a name


def _distinct(values: list[str]) -> list[str]:
    spellings: dict[str, str] = {}
    for value in filter(None, values):
        spellings.setdefault(value.casefold(), value)
    return list(spellings.values())
