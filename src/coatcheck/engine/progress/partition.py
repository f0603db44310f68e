"""Which records of one partition are finished, who has the others, and how that is committed.

The committed offset is that of the oldest unfinished record, so nothing is lost. The commit's note lists the finished
ranges beyond it, so one slow call does not make the next owner repeat, and pay for, all that came after.
With 0 to 9 finished except 4, the commit is offset 4, and its note lists 5 to 9.
"""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count

from coatcheck.engine.progress.notes import Bookmark, Note, Report
from coatcheck.engine.progress.offsets import OffsetSet

_MAX_SUSPECTS = 8
_STARTS_BEFORE_CARE = 4
_STRIKES_FOR_POISON = 2
_MOST_PAUSES = 3
_PAUSE_MS = 250
"""A broker's crash or a topic's deletion leaves at least this long between two records."""


@dataclass(slots=True)
class Loan:
    """Records that an earlier owner of the partition, their *holder*, is still working on."""

    slot: int
    offsets: set[int]
    report: Report
    silent_for: float = 0


class Progress:
    def __init__(self, offset: int, inherited: Note, reports: Iterable[Report] = ()) -> None:
        """Starts from the last commit's offset and note, and from the reports of the holders that the note names."""
        self.owner = secrets.token_hex(6)
        """A random id for this worker's ownership of the partition, used in notes and reports."""
        self.slot = next(slot for slot in count() if slot not in inherited.holders.values())
        self.is_revoked = False
        """Set once the partition has gone, or is about to go, to another worker."""
        self.finished = inherited.all_finished(offset)
        self.fetched: set[int] = set()
        """Unfinished records in this worker's memory."""
        self.in_hand: set[int] = set()
        """Fetched records that the stage is working on."""
        self.in_line: int | None = None
        """A record in hand that later ones must not overtake. Work that is done on the side does not count."""
        self.loans: dict[str, Loan] = {}
        self.bookmark = inherited.bookmark
        self.pauses: dict[Bookmark, Bookmark] = {}
        """Maps the last record before a gap in time to the first after it. The log may have been cut in that gap."""
        self.starts_a_fetch = True
        """The next record is the first of its fetch. The log cannot change within a fetch."""
        self.losses = inherited.losses
        self._borrow(inherited, list(reports))
        self.next_offset = self.first_wanted()
        """Where reading goes on."""
        self.must_seek = True
        """Records before `next_offset` may have to be read again."""
        self.is_out_of_range = False
        """Kafka has refused `next_offset`. Nothing is read until we know why."""
        self.redone_until = 0
        """Records before this offset may have been begun by a worker that is gone."""
        self.careful_until = 0
        """Records before this offset are handled one at a time, to find the one that kills workers."""
        self.suspect: int | None = None
        self._start = offset
        self._starts = inherited.starts + 1
        self._strikes = dict(list(inherited.strikes.items())[-_MAX_SUSPECTS:])
        if inherited.suspect is not None:
            self._strikes[inherited.suspect] = self._strikes.get(inherited.suspect, 0) + 1
        self._beats = count(1)

    @property
    def follows_a_crash(self) -> bool:
        return self._starts > 1

    @property
    def keeps_crashing(self) -> bool:
        return self._starts >= _STARTS_BEFORE_CARE or bool(self._strikes)

    @property
    def must_wait(self) -> bool:
        """Whether an earlier owner is still at a record that later ones must not overtake."""
        return any(loan.report.in_line in loan.offsets for loan in self.loans.values())

    def is_poison(self, offset: int) -> bool:
        return self._strikes.get(offset, 0) >= _STRIKES_FOR_POISON

    def first_wanted(self, start: int = 0) -> int:
        """The first record from `start` on that is not finished, and that nobody has."""
        while self._is_taken(start := self.finished.first_missing(start)):
            start += 1
        return start

    def admit(self, offset: int, timestamp: int = 0) -> bool:
        """Whether to serve a record that was just fetched: not if it is finished, or if somebody has it."""
        if offset > self.next_offset:
            self.pass_to(offset)
        self.next_offset = offset + 1
        if not self.bookmark or offset > self.bookmark.offset:
            before, self.bookmark = self.bookmark, Bookmark(offset, timestamp)
            if self.starts_a_fetch and before:
                self._remember_pause(before, self.bookmark)
            self.starts_a_fetch = False
        if offset in self.finished or self._is_taken(offset):
            return False
        self.fetched.add(offset)
        return True

    def pass_to(self, offset: int) -> None:
        """Counts skipped offsets as finished. They are transaction markers and aborted records, which nobody gets."""
        self.finished.add(self.next_offset, offset)
        self.next_offset = max(self.next_offset, offset)

    def finish(self, offset: int) -> None:
        self.finished.add(offset, offset + 1)
        self.fetched.discard(offset)
        self.in_hand.discard(offset)

    def give_back(self, offset: int) -> None:
        self.fetched.discard(offset)
        self.in_hand.discard(offset)
        self.must_seek = True

    def skip_removed(self, log_start: int) -> int:
        """Gives up on what the log no longer has. Returns how many records that is."""
        taken = self.fetched.union(*(loan.offsets for loan in self.loans.values()))
        spared = [offset for offset in taken if offset < log_start and offset not in self.finished]
        removed = self.finished.count_missing(0, log_start) - len(spared)
        self.finished.add(0, log_start)
        self.must_seek, self.is_out_of_range = True, False
        return removed

    def rewind(self, start: int, end: int) -> None:
        """Forgets these offsets, as the log has other records there now."""
        self.finished.remove(start, end)
        for offsets in (self.fetched, self.in_hand):
            offsets -= {offset for offset in offsets if start <= offset < end}
        if self.bookmark and self.bookmark.offset < end:
            self.bookmark = None
        self.must_seek, self.is_out_of_range = True, False
        # No report on the old log may be believed, our own included.
        self.loans.clear()
        self.owner = secrets.token_hex(6)

    def apply_report(self, holder: str, report: Report, seconds: float, timeout: float) -> None:
        """Updates a loan from the report in its slot, which was last read `seconds` ago.

        A record is ours to do once its holder has dropped it, or has written no new report for `timeout` seconds.
        """
        loan = self.loans[holder]
        if report.holder == holder and report.beat != loan.report.beat:
            loan.report, loan.silent_for = report, 0
            finished, in_hand = OffsetSet.unpack(report.finished), OffsetSet.unpack(report.in_hand)
            done = {offset for offset in loan.offsets if offset in finished}
            self.finished.update((offset, offset + 1) for offset in done)
            loan.offsets -= done
            returned = {offset for offset in loan.offsets if offset not in in_hand}
        else:
            loan.silent_for += seconds
            returned = set(loan.offsets) if loan.silent_for > timeout else set()
        if returned:
            loan.offsets -= returned
            self.redone_until = max(self.redone_until, max(returned) + 1)
            self.must_seek = True
        if not loan.offsets:
            del self.loans[holder]

    def checkpoint(self, *, leaving: bool = False) -> tuple[int, str]:
        """The offset and note to commit. `leaving` says that we give the partition up, and have not crashed."""
        offset = self.finished.first_missing()
        holders = {holder: loan.slot for holder, loan in self.loans.items()}
        # A worker that is expelled from its group cannot commit any more, so every commit names its slot for reports.
        if self.in_hand or not leaving:
            holders[self.owner] = self.slot
        note = Note(
            owner=self.owner,
            holders=holders,
            starts=0 if leaving else self._starts if offset == self._start else 1,
            suspect=None if leaving else self.suspect,
            strikes={suspect: count for suspect, count in self._strikes.items() if suspect >= offset},
            bookmark=self.bookmark,
            losses=self.losses.recent(),
        )
        note.list_finished(self.finished)
        return offset, note.to_text()

    def report(self) -> str:
        report = Report(holder=self.owner, beat=next(self._beats), in_line=self.in_line, bookmark=self.bookmark)
        report.list_offsets(OffsetSet((offset, offset + 1) for offset in sorted(self.in_hand)), self.finished)
        return report.to_text()

    def _borrow(self, note: Note, reports: list[Report]) -> None:
        reports = [report for report in reports if report.holder in note.holders]
        for report in reports:
            self.finished.update(OffsetSet.unpack(report.finished).ranges())
            self.bookmark = max(filter(None, [self.bookmark, report.bookmark]), default=None)
        for report in reports:
            ranges = OffsetSet.unpack(report.in_hand).ranges()
            offsets = {offset for start, end in ranges for offset in range(start, end) if offset not in self.finished}
            if offsets:
                self.loans[report.holder] = Loan(note.holders[report.holder], offsets, report)

    def _remember_pause(self, before: Bookmark, after: Bookmark) -> None:
        def length(start: Bookmark) -> int:
            return abs(self.pauses[start].timestamp - start.timestamp)

        if abs(after.timestamp - before.timestamp) > _PAUSE_MS:
            self.pauses[before] = after
        # Checking a pause costs a request. Keep the first, which may span a change of owner, and the longest.
        if len(self.pauses) > _MOST_PAUSES:
            del self.pauses[min(list(self.pauses)[1:], key=length)]

    def _is_taken(self, offset: int) -> bool:
        if offset in self.fetched:
            return True
        return bool(self.loans) and any(offset in loan.offsets for loan in self.loans.values())
