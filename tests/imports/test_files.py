"""From a file's bytes: workbooks, and the formats that are refused by name."""

import io
import random
import struct
import tracemalloc
import zipfile
from contextlib import suppress
from datetime import date
from functools import partial

import openpyxl
import pytest

from coatcheck.cli.shared.inputs import read_file_as
from coatcheck.errors import CoatcheckError
from coatcheck.imports.data_maps import read_data_map
from coatcheck.imports.directory.people import read_directory
from coatcheck.imports.formats import workbooks
from coatcheck.imports.phrases import read_phrases
from coatcheck.imports.tenants import read_tenants

PEOPLE = [["id", "name"], [7, "Jörg Berg"]]
SHEET = "xl/worksheets/sheet1.xml"
read_terms = partial(read_phrases, purpose="hidden_terms")


@pytest.fixture
def read(tmp_path):
    def read(content, reader=read_directory, name="export"):
        (tmp_path / name).write_bytes(content)
        return read_file_as(tmp_path / name, reader)

    return read


def workbook(rows, finish=lambda book: None):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    finish(book)
    book.save(saved)
    return saved.getvalue()


def zipped(parts):
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return saved.getvalue()


def edited(content, old, new, part=SHEET):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert old in parts[part]
    return zipped(parts | {part: parts[part].replace(old, new)})


def people(parsed):
    return [(person.id, *person.names) for person in parsed.change.people]


def test_every_kind_of_table_may_be_a_workbook(read):
    assert people(read(workbook(PEOPLE))) == [("7", "Jörg Berg")]
    for header in ([], [["Term"]]):
        terms = read(workbook([*header, ["Hale, Dorr"], [], [4711]]), read_terms)
        assert terms.change.hidden_terms == ["Hale, Dorr", "4711"]
    data_map = read(workbook([["table", "field", "class"], ["hr", "Größe", "classified"]]), read_data_map)
    assert data_map.change.data_map["hr"].fields == {"Größe": "classified"}
    assert read(workbook([["tenant", "installed"], ["acme", date(2026, 10, 1)]]), read_tenants) == {
        "acme": "identities"
    }


def test_a_sheet_is_read_as_it_is_shown(read):
    def finish(book):
        book.active["B4"].number_format = "00000"
        book.create_sheet("Empty")
        book.create_sheet("Lists").append(["Sales"])
        book["Lists"].sheet_state = "hidden"

    rows = [[None, "Staff"], [], [None, "id", "name", "note"], [None, 42, "Berg, Jan"], [None, 8.0, "Ana Ruiz", "a\nb"]]
    assert people(read(workbook([*rows, [None, "Total", 2]], finish))) == [("00042", "Jan Berg"), ("8", "Ana Ruiz")]


def test_a_sheet_of_notes_is_passed_over_aloud(read, capsys):
    def add_notes(book):
        book.create_sheet("Notes", 0).append(["Fill in the next sheet"])

    assert people(read(workbook(PEOPLE, add_notes))) == [("7", "Jörg Berg")]
    assert "Only sheet 2 is read" in capsys.readouterr().err
    assert read(workbook([["Term"], ["Falcon"]], add_notes), read_terms).change.hidden_terms == ["Falcon"]
    with pytest.raises(CoatcheckError, match="none has a known header"):
        read(workbook([["Falcon"]], add_notes), read_terms)


def test_rows_beyond_the_stated_size_are_read(read):
    assert people(read(edited(workbook(PEOPLE), b'ref="A1:B2"', b'ref="A1:A1"'))) == [("7", "Jörg Berg")]


def test_a_formula_gives_its_saved_result(read):
    content = workbook([["id", "name"], [6, "Ana Ruiz"], ["=A2+1", "Jan Berg"]])
    with pytest.raises(CoatcheckError, match="cell A3: a formula has no saved result"):
        read(content)
    assert people(read(edited(content, b"</f><v />", b"</f><v>7</v>")))[1] == ("7", "Jan Berg")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (workbook([]), "is empty"),
        (workbook(PEOPLE, lambda book: book.copy_worksheet(book.active)), "several sheets, and more than one"),
        (workbook(PEOPLE, lambda book: book.create_sheet().append(["id", "name"])), "sheet 2: holds no people"),
        (workbook([["Staff"], [], *PEOPLE, [12345678901234567890, "Jan Berg"]]), "row 5.*rounded"),
        (workbook(PEOPLE)[:-300], "is damaged"),
        (edited(workbook(PEOPLE), b"<worksheet", b'<!DOCTYPE w [<!ENTITY a "Berg">]><worksheet'), "is damaged"),
        (b"version: 1\n\n# Berg\ndn: cn=Jan Berg,dc=acme\ncn: Jan Berg\n", "is LDIF"),
        (b"\xef\xbb\xbfdn:: Y249SsO2cmcgQmVyZw==\r\n", "is LDIF"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0", r"\(\.xls\), or a workbook with a password"),
        (zipped({"mimetype": "", "content.xml": ""}), "OpenDocument"),
        (zipped({"[Content_Types].xml": "", "xl/workbook.bin": ""}), "xlsb"),
        (zipped({"people.csv": "Berg"}), "ZIP archive"),
        (b"BEGIN:VCARD\nFN:Jan Berg\n", "vCard"),
        (b"<html><table><tr><td>Berg", "XML or HTML"),
        (b"%PDF-1.7\n", "PDF"),
        ("id,name\n7,Jörg Berg\n".encode("cp1252"), "line 2 is not UTF-8"),
        ("id,name\n7,Jörg Berg\n".encode("utf-16"), "UTF-16"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named_and_not_quoted(read, content, message):
    with pytest.raises(CoatcheckError, match=message) as fault:
        read(content)
    assert "Berg" not in str(fault.value)


@pytest.mark.parametrize(
    ("part", "old", "new"),
    [
        (SHEET, b"</sheetData>", b" " * 2_000_000 + b"</sheetData>"),
        (SHEET, b"</sheetData>", b'<row r="2000000000"/></sheetData>'),
        (SHEET, b"</sheetData>", b'<row><c r="XFD9"/></row>' * 9 + b"</sheetData>"),
        ("xl/styles.xml", b"</cellXfs>", b"<a/>" * 400_000 + b"</cellXfs>"),
    ],
    ids=["bytes", "a far row", "far cells", "styles"],
)
def test_a_small_file_that_unpacks_to_much_is_refused(read, monkeypatch, part, old, new):
    monkeypatch.setattr(workbooks, "MAX_FILE_BYTES", 2_000_000)
    monkeypatch.setattr(workbooks, "MAX_CELLS", 50_000)
    with pytest.raises(CoatcheckError, match="too large a workbook"):
        read(edited(workbook(PEOPLE), old, new, part))


def test_a_part_is_not_inflated_beyond_its_stated_size():
    size = 30_000_000
    content = zipped({"[Content_Types].xml": b" " * size}).replace(struct.pack("<I", size), struct.pack("<I", 10))
    tracemalloc.start()
    with pytest.raises(CoatcheckError, match="is damaged"):
        workbooks.read_workbook(content, read_directory, print)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < size / 10


def test_a_damaged_workbook_gives_the_right_people_or_a_message(read):
    whole, chance = workbook(PEOPLE), random.Random(1)
    for _ in range(60):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] ^= 1 << chance.randrange(8)
        with suppress(CoatcheckError):
            assert people(read(damaged)) == [("7", "Jörg Berg")]
