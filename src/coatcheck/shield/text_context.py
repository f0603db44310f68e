"""What the place of a text in a body says about how to mask it."""

from typing import NamedTuple

from coatcheck.detect.findings import Category


class TextContext(NamedTuple):
    label: str = ""
    """The key that the text stands under, which may say what it is: `password`."""
    narrow: bool = False
    """The field allows no brackets, so handles are spelt in ASCII: `Person_a91f3c07be42`."""
    speaker: bool = False
    """The text names who is speaking, in a field that allows no spaces: `ilka_brandvold`."""
    names: bool = True
    """Whether to look for people's names in it."""
    whole: Category | None = None
    """The whole text is one value of this category, whatever it looks like."""
    person_id: str | None = None
    """The person in the directory whom the whole value stands for."""
    learn: bool = False
    """The whole value is an identifier, to be masked in all later requests too."""
    returned: bool = False
    """A model or a tool wrote the text, so it may hold values that we restored."""
    signed: bool = False
    """The provider signed the text, so it goes back unchanged or not at all."""
    secret_answer: bool = False
    """The text before this one asked for a secret."""


PLAIN = TextContext()
NARROW = TextContext(narrow=True)
