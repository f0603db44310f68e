import random
import sys
import threading
import tracemalloc

import pytest

from coatcheck.detect.detector import Detector
from coatcheck.detect.findings import Category, Tier
from coatcheck.detect.repeats import Repeats
from coatcheck.detect.tenant.directory import Directory, Person

PEOPLE = [
    Person(
        "ilka",
        ("Ilka Brandvold", "Ilka Sandvik"),
        ("ibrandvold", "ilka.brandvold"),
        ("ib@lab.example", "x1@lab.example"),
    ),
    Person("tomas", ("Okwuosa, Tomas (Sales)",), ("CORP\\tokwuosa",), ("desk7@lab.example",)),
    Person("jurgen", ("Dr. Jürgen Weißmüller",), ("j.weiss",)),
    Person("soren", ("Soeren Łukaszewicz",)),
    Person("maria", ("María José García López",)),
    Person("anna", ("Anna Quistorp-Lindqvist",)),
    Person("ludwig", ("Ludwig van Probewald",)),
    Person("pat", ("Pat O'Featherly",), ("thomas",)),
    Person("will", ("Will Long",), ("mark", "it")),
    Person("jan-1", ("Jan Hovrik",), ("jhovrik",)),
    Person("jan-2", ("Jan Hovrik",), ("jhovrik2",)),
    Person("mt", ("Martin Oskar",)),
    Person("tm", ("Oskar Martin",)),
    Person("tb", ("Tomas Brandvold",)),
    Person("wei", ("王伟",)),
    Person("olga", ("Ольга Зайцева",)),
]


@pytest.fixture
def directory():
    directory = Directory()
    directory.add(PEOPLE)
    return directory


@pytest.fixture
def found(directory):
    def found(text, tier=Tier.IDENTITIES, vocabulary=(), **options):
        findings = Detector(tier, directory=directory, vocabulary=vocabulary).find(text, **options)
        return [(text[found.start : found.end], found.category, found.person_id) for found in findings]

    return found


@pytest.mark.parametrize("tier", Tier)
@pytest.mark.parametrize(
    ("name", "person_id"),
    [
        ("Ilka Brandvold", "ilka"),
        ("ilka brandvold", "ilka"),
        ("ILKA BRANDVOLD", "ilka"),
        ("Ilka Sandvik", "ilka"),
        ("Brandvold, Ilka", "ilka"),
        ("brandvold,ilka", "ilka"),
        ("brandvold\\, ilka", "ilka"),
        ("BRANDVOLD Ilka", "ilka"),
        ("Brandvold, Ilka M.", "ilka"),
        ("Ilka M. Brandvold", "ilka"),
        ("ilka\r\n> brandvold", "ilka"),
        ("ilka_brandvold", None),
        ("Ilka%20Brandvold", "ilka"),
        ("Ｉｌｋａ Brand\u200bvold", "ilka"),
        ("tomas okwuosa", "tomas"),
        ("jurgen weissmuller", "jurgen"),
        ("JUERGEN WEISSMUELLER", "jurgen"),
        ("Ju\u0308rgen Weißmu\u0308ller", "jurgen"),
        ("søren lukaszewicz", "soren"),
        ("maria jose garcia lopez", "maria"),
        ("María J. García López", "maria"),
        ("García López, María José", "maria"),
        ("garcia lopez, maria", "maria"),
        ("anna quistorp lindqvist", "anna"),
        ("van Probewald, Ludwig", "ludwig"),
        ("Probewald, Ludwig van", "ludwig"),
        ("pat o’featherly", "pat"),
        ("pat ofeatherly", "pat"),
        ("will long", "will"),
        ("Martin Oskar", "mt"),
        ("Oskar Martin", "tm"),
        ("Oskar, Martin", "mt"),
        ("王伟", "wei"),
        ("ольга зайцева", "olga"),
        # These are masked whole, but are not known to be one person's.
        ("jan hovrik", None),
        ("Brandvold", None),
        ("OKWUOSA", None),
        ("anna quistorp", None),
        ("maria garcia", None),
        ("María T. García López", None),
        ("ilka quorra brandvold", None),
        ('ilka "ike" brandvold', None),
        ("ilka brandvolds", None),
        ("ilka brandvold-smith", None),
        ("eva-ilka brandvold", None),
        ("Sunniva Ilka Brandvold", None),
        ("Mark Ilka Brandvold", None),
    ],
)
def test_a_name_is_found_on_every_tier(found, tier, name, person_id):
    assert found(f"we asked {name} about that", tier) == [(name, Category.PERSON, person_id)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ilka brandvold's laptop", [("ilka brandvold", "ilka")]),
        ("请发给王伟和ilka brandvold谢谢", [("王伟", "wei"), ("ilka brandvold", "ilka")]),
        ("Ilka Brandvold, Tomas Okwuosa", [("Ilka Brandvold", "ilka"), ("Tomas Okwuosa", "tomas")]),
        ("Ilka Brandvold Tomas Okwuosa", [("Ilka Brandvold", "ilka"), ("Tomas Okwuosa", "tomas")]),
        ("Brandvold, Ilka; Okwuosa, Tomas", [("Brandvold, Ilka", "ilka"), ("Okwuosa, Tomas", "tomas")]),
        ("Dr. Jürgen Weißmüller", [("Jürgen Weißmüller", "jurgen")]),
        ("Ilka Brandvold Printer", [("Ilka Brandvold", "ilka"), ("Printer", None)]),
        ("how long will it take? It will be long. Long ago", []),
    ],
)
def test_names_among_other_words(found, text, expected):
    assert [(value, person_id) for value, _, person_id in found(text)] == expected


