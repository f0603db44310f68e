"""The official SDKs on coatcheck's route, and scripts that answer them in each API's form."""

import json
import re

import anthropic
import openai

import coatcheck
from coatcheck.local.echo import replies
from tests.support.provider import DONE, streaming

SDK_KEY = "sk-the-callers-own"
HANDLE = re.compile(r"⟦\w+#[0-9a-f]{12}⟧")


class Sdks:
    """Their base URL is a server that must see nothing."""

    def __init__(self, tenant, settings, bypass_url):
        self.tenant, self.settings, self._url = tenant, settings, bypass_url
        self._made = []

    def http(self, **options):
        self._made.append(coatcheck.http_client(tenant=self.tenant, **{"settings": self.settings} | options))
        return self._made[-1]

    def make(self, kind, http=None, **options):
        if kind.__name__.startswith("Async"):
            http = coatcheck.async_http_client(tenant=self.tenant, settings=self.settings)
        azure = {"azure_endpoint": self._url, "api_version": "2026-01-01"}
        place = azure if "Azure" in kind.__name__ else {"base_url": self._url}
        return kind(api_key=SDK_KEY, http_client=http or self.http(), **place, **options)

    def gpt(self, **options):
        return self.make(openai.OpenAI, **options)

    def claude(self, **options):
        return self.make(anthropic.Anthropic, **options)

    def close(self):
        for http in self._made:
            http.close()


def user(text):
    return [{"role": "user", "content": text}]


def last_text(call):
    return call.text if "messages" in call.body else call.body["input"]


def saying(compose=last_text):
    """A script that answers in the form that the call asks for."""

    async def script(call):
        api, text = call.path.rpartition("/")[2].replace("completions", "chat"), compose(call)
        if not call.body.get("stream"):
            return getattr(replies, f"{api}_reply")(text)
        return await streaming(call, [*getattr(replies, f"{api}_events")(text), *[DONE] * (api == "chat")])

    return script


def handles_in(call):
    return HANDLE.findall(json.dumps(call.body, ensure_ascii=False))


async def blocks(call, content):
    """Answers an Anthropic call with thinking, text and tool calls. A stream has them three characters at a time."""
    message = replies.messages_reply("") | {"content": content}
    if not call.body.get("stream"):
        return message
    start, *_, ending, stop = replies.messages_events("")
    events = [start]
    for index, block in enumerate(content):
        field, kind, key = {
            "text": ("text", "text_delta", "text"),
            "thinking": ("thinking", "thinking_delta", "thinking"),
            "tool_use": ("input", "input_json_delta", "partial_json"),
        }[block["type"]]
        whole, empty = (json.dumps(block[field]), {}) if field == "input" else (block[field], "")
        events.append({"type": "content_block_start", "index": index, "content_block": block | {field: empty}})
        for at in range(0, len(whole), 3):
            delta = {"type": kind, key: whole[at : at + 3]}
            events.append({"type": "content_block_delta", "index": index, "delta": delta})
        events.append({"type": "content_block_stop", "index": index})
    return await streaming(call, [*events, ending, stop])
