"""What the provider would see of a text, without sending or storing anything."""

from coatcheck.dialects.walking.free_form import scanned
from coatcheck.dialects.walking.walk import Walk
from coatcheck.shield.mask.draft import Draft
from coatcheck.shield.shield import Shield


def preview(shield: Shield, text: str) -> str:
    """`text` may be JSON, and records in it are understood."""
    draft = Draft(shield, lambda edit: scanned(text, Walk(edit, shield)))
    return str(draft.mask(dict.fromkeys(draft.restorable)).body)
