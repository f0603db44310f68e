"""A reply on its way through the unmask stage."""

from dataclasses import dataclass, field

from coatcheck.engine.backlog import Record
from coatcheck.messages.transit import MaskedReply, Ticket
from coatcheck.stages.jobs import Job
from coatcheck.store.tenants.records import Tenant
from coatcheck.store.traffic.memos import Handles, Memo


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class ReplyJob(Job):
    record: Record
    reply: MaskedReply = field(init=False)
    ticket: Ticket = field(init=False)
    tenant: Tenant = field(init=False)
    table: Handles = field(init=False)
    messages: list[bytes] = field(init=False)

    def memos(self) -> list[tuple[Memo, Handles]]:
        conversation = [self.ticket.conversation] if self.ticket.conversation and self.reply.final else []
        return [((self.tenant, name), self.ticket.handles) for name in (*self.reply.memos, *conversation)]
