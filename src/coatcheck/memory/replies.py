"""What the unmask stage does with embeddings that the memory index asked for: it stores or searches them."""

from functools import partial
from itertools import islice
from typing import Any

from coatcheck.engine.backlog import Record
from coatcheck.engine.chunk import Chunk
from coatcheck.errors import Refusal
from coatcheck.memory.embedding import announce
from coatcheck.memory.messages import IndexTask, vectors_in
from coatcheck.memory.storage.vectors import Insert
from coatcheck.memory.store import IndexedStore
from coatcheck.messages.envelope import Failure, failure
from coatcheck.messages.transit import MaskedReply
from coatcheck.stages.replies import Incoming, Replies
from coatcheck.store.redis.errors import StoreError
from coatcheck.store.redis.retry import RedisRetry

_REJECTING_A_TEXT = frozenset({400, 413, 422})

_Outcome = dict[str, Any] | Refusal


async def index_or_search(store: IndexedStore, retry: RedisRetry, chunk: Chunk, replies: Replies) -> Replies:
    """Returns each reply with a put's or a search's result as its body. Drops a rebuild's, which have no caller."""
    finished = await replies.together(partial(_finish, store, retry, chunk))
    return finished.only(lambda each: each.ticket.caller.id is not None)


async def _finish(store: IndexedStore, retry: RedisRetry, chunk: Chunk, replies: Replies) -> dict[Record, Incoming]:
    tasks = {record: IndexTask.model_validate(each.ticket.follow_up) for record, each in replies.items()}
    outcomes: dict[Record, _Outcome] = {}
    inserts: list[tuple[Record, Insert]] = []
    for record, (reply, _, tenant, _) in replies.items():
        try:
            if (task := tasks[record]).search_limit:
                outcomes[record] = await retry(partial(store.vectors.search, tenant, task, *_vectors(reply, 1)))
            else:
                inserts += [(record, insert) for insert in _inserts(tenant.name, task, reply)]
        except Refusal as refusal:
            outcomes[record] = refusal

    try:
        results = await retry(partial(store.vectors.store, [insert for _, insert in inserts]))
    except StoreError as error:
        if len(replies) > 1:
            raise  # the batch is halved until the reply at fault is alone
        results = [error] * len(inserts)
    for (record, insert), stored in zip(inserts, results, strict=True):
        if stored is True:
            announce(chunk, record, insert)
        if isinstance(stored, Refusal):
            outcomes[record] = stored
        else:
            outcomes.setdefault(record, {"document": insert.entry.document, "indexed": stored})

    for record, task in tasks.items():
        await retry(partial(_report, store, replies[record], task, outcomes[record]))
    return {
        record: each._replace(reply=_with_outcome(each.reply, outcomes[record])) for record, each in replies.items()
    }


async def _report(store: IndexedStore, incoming: Incoming, task: IndexTask, outcome: _Outcome) -> None:
    """Notes documents that failed, so that they are tried again, and wakes the rebuild that waits for this reply."""
    code = outcome.code if isinstance(outcome, Refusal) else ""
    # One text may be to blame for a rebuild's whole call. The reembed stage then finds out which, and notes that one.
    is_rejection = task.in_background and incoming.reply.status in _REJECTING_A_TEXT
    if code and not is_rejection:
        await store.vectors.fail([(Insert(incoming.tenant.name, task, entry), code) for entry in task.entries])
    if task.in_background:
        await store.rebuilds.signal(incoming.ticket.id, code if is_rejection else "")


def _with_outcome(reply: MaskedReply, outcome: _Outcome) -> MaskedReply:
    if not isinstance(outcome, Refusal):
        return reply.model_copy(update={"body": outcome})
    own_error = {"status": outcome.status, "error": Failure(**failure(outcome))}
    return reply if reply.error else reply.model_copy(update=own_error)


def _vectors(reply: MaskedReply, count: int) -> list[bytes]:
    if reply.error:
        raise Refusal(reply.error.code, reply.error.message)
    return vectors_in(reply.body, count)


def _inserts(tenant: str, task: IndexTask, reply: MaskedReply) -> list[Insert]:
    vectors = iter(_vectors(reply, sum(len(entry.spans) for entry in task.entries)))
    return [Insert(tenant, task, entry, list(islice(vectors, len(entry.spans)))) for entry in task.entries]
