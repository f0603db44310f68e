"""Every string that the SDKs' own request types allow is masked, refused, or opaque for a reason given here."""

import json
import re

import pytest

from coatcheck.errors import Refusal
from tests.dialects.sdk_types import REQUEST_TYPES, SLOT, places_of, role_in
from tests.support.core import draft, shield

ADDRESS = "ilka@fjordlab.example.org"
IBAN = "NL59ZZZB0612345678"
# Each of these patterns is matched against the end of a place's path.
OPAQUE = {
    "the provider issued the id, or pairs a call with its result by it": (
        r"(\w+_)?ids?|container|conversation|prompt/version|fallback_credit_token(/token)?|enabled.token"
    ),
    "the provider looks it up": r"model|audio/voice",
    "the caller's code picks a tool, server, skill or schema by this name": (
        r"(?<!messages/)name|(tool|toolset|server|mcp_server)_name|namespace|server_label"
        r"|tool_names|allowed_tools|exclude_tools|clear_tool_inputs|function.message/name"
    ),
    "the provider encrypted or signed it": r"encrypted_\w+|signature|fingerprint|redacted_thinking.data",
}
ANY_OPAQUE = "|".join(OPAQUE.values())
ATTACHED = (
    r"file_data|(image|audio|file)_url|(image_url|image|url)[./]url|(input_audio|base64)[./]data"
    r"|image_generation_call.result"
)
SHIELDS = {allowed: shield(allow_attachments=allowed) for allowed in (False, True)}


def is_listed(pattern, place):
    path = "/".join(place.path).replace(
        "messages/name", "function.message/name" if role_in(place) == "function" else "messages/name"
    )
    return re.search(rf"(?<![^./])({pattern})$", path) is not None


def planted(place, value):
    return json.loads(json.dumps(place.body).replace(SLOT, value))


def sent(name, body, attachments):
    """What the provider would get, or the code of the refusal."""
    try:
        scanned = draft(body, REQUEST_TYPES[name][0], SHIELDS[attachments])
        return "unmasked_thinking" if scanned.signed_with_values else scanned.mask({}).body
    except Refusal as refusal:
        return refusal.code


@pytest.mark.parametrize("name", REQUEST_TYPES)
@pytest.mark.parametrize("attachments", [False, True])
@pytest.mark.parametrize("value", [ADDRESS, IBAN])
def test_a_value_in_any_field_is_masked_refused_or_opaque_for_a_reason(name, attachments, value):
    listed = "|".join([*(OPAQUE.values() if value == IBAN else ()), ATTACHED if attachments else "$^"])
    tried = [place for place in places_of(name) if not place.keyword]
    passed = [place for place in tried if value in str(sent(name, planted(place, value), attachments))]
    assert tried
    assert {"/".join(place.path) for place in passed if not is_listed(listed, place)} == set()


@pytest.mark.parametrize("name", REQUEST_TYPES)
def test_a_value_in_place_of_a_keyword_is_masked_or_refused(name):
    # A built-in tool's name and a model's are keywords too, and opaque as all such names are.
    keywords = {place.path[-2:]: place for place in places_of(name) if place.keyword}
    passed = set()
    for place in keywords.values():
        body = json.loads(json.dumps(place.body).replace(json.dumps(place.keyword), json.dumps(IBAN)))
        is_also_a_name = f'"name": "{place.keyword}"' in json.dumps(place.body) or is_listed(ANY_OPAQUE, place)
        if not is_also_a_name and IBAN in str(sent(name, body, attachments=False)):
            passed.add("/".join(place.path))
    assert passed == set()


@pytest.mark.parametrize("name", REQUEST_TYPES)
def test_harmless_requests_pass_as_they_are(name):
    outcomes = {
        place.path: sent(name, body, True)
        for place in places_of(name)
        if sent(name, body := planted(place, "x"), True) != body
    }
    refused = r"authorization(_token)?|domain_secrets/\w+|background_options/.*|thread/.*"
    # A user id is masked whatever it looks like, and log probabilities are dropped.
    expected = f"{refused}|user|user_id|safety_identifier|logprobs/.*"
    assert {
        "/".join(path): str(got)[:200]
        for path, got in outcomes.items()
        if not re.search(rf"({expected})$", "/".join(path))
    } == {}


@pytest.mark.parametrize("name", REQUEST_TYPES)
def test_ids_names_and_ciphertext_stay_byte_for_byte(name):
    lookalike = f"sk-ant-{'Ab3/+' * 40}_{IBAN}/4111111111111111=="
    # These are refused, or no more than text to the provider.
    scanned = (
        r"user_id|user_profile_id|workspace_id|continuation_id|continue.previous_message_id|domain_secrets/name|\*/\w+"
    )
    spoiled = {
        "/".join(place.path)
        for place in places_of(name)
        if not place.keyword and is_listed(ANY_OPAQUE, place) and not is_listed(scanned, place)
        if sent(name, body := planted(place, lookalike), attachments=True) != body
    }
    assert spoiled == set()
