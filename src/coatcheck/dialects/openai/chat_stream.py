"""Recuts the streams of OpenAI's Chat Completions."""

from collections.abc import Collection, Iterator
from typing import Any

from coatcheck.dialects.dialect import dig
from coatcheck.dialects.streams import FORMS_NOTE, TOOL_NOTE, Channel, Event, Recutter, objects

# Compatible servers stream their models' reasoning under the last two names.
_TEXTS = ("content", "refusal", "reasoning_content", "reasoning")


class ChatRecutter(Recutter):
    def __init__(self, hashes: Collection[str]) -> None:
        super().__init__(hashes)
        self._head: Event = {}
        self._choices: set[Any] = set()
        self._finished_choices: set[Any] = set()

    def recut(self, event: Event) -> Iterator[Event]:
        self._count(event.get("usage"))
        for choice in objects(event.get("choices")):
            index, finished = choice.get("index", 0), bool(choice.get("finish_reason"))
            if isinstance(delta := choice.get("delta"), dict):
                self._head = {key: event[key] for key in ("id", "object", "created", "model") if event.get(key)}
                self._recut_delta(index, delta, finished)
            self._choices.add(index)
            if finished:
                self._finished_choices.add(index)
                yield from self._rest(index)
            # Some compatible servers close the stream here, without `[DONE]`.
            self.may_end = len(self._choices) == len(self._finished_choices)
        yield event

    def done(self) -> Iterator[Event]:
        self.ended = True
        return self._rest()

    def _recut_delta(self, index: Any, delta: dict[str, Any], last: bool) -> None:
        for key in _TEXTS:
            self._hold((index, key), delta, key, last=last)
        self._hold((index, "audio", "transcript"), delta.get("audio"), "transcript", last=last)
        if isinstance(call := delta.get("function_call"), dict):
            call[TOOL_NOTE] = self._tool((index, "function_call"), call.get("name"))
            self._hold((index, "function_call", "arguments"), call, "arguments", last=last)
        for call in objects(delta.get("tool_calls")):
            tool = index, "tool_calls", call.get("index", 0)
            call[TOOL_NOTE] = self._tool(tool, dig(call, "function", "name") or dig(call, "custom", "name"))
            self._hold((*tool, "function", "arguments"), call.get("function"), "arguments", last=last)
            self._hold((*tool, "custom", "input"), call.get("custom"), "input", last=last)
        if delta.get("annotations"):
            delta[FORMS_NOTE] = self._forms_in((index, "content"))

    def _tool(self, channel: Channel, name: Any) -> str:
        if name:
            self._tools[channel] = str(name)
        return str(self._tools.get(channel, ""))

    def _rest(self, *choice: Any) -> Iterator[Event]:
        for channel, held in self._release(*choice):
            index, *path = channel
            if path[0] == "tool_calls":
                call = {"index": path[1], path[2]: {path[3]: held}, TOOL_NOTE: self._tools.get(channel[:3], "")}
                delta: dict[str, Any] = {"tool_calls": [call]}
            elif path[0] == "function_call":
                delta = {path[0]: {path[1]: held, TOOL_NOTE: self._tools.get(channel[:2], "")}}
            else:
                delta = {path[0]: {path[1]: held} if path[1:] else held}
            yield {**self._head, "choices": [{"index": index, "delta": delta, "finish_reason": None}]}
