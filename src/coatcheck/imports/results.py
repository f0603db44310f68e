"""What every reader takes and returns."""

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
    """Names the place and the cause, and never quotes a value."""


class NoHeader(Unreadable):
    """Nothing shows that this is a table of the kind that is asked for."""


@dataclass
class Remarks:
    notes: list[str] = field(default_factory=list)
    """How the file was understood, for a dry run."""
    warnings: list[str] = field(default_factory=list)
    """What the operator must hear on any run."""
    _doubted: bool = False

    def doubt_question_mark(self, value: str, place: str) -> None:
        """`Approved?` may be meant, and `Nationalit?` is not. Only the operator can tell."""
        if "?" in value and not self._doubted:
            self._doubted = True
            self.warnings.append(
                f"In {place}, and perhaps later: a question mark is taken as it is written."
                " If it stands for a letter, export again as UTF-8."
            )


@dataclass(repr=False)
class Reading:
    change: Change
    remarks: Remarks


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise Unreadable(f"is larger than {MAX_FILE_BYTES // 1_000_000} MB; split it, and load each part")


def validated(model: type[Model], values: Any, place: str = "") -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise Unreadable(f"{place}: {explain(error)}" if place else explain(error)) from None


@lru_cache(maxsize=4096)
def key_of(heading: str) -> str:
    """`Dirección de e-mail` and `direccion_de_email` are one heading."""
    return simple_name(unicodedata.normalize("NFKD", heading))
