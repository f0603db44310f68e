"""An erasure never unmasks: fingerprints find what the directory and the learned identifiers found."""

import hashlib
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coatcheck.detect.findings import Category, Tier
from coatcheck.detect.tenant.directory import Directory, Person
from coatcheck.detect.tenant.terms import Terms
from coatcheck.shield.erasure import fingerprints_of
from coatcheck.shield.handles import Mint
from coatcheck.shield.policy.policy import Policy
from coatcheck.shield.shield import Shield
from coatcheck.shield.text_context import PLAIN
from tests.detect.test_directory import PEOPLE
from tests.support.core import SECRET, mask, restore

MINT = Mint(SECRET)
TAREK = Person("u-9", ("Tarek Mansouri",), ("tmansouri",), ("tm@lab.example",))
IDENTIFIERS = ["E-48213", "AB 123456 C", "#A7", "K#77/Größe", "(0815)4711", "zq.hovrik", "48213977"]
KNOWN = [*PEOPLE, TAREK, *IDENTIFIERS]


def shield_after(erased, known=KNOWN, tier=Tier.IDENTITIES):
    left = [each for each in known if each not in erased]
    directory = Directory()
    directory.add(each for each in left if isinstance(each, Person))
    identifiers = Terms(Category.FIELD, (each for each in left if isinstance(each, str)))
    fingerprints = {fingerprint for each in erased for fingerprint in fingerprints_of(MINT, each)}
    return Shield(Policy(tier=tier), MINT, (), directory, identifiers, fingerprints)


def ways_to_write(known):
    if isinstance(known, str):
        return [known, known.replace("-", " "), known.replace(" ", "_"), known.strip("#("), known.replace("#", "*")]
    ways = [*known.usernames, *known.emails, *(email.replace("@", "+news@") for email in known.emails)]
    for name in known.names:
        first, *_, last = words = name.split() * (2 if " " not in name else 1)
        ways += [name, f"{name}s", f"{last}, {first}", f"{first} {last}", f"{first} Q. {last}", *words]
        ways += [joint.join(words) for joint in ("_", ".", "%20", "\n")]
    return ways


def without_accents(text):
    return "".join(letter for letter in unicodedata.normalize("NFD", text) if not unicodedata.combining(letter))


RESPELLINGS = [str, str.lower, str.upper, without_accents, lambda text: text.replace("ü", "ue").replace("ß", "ss")]
PLACES = ["{}", "ask {} today", "login: {}", "/home/{}/notes.txt", "C:\\Users\\{}", "CORP\\{}", "({})", "@{}", "x-{}"]


@st.composite
def erasures_and_texts(draw):
    erased = draw(st.lists(st.sampled_from(KNOWN), min_size=1, max_size=4))
    mention = st.builds(
        lambda way, respell, place: place.format(respell(way)),
        st.sampled_from([way for known in [*erased, draw(st.sampled_from(KNOWN))] for way in ways_to_write(known)]),
        st.sampled_from(RESPELLINGS),
        st.sampled_from(PLACES),
    )
    return erased, draw(st.sampled_from([", ", " and ", " ", "\n"])).join(
        draw(st.lists(mention, min_size=1, max_size=5))
    )


def masked_places(text, findings):
    return {at for start, end, *_ in findings for at in range(start, end) if not text[at].isspace()}


BEFORE = {tier: shield_after([], tier=tier) for tier in Tier}


@settings(max_examples=300)
@given(erasures_and_texts(), st.sampled_from(Tier))
def test_what_was_masked_stays_masked_and_is_nobodys(case, tier):
    erased, text = case
    before, after = BEFORE[tier].find(text, PLAIN), shield_after(erased, tier=tier).find(text, PLAIN)
    assert masked_places(text, before) == masked_places(text, after)
    assert {finding.person_id for finding in after}.isdisjoint(each.id for each in erased if isinstance(each, Person))


@pytest.mark.parametrize("text", ["tarek mansouri (login tmansouri) is away", "mail TM@lab.example", "badge e 48213"])
def test_only_the_fingerprints_keep_an_erased_value_masked(text):
    assert mask(text, using=shield_after([], known=[])).body == text
    masked = mask(text, using=shield_after([TAREK, "E-48213"], known=[]))
    assert not [part for part in ("tarek", "mansouri", "lab", "48213") if part in masked.body]
    assert restore(masked) == text


def test_an_erased_persons_name_does_not_fall_to_a_namesake():
    namesake = TAREK._replace(id="u-10", usernames=("tmansouri2",), emails=())
    using = shield_after([TAREK], known=[namesake])
    assert [found.person_id for found in using.find("tarek mansouri, tmansouri2", PLAIN)] == [None, "u-10"]
    assert using.directory.identify("Tarek Mansouri") is None


def test_people_who_join_after_an_erasure_are_found():
    directory = Directory()
    using = Shield(Policy(), MINT, directory=directory, erased=fingerprints_of(MINT, TAREK))
    directory.add([Person("u-11", (), ("zq.von.wuokgar",))])
    assert using.is_for(Policy(), (), directory)
    assert [found.person_id for found in using.find("unlock zq.von.wuokgar", PLAIN)] == ["u-11"]


def test_fingerprints_are_a_stored_format_under_the_tenants_key():
    fingerprints = fingerprints_of(MINT, TAREK) | fingerprints_of(MINT, "K#77/Größe")
    assert hashlib.sha256(b"".join(sorted(fingerprints))).hexdigest()[:16] == "6551604839a395c8"
    assert fingerprints.isdisjoint(fingerprints_of(Mint(b"k" * 32), TAREK))
