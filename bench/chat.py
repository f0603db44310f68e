"""A long chat that comes again with one new turn: from the request's bytes to masked bytes and claims."""

import statistics
import time
from itertools import islice

import orjson

from bench.rig import report
from coatcheck.dialects.registry import DIALECTS
from coatcheck.messages.envelope import parse_request
from coatcheck.shield.handles import Mint
from coatcheck.shield.policy.policy import Policy
from coatcheck.shield.shield import Shield

TURNS = 100
CHATS = 9


def chat(corpus):
    for size in (1000, 200):
        texts = (text for _, text in corpus.texts(size))
        pairs = [_first_and_again(list(islice(texts, 2 * (TURNS + 1)))) for _ in range(CHATS)]
        first, again = map(statistics.median, zip(*pairs, strict=True))
        report(f"{TURNS} turns of 2 x {size:,} characters, first seen", f"{first * 1000:.1f} CPU ms")
        report("the same with one new turn", f"{again * 1000:.1f} CPU ms", f"{first / again:.1f} x faster")


def _first_and_again(texts):
    shield = Shield(Policy(), Mint(bytes(32)))
    messages = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]
    return [_seconds_to_mask(shield, messages[:count]) for count in (2 * TURNS - 1, 2 * TURNS + 1)]


def _seconds_to_mask(shield, messages):
    body = {"model": "m", "messages": messages}
    sent = orjson.dumps({"id": "r-1", "tenant": "acme", "api": "openai.chat", "body": body})
    start = time.thread_time()
    request = parse_request(None, sent)
    masked = DIALECTS[request.api].scan(request.body, shield).mask({})
    orjson.dumps(masked.body)
    return time.thread_time() - start
