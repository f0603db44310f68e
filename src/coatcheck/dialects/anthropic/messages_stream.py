"""Recuts the streams of Anthropic's Messages."""

from collections.abc import Collection, Iterator
from typing import Any

from coatcheck.dialects.dialect import dig, signed_memo
from coatcheck.dialects.streams import TOOL_NOTE, Event, Recutter

_TEXT_KEYS = {"text_delta": "text", "input_json_delta": "partial_json"}
_SIGNED_KEYS = {"thinking_delta": "thinking", "compaction_delta": "content"}


class MessagesRecutter(Recutter):
    def __init__(self, hashes: Collection[str]) -> None:
        super().__init__(hashes)
        self._signed: dict[Any, list[str]] = {}

    def recut(self, event: Event) -> Iterator[Event]:
        index = event.get("index")
        match event.get("type"):
            case "message_start":
                self._count(dig(event, "message", "usage"))
            case "content_block_start":
                self._tools[index] = dig(event, "content_block", "name")
                self._hold((index, "text_delta"), event.get("content_block"), "text")
                if key := _SIGNED_KEYS.get(f"{dig(event, 'content_block', 'type')}_delta"):
                    self._signed[index] = [event["content_block"].get(key) or ""]
            case "content_block_delta":
                self._recut_delta(index, event["delta"])
            case "content_block_stop":
                yield from self._rest(index)
            case "message_delta":
                self._count(event.get("usage"))
            case "message_stop":
                self.ended = True
                self.memos = [signed_memo("".join(pieces)) for pieces in self._signed.values()]
                yield from self._rest()
        yield event

    def _recut_delta(self, index: Any, delta: dict[str, Any]) -> None:
        kind = delta["type"]
        if kind in _TEXT_KEYS:
            self._hold((index, kind), delta, _TEXT_KEYS[kind])
            self._name_the_tool(index, delta)
        elif kind in _SIGNED_KEYS:
            self._signed.setdefault(index, []).append(delta.get(_SIGNED_KEYS[kind]) or "")

    def _name_the_tool(self, index: Any, delta: dict[str, Any]) -> dict[str, Any]:
        if delta["type"] == "input_json_delta":
            delta[TOOL_NOTE] = self._tools.get(index)
        return delta

    def _rest(self, *block: Any) -> Iterator[Event]:
        for (index, kind), held in self._release(*block):
            delta = self._name_the_tool(index, {"type": kind, _TEXT_KEYS[kind]: held})
            yield {"type": "content_block_delta", "index": index, "delta": delta}
