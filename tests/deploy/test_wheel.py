"""The wheel, built from what the image's build gets to see."""

import re
import shutil
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

TOP = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    context = tmp_path_factory.mktemp("context")
    for name in re.findall("^!(.+)", (TOP / ".dockerignore").read_text(), re.MULTILINE):
        (shutil.copytree if (TOP / name).is_dir() else shutil.copy)(TOP / name, context / name)
    [built] = WheelBuilder(str(context)).build(versions=["standard"])
    with zipfile.ZipFile(built) as opened:
        yield opened


def test_the_wheel_has_every_lua_script(wheel):
    scripts = {path.relative_to(TOP / "src").as_posix() for path in (TOP / "src").rglob("*.lua")}
    assert scripts and scripts <= set(wheel.namelist())


def test_the_wheel_credits_the_sources_of_its_data(wheel):
    [credits] = [wheel.read(name).decode() for name in wheel.namelist() if name.endswith("/licenses/CREDITS.md")]
    assert "coatcheck/detect/data/lexicon.txt.gz" in wheel.namelist()
    for source in ("GeoNames", "Faker", "spacy-lookups-data", "WNUT", "GermEval", "MEDDOCAN", "Universal NER"):
        assert source in credits
    assert "creativecommons.org/licenses/by/4.0" in credits and "Permission is hereby granted" in credits
