import json

import pytest

from coatcheck.dialects.registry import DIALECTS
from coatcheck.shield.policy.policy import Policy
from tests.dialects.replies import APIS, CHAT, MESSAGES, RESPONSES, chunk, pieces_of, relayed, streamed
from tests.support.core import restored_reply
from tests.support.handles import DAMAGED, HASH, UNRESOLVED, VALUES

PERSON, EMAIL = (f"⟦{id}⟧" for id in VALUES)
NAME, ADDRESS = VALUES.values()
QUOTED = {f"Person#{HASH}": 'Ilka "Ike" Brandvold'}
each_api = pytest.mark.parametrize("api", APIS, ids=lambda api: api.name)


@each_api
@pytest.mark.parametrize("form", DAMAGED)
def test_any_form_cut_anywhere_comes_out_whole(api, form):
    text, arguments = f"Ask {form}, or {form}", json.dumps({"who": form}, ensure_ascii=False)
    name = QUOTED[f"Person#{HASH}"]
    whole = restored_reply(api.name, QUOTED, api.whole(text, [("f", arguments)]))
    assert whole == api.whole(f"Ask {name}, or {name}", [("f", json.dumps({"who": name}))])
    # One stream holds the form again and again: cut at each place in turn, and at last at every place.
    escaped = json.dumps(form, ensure_ascii=False)
    text_pieces = [piece for at in range(1, len(form)) for piece in (f", {form[:at]}", form[at:])]
    argument_pieces = [piece for at in range(1, len(escaped)) for piece in (escaped[:at], f"{escaped[at:]},")]
    events = api.events([*text_pieces, *f", {form}"], [("f", ["[", *argument_pieces, *escaped, "]"])])
    events = streamed(api, events, QUOTED)
    assert "".join(pieces_of(api, events)) == f", {name}" * len(form)
    assert json.loads("".join(pieces_of(api, events, 1))) == [name] * len(escaped)


@each_api
@pytest.mark.parametrize("read_size", [1, 2, 7])
def test_a_stream_read_a_few_bytes_at_a_time_is_the_same(api, read_size):
    events = list(api.events(["🧯 Ask ⟦Per", f"son#{HASH}⟧"], [("f", ['{"to":"', EMAIL, '"}'])]))
    assert streamed(api, events, VALUES, read_size=read_size) == streamed(api, events, VALUES)


@each_api
def test_the_sdks_put_interleaved_calls_together_and_internal_tools_keep_handles(api):
    arguments = list(json.dumps({"to": EMAIL, "cc": [f"[Person#{HASH}]"]}))
    events = api.events(list(f"Ask {HASH}"), [("send_mail", arguments), ("fetch_url", arguments)])
    events = streamed(api, events, VALUES, policy=Policy(internal_tools=["fetch_url"]))
    assert api.accumulated(events) == (f"Ask {NAME}", [{"to": ADDRESS, "cc": [NAME]}, {"to": EMAIL, "cc": [PERSON]}])
    assert "coatcheck_" not in str(events)


@each_api
def test_only_a_possible_piece_of_a_handle_waits(api):
    words = ["The", " face", " of", " 42", " cafés", " (a", " bad", " deal)", " 🧯", ".\n", '{"a":', " [1,", " 2]}"]
    events = api.events([*words, " ⟦Per", f"son#{HASH}", "⟧", " rang"])
    pieces = pieces_of(api, streamed(api, events, VALUES))
    # "a" is how one of this request's hashes begins.
    assert pieces == [*words[:5], " (", "a bad", *words[7:], " ", NAME, " rang"]


@each_api
@pytest.mark.parametrize("form", UNRESOLVED)
def test_an_unresolved_handle_is_reported_whole_and_marks_its_call(api, form):
    arguments = json.dumps({"who": form}, ensure_ascii=False)
    messages = relayed(api, api.events(["ok"], [("f", list(arguments))]), VALUES)
    reporting = [message for message in messages if "unresolved" in message]
    assert {tuple(message["unresolved"]) for message in reporting} == {(form,)}
    assert all("unresolved_handles" in str(message["event"]) for message in reporting)
    assert "".join(pieces_of(api, [message["event"] for message in messages], 1)) == arguments


