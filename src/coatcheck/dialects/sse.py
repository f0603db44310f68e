"""Server-sent events: bytes in, the data of each event out."""

MAX_EVENT_BYTES = 36 * 2**20


class EventTooLarge(ValueError):
    pass


class EventReader:
    def __init__(self) -> None:
        self._line = bytearray()
        self._data: list[bytes] = []
        self._size = 0
        self._after_carriage_return = False

    def feed(self, received: bytes) -> list[bytes]:
        if not received:
            return []
        if self._after_carriage_return:
            received, self._after_carriage_return = received.removeprefix(b"\n"), False
        events = []
        for piece in received.splitlines(keepends=True):
            self._line += piece
            self._size += len(piece)
            self._after_carriage_return = piece.endswith(b"\r")
            if self._size > MAX_EVENT_BYTES:
                raise EventTooLarge
            if not piece.endswith((b"\n", b"\r")):
                break
            line, self._line = bytes(self._line).rstrip(b"\r\n").removeprefix(b"\xef\xbb\xbf"), bytearray()
            if line.startswith(b"data:"):
                self._data.append(line[5:].removeprefix(b" "))
            elif not line:
                if any(self._data):
                    events.append(b"\n".join(self._data))
                self._data, self._size = [], 0
        return events
