"""`Dialect` holds all that coatcheck knows of one provider API. The helpers here are shared by several dialects."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from operator import getitem
from typing import Any, NamedTuple

from coatcheck.detect.categories import Category, Source
from coatcheck.dialects.streams import Recutter
from coatcheck.dialects.walking.replies import ReplyShape, left
from coatcheck.dialects.walking.shapes import text
from coatcheck.dialects.walking.unscanned import number
from coatcheck.dialects.walking.walk import Shape, Walk, take_texts
from coatcheck.shield.mask.draft import Draft, Masked
from coatcheck.shield.shield import Shield
from coatcheck.shield.text_context import TextContext

Body = dict[str, Any]

INSTRUCTION = (
    "Text between ⟦ and ⟧ is a token that stands for a private value. "
    "Use it as you would the value, and copy it exactly, brackets included."
)
NUMBERS = dict.fromkeys(
    (
        *("temperature", "top_p", "top_k", "n", "seed", "max_tokens", "max_completion_tokens", "max_output_tokens"),
        *("frequency_penalty", "presence_penalty", "logprobs", "top_logprobs"),
        *("parallel_tool_calls", "stream", "store"),
    ),
    number,
)


class ConversationRef(NamedTuple):
    """The conversation, kept at the provider, that a request continues. Its handles are stored under `memo`."""

    memo: str
    must_be_known: bool


@dataclass(frozen=True, kw_only=True)
class Dialect:
    request: Shape
    finish: Callable[[Body, Masked], None] = lambda body, masked: None
    """Adds the instruction to copy handles to a masked body, and moves its citations' offsets."""
    wants_json: Callable[[Body], bool] = lambda body: False
    reply: ReplyShape
    event: ReplyShape = left
    recutter: type[Recutter] | None = None
    """None if the API does not stream."""

    conversation: Callable[[Body], ConversationRef | None] = lambda body: None
    memos: Callable[[Body], list[str]] = lambda reply: []
    """Keys to store for a reply, which prove to a later request that this tenant got it: `response resp_123`."""
    leaves_memo: Callable[[Body], bool] = lambda body: False
    """Whether the reply to this request will have `memos`, which count towards the tenant's quota."""

    path: str
    """The end of its URL, after the provider's base."""
    sdk_prefix: str = "/"
    """What must stand before `path` in a URL for an SDK's call to count as this API."""
    headers: tuple[str, ...] = ()
    """HTTP headers that a request may set, as Kafka headers of the same name."""
    has_azure_deployments: bool = True
    """Whether the model's name is part of its URL on Azure."""
    stream_result: str | None = None
    """The key of the object, in a stream's events, that the SDK builds its result from. None for the event itself."""
    stream_end: bytes = b""
    usage_is_optional: bool = False
    """Whether a stream reports tokens only if `stream_options.include_usage` asks for them."""
    splits_input: bool = False
    """Whether a long `input` list may be sent in several calls."""

    body_for: Callable[[str], Body]
    """The smallest body that sends a text to a model."""
    said: Callable[[Body], Any] = lambda reply: None
    """The text of a reply."""

    def scan(self, body: Body, shield: Shield) -> Draft:
        """Takes the texts out of a request and scans them. `body` is left as it is."""
        return Draft(shield, take_texts(body, self.request, shield), partial(self.finish, body))


def signed_memo(thinking: str) -> str:
    return f"signed {hashlib.sha256(thinking.encode()).hexdigest()}"


def user_id(value: Any, walk: Walk) -> Any:
    """An end user's id is masked whatever it looks like. No model reads it, so that costs nothing."""
    whole = Category.USER if walk.shield.policy.tier.masks(Source.END_USER_IDS) else None
    return text(TextContext(narrow=True, whole=whole))(value, walk)


def instructed(system: Any) -> Any:
    """System text, as a string or as parts, with the instruction in front of it once."""
    if isinstance(system, list):
        part = {"type": "text", "text": INSTRUCTION}
        return system if system[:1] == [part] else [part, *system]
    if not system:
        return INSTRUCTION
    if not isinstance(system, str):
        return instructed([system])
    return system if system.startswith(INSTRUCTION) else f"{INSTRUCTION}\n\n{system}"


def dig(value: Any, *path: str | int) -> Any:
    """`value[a][b]...`, or None where the JSON has another form."""
    try:
        return reduce(getitem, path, value)
    except (LookupError, TypeError):
        return None
