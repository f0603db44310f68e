"""The dialect of each `api`."""

from coatcheck.dialects.anthropic.messages import MESSAGES
from coatcheck.dialects.dialect import Dialect
from coatcheck.dialects.openai.chat import CHAT
from coatcheck.dialects.openai.embeddings import EMBEDDINGS
from coatcheck.dialects.openai.responses import RESPONSES

DIALECTS: dict[str, Dialect] = {
    "openai.chat": CHAT,
    "openai.responses": RESPONSES,
    "openai.embeddings": EMBEDDINGS,
    "anthropic.messages": MESSAGES,
}
