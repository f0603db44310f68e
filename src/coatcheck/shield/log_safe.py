"""What logs, dead letters and the audit may show of text that a caller chose: an id, a tenant's name, a reason.

Any of them may be personal data. An address makes a handy id, and people explain themselves with names.
"""

import hashlib
import re
from functools import lru_cache
from weakref import WeakKeyDictionary

from coatcheck.detect.categories import Source
from coatcheck.detect.detector import Detector, scan
from coatcheck.detect.findings import Category, Finding, Tier
from coatcheck.detect.merge import merge
from coatcheck.detect.tenant.directory import Directory, Person
from coatcheck.detect.tenant.terms import Terms
from coatcheck.shield.cache import Recent
from coatcheck.shield.policy.changes import Change
from coatcheck.shield.shield import Shield

_RANDOM_TAIL = re.compile(r"(?:^|[-_])(?:[0-9a-f]{32}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})$")
_NO_ROOM_FOR_A_VALUE = re.compile(r"[a-z]?[-_]?\d{0,4}|req")
_WORD_AND_COUNTER = re.compile(r"[a-z]{0,16}[-_]?\d{0,6}")
_PLAIN = re.compile(r"[A-Za-z0-9._:/-]+")
_WORD_BOUNDARY = re.compile(r"[-_./:]|(?<=[a-z])(?=[A-Z0-9])|(?<=[0-9])(?=[A-Za-z])")
_RUN = re.compile("[A-Za-z]{6,40}")

_IS_KNOWN = Recent[tuple[object, str], list[Finding]](2**20)
_STRICTER_DETECTORS = WeakKeyDictionary[Shield, Detector]()


def quotable(name: str | None, shield: Shield | None = None) -> str | None:
    """`name`, or its stand-in if it may hold a value. With a `shield`, also one that only this tenant knows."""
    if name is None or not (chosen := _RANDOM_TAIL.sub("", name)):
        return name
    return stand_in(name) if _looks_personal(chosen) or (shield and _is_known(chosen, shield)) else name


def quotable_unscanned(name: str | None) -> str | None:
    """For when the tenant's directory and terms cannot be read: only `r-17` and random ids are shown."""
    return name if name is None or _NO_ROOM_FOR_A_VALUE.fullmatch(_RANDOM_TAIL.sub("", name)) else stand_in(name)


def stand_in(name: str) -> str:
    """Too short to confirm a guess at the value, long enough to follow one request through the logs."""
    return f"~{hashlib.sha256(name.encode()).hexdigest()[:5]}"


def scrubbed(text: str, shield: Shield | None = None, change: Change | None = None) -> str:
    """`text` with each value replaced by its category: "asked by [Person]"."""
    findings = scan(text)
    if shield:
        findings += _tenant_detector(shield).find(text)
    if change:
        findings += _detector_of(change).find(text)
    for found in reversed(merge(findings)):
        text = f"{text[: found.start]}[{found.category}]{text[found.end :]}"
    return text


@lru_cache(maxsize=1024)
def _looks_personal(name: str) -> bool:
    if _WORD_AND_COUNTER.fullmatch(name):
        return False
    # `ip_10_24_8_117` is also read as `ip 10 24 8 117`, and as `ip 10.24.8.117`.
    readings = name, re.sub("[-_./:]", " ", name), re.sub(r"(?<=\d)[-_](?=\d)", ".", name).replace("_", " ")
    return not _PLAIN.fullmatch(name) or bool(scan("\n".join(readings)))


def _is_known(name: str, shield: Shield) -> bool:
    """`ProjectFalcon2` is also read as `Project Falcon 2`, and `myfalcon` as `my falcon`, `myf alcon` and so on."""
    if not (shield.directory or shield.identifiers or shield.erased or shield.policy.hidden_terms):
        return False
    words = _WORD_BOUNDARY.sub(" ", name)
    return _finds(shield, f"{name}\n{words}") or any(_finds(shield, run, cut=True) for run in _RUN.findall(words))


def _finds(shield: Shield, text: str, *, cut: bool = False) -> bool:
    if (findings := _IS_KNOWN.get((shield.cache_key, text))) is None:
        readings = [f"{text[:at]} {text[at:]}" for at in range(2, len(text) - 1)] if cut else [text]
        findings = _tenant_detector(shield).find(",\n".join(readings))
        _IS_KNOWN.put((shield.cache_key, text), findings, 400)
    # Three letters of a longer word are somebody's login by chance.
    return any(found.end - found.start > 3 or not cut for found in findings)


def _tenant_detector(shield: Shield) -> Detector:
    """On the tier `off`, a provider may see hidden terms and logins. Our own records never hold them."""
    if shield.policy.tier.masks(Category.TERM) and shield.policy.tier.masks(Source.DIRECTORY_ACCOUNTS):
        return shield.detector
    if shield not in _STRICTER_DETECTORS:
        _STRICTER_DETECTORS[shield] = shield.on_tier(Tier.IDENTITIES).detector
    return _STRICTER_DETECTORS[shield]


def _detector_of(change: Change) -> Detector:
    directory = Directory()
    directory.add(Person(**dict(person)) for person in change.people)
    terms = Terms(Category.TERM, change.hidden_terms or ())
    return Detector(Tier.IDENTITIES_AND_VALUES, directory=directory, terms=[terms])
