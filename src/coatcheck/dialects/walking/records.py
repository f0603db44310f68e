"""Records: rows of a tenant's tables, whose fields are masked by their class in the data map."""

import json
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from coatcheck.detect.categories import Source
from coatcheck.detect.findings import Category
from coatcheck.detect.tenant.identifiers import is_identifier
from coatcheck.detect.text.windowed_search import matches
from coatcheck.dialects.walking.walk import Walk, check_depth
from coatcheck.errors import Refusal
from coatcheck.shield.policy.data_map import FieldClass, TableKind, simple_name
from coatcheck.shield.text_context import TextContext

_SHORT_FIELD_LENGTH = 160
_PROSE_FIELD = re.compile("descr|note|comment|beschreib|notiz|bemerk|kommentar|nota|comentario")
_ON_EVERY_TIER = {
    FieldClass.IP: Category.IP,
    FieldClass.MAC: Category.MAC,
    FieldClass.SERIAL: Category.SERIAL,
    FieldClass.ASSET_TAG: Category.ASSET_TAG,
    FieldClass.WITHHELD: Category.SECRET,
}
# The keys that identify someone in a reference: `{"id": 7, "name": "Jo"}`. Others, such as a department, are scanned.
_ID_KEYS = frozenset({"id", "sysid", "userid", "objectid", "value"})
_USERNAME_KEYS = frozenset({"username", "login", "samaccountname", "userprincipalname", "upn"})
_FULL_NAME_KEYS = frozenset({"name", "displayname", "displayvalue", "fullname", "label", "text"})
_OTHER_PERSONAL_KEY = re.compile("name|mail")
_SIGNS_OF_A_RECORD = [re.compile(sign.replace('"', "[\"']")) for sign in ('"type": ?"record"', '"table":', '"fields":')]

Scan = Callable[[Any, Walk, str, int], Any]


def is_record(value: dict[str, Any]) -> bool:
    """An Avro schema has this type too, but no table."""
    return value.get("type") == "record" and "table" in value and "fields" in value


def may_hold_a_record(text: str) -> bool:
    return all(any(matches(sign, text)) for sign in _SIGNS_OF_A_RECORD)


def check_record(record: dict[str, Any]) -> None:
    if not (isinstance(record.get("table"), str) and isinstance(record.get("fields"), dict)):
        raise Refusal("invalid_record", "a record needs `table` as a string and `fields` as an object")


def walk_record(record: dict[str, Any], walk: Walk, scan: Scan, depth: int = 0) -> Any:
    """Drops `type`, so that a masked record that is sent again is not taken for a new one. `scan` walks free text."""
    check_record(record)

    def field(name: str, value: Any) -> Any:
        return _field(name, value, *walk.shield.data_map.classify(record["table"], name), walk, scan, depth + 2)

    return walk.object(
        {key: item for key, item in record.items() if key != "type"},
        lambda key, item: walk.object(item, field) if key == "fields" else scan(item, walk, key, depth + 1),
    )


def _field(name: str, value: Any, kind: TableKind, field_class: FieldClass, walk: Walk, scan: Scan, depth: int) -> Any:
    tier = walk.shield.policy.tier
    if category := _ON_EVERY_TIER.get(field_class):
        return _each_value(value, walk, depth, lambda _: TextContext(whole=category))
    if field_class is FieldClass.REFERENCE:
        return _reference(value, Category.REFERENCE, walk, scan, depth)
    if field_class is FieldClass.PERSON:
        if tier.masks(Source.PERSON_FIELDS):
            return _reference(value, Category.PERSON, walk, scan, depth)
        return scan(value, walk.without_names(), name, depth)
    if field_class in (FieldClass.CLASSIFIED, FieldClass.IDENTIFIER) and tier.masks(Category.FIELD):
        learn = partial(is_identifier, declared=field_class is FieldClass.IDENTIFIER)
        return _each_value(value, walk, depth, lambda text: TextContext(name, whole=Category.FIELD, learn=learn(text)))
    is_label = field_class is FieldClass.PRODUCT or (kind, field_class) == (TableKind.CONFIGURATION, FieldClass.SHORT)
    return scan(value, walk.without_names() if is_label and _is_short(name, value) else walk, name, depth)


def _is_short(name: str, value: Any) -> bool:
    is_one_line = isinstance(value, str) and len(value) <= _SHORT_FIELD_LENGTH and "\n" not in value
    return is_one_line and not _PROSE_FIELD.search(name.lower())


def _each_value(value: Any, walk: Walk, depth: int, context_of: Callable[[str], TextContext]) -> Any:
    if isinstance(value, list | dict):
        check_depth(depth)
        if isinstance(value, list):
            return [_each_value(item, walk, depth + 1, context_of) for item in value]
        return walk.object(value, lambda _, item: _each_value(item, walk, depth + 1, context_of))
    if value is None:
        return None
    text = value.strip() if isinstance(value, str) else json.dumps(value)
    return walk.take(text, context_of(text))


def _reference(value: Any, category: Category, walk: Walk, scan: Scan, depth: int) -> Any:
    """A reference to a person or a group: a string, an object that has an id and a name, or a list of those."""
    check_depth(depth)
    if isinstance(value, list):
        return [_reference(item, category, walk, scan, depth + 1) for item in value]
    if not isinstance(value, dict):
        return _each_value(value, walk, depth, lambda _: TextContext(whole=category))
    identifying = (str(item) for key, item in value.items() if simple_name(key[:200]) in _ID_KEYS)
    person_id = next(filter(None, map(walk.shield.directory.identify, identifying)), None)

    def part(key: str, item: Any) -> Any:
        name = simple_name(key[:200])
        if isinstance(item, dict):
            return _reference(item, category, walk, scan, depth + 1)
        if name in _ID_KEYS or name == "link":
            context = TextContext(whole=Category.REFERENCE, person_id=None if name == "link" else person_id)
        elif name in _USERNAME_KEYS:
            context = TextContext(whole=Category.USER)
        elif name in _FULL_NAME_KEYS:
            context = TextContext(whole=Category.PERSON if person_id else category, person_id=person_id)
        elif _OTHER_PERSONAL_KEY.search(name):
            context = TextContext(whole=category)
        else:
            return scan(item, walk, key, depth + 1)
        return _each_value(item, walk, depth + 1, lambda _: context)

    return walk.object(value, part)