def test_a_name_beats_the_vocabulary(found):
    assert found("ask Will Long", vocabulary=["Will Long"]) == [("Will Long", Category.PERSON, "will")]


def test_the_name_scan_can_be_skipped(found):
    assert found("Ilka Brandvold, ibrandvold", names=False) == [("ibrandvold", Category.USER, "ilka")]


@pytest.mark.parametrize("tier", [Tier.IDENTITIES, Tier.IDENTITIES_AND_VALUES])
@pytest.mark.parametrize(
    ("text", "value", "category", "person_id"),
    [
        ("ask IBrandvold.", "IBrandvold", Category.USER, "ilka"),
        ("/home/ibrandvold/notes", "ibrandvold", Category.USER, "ilka"),
        ("on ibrandvold-laptop", "ibrandvold", Category.USER, "ilka"),
        ("ask ilka.brandvold", "ilka.brandvold", Category.USER, None),
        ("as CORP\\tokwuosa", "tokwuosa", Category.USER, "tomas"),
        ("C:\\Users\\tokwuosa\\Desktop", "tokwuosa", Category.USER, "tomas"),
        ("ask @j.weiss", "j.weiss", Category.USER, "jurgen"),
        ("ask j.weiss.2", "j.weiss", Category.USER, None),
        ("ask jhovrik2", "jhovrik2", Category.USER, "jan-2"),
        ("ask @mark", "mark", Category.USER, "will"),
        ("CORP\\mark", "mark", Category.USER, "will"),
        ("user=mark failed", "mark", Category.USER, "will"),
        ('{"login": "it"}', "it", Category.USER, None),
        ("failed for user mark", "mark", Category.USER, "will"),
        ("I logged in as mark", "mark", Category.USER, "will"),
        ("ssh mark@build7", "mark", Category.USER, "will"),
        ("user: thomas", "thomas", Category.USER, "pat"),
        ("ask thomas", "thomas", Category.USER, None),
        ("mail IB@lab.example.", "IB@lab.example", Category.EMAIL, "ilka"),
        ("mail x1@lab.example", "x1@lab.example", Category.EMAIL, None),
        ("mail desk7+news@lab.example", "desk7+news@lab.example", Category.EMAIL, None),
        ("to-desk7@lab.example.Thanks", "to-desk7@lab.example.Thanks", Category.EMAIL, None),
        ("mail ilka.brandvold@other.example", "ilka.brandvold@other.example", Category.EMAIL, None),
        ("mail old-ibrandvold@other.example", "old-ibrandvold@other.example", Category.EMAIL, None),
    ],
)
def test_accounts_are_found_on_the_upper_tiers(found, tier, text, value, category, person_id):
    assert found(text, tier) == [(value, category, person_id)]


def test_accounts_are_visible_on_the_lowest_tier(found):
    assert found("ibrandvold, ilka.brandvold, ib@lab.example, CORP\\tokwuosa", Tier.OFF) == []


@pytest.mark.parametrize("text", ["please mark it as done", "User: it broke", "xibrandvold", "me@it.example"])
def test_near_misses_stay(found, text):
    assert found(text) == []


