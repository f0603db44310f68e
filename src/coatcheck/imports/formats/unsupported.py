"""Recognises the formats that cannot be imported, so that the error can say how to convert the file."""

import re

from coatcheck.imports.results import Unreadable

_SAVE_AGAIN = "save it as .xlsx or CSV"
_START_BYTES = 8192
_BY_START = {
    rb"\A\xd0\xcf\x11\xe0": f"is an old Office file (.xls), or a workbook with a password; {_SAVE_AGAIN}, without one",
    rb"\A%PDF-": f"is a PDF; {_SAVE_AGAIN} in the program that made it",
    rb"\A(?:\x1f\x8b|7z\xbc\xaf|Rar!\x1a)": "is an archive; unpack it",
    rb"\A\{\\rtf": "is rich text (RTF); save it as plain text",
    rb"(?i)\A\s*<(?:\?xml|!doctype|html|table|objs)": f"is XML or HTML; {_SAVE_AGAIN}",
    rb"(?i)\A\s*BEGIN:VCARD": "is a vCard file; export the contacts as CSV",
    rb"(?m)^dn:(?:: ?[\w+/]{8}| ?\w+=)": "is LDIF; export as CSV, for example with csvde or Export-Csv",
}
_BY_ZIP_MEMBER = {
    "content.xml": "an OpenDocument file (.ods)",
    "xl/workbook.bin": "a binary workbook (.xlsb)",
    "word/document.xml": "a Word document",
    "Index/Document.iwa": "a Numbers or Pages document",
}


def refuse_other_formats(content: bytes, suffix: str) -> None:
    start = content[:_START_BYTES].removeprefix(b"\xef\xbb\xbf")
    for signature, message in _BY_START.items():
        if re.search(signature, start):
            raise Unreadable(message)
    if suffix.lower() in (".yaml", ".yml"):
        raise Unreadable("is YAML; write it as JSON, TOML or CSV")


def refuse_other_archives(members: list[str]) -> None:
    for member, kind in _BY_ZIP_MEMBER.items():
        if member in members:
            raise Unreadable(f"is {kind}; {_SAVE_AGAIN}")
    if "[Content_Types].xml" not in members:
        raise Unreadable("is a ZIP archive; unpack it")
