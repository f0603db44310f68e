"""Splits an embeddings request that exceeds a provider's limits, and joins the replies."""

from typing import Any

from coatcheck.batching import batched
from coatcheck.providers.failures import garbled
from coatcheck.settings import ProviderSettings

Body = dict[str, Any]


def split(body: Body, settings: ProviderSettings) -> list[Body]:
    texts = body.get("input")
    by_count = batched(texts if isinstance(texts, list) else [], settings.embedding_inputs)
    # Bytes stand in for tokens: under any tokenizer, a text has at most as many tokens as bytes.
    batches = [
        batch for some in by_count for batch in batched(some, settings.embedding_tokens, lambda it: len(it.encode()))
    ]
    return [body | {"input": batch} for batch in batches] if len(batches) > 1 else [body]


def joined(requests: list[Body], replies: list[Body]) -> Body:
    data: list[Body] = []
    usage: dict[str, int] = {}
    for request, reply in zip(requests, replies, strict=True):
        try:
            items = sorted(reply["data"], key=lambda item: item["index"])
        except (KeyError, TypeError):
            items = []
        if [item["index"] for item in items] != list(range(len(request["input"]))):
            raise garbled("does not have one embedding for each input")
        data += [item | {"index": index} for index, item in enumerate(items, len(data))]
        for name, count in reply["usage"].items() if isinstance(reply.get("usage"), dict) else ():
            if isinstance(count, int):
                usage[name] = usage.get(name, 0) + count
    return replies[0] | {"data": data, "usage": usage}
