"""Replies that are restored, and come back as history."""

import json
import re

import anthropic
import openai
import orjson
import pytest
from openai._models import construct_type

from coatcheck.detect.tenant.directory import Person
from coatcheck.dialects.dialect import INSTRUCTION, ConversationRef, signed_memo
from coatcheck.dialects.registry import DIALECTS
from coatcheck.messages.envelope import Failure
from coatcheck.shield.policy.policy import Policy
from tests.dialects.replies import APIS, CHAT, MESSAGES, RESPONSES
from tests.support.core import answers, draft, mask, restored_reply, sendable, sent, shield, values
from tests.support.handles import HASH, VALUES

PERSON = f"⟦Person#{HASH}⟧"
PEOPLE = [
    Person("u-17", ("Maren Quistorp",), ("mquistorp",), ("maren@fjordlab.example.org",)),
    Person("u-21", ("Jan Berg",)),
    Person("u-22", ("Jan Berg",)),
]
DATA_MAP = {"case": {"fields": {"caller": "person", "diagnosis": "classified"}}}
QUESTIONS = [
    "Parcel for Ilka Brandvold, ring +44 7700 900412.",
    "MAREN QUISTORP cannot print; mquistorp is locked.",
    {"type": "record", "table": "case", "fields": {"caller": "u-21", "diagnosis": 'type "2" diabetes'}},
    "Refund DE06 1203 9999 0055 5123 45 to Herr Wuokgar.",
    {"type": "record", "table": "asset", "fields": {"serial": "8HX2KL3", "support_group": "Network Ops"}},
    "My password is Tr1ckle!Down9 and 198.51.100.23 is down.",
    "请发给Maren@Fjordlab.example.org谢谢",
    "Tel: 030/23125418, account number 0532013000",
    "Łukasz Żółkiewski 🙂 asks too.",
    "Thanks, that is all.",
]
each_api = pytest.mark.parametrize("api", APIS, ids=lambda api: api.name)


def as_history(api, reply):
    """As a program replays it: dumped from the SDK's own objects, nulls and all."""
    if api is CHAT:
        return [construct_type(type_=openai.types.chat.ChatCompletion, value=reply).choices[0].message.model_dump()]
    if api is RESPONSES:
        return [item.model_dump() for item in construct_type(type_=openai.types.responses.Response, value=reply).output]
    blocks = anthropic.types.Message.model_validate(reply).content
    return [{"role": "assistant", "content": [block.model_dump() for block in blocks]}]


def tool_result(api, text):
    if api is CHAT:
        return {"role": "tool", "tool_call_id": "call_0", "content": text}
    if api is RESPONSES:
        return {"type": "function_call_output", "call_id": "call_0", "output": text}
    return {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "call_0", "content": text}]}


@each_api
@pytest.mark.parametrize("internal", [False, True])
def test_each_turns_masked_history_is_a_prefix_of_the_next(api, internal):
    using = shield(people=PEOPLE, data_map=DATA_MAP)
    policy = Policy(internal_tools=["look_up"] * internal)
    key = "input" if api is RESPONSES else "messages"
    history, expected, prefix, table = [], [], b"", {}
    for question in QUESTIONS:
        history.append({"role": "user", "content": question if isinstance(question, str) else [question]})
        masked = sendable({"model": "m", key: history}, api.name, using=using, known=table)
        table |= values(masked)
        assert masked.body[key][: len(expected)] == expected
        assert orjson.dumps(masked.body[key]).startswith(prefix)
        prefix = orjson.dumps(masked.body[key])[:-1]
        assert not re.search("Brandvold|(?i:quistorp)|Berg|diabetes|8HX2|Wuokgar|Tr1ckle|23125418|Żół", sent(masked))

        # The model repeats every handle that it has seen, and the tool repeats its arguments.
        handles = [f"⟦{id}⟧" for id in table]
        said = api.whole(f"So: {'; '.join(handles)}.", [("look_up", json.dumps({"q": handles}, ensure_ascii=False))])
        reply = restored_reply(api.name, table, said, policy=policy)
        assert ("⟦" in str(reply)) == internal
        given = handles if internal else list(table.values())
        history += [*as_history(api, reply), tool_result(api, json.dumps({"found": given}, ensure_ascii=False))]
        result = tool_result(api, json.dumps({"found": handles}, ensure_ascii=False))
        expected = [*masked.body[key], *as_history(api, said), result]


def test_what_the_sdks_parse_helpers_add_is_masked_and_not_mistaken_for_tokens():
    parsed = {"to": "ilka@fjordlab.example.org", "days": list(range(31))}
    call = {"id": "c", "function": {"name": "f", "arguments": json.dumps(parsed), "parsed_arguments": parsed}}
    message = {"role": "assistant", "parsed": parsed, "tool_calls": [call | {"unresolved_handles": ["⟦Person⟧"]}]}
    assert not re.search("fjordlab|unresolved", sent(mask({"messages": [message]}, CHAT.name)))


