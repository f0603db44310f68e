import json

from scripts.write_schemas import schemas


def test_the_published_schemas_are_current():
    for path, schema in schemas().items():
        assert json.loads(path.read_bytes()) == schema, "run scripts/write_schemas.py"