@each_api
def test_streamed_structured_output_stays_json(api):
    events = streamed(api, api.events(list(json.dumps({"who": PERSON}))), QUOTED, json_output=True)
    assert json.loads(api.accumulated(events)[0]) == {"who": 'Ilka "Ike" Brandvold'}


@each_api
def test_kept_handles_are_mended_and_stay_handles(api):
    events = streamed(api, api.events(list(f"Ask [Person#{HASH}]")), VALUES, keep_handles=True)
    assert "".join(pieces_of(api, events)) == f"Ask {PERSON}"


def test_choices_are_held_apart():
    events = [
        chunk({"content": a}, index=index)
        for pair in zip(PERSON, f"{EMAIL}!", strict=True)
        for index, a in enumerate(pair)
    ]
    texts = ["", ""]
    for event in streamed(CHAT, events, VALUES):
        texts[event["choices"][0]["index"]] += event["choices"][0]["delta"]["content"]
    assert texts == [NAME, f"{ADDRESS}!"]


@pytest.mark.parametrize(
    "delta",
    [
        lambda text: {"refusal": text},
        lambda text: {"reasoning_content": text},
        lambda text: {"audio": {"transcript": text}},
        lambda text: {"function_call": {"arguments": text}},
        lambda text: {"tool_calls": [{"index": 0, "custom": {"input": text}}]},
    ],
)
def test_chats_other_channels_are_held_and_released(delta):
    events = streamed(CHAT, [chunk(delta(f"Person#{HASH[:4]}")), chunk(delta(HASH[4:])), chunk({}, "stop")], VALUES)
    assert [event["choices"][0]["delta"] for event in events] == [delta(""), delta(""), delta(NAME), {}]


def test_azures_filter_chunks_pass_and_do_not_reopen_the_stream():
    head = {"id": "", "object": "", "created": 0, "model": ""}
    verdict = head | {"choices": [{"index": 0, "finish_reason": None, "content_filter_results": {}}]}
    stop = head | {"choices": [{"index": 0, "finish_reason": "stop"}]}
    events = [head | {"choices": [], "prompt_filter_results": []}, chunk({"content": HASH}), verdict, stop, verdict]
    assert streamed(CHAT, events, VALUES) == [
        events[0],
        chunk({"content": ""}),
        verdict,
        chunk({"content": NAME}),
        stop,
        verdict,
    ]
    recutter = DIALECTS[CHAT.name].recutter([HASH])
    assert [list(recutter.recut(event)) and recutter.may_end for event in events] == [False, False, False, True, True]


@pytest.mark.parametrize(
    "subject", ["refusal", "reasoning_summary_text", "custom_tool_call_input", "shell_call_command"]
)
def test_responses_other_channels_are_held_and_released(subject):
    events = [
        {"type": f"response.{subject}.delta", "output_index": 0, "delta": piece} for piece in (HASH[:5], HASH[5:])
    ]
    events += [{"type": f"response.{subject}.done", "output_index": 0}, {"type": "response.completed", "response": {}}]
    assert [event.get("delta") for event in streamed(RESPONSES, events, VALUES)] == ["", "", NAME, None, None]


def test_streamed_thinking_is_left_as_it_is_and_remembered():
    block = {"type": "thinking", "thinking": "Is "}
    deltas = [{"type": "thinking_delta", "thinking": piece} for piece in (PERSON[:5], PERSON[5:])]
    events = [
        {"type": "content_block_start", "index": 0, "content_block": block},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "message_stop"},
    ]
    assert streamed(MESSAGES, events, VALUES) == events
    dialect = DIALECTS[MESSAGES.name]
    recutter = dialect.recutter([HASH])
    assert [each for event in events for each in recutter.recut(event)] == events
    assert recutter.memos == dialect.memos({"content": [block | {"thinking": f"Is {PERSON}"}]})


def test_only_events_with_one_of_the_requests_hashes_need_its_values():
    needs_values = DIALECTS[CHAT.name].recutter([HASH]).needs_values
    assert needs_values([chunk({"content": HASH.upper()})])
    assert not needs_values([chunk({"content": "commit 0123456789ab ⟦Person⟧"})])
