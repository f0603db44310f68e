"""Reads a whole `Change` from JSON or TOML, in the form in which services publish it on Kafka."""

from coatcheck.imports.directory.people import merged_by_id
from coatcheck.imports.formats.documents import DOCUMENT_FORMATS, parse_one
from coatcheck.imports.results import ParsedFile, Remarks, Unreadable, validated
from coatcheck.shield.policy.changes import Change
from coatcheck.shield.policy.policy import Policy


def read_change(text: str, format: str) -> ParsedFile:
    if format not in DOCUMENT_FORMATS:
        raise Unreadable("is not JSON or TOML; for a sheet or a list, use load-directory or one of its kin")
    document = parse_one(text, format)
    if not isinstance(document, dict) or not document:
        raise Unreadable(f"must be an object with some of {', '.join(Change.model_fields)}")
    change = validated(Change, document)
    change.people = merged_by_id((f"people.{number}", person) for number, person in enumerate(change.people))
    # Some values are validated only when they are put into a policy, and a dry run should find their faults too.
    change.policy_after(Policy())
    return ParsedFile(change, Remarks())
