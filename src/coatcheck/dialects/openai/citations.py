"""Moves the offsets of OpenAI's annotations, which count the characters of the text that they are attached to."""

from typing import Any

from coatcheck.dialects.streams import FORMS_NOTE, objects
from coatcheck.dialects.walking.replies import ReplyShape, RestoreContext, for_each_object, without
from coatcheck.shield.mask.draft import Masked
from coatcheck.shield.offsets import Offsets
from coatcheck.shield.restore.handle_variants import forms_in


def cited(text_key: str, shape: ReplyShape) -> ReplyShape:
    """A part of a reply that may have annotations, or an event that brings one."""

    def visit(part: dict[str, Any], context: RestoreContext) -> Any:
        copy = shape(without(part, FORMS_NOTE), context)
        if annotations := objects(copy.get("annotations") or [copy.get("annotation")]):
            forms = _noted(part[FORMS_NOTE]) if FORMS_NOTE in part else forms_in(str(part.get(text_key)))
            _move(annotations, Offsets(context.restore.swaps(forms, context.json_output)))
        return copy

    return for_each_object(visit)


def move_replayed_annotations(part: dict[str, Any], masked_part: dict[str, Any], key: str, masked: Masked) -> None:
    if "annotations" in masked_part:
        _move(objects(masked_part["annotations"]), Offsets(masked.swaps(part.get(key), masked_part.get(key))))


def _noted(forms: Any) -> list[tuple[int, str]]:
    """The note has passed through the provider worker, so its form is not taken on trust."""
    pairs = (form for form in forms if isinstance(form, list | tuple)) if isinstance(forms, list) else ()
    return [(pair[0], pair[1]) for pair in pairs if list(map(type, pair)) == [int, str]]


def _move(annotations: list[dict[str, Any]], offsets: Offsets) -> None:
    for annotation in annotations:
        offsets.move(annotation.get("url_citation", annotation), "start_index", "end_index")
        # A `file_path` has an index too, but that is a place in a list.
        if annotation.get("type") == "file_citation":
            offsets.move(annotation, "", "index")
