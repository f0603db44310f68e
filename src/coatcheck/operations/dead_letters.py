"""Finding dead letters."""

from collections.abc import AsyncIterator, Collection
from datetime import datetime
from typing import NamedTuple

from pydantic import ValidationError

from coatcheck.kafka.consuming.reader import history
from coatcheck.messages import topics
from coatcheck.messages.dead_letter import DeadLetter
from coatcheck.settings import KafkaSettings
from coatcheck.shield.log_safe import stand_in


class Selection(NamedTuple):
    letters: Collection[str] = ()
    tenant: str | None = None
    reason: str | None = None
    since: datetime | None = None
    until: datetime | None = None

    def holds(self, name: str, letter: DeadLetter) -> bool:
        return (
            (not self.letters or name in self.letters or any(letter.id in (id, stand_in(id)) for id in self.letters))
            and self.tenant in (None, letter.tenant)
            and self.reason in (None, letter.reason)
            and (self.since or letter.time) <= letter.time <= (self.until or letter.time)
        )


async def find_letters(kafka: KafkaSettings, selection: Selection) -> AsyncIterator[tuple[str, DeadLetter]]:
    """Each letter with its name, which is `partition:offset`."""
    async for record in history(kafka, topics.DEAD_LETTERS, since=selection.since):
        try:
            letter = DeadLetter.model_validate_json(record.value or b"")
        except ValidationError:
            continue  # not one of ours
        if selection.holds(name := f"{record.partition}:{record.offset}", letter):
            yield name, letter
