"""What commands take in: the options that several of them have, and files or standard input."""

import functools
import getpass
import re
import sys
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from coatcheck.errors import CoatcheckError

T = TypeVar("T")
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def read_text(file: Path | None) -> str:
    """A file's text, or standard input's for None or `-`."""
    return _decoded(_read_bytes(file), file)


def read_file_as(file: Path, reader: Callable[[str, str], T]) -> T:
    """Returns `reader(text, format)`. An Excel workbook is converted to CSV first."""
    from coatcheck.imports.formats.documents import format_of
    from coatcheck.imports.formats.unsupported import refuse_other_formats
    from coatcheck.imports.formats.workbooks import is_workbook, read_workbook
    from coatcheck.imports.results import MAX_FILE_BYTES, Unreadable

    try:
        content = _read_bytes(file, at_most=MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise Unreadable(f"is larger than {MAX_FILE_BYTES // 1_000_000} MB; split it, and load each part")
        if is_workbook(content):
            return read_workbook(content, reader, warn=functools.partial(print, file=sys.stderr))
        refuse_other_formats(content, file.suffix)
        text = _decoded(content, file)
        del content  # a large file need not be held twice while it is parsed
        return reader(text, format_of(text, file.suffix))
    except Unreadable as fault:
        raise CoatcheckError(f"{_name_of(file)}: {fault}") from None


def _read_bytes(file: Path | None, at_most: int = -1) -> bytes:
    try:
        if file is None or str(file) == "-":
            return sys.stdin.buffer.read(at_most)
        with file.open("rb") as opened:
            return opened.read(at_most)
    except OSError as error:
        raise CoatcheckError(f"{_name_of(file)}: {error.strerror}") from None


def _decoded(content: bytes, file: Path | None) -> str:
    if b"\0" in content:
        raise CoatcheckError(f"{_name_of(file)}: holds NUL bytes, so it is binary or UTF-16; save the file as UTF-8")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise CoatcheckError(f"{_name_of(file)}: line {line} is not UTF-8; save the file as UTF-8") from None


def _name_of(file: Path | None) -> str:
    return "standard input" if file is None or str(file) == "-" else str(file)


def _moment(written: str) -> datetime:
    if ago := re.fullmatch(r"(\d{1,5}) ?([smhd])", written):
        return datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
    try:
        moment = datetime.fromisoformat(written)
    except ValueError:
        raise typer.BadParameter("write 2027-01-31, 2027-01-31T14:00, or an age such as 15m, 2h or 7d") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


_TIME_HELP = "A date or time (UTC unless it has a zone), or an age: 15m, 2h, 7d."
Moment = Annotated[datetime | None, typer.Option(parser=_moment, metavar="TIME", help=_TIME_HELP)]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Actor = Annotated[str, typer.Option(default_factory=getpass.getuser, show_default="your login", help="Who is acting.")]
Reason = Annotated[str | None, typer.Option(help="Why, for the audit.")]
