import copy

import pytest

from tests.dialects.replies import CHAT, MESSAGES, RESPONSES, chunk, streamed
from tests.support.core import restored_reply, sendable, values
from tests.support.handles import HASH, VALUES

SAID = f"🧯 [Person#{HASH}] wrote to ⟦Email#7d20be000001⟧ today."
READ = "🧯 Ilka Brandvold wrote to ilka@fjordlab.example.org today."
CITED = [
    ("wrote to", "wrote to"),
    (f"[Person#{HASH}]", "Ilka Brandvold"),
    ("to ⟦Email#7d", "to ilka@fjordlab.example.org"),
    ("01⟧ today.", "ilka@fjordlab.example.org today."),
]


def span(text, part, start="start_index", end="end_index"):
    return {start: text.index(part), end: text.index(part) + len(part)}


def links(text, parts):
    return [{"type": "url_citation", "title": text, "url": "https://example.org", **span(text, part)} for part in parts]


def in_chat(annotations):
    return [{"type": "url_citation", "url_citation": annotation} for annotation in annotations]


MASKED_LINKS, CLEAR_LINKS = (
    links(text, parts) for text, parts in zip((SAID, READ), zip(*CITED, strict=True), strict=True)
)


def test_openais_offsets_follow_the_restored_text():
    reply = CHAT.whole(SAID, annotations=in_chat(MASKED_LINKS))
    assert restored_reply(CHAT.name, VALUES, reply) == CHAT.whole(READ, annotations=in_chat(CLEAR_LINKS))

    def files(text):
        return [{"type": "file_citation", "index": len(text)}, {"type": "file_path", "index": 30}]

    reply = RESPONSES.whole(SAID, annotations=MASKED_LINKS + files(SAID))
    assert restored_reply(RESPONSES.name, VALUES, reply) == RESPONSES.whole(READ, annotations=CLEAR_LINKS + files(READ))


@pytest.mark.parametrize("after_the_end", [False, True])
def test_a_chat_streams_offsets_follow_the_text_so_far(after_the_end):
    events = list(CHAT.events(list(SAID)))
    events.insert(len(events) - (not after_the_end), chunk({"annotations": in_chat(MASKED_LINKS)}))
    deltas = [event["choices"][0]["delta"] for event in streamed(CHAT, events, VALUES)]
    assert {"annotations": in_chat(CLEAR_LINKS)} in deltas


def test_a_responses_streams_offsets_follow_the_text_so_far():
    def added(link):
        return {
            "type": "response.output_text.annotation.added",
            "output_index": 0,
            "content_index": 0,
            "annotation": link,
        }

    events = RESPONSES.events(list(SAID))
    events[-4:-4] = map(added, MASKED_LINKS)
    assert [event for event in streamed(RESPONSES, events, VALUES) if "annotation" in event] == [
        *map(added, CLEAR_LINKS)
    ]


def test_replayed_offsets_follow_the_masked_text():
    chat = {"role": "assistant", "content": READ, "annotations": in_chat(CLEAR_LINKS)}
    sent = sendable({"messages": [chat]}, CHAT.name).body["messages"][-1]
    item = sendable({"input": RESPONSES.whole(READ, annotations=CLEAR_LINKS)["output"]}, RESPONSES.name).body["input"][
        0
    ]
    [part] = item["content"]
    _, person, _, _, email, _ = part["text"].split()
    assert part["annotations"] == links(part["text"], ["wrote to", person, f"to {email}", f"{email} today."])
    assert sent["annotations"] == in_chat(part["annotations"])


def test_anthropics_offsets_count_the_callers_document_in_both_directions():
    text = "🧯 Maren Quistorp set her password: Tr1ckle!Down9 on Monday. Ring +44 7700 900412 today."

    def document(text):
        return {"type": "document", "source": {"type": "text", "data": text}, "citations": {"enabled": True}}

    def citation(text):
        part = text[text.index("Ring") :]
        place = span(text, part, "start_char_index", "end_char_index")
        return {"type": "char_location", "document_index": 1, "cited_text": part, **place}

    body = {"messages": [{"role": "user", "content": [document("nothing here"), document(text)]}]}
    masked = sendable(body, MESSAGES.name)
    seen = masked.body["messages"][0]["content"][1]["source"]["data"]
    ticket = {"documents": masked.documents}
    reply = restored_reply(MESSAGES.name, values(masked), MESSAGES.whole("So.", citations=[citation(seen)]), **ticket)
    assert reply == MESSAGES.whole("So.", citations=[citation(text)])

    delta = {
        "type": "content_block_delta",
        "index": 0,
        "delta": {"type": "citations_delta", "citation": citation(seen)},
    }
    event, _ = streamed(MESSAGES, [delta, {"type": "message_stop"}], values(masked), **ticket)
    assert event["delta"]["citation"] == citation(text)

    body["messages"].append({"role": "assistant", "content": reply["content"]})
    before = copy.deepcopy(body)
    assert sendable(body, MESSAGES.name).body["messages"][1]["content"][0]["citations"] == [citation(seen)]
    assert body == before