def test_a_field_name_is_evidence(found):
    assert found("mark", label="userName") == [("mark", Category.USER, "will")]
    assert found("mark", label="action") == []


@pytest.mark.parametrize(
    ("value", "person_id"),
    [
        ("ilka", "ilka"),
        ("ILKA", None),
        (" brandvold, ILKA ", "ilka"),
        ("Okwuosa, Tomas (Sales)", "tomas"),
        ("Juergen Weissmueller", "jurgen"),
        ("Dr. Jürgen Weißmüller", "jurgen"),
        ("X1@lab.example", "ilka"),
        ("corp\\TOKWUOSA", "tomas"),
        ("tokwuosa", "tomas"),
        ("Jan Hovrik", None),
        ("Brandvold", None),
        ("Ilka Brandvold and co", None),
        ("", None),
    ],
)
def test_identify(directory, value, person_id):
    assert directory.identify(value) == person_id


def test_an_update_keeps_earlier_forms_as_aliases(directory, found):
    directory.add([*PEOPLE, Person("ilka", ("Ilka Nyström",), ("inystrom",))])
    assert len(directory) == len(PEOPLE)
    assert directory.current("ilka", Category.PERSON) == "Ilka Nyström"
    assert directory.current("ilka", Category.EMAIL) == "ib@lab.example"
    assert directory.current("wei", Category.USER) is directory.current("nobody", Category.PERSON) is None
    text = "ilka nystrom; ilka brandvold; inystrom; ibrandvold"
    assert [person_id for _, _, person_id in found(text)] == ["ilka", "ilka", "ilka", None]


def test_a_shortened_name_that_is_also_anothers_has_no_owner(directory, found):
    directory.add([Person("other", ("Ilka Marie Brandvold",))])
    assert [person_id for _, _, person_id in found("Ilka Brandvold or Ilka M. Brandvold")] == [None, "other"]


def test_spread_keeps_ids_and_gives_none_to_a_part(directory):
    detector = Detector(Tier.IDENTITIES, directory=directory)
    texts = ["Will Long, Ilka Brandvold", "Ｉlka Brandvold", "ask Long"]
    repeats = Repeats([("Will Long", Category.PERSON), ("Ilka Brandvold", Category.PERSON)])
    propagated = [detector.with_repeats(text, detector.find(text), repeats) for text in texts]
    assert [[finding.person_id for finding in findings] for findings in propagated] == [
        ["will", "ilka"],
        ["ilka"],
        [None],
    ]


def invented(pick, count):
    def word():
        return "".join(pick.choices(["ka", "lö", "mi", "ré", "su", "tü", "vo", "zeß"], k=5)).capitalize()

    return [Person(f"p{n}", (f"{word()} {word()}",), (f"usr{n}",), (f"m{n}@lab.example",)) for n in range(count)]


@pytest.mark.parametrize("seed", range(5))
def test_every_mention_is_found_and_has_its_own_id(seed):
    pick, directory = random.Random(seed), Directory()
    directory.add(people := invented(pick, 200))
    text, expected = "", []
    for person in pick.choices(people, k=300):
        given, family = person.names[0].split()
        forms = [f"{given} {family}", f"{family}, {given}", f"{given}\n{family}", *person.usernames, *person.emails]
        mention = pick.choice([str, str.lower, str.upper])(pick.choice(forms))
        text += pick.choice([" and ", "; ", " 🙂 ", "请", ".\n\n", " or (", " the the  "])
        expected.append((len(text), len(text := text + mention), person.id))
    findings = Detector(Tier.IDENTITIES, directory=directory).find(text)
    assert [(*found.span, found.person_id) for found in findings] == expected


def test_no_search_misses_anyone_while_people_are_added(directory):
    detector = Detector(Tier.IDENTITIES, directory=directory)
    detector.find("Warm Up a@b.example")
    adding = threading.Thread(target=directory.add, args=(invented(random.Random(1), 2000),))
    interval, seen = sys.getswitchinterval(), set()
    sys.setswitchinterval(1e-5)
    try:
        adding.start()
        while adding.is_alive() or not seen:
            seen.add(tuple(found.person_id for found in detector.find("will long; tokwuosa; ib@lab.example")))
    finally:
        sys.setswitchinterval(interval)
        adding.join()
    assert seen == {("will", "tomas", "ilka")}


def test_an_empty_directory_is_small():
    tracemalloc.start()
    directories = [Directory() for _ in range(100)]
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert size / len(directories) < 2000
