"""Recuts a provider's stream so that no handle is split, and the unmask stage can restore each event alone.

The deltas "Ask ⟦Per" and "son#a91f3c07be42⟧ now" become "Ask " and "⟦Person#a91f3c07be42⟧ now".
"""

import re
from collections.abc import Collection, Iterator
from typing import Any

import orjson

from coatcheck.detect.text.handle_form import HASH_DIGITS
from coatcheck.detect.text.windowed_search import matches
from coatcheck.shield.restore.handle_variants import may_hold_a_handle
from coatcheck.shield.restore.stream_buffer import StreamBuffer

Event = dict[str, Any]
Channel = tuple[Any, ...]
"""Names one of the texts that a stream brings in pieces: `(0, "content")` for the first choice's content."""

# Notes from the provider worker to the unmask stage, which takes them out again.
TOOL_NOTE = "coatcheck_tool"
"""The name of the tool that a piece of arguments is for."""
FORMS_NOTE = "coatcheck_forms"
"""Where the handles stand in the text so far, for a citation that counts characters."""

_ANY_HASH = re.compile(f"(?=([0-9a-f]{{{HASH_DIGITS}}}))", re.IGNORECASE)


class Recutter:
    """Follows one stream. A dialect's subclass says where its text is, and how it ends."""

    def __init__(self, hashes: Collection[str]) -> None:
        self._hashes = frozenset(hashes)
        self._buffers: dict[Channel, StreamBuffer] = {}
        self._finished: dict[Channel, StreamBuffer] = {}
        self._tools: dict[Any, Any] = {}
        """The name of each tool that is being called. Only a call's first event has it."""
        self.ended = False
        self.may_end = False
        """Whether the stream is whole even if its end marker never comes."""
        self.usage: dict[str, Any] = {}
        self.memos: list[str] = []

    def recut(self, event: Event) -> Iterator[Event]:
        """The events to send in place of this one."""
        raise NotImplementedError

    def done(self) -> Iterator[Event]:
        """The last events, when the provider says `[DONE]`."""
        return iter(())

    def error_in(self, event: Event) -> Any:
        return event.get("error") or (event if event.get("type") == "error" else None)

    def needs_values(self, events: list[Event]) -> bool:
        """Most events hold none of the request's handles, and can travel without the list of them."""
        written = orjson.dumps(events).decode()
        if not (self._hashes and may_hold_a_handle(written)):
            return False
        return not self._hashes.isdisjoint(digits[1].lower() for digits in matches(_ANY_HASH, written))

    def _count(self, usage: Any) -> None:
        """A later count replaces an earlier one, unless it is empty."""
        if isinstance(usage, dict):
            self.usage |= {name: count for name, count in usage.items() if count}

    def _hold(self, channel: Channel, place: Any, key: str, *, last: bool = False) -> None:
        """Trims the text at `place[key]` to what may be sent now."""
        if isinstance(place, dict) and isinstance(place.get(key), str):
            buffer = self._buffers.get(channel) or self._finished.pop(channel, None) or StreamBuffer(self._hashes)
            self._buffers[channel] = buffer
            place[key] = buffer.feed(place[key]) + (buffer.flush() if last else "")

    def _release(self, *prefix: Any) -> Iterator[tuple[Channel, str]]:
        """Ends the channels that start with `prefix`, and yields the text that each still holds."""
        for channel in [channel for channel in self._buffers if channel[: len(prefix)] == prefix]:
            buffer = self._finished[channel] = self._buffers.pop(channel)
            if held := buffer.flush():
                yield channel, held

    def _forms_in(self, channel: Channel) -> list[tuple[int, str]]:
        buffer = self._buffers.get(channel) or self._finished.get(channel)
        return buffer.forms() if buffer else []


def objects(value: Any) -> list[dict[str, Any]]:
    """The objects in what should be a list of them."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
