"""What the provider would see of a text, without sending or storing anything."""

from coatcheck.dialects.walking.free_form import scanned
from coatcheck.dialects.walking.walk import take_texts
from coatcheck.shield.mask.draft import Draft
from coatcheck.shield.shield import Shield


def preview(shield: Shield, text: str) -> str:
    """`text` may be JSON, and records in it are understood."""
    draft = Draft(shield, take_texts(text, scanned, shield))
    return str(draft.mask(dict.fromkeys(draft.restorable)).body)
