"""ai.reembed ─▶ reembed ─▶ ai.requests.masked

Each record is a job: up to 64 of a tenant's stored documents, to be masked and indexed again.
"""

from coatcheck.engine.backlog import Record
from coatcheck.engine.chunk import Chunk, Chunks, Stage
from coatcheck.engine.faust_app import StageApp
from coatcheck.errors import Refusal
from coatcheck.memory.messages import ReembedJob
from coatcheck.memory.rebuilding import Rebuilder
from coatcheck.memory.store import IndexedStore
from coatcheck.messages import topics
from coatcheck.messages.envelope import Caller, caller_of
from coatcheck.messages.transit import decode
from coatcheck.settings import Settings
from coatcheck.stages.refusing import Refuser, refusing

STAGE = Stage("reembed", topics.REEMBED, capacity=2**20)


def reembed_app(settings: Settings, store: IndexedStore) -> StageApp:
    refuser = Refuser(STAGE.name, store)

    def refuse(chunk: Chunk, record: Record, refusal: Refusal) -> None:
        """Writes a dead letter but no response, as a job has no caller."""
        refuser.refuse(chunk, record, refusal, Caller(tenant=caller_of(record.value).tenant))

    app = StageApp(STAGE, refuse)
    rebuilder = Rebuilder(store, settings.reembed_concurrency)

    @app.agent(app.chunks)
    async def reembed(chunks: Chunks) -> None:
        async for chunk in chunks:
            async with chunk:
                if not chunk.is_alone:  # a job waits for its turn and for the provider, so each gets a task
                    for record in chunk.records:
                        chunk.redo_alone(record)
                    continue
                [record] = chunk.records
                with refusing(refuse, chunk, record):
                    async with rebuilder.turn_of(record):
                        plans = await rebuilder.mask_documents(decode(ReembedJob, record.value))
                        changed = await rebuilder.keep_unchanged(chunk, plans)
                        await rebuilder.embed(chunk, changed)

    return app
