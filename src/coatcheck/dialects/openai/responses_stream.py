"""Recuts the streams of OpenAI's Responses."""

from collections.abc import Collection, Iterator
from typing import Any

from coatcheck.dialects.dialect import Body, dig
from coatcheck.dialects.streams import FORMS_NOTE, TOOL_NOTE, Channel, Event, Recutter

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_TOOL_EVENTS = ("response.function_call_arguments", "response.mcp_call_arguments", "response.custom_tool_call_input")
_SHELL_OUTPUTS = ("stdout", "stderr")


def memos_of(response: Body) -> list[str]:
    """A response that the provider keeps may be continued."""
    return [f"response {response['id']}"] if response.get("id") and response.get("store") is not False else []


class ResponsesRecutter(Recutter):
    def __init__(self, hashes: Collection[str]) -> None:
        super().__init__(hashes)
        self._last_deltas: dict[Channel, Event] = {}
        self._inserted = 0

    def recut(self, event: Event) -> Iterator[Event]:
        kind = str(event.get("type"))
        subject, _, phase = kind.rpartition(".")
        item = event.get("output_index")
        place = event.get("content_index", event.get("summary_index", event.get("command_index")))
        if kind == "response.output_item.added":
            self._tools[item] = dig(event, "item", "name")
        if subject in _TOOL_EVENTS:
            event[TOOL_NOTE] = self._tools.get(item)

        if phase == "delta" and subject != "response.audio":
            self._last_deltas[item, place, subject] = event
            self._hold((item, place, subject), event, "delta")
            for output in _SHELL_OUTPUTS:
                self._hold((item, place, subject, output), event.get("delta"), output)
        elif kind == "response.output_text.annotation.added":
            event[FORMS_NOTE] = self._forms_in((item, place, "response.output_text"))
        elif kind == "response.output_item.done":
            yield from self._rest(event, item)
        elif phase == "done":
            yield from self._rest(event, item, place, *(() if subject.endswith("_part") else (subject,)))
        elif kind in _LAST_EVENTS:
            self.ended = True
            self._count(dig(event, "response", "usage"))
            self.memos = memos_of(event.get("response") or {})
            yield from self._rest(event)
        yield self._numbered(event, event)

    def _rest(self, before: Event, *prefix: Any) -> Iterator[Event]:
        for channel, held in self._release(*prefix):
            like = self._last_deltas[channel[:3]]
            delta = {channel[3]: held} if channel[3:] else held
            yield self._numbered(like | {"delta": delta} | ({"logprobs": []} if "logprobs" in like else {}), before)
            self._inserted += 1

    def _numbered(self, event: Event, like: Event) -> Event:
        """Sequence numbers make room for the events that we add."""
        number = like.get("sequence_number")
        return event | {"sequence_number": number + self._inserted} if isinstance(number, int) else event
