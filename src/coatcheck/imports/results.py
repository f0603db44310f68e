"""What an importer returns or raises, and the helpers that all importers use."""

import unicodedata
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from coatcheck.errors import CoatcheckError, explain
from coatcheck.shield.policy.changes import Change
from coatcheck.shield.policy.data_map import simple_name

MAX_FILE_BYTES = 100_000_000

Model = TypeVar("Model", bound=BaseModel)


class Unreadable(CoatcheckError):
    """The file cannot be imported. The message gives the place and the cause, and never quotes a value."""


class NoHeader(Unreadable):
    """No row has the headings that this importer looks for. Among a workbook's sheets, such a sheet is skipped."""


@dataclass
class Remarks:
    notes: list[str] = field(default_factory=list)
    """How the file was understood. Only a dry run prints these."""
    warnings: list[str] = field(default_factory=list)
    """What may have been misread. Every run prints these."""
    _warned_of_question_mark: bool = False

    def warn_of_question_mark(self, value: str, place: str) -> None:
        """Exports write `?` for letters that they cannot encode (`Nationalit?`), but it may be meant (`Approved?`)."""
        if "?" in value and not self._warned_of_question_mark:
            self._warned_of_question_mark = True
            self.warnings.append(
                f"In {place}, and perhaps later: a question mark is taken as it is written."
                " If it stands for a letter, export again as UTF-8."
            )


@dataclass(repr=False)
class ParsedFile:
    change: Change
    remarks: Remarks


def validated(model: type[Model], values: Any, place: str = "") -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise Unreadable(f"{place}: {explain(error)}" if place else explain(error)) from None


@lru_cache(maxsize=4096)
def heading_key(heading: str) -> str:
    """A heading without case, accents or separators: `Dirección de e-mail` gives `direcciondeemail`."""
    return simple_name(unicodedata.normalize("NFKD", heading))
