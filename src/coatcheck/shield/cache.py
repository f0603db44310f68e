"""A cache bounded by size, for what was worked out for a chat's earlier turns, which come again with each new one."""

from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Recent(Generic[K, V]):
    """Holds up to twice `size` bytes. When the newer half is full, the older half is dropped."""

    def __init__(self, size: int) -> None:
        self._size = self._room = size
        self._new: dict[K, tuple[V, int]] = {}
        self._old: dict[K, tuple[V, int]] = {}

    def get(self, key: K) -> V | None:
        if entry := self._new.get(key):
            return entry[0]
        entry = self._old.get(key)
        return self.put(key, *entry) if entry else None

    def put(self, key: K, value: V, weight: int) -> V:
        if weight < self._size:
            self._new[key] = value, weight
            self._room -= weight
            if self._room < 0:
                self._old, self._new, self._room = self._new, {}, self._size
        return value

    def take(self, keys: Iterable[K]) -> tuple[K, V] | None:
        """Removes and returns the entry of the first key that has one."""
        for key in keys:
            if entry := self._new.pop(key, None):
                self._room += entry[1]
            if entry := entry or self._old.pop(key, None):
                return key, entry[0]
        return None
