"""What files may not bring in, messages may not either."""

import orjson
import pytest

from coatcheck.errors import Refusal
from coatcheck.messages.changes import TenantChange
from coatcheck.messages.envelope import parse_message
from coatcheck.shield.policy.changes import Change
from coatcheck.shield.policy.policy import Policy

NO_NAMES = [1002, "E-1002", "12 Jan 2024", "X'4ac3b6'", "n/a", "#REF!", "jan@acme.example", "Jan Berg | Initech"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        *(
            ({"people": [{"id": 1, "names": [name]}]}, "people.0.names.0: is not one person's name")
            for name in NO_NAMES
        ),
        ({"people": [{"id": 1, "names": ["Ren? Berg"]}]}, "people.0.names.0: has lost a letter"),
        ({"people": [{"id": 1, "usernames": ["m?ller"]}]}, "people.0.usernames.0: has lost a letter"),
        ({"hidden_terms": ["Falcon\0"]}, "hidden_terms.0: holds a control character"),
        ({"vocabulary": ["Desk", "B\ufffdro"]}, "vocabulary.1: has lost a letter"),
        ({"hidden_terms": [r"ID-\d+"]}, "hidden_terms.0: looks like a pattern"),
        ({"data_map": {"hr": {"fields": {"Stra?e": "classified"}}}}, "data_map.hr: field no. 1 has lost a letter"),
        ({"data_map": {"Ger?te": {}}}, "has lost a letter"),
    ],
)
def test_a_message_is_vetted(change, message):
    with pytest.raises(Refusal, match=message):
        parse_message(TenantChange, None, orjson.dumps({"id": "c-1", "tenant": "acme", "actor": "hr", **change}))


def test_a_stored_policy_opens_and_changes_whatever_it_holds():
    stored = {"hidden_terms": [r"ID-\d+", "M?we"], "data_map": {"Ger?te": {"fields": {"Stra?e": "classified"}}}}
    policy = Change(hidden_terms=["Osprey"]).policy_after(Policy.model_validate_json(orjson.dumps(stored)))
    assert policy.hidden_terms == (r"ID-\d+", "M?we", "Osprey")
    assert policy.data_map["Ger?te"].fields == {"Stra?e": "classified"}
