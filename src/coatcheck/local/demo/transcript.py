"""Prints the demo: for each request, what was written, what the provider saw, and what came back."""

from collections import Counter
from collections.abc import Callable

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from coatcheck.detect.text.handle_form import HANDLE, WITHHELD
from coatcheck.dialects.dialect import dig
from coatcheck.errors import Refusal
from coatcheck.local.demo.tickets import Trip
from coatcheck.local.demo.tier_change import DOCUMENTS, FIRST_TIER, QUERY, SECOND_TIER, Embedded, Reembedded, Searched

_INDENT = 4


class Transcript:
    """`printable` escapes control characters, which tickets and replies must not be able to send to the terminal."""

    def __init__(self, printable: Callable[[str], str], *, echo: bool) -> None:
        self._console = Console(markup=False, highlight=False, emoji=False)
        self._printable = printable
        self._echo = echo

    def opening(self) -> None:
        provider = (
            "The provider is the built-in echo. It is no model: it answers with what it got, "
            "and nothing leaves this machine."
            if self._echo
            else "The provider is the server at --provider-url."
        )
        self._console.print(f"\nEach request goes through Kafka: mask → provider → unmask.\n{provider}")

    def show(self, trip: Trip) -> None:
        response = trip.response
        replacements = response.anonymization.replacements if response.anonymization else []
        originals = [self._printable(each.original) for each in replacements if each.original]
        self._heading(trip.sample.title)

        attachment = "\n[an attached image]" if trip.sample.image else ""
        self._section("What was written", "", self._text(trip.sample.text + attachment, originals))

        if trip.provider_saw is None:
            self._section("What the provider saw", "", Text("Nothing.", "green"))
        else:
            masked = self._text(trip.provider_saw[-1]["content"], [])
            self._section("What the provider saw", "read from ai.requests.masked", masked)

        if response.error:
            failure = f"{response.status} {response.error.code}: {response.error.message}"
            note = "a refusal" if trip.provider_saw is None else "an error"
            self._section("What came back", note, Text(self._printable(failure), "red"))
            return
        self._section("What came back", "from the echo" if self._echo else "", self._text(_reply(trip), originals))
        counts = Counter(each.category for each in replacements)
        summary = ", ".join(f"{count} {category}" for category, count in counts.items())
        self._console.print(f"\n  Handles: {summary or 'none'}", style="dim")

    def show_memory(self, step: Embedded | Searched) -> None:
        if isinstance(step, Searched):
            results = [f"{each['score']:.2f}  {each['document']}  {each['text']}" for each in step.results]
            found = self._text("\n".join([f"The provider saw: {step.provider_saw}", *results]), [])
            self._section("A search", QUERY, found)
        elif isinstance(step, Reembedded):
            self._section("Embedded again", "as the provider saw them", self._documents(step.provider_saw))
            kept = ", ".join(sorted(DOCUMENTS.keys() - step.provider_saw.keys()))
            self._section("Kept", "their masked text is the same, so they cost no call", Text(kept))
        else:
            self._heading("A tier change rebuilds the memory index")
            label = f"Documents indexed under {FIRST_TIER}"
            self._section(label, "as the provider saw them", self._documents(step.provider_saw))

    def show_progress(self, line: str, *, is_first: bool) -> None:
        if is_first:
            self._section(f"The tier changes to {SECOND_TIER}", "old vectors leave search at once", Text(line))
        else:
            self._indented(Text(line))

    def without_memory(self, refusal: Refusal) -> None:
        reason = f"The provider gave no embeddings ({refusal.status} {refusal.code}); it may need --embedding-model."
        self._section("The tier change is left out", "", Text(self._printable(reason)))

    def closing(self) -> None:
        self._heading("Next")
        explanation = (
            f"A value has the same handle in all of a tenant's requests. A secret gets none: it becomes {WITHHELD}, "
            "and is neither stored nor restored. The provider also gets one fixed instruction, "
            "to copy handles as they are."
        )
        self._console.print(Padding(explanation, (1, 2), expand=False))
        for command, purpose in [
            ("coatcheck demo FILE", "the same with your own text"),
            ("coatcheck dev", "keep this stack running, for your own clients"),
        ]:
            self._console.print(Text.assemble((f"  {command:22}", "bold"), purpose))

    def _heading(self, title: str) -> None:
        self._console.print()
        self._console.rule(Text(self._printable(title), "bold"), align="left", style="dim")

    def _section(self, label: str, note: str, text: Text) -> None:
        self._console.print(Text.assemble("\n  ", (label, "bold"), (f" ({note})" if note else "", "dim")))
        self._indented(text)

    def _indented(self, text: Text) -> None:
        if self._console.is_terminal:
            self._console.print(Padding.indent(text, _INDENT))
        else:
            # Not wrapped, so that grep and diff see whole lines.
            self._console.out("\n".join(" " * _INDENT + line for line in text.plain.split("\n")))

    def _documents(self, texts: dict[str, str]) -> Text:
        return self._text("\n".join(f"{document}  {text}" for document, text in sorted(texts.items())), [])

    def _text(self, content: str, originals: list[str]) -> Text:
        text = Text(self._printable(content), overflow="fold")
        if originals:
            text.highlight_words(sorted(originals, key=len, reverse=True), "yellow")
        text.highlight_regex(HANDLE, "cyan")
        text.highlight_words([WITHHELD], "magenta")
        return text


def _reply(trip: Trip) -> str:
    choices = dig(trip.response.body, "choices")
    content = dig(choices[0], "message", "content") if isinstance(choices, list) and choices else None
    return content if isinstance(content, str) else "[a reply without text]"
