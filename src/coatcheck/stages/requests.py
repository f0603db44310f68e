"""A request on its way through the mask stage."""

from dataclasses import dataclass, field
from typing import Any

from coatcheck.detect.text.handle_form import HASH_DIGITS
from coatcheck.dialects.registry import DIALECTS
from coatcheck.engine.backlog import Record
from coatcheck.engine.chunk import Chunk
from coatcheck.errors import Refusal
from coatcheck.messages.envelope import Caller, Request, api_headers, failure, response
from coatcheck.messages.memory import Delete, Put, Search
from coatcheck.messages.transit import MaskedRequest, Ticket, encode
from coatcheck.shield.keys import MasterKeys
from coatcheck.stages.masker import MaskJob
from coatcheck.store.tenants.records import Tenant


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class RequestJob(MaskJob):
    record: Record
    request: Request = field(init=False)
    shown_id: str | None = None
    memory: Put | Delete | Search | None = None

    @property
    def deadline(self) -> float | None:
        return self.request.deadline.timestamp() if self.request.deadline else None

    def ticket(self) -> Ticket:
        request, policy = self.request, self.tenant.policy
        assert self.handles is not None, "a handle is stored before it is sent"
        return Ticket(
            id=request.id,
            tenant=request.tenant,
            reply_to=request.reply_to,
            api=self.api,
            tier=policy.tier,
            locale=policy.locale,
            handles=self.handles,
            keep_handles=request.keep_handles,
            json_output=DIALECTS[self.api].wants_json(self.body),
            documents=self.masked.documents,
            conversation=self.sequel.memo if self.sequel and not self.sequel.must_be_known else None,
        )

    def masked_request(self, keys: MasterKeys) -> bytes:
        ticket = self.ticket()
        masked = MaskedRequest(
            id=self.shown_id,
            tenant=ticket.tenant,
            api=ticket.api,
            provider=self.request.provider,
            deadline=self.deadline,
            ticket=ticket.seal(keys),
            body=self.masked.body,
        )
        if names := DIALECTS[self.api].headers:
            masked.headers = api_headers(self.record.headers, names)
        if self.body.get("stream"):
            masked.stub = ticket.model_copy(update={"handles": {}}).seal(keys)
            masked.hashes = [id[-HASH_DIGITS:] for id in ticket.handles]
        return encode(masked)

    def audit_entry(self) -> dict[str, Any]:
        entry = {"id": self.shown_id, "masked": self.masked.counts}
        if self.shown_id != self.request.id:
            entry["digest"] = id_digest(self.tenant, self.request.id)
        return entry

    def answer(self, chunk: Chunk, outcome: dict[str, Any] | Refusal) -> None:
        """For a request that needs no provider."""
        caller = Caller(self.request.id, self.request.tenant, self.request.reply_to)
        if isinstance(outcome, Refusal):
            message = response(caller, outcome.status, error=failure(outcome))
        else:
            message = response(caller, 200, body=outcome)
        chunk.send(self.record, caller.reply_to, caller.tenant, message)


def id_digest(tenant: Tenant, id: str) -> str:
    """Lets a replay recognise, in the audit, an id that may not be shown there."""
    return tenant.mint.digest(f"request\0{id}")[:8].hex()
