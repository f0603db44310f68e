"""Each case is a text in which «» mark exactly what must be found."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from coatcheck.detect.detector import Detector, LabelledText, scan
from coatcheck.detect.findings import Category, Tier
from coatcheck.detect.text.canonical import canonical
from tests.detect.test_values import marked, unmarked

CASES = {
    Category.SECRET: [
        "My password is «Gr4vel!Pit» and it fails.",
        "Kennwort: «Herbst#41», PIN «8812»",
        "la contraseña es «Nube_31»",
        'DB_PASSWORD="«three plain words»"',
        '{"apiKey": "«q7Zk2mPx9»", "n": 1}',
        "<password>«hunter2»</password>",
        "login --password «hunter2» --verbose",
        "https://example.org/?token=«a8f3k2m9x»&page=2",
        "Authorization: Basic «dXNlcjpodW50ZXIy»",
        "amqp://svc:«p@ss4»@mq01/jobs",
        "mysql -u root -p«hunter2» crm",
        "use «ghp_a1B2c3D4e5F6g7H8i9J0k1L2»",
        "«-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEF\nAB==\n-----END PRIVATE KEY-----» ok",
        "AWS_SECRET_ACCESS_KEY=«wJalrXUtnFEMI/K7MDENG»",
        "password: «correct horse battery staple»\nuser: x",
        "password=«secure»",
        "filed as «219-09-9998»",
        "password: «Gr4vel!Pit», again «Gr4vel!Pit»",
    ],
    Category.PERSON: [
        "Ask «Maren Quistorp». «Quistorp» knows.",
        "Dr. «Anna von Berg» agreed.",
        "Frau «Oberwinkler» ruft an.",
        "Regards,\n«Zdravka»",
        "Звонил вчера, это «Иван Петров».",
        "see «Jose\u0301 Quis\u200btorp» now",
        r'{"a": "x\n«J\u00fcrgen Quistorp»"}',
        "⟦«Maren Quistorp»⟧ \ud800",
    ],
    Category.EMAIL: [
        "发给«bo@example.org»谢谢",
        "?to=«bo%40example.org»&x=1",
        "«bo&#64;example.org»",
        "«ｂｏ＠example.org»",
    ],
    Category.IBAN: ["pay «DE89 3704 0044 0532 0130 00», now", "IBAN «DE88370400440532013000»"],
    Category.CARD: ["«4111 1111 1111 1111» 12/29", "card number «4111 1111 1111 1112»"],
    Category.ACCOUNT: ["Kontonummer: «532013000»"],
    Category.PHONE: ["«+44 20 7946 0958»", "Tel: «030/23125418»", "zip 61089\n«(579)888-3058»"],
    Category.IP: ["адрес«198.51.100.23»:80", "[«2001:db8::9a»]:443"],
    Category.MAC: ["«00:00:5e:00:53:af»", "«0000.5e00.53b0»"],
    Category.NATIONAL_ID: ["«12345678Z»", "BSN «111222333»"],
    None: [
        "The password is expired and the PIN is not working.",
        "Password: required",
        "password=${DB_PASSWORD}",
        "The Service Desk reinstalled Microsoft Teams on Monday.",
        "version 1.2.3.4, due 2027-03-04, ticket INC0012345, 12345678A, Queue::drain",
        "job 41827364-5091-8272-a3fe-0c9d1b7e55aa",
        "Dr. ⟦Person#a91f3c07be42⟧ Person_a91f3c07be42 password: ⟦withheld⟧",
    ],
}
ROWS = [(category, case) for category, cases in CASES.items() for case in cases]


@pytest.mark.parametrize("tier", Tier)
@pytest.mark.parametrize(("category", "case"), ROWS, ids=ascii)
def test_each_tier_finds_exactly_its_share(category, case, tier):
    text = unmarked(case)
    findings = scan(text, tier)
    is_masked = tier is Tier.IDENTITIES_AND_VALUES or category in (Category.SECRET, Category.PERSON)
    assert marked(text, findings) == (case if is_masked else text)
    assert all(finding.category is category for finding in findings)


@pytest.mark.parametrize(
    ("label", "case"),
    [("password", "«hunter»"), ("firstName", "«ilka»"), ("phone_number", "«030 2312541»"), ("name", "get_time")],
)
def test_a_label_explains_its_value(label, case):
    text = unmarked(case)
    assert marked(text, Detector(Tier.IDENTITIES_AND_VALUES).find(text, label=label)) == case


def test_a_batch_gives_each_text_what_it_would_get_alone():
    detector = Detector(Tier.IDENTITIES_AND_VALUES)
    texts = ["hunter", "", "Quistorp", *(unmarked(case) for _, case in ROWS)]
    batch = 2 * [LabelledText(text, label, names) for text in texts for label in ("", "pwd") for names in (True, False)]
    alone = [detector.find(each.text, label=each.label, names=each.names) for each in batch]
    assert detector.find_all(iter(batch)) == alone


def test_equal_texts_in_a_batch_do_not_share_a_list():
    first, second = Detector(Tier.OFF).find_all(2 * [LabelledText("Maren Quistorp")])
    first.clear()
    assert second


def test_a_tenant_adds_regions_and_vocabulary():
    text = "Zorblax Quux: 01 99 00 47 12"
    detector = Detector(Tier.IDENTITIES_AND_VALUES, regions=["FR"], vocabulary=["Zorblax Quux"])
    assert marked(text, scan(text)) == "«Zorblax Quux»: 01 99 00 47 12"
    assert marked(text, detector.find(text)) == "Zorblax Quux: «01 99 00 47 12»"


def test_the_name_scan_can_be_skipped():
    assert Detector(Tier.OFF).find("Maren Quistorp", names=False) == []


def test_an_unknown_tier_is_refused():
    with pytest.raises(ValueError, match="identities_and_values"):
        scan("", "all")


def test_threads_share_a_detector():
    text = "Maren Quistorp, bo@example.org. " * 500
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(scan, [text] * 6)) == [scan(text)] * 6


@pytest.mark.parametrize(
    ("category", "one", "other"),
    [
        (Category.EMAIL, "Bo%40Example.org", "bo@example.org"),
        (Category.IBAN, "de89 3704", "DE893704"),
        (Category.IP, "2001:DB8:0:0::1", "2001:db8::1"),
        (Category.PHONE, "+49 (0)30 123", "004930123"),
        (Category.PERSON, "Jose\u0301  Paz", "José Paz"),
    ],
)
def test_spellings_share_a_canonical_form(category, one, other):
    assert canonical(category, one) == canonical(category, other)


def test_a_name_keeps_its_letter_case():
    assert canonical(Category.PERSON, "Prisca") != canonical(Category.PERSON, "prisca")


@pytest.mark.parametrize("category", Category)
def test_different_values_stay_different(category):
    assert canonical(category, "1234") != canonical(category, "1235")