@each_api
def test_structured_output_stays_json(api):
    asks = {
        CHAT: {"response_format": {"type": "json_object"}},
        RESPONSES: {"text": {"format": {"type": "json_schema"}}},
        MESSAGES: {"output_config": {"format": {"type": "json_schema"}}},
    }
    dialect, table = DIALECTS[api.name], {f"Person#{HASH}": 'Ilka "Ike"\nBrandvold\\'}
    assert (dialect.wants_json(asks[api]), dialect.wants_json({})) == (True, False)
    reply = restored_reply(api.name, table, api.whole(json.dumps({"who": PERSON})), json_output=True)
    assert json.loads(dialect.said(reply)) == {"who": table[f"Person#{HASH}"]}


@each_api
def test_only_the_call_with_an_unresolved_handle_is_marked(api):
    calls = [("a", json.dumps({"who": PERSON})), ("b", '{"who": "⟦Person⟧"}')]
    [response] = answers(api.name, VALUES, body=api.whole("", calls))
    assert response["unresolved"] == ["⟦Person⟧"]
    good, bad = str(response["body"]).split("'name': 'b'")
    assert ("unresolved_handles" in good, "unresolved_handles" in bad) == (False, True)


def thinking(text):
    block = {"type": "thinking", "thinking": text, "signature": f"Eu8+/AKIAIOSFODNN7EXAMPLE/{HASH}=="}
    return {"role": "assistant", "content": [block, {"type": "redacted_thinking", "data": f"{HASH}+4111111111111111"}]}


def test_signed_thinking_goes_both_ways_byte_for_byte():
    message = thinking(f"Is {PERSON} or [Person#{HASH}] meant?")
    assert restored_reply(MESSAGES.name, VALUES, message) == message
    scanned = draft({"messages": [message]}, MESSAGES.name, shield())
    assert (scanned.signed_with_values, scanned.mask(VALUES).body) == ([], {"messages": [message]})


@pytest.mark.parametrize("text", ["mail ilka@fjordlab.example.org", "the Wuokgar file", "it is 8HX2KL3"])
def test_thinking_with_a_clear_value_must_be_known_to_come_from_the_provider(text):
    asset = {"type": "record", "table": "asset", "fields": {"serial": "8HX2KL3", "notes": "Oskar Wuokgar"}}
    body = {"messages": [{"role": "user", "content": [asset]}, thinking(text)]}
    scanned = draft(body, MESSAGES.name, shield())
    assert scanned.signed_with_values == [text]
    assert scanned.mask({}).body["messages"][1] == thinking(text)
    assert DIALECTS[MESSAGES.name].memos(thinking(text)) == [signed_memo(text)]


def test_a_providers_error_is_restored_for_the_caller():
    error = Failure(code="provider_error", message=f"Bad '{PERSON}'", detail={"param": f"Person_{HASH}"})
    [response] = answers(CHAT.name, VALUES, error=error)
    assert response["error"]["message"] == "Bad 'Ilka Brandvold'"
    assert response["error"]["detail"] == {"param": "Ilka Brandvold"}


def test_a_conversation_at_the_provider_keeps_the_handles_of_its_earlier_turns():
    first = sendable({"input": [{"role": "user", "content": [QUESTIONS[4]]}]}, RESPONSES.name)
    table, dialect = values(first), DIALECTS[RESPONSES.name]
    body = {"previous_response_id": "resp_1", "input": [tool_result(RESPONSES, "8HX2KL3 is in stock")]}
    assert [dialect.conversation(body)] == [ConversationRef(memo, True) for memo in dialect.memos(RESPONSES.whole(""))]
    second = sendable(body, RESPONSES.name, known=table, earlier=table)
    assert second.body["input"][0]["output"] == f"⟦{first.claims[0].handle.id}⟧ is in stock"
    assert set(second.carried) == set(table)


@pytest.mark.parametrize("instructions", [None, "Owner is Maren Quistorp"])
def test_what_responses_echoes_reads_as_it_was_sent(instructions):
    body = {"instructions": instructions, "user": "u-1", "metadata": {"to": "ilka@fjordlab.example.org"}}
    masked = sendable(body, RESPONSES.name)
    assert masked.body["instructions"].startswith(INSTRUCTION)
    assert restored_reply(RESPONSES.name, values(masked), masked.body) == body


def test_a_handle_in_json_that_a_tool_quotes_is_carried():
    result = f"Found: {json.dumps({'who': PERSON})}"
    masked = mask({"messages": [tool_result(CHAT, result)]}, CHAT.name, known=VALUES)
    assert (masked.carried, masked.body["messages"][0]["content"]) == ([f"Person#{HASH}"], result)
