"""Restores a masked reply, and builds the messages that the caller reads."""

from collections.abc import Mapping
from typing import Any

import orjson

from coatcheck.dialects.registry import DIALECTS
from coatcheck.dialects.walking.replies import RestoreContext, restored
from coatcheck.messages.envelope import response
from coatcheck.messages.transit import MaskedReply, Ticket
from coatcheck.shield.handles import category_of, spell
from coatcheck.shield.offsets import Offsets
from coatcheck.shield.policy.policy import Policy
from coatcheck.shield.restore.restorer import Restorer


class Answers:
    """The messages for one masked reply: a response, or a stream's next events, or both."""

    def __init__(self, reply: MaskedReply, ticket: Ticket, table: Mapping[str, str | None], policy: Policy) -> None:
        """`table` has the stored value of each handle. Only those in the ticket are used."""
        self._ticket = ticket
        self._list_originals = policy.list_originals and not ticket.keep_handles
        # A handle that the table no longer has stays unresolved, even if the ticket has a spelling for it.
        self._values = {
            id: (stored := table.get(id)) and (spelling or stored) for id, spelling in ticket.handles.items()
        }
        restorer = Restorer(self._values, ticket.locale, keep_handles=ticket.keep_handles)
        documents = [] if ticket.keep_handles else list(map(Offsets, ticket.documents))
        self._context = RestoreContext(restorer, policy.internal_tools, ticket.json_output, documents)
        self.unresolved = 0
        self.messages = [self._event(reply, number, event) for number, event in enumerate(reply.events, reply.sequence)]
        if reply.final:
            self.messages.append(self._response(reply))

    def _event(self, reply: MaskedReply, sequence: int, event: dict[str, Any]) -> bytes:
        ticket = self._ticket
        fields = {"id": ticket.id, "tenant": ticket.tenant, "attempt": reply.attempt, "sequence": sequence}
        message: dict[str, Any] = {**fields, "event": DIALECTS[ticket.api].event(event, self._context)}
        if sequence == 0:
            message["anonymization"] = self._anonymization()
        return orjson.dumps(message | self._take_unresolved())

    def _response(self, reply: MaskedReply) -> bytes:
        fields: dict[str, Any] = {"anonymization": self._anonymization()}
        if reply.error:
            fields["error"] = restored(reply.error.model_dump(exclude_none=True), self._context)
        elif reply.body is not None:
            fields["body"] = DIALECTS[self._ticket.api].reply(reply.body, self._context)
        if reply.attempt:
            fields |= {"attempt": reply.attempt, "sequence": reply.sequence + len(reply.events)}
        return response(self._ticket.caller, reply.status, **fields, **self._take_unresolved())

    def _take_unresolved(self) -> dict[str, list[str]]:
        if not self._context.restore.unresolved:
            return {}
        unresolved = list(dict.fromkeys(self._context.restore.unresolved))
        self._context.restore.unresolved.clear()
        self.unresolved += len(unresolved)
        return {"unresolved": unresolved}

    def _anonymization(self) -> dict[str, Any] | None:
        if not self._ticket.tier.reports_replacements:
            return None
        replacements = []
        for id, value in self._values.items():
            original = {"original": value} if self._list_originals and value is not None else {}
            replacements.append(original | {"placeholder": spell(id, self._ticket.locale), "category": category_of(id)})
        return {"enabled": True, "replacements": replacements}
