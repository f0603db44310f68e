"""What became of each request, and whether that was right."""

import re
import time
from collections import Counter
from contextlib import contextmanager

from tests.faults.campaign.load import is_replayable

_HANDLE = re.compile("⟦[A-Za-z]+#[0-9a-f]{12}⟧")
_FAILS_BY_DESIGN = {"garbage": "provider_garbled", "hang": "provider_timeout"}
OUTCOMES = ("right", "replayed", "interrupted", "unresolved", "lost", "wrong")


class Judge:
    def __init__(self):
        self.kills = []
        """When workers got kill -9. Only then may a call be repeated or a stream break."""
        self._older_copies = []

    @contextmanager
    def redis_goes_back(self):
        """Only meanwhile may a request be refused, or a handle be unresolved."""
        self._older_copies.append(spell := [time.monotonic(), float("inf")])
        yield
        spell[1] = time.monotonic() + 1

    def tally(self, cases, calls):
        tally = Counter()
        for number, case in enumerate(cases):
            called = calls.get(str(number), [])
            if case.manner == "aborted":
                tally["wrong"] += bool(called or case.responses)
                continue
            tally[self.verdict(case)] += 1
            tally["duplicate responses"] += max(sum(not is_replayable(each) for each in case.responses) - 1, 0)
            if called and case.manner in ("echo", "stream"):
                tally["provider calls"] += len(called)
                cause = "after kill -9" if self._met_a_kill(case, called[-1]) else "otherwise"
                tally[f"repeated {cause}"] += len(called) - 1
        return tally

    def verdict(self, case):
        outcomes = {self._judge(case, response) for response in case.responses}
        if not case.is_settled:
            outcomes -= {"replayed"}
        ranked = ("wrong", "unresolved", "interrupted", "replayed", "right")
        return next((outcome for outcome in ranked if outcome in outcomes), "lost")

    def _met_a_kill(self, case, until):
        return any(case.sent_at <= kill <= until for kill in self.kills)

    def _judge(self, case, response):
        if response["tenant"] != case.tenant:
            return "wrong"
        met_older_copy = any(case.sent_at <= end and start <= response["at"] for start, end in self._older_copies)
        if is_replayable(response):
            return "replayed" if met_older_copy else "wrong"
        if error := response["error"]:
            return "right" if error["code"] == _FAILS_BY_DESIGN.get(case.manner) else "wrong"
        if case.document:
            return "right" if response["body"]["document"] == case.document else "wrong"
        unresolved = set(response.get("unresolved", ()))
        if case.manner == "stream":
            events = case.events.get(response["attempt"], {})
            if sorted(events) != list(range(response["sequence"])):
                return "wrong"
            # A client follows the first attempt that it sees.
            if not any(each.get("attempt") == next(iter(case.events)) for each in case.responses):
                return "interrupted" if self._met_a_kill(case, response["at"]) else "wrong"
            said = "".join(events[at]["event"]["choices"][0]["delta"].get("content", "") for at in sorted(events))
            unresolved.update(*(event.get("unresolved", ()) for event in events.values()))
        else:
            said = response["body"]["choices"][0]["message"]["content"]
        if said == case.expected:
            return "right"
        # Handles that an older copy of Redis lacks must be reported, and all else must be right.
        is_reported = met_older_copy and unresolved and set(_HANDLE.findall(said)) == unresolved
        fits = re.fullmatch(".+".join(map(re.escape, _HANDLE.split(said))), case.expected)
        return "unresolved" if is_reported and fits else "wrong"
