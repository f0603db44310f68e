"""The table of categories, and what it takes to add a row to it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import coatcheck
from coatcheck.detect.categories import Category, Source, Tier
from coatcheck.detect.text.handle_form import CATEGORY_OF_LABEL, LABELS

# docs/detection.md shows this row and this rule.
ROW = """
    PLATE = _Row("Plate", "Kennzeichen", "Matricula", _IDENTITIES, "Number plates", forms.compact)
"""
RULE = r"""

@rule(r"\bplate [a-z]{2}-?\d{4}\b", Category.PLATE)
def plate(_text: str, start: int, end: int, _: TenantHints) -> Iterator[Finding]:
    yield Finding(start + len("plate "), end, Category.PLATE)
"""
PROGRAM = """
import json
from coatcheck import Tier
from coatcheck.dialects.preview import preview
from coatcheck.shield.handles import Mint
from coatcheck.shield.policy.policy import Policy
from coatcheck.shield.shield import Shield

text = "plate KX-4821, plate kx4821, again KX-4821"
masked = {tier: preview(Shield(Policy(tier=tier, locale="de"), Mint(bytes(32))), text) for tier in Tier}
print(json.dumps([masked, Tier.IDENTITIES.additions]))
"""


def test_a_new_category_takes_one_row_and_one_rule(tmp_path):
    package = shutil.copytree(Path(coatcheck.__file__).parent, tmp_path / "coatcheck")
    table, rules = package / "detect/categories.py", package / "detect/values/numbers.py"
    table.write_text(table.read_text("utf-8").replace("\n    EMAIL = ", f"{ROW}    EMAIL = "), "utf-8")
    rules.write_text(rules.read_text("utf-8") + RULE, "utf-8")

    printed = subprocess.check_output([sys.executable, "-c", PROGRAM], env=os.environ | {"PYTHONPATH": str(tmp_path)})

    masked, wording = json.loads(printed)
    handle = masked["identities"].split()[-1]
    assert handle.startswith("⟦Kennzeichen#")
    assert masked["identities"] == masked["identities_and_values"] == f"plate {handle}, plate {handle}, again {handle}"
    assert "⟦" not in masked["off"]
    assert "Number plates" in wording


def test_each_label_belongs_to_one_category_and_fits_a_narrow_field():
    for labels in LABELS.values():
        for category, label in labels.items():
            assert CATEGORY_OF_LABEL[label] is category
            assert label.isascii()
            assert label.isalpha()


@pytest.mark.parametrize(
    ("tier", "added"),
    [
        (Tier.OFF, "SECRET PERSON SERIAL ASSET_TAG REFERENCE"),
        (Tier.IDENTITIES, "USER FIELD TERM DIRECTORY_ACCOUNTS PERSON_FIELDS"),
        (Tier.IDENTITIES_AND_VALUES, "EMAIL PHONE IBAN ACCOUNT CARD NATIONAL_ID IP MAC END_USER_IDS"),
    ],
)
def test_what_a_tier_adds_is_masked_from_that_tier_on(tier, added):
    tiers = list(Tier)
    for name in added.split():
        what = (Category.__members__ | Source.__members__)[name]
        assert [each for each in tiers if each.masks(what)] == tiers[tiers.index(tier) :]
