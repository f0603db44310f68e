"""The wheel, built from what the image's build gets to see."""

import re
import shutil
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

TOP = Path(__file__).parents[2]


def test_the_wheel_credits_the_sources_of_its_data(tmp_path):
    for name in re.findall("^!(.+)", (TOP / ".dockerignore").read_text(), re.MULTILINE):
        (shutil.copytree if (TOP / name).is_dir() else shutil.copy)(TOP / name, tmp_path / name)
    [built] = WheelBuilder(str(tmp_path)).build(versions=["standard"])
    with zipfile.ZipFile(built) as wheel:
        [credits] = [wheel.read(name).decode() for name in wheel.namelist() if name.endswith("/licenses/CREDITS.md")]
        assert "coatcheck/detect/data/lexicon.txt.gz" in wheel.namelist()
    for source in ("GeoNames", "Faker", "spacy-lookups-data", "WNUT", "GermEval", "MEDDOCAN", "Universal NER"):
        assert source in credits
    assert "creativecommons.org/licenses/by/4.0" in credits and "Permission is hereby granted" in credits
