"""What the place of a string in a body says about how to treat it."""

from typing import NamedTuple

from coatcheck.detect.findings import Category


class TextContext(NamedTuple):
    label: str = ""
    """The key that it stands under, which may say what it is: `password`."""
    narrow: bool = False
    """Its alphabet has no room for brackets, so handles are spelt in ASCII."""
    speaker: bool = False
    """It names who is speaking, in a field that allows no spaces: `ilka_brandvold`."""
    names: bool = True
    """Whether it gets the name scan."""
    whole: Category | None = None
    """All of it is one value, whatever it looks like."""
    person_id: str | None = None
    """The directory person whom the whole value stands for."""
    learn: bool = False
    """The whole value is an identifier, to be masked wherever else it appears."""
    returned: bool = False
    """A model or a tool wrote it, so it may hold values that we restored."""
    signed: bool = False
    """The provider signed it, so it goes back as it is or not at all."""
    json: bool = False
    """It is JSON, or a piece of JSON, so restored values need escaping."""
    secret_answer: bool = False
    """The string before it asked for a secret."""


PLAIN = TextContext()
