"""The tier table, cell by cell, and the rules for records under it."""

import json
import re

import pytest

from coatcheck.detect.tenant.directory import Person
from coatcheck.errors import Refusal
from coatcheck.shield.restore.restorer import Restorer
from tests.support.core import mask, sent, shield, values

TIERS = ("off", "identities", "identities_and_values")
PEOPLE = [
    Person("u-17", ("Maren Quistorp",), ("mquistorp",), ("maren@fjordlab.example.org", "mq@home.example.net")),
    Person("u-21", ("Jan Berg",), (), ("jan.berg@fjordlab.example.org",)),
    Person("u-22", ("Jan Berg",), (), ("jan.berg2@fjordlab.example.org",)),
]
DATA_MAP = {
    "incident": {"fields": {"caller": "person", "title": "short", "staff_no": "classified", "disabled": "classified"}},
    "role": {"kind": "configuration", "fields": {"name": "short", "description": "short"}},
    "laptop": {"kind": "asset", "fields": {"imei": "serial"}},
}


def acme(tier="identities_and_values", **more):
    return shield(people=PEOPLE, tier=tier, data_map=DATA_MAP, hidden_terms=["Project Heron"], **more)


def record(table, **fields):
    return {"type": "record", "table": table, "fields": fields}


def fields_of(table, tier="identities_and_values", **fields):
    return mask(record(table, **fields), using=acme(tier)).body["fields"]


H, V, W = "handle", "visible", "withheld"
TABLE = [
    ("My password is {}", "Tr1ckle!Down9", W, W, W),
    ("Kennwort: {}", "Sommer#2026", W, W, W),
    ("mi contraseña es {}", "Lluvia_77", W, W, W),
    ("PIN {}", "4471", W, W, W),
    ("CVV {}", "914", W, W, W),
    ("On file: {}.", "219-09-9999", W, W, W),
    ("use {} for it", "ghp_" + "a1B2c3D4e5F6" * 3, W, W, W),
    ("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----", "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC", W, W, W),
    ("postgres://app:{}@db01:5432/crm", "s3cr3tpw", W, W, W),
    ("Caller {} cannot print.", "Jonas Probewald", H, H, H),
    ("{} cannot print.", "MAREN QUISTORP", H, H, H),
    (record("laptop", ip_address="{}"), "10.1.2.3", H, H, H),
    (record("laptop", mac_address="{}"), "00:00:5e:00:53:af", H, H, H),
    (record("alm_hardware", serialNumber="{}"), "8HX2KL3", H, H, H),
    (record("asset", **{"Asset tag": "{}"}), "P1000479", H, H, H),
    (record("laptop", owner="{}"), "facilities", H, H, H),
    (record("laptop", assigned_to="{}"), "u-17", H, H, H),
    (record("laptop", support_group="{}"), "Network Ops", H, H, H),
    (record("laptop", managed_by_group="{}"), "Service Desk", H, H, H),
    (record("laptop", purchase_cost="{}"), "1,899.00", W, W, W),
    (record("incident", caller="{}"), "Maren Quistorp", V, H, H),
    (record("incident", caller={"name": "Bo Ek", "email": "{}"}), "bo@elsewhere.example", V, H, H),
    ("locked account {} today", "mquistorp", V, H, H),
    ("mail {} today", "maren@fjordlab.example.org", V, H, H),
    (record("incident", disabled="{}"), "yes", V, H, H),
    ([record("incident", staff_no="E-48213"), "badge {} fails"], "E-48213", V, H, H),
    ("budget of {} doubled", "project heron", V, H, H),
    ("mail {} today", "someone@elsewhere.example", V, V, H),
    ("refund {} today", "DE06 1203 9999 0055 5123 45", V, V, H),
    ("IBAN: {}", "DE07 1203 9999 0055 5123 45", V, V, H),
    ("account number {}", "0532013000", V, V, H),
    ("billed {} today", "3712 340099 88771", V, V, H),
    ("card number {}", "4111 1111 1111 1112", V, V, H),
    ("ring {} today", "+44 7700 900412", V, V, H),
    ("Tel: {}", "030/23125418", V, V, H),
    ("from {} today", "198.51.100.23", V, V, H),
    ("from {} today", "2001:db8:4f::9a:12", V, V, H),
    ("NIC {} today", "00-00-5E-00-53-AF", V, V, H),
    ("su documento {} caduca", "12345678Z", V, V, H),
    (record("laptop", host_name="{}"), "FRA-LT-0442", V, V, V),
    (record("laptop", model="{}"), "Latitude 7440", V, V, V),
    (record("laptop", manufacturer="{}"), "Hewlett Packard", V, V, V),
    (record("laptop", status="{}"), "In Use", V, V, V),
    ("serial {} is late", "8HX2KL3", V, V, V),
    ("due {}", "2027-03-04", V, V, V),
    ("build {}", "10.0.19045.3803", V, V, V),
    ("see {}", "INC0012345", V, V, V),
    ("job {}", "41827364-5091-8272-a3fe-0c9d1b7e55aa", V, V, V),
]


@pytest.mark.parametrize(
    ("template", "value", "tier", "expected"),
    [(template, value, *cell) for template, value, *cells in TABLE for cell in zip(TIERS, cells, strict=True)],
)
def test_the_tier_table(template, value, tier, expected):
    masked = mask(json.loads(json.dumps(template).replace("{}", value)), using=acme(tier))
    outcome = V if value in sent(masked) else W if "⟦withheld⟧" in sent(masked) else H
    assert outcome == expected
    assert bool(masked.claims) == (expected == H) or expected == V


def test_a_directory_person_has_one_hash_and_each_form_restores_as_itself():
    text = "Maren Quistorp (mquistorp, maren@fjordlab.example.org, mq@home.example.net)"
    masked = mask(text, using=acme())
    labels, hashes = zip(*re.findall(r"⟦(\w+)#(\w+)⟧", masked.body), strict=True)
    assert labels == ("Person", "User", "Email", "Email")
    assert hashes[0] == hashes[1] == hashes[2] != hashes[3]
    assert Restorer(values(masked))(masked.body) == text


@pytest.mark.parametrize("pointer", ["u-17", "Quistorp, Maren", " maren quistorp "])
def test_a_field_points_at_the_same_person_as_free_text(pointer):
    masked = fields_of("incident", caller=pointer, notes="Maren Quistorp")
    assert masked["caller"] == masked["notes"]


def test_a_pointer_by_id_restores_as_the_name():
    assert list(values(mask(record("incident", caller="u-17"), using=acme())).values()) == ["Maren Quistorp"]


def test_two_people_of_one_name_are_never_confused():
    first, second = (fields_of("incident", caller={"id": id, "name": "Jan Berg"})["caller"] for id in ("u-21", "u-22"))
    assert len({first["name"], second["name"], mask("Jan Berg", using=acme()).body}) == 3


def test_a_pointer_in_mail_form_is_a_name_and_an_address():
    masked = fields_of("incident", caller='"Bo Ek" <bo@elsewhere.example>; x@elsewhere.example', tier="identities")
    assert re.fullmatch(r'"⟦Person#\w+⟧" <⟦Email#\w+⟧>; ⟦Email#\w+⟧', masked["caller"])


def test_an_identifier_is_masked_elsewhere_and_a_yes_is_not():
    masked = fields_of("incident", staff_no=48213977, disabled="yes", notes="yes, badge 48213977 fails")
    assert masked["notes"] == f"yes, badge {masked['staff_no']} fails"


@pytest.mark.parametrize("tier", TIERS)
@pytest.mark.parametrize(
    ("field", "value", "again"),
    [
        ("serial", "8HX2KL3", "8hx2kl3"),
        ("serial", "8HX2-KL3, 9JY3LM4", "8HX2KL3"),
        ("asset_tag", "P-1000479", "P 1000479"),
        ("asset_tag", 4711, "4711"),
        ("ip", "10.1.2.3/24 10.1.2.4", "10.1.2.3"),
        ("mac", "00:00:5e:00:53:af", "0000.5E00.53AF"),
        ("support_group", "Nightwatch East", "nightwatch east"),
        *(("cost", 1299, again) for again in ("1299", "1,299.00", "1.299,00", "1 299", "1'299")),
        *(("cost", value, "1299.5") for value in ("$1,299.50", "1.299,50 €", "USD;1299.5000", "SEK 1 299,50", 1299.5)),
        ("cost", "12.50", "12,50"),
    ],
)
def test_an_asset_field_is_masked_where_the_request_repeats_it(tier, field, value, again):
    body = [record("laptop", **{field: value}, notes=f"has {again}, they say"), f"Why {again}?"]
    laptop, question = mask(body, using=acme(tier)).body
    stand_in = "⟦withheld⟧" if field == "cost" else r"⟦\w+#\w+⟧"
    assert re.fullmatch(f"has {stand_in}, they say", laptop["fields"]["notes"])
    assert re.fullmatch(rf"Why {stand_in}\?", question)


def test_a_repeat_has_the_fields_handle_on_the_tiers_that_mask_the_field():
    fields = {"disabled": "diabetes", "notes": "Has diabetes."}
    masked = fields_of("incident", "identities", **fields)
    assert masked["notes"] == f"Has {masked['disabled']}."
    assert fields_of("incident", "off", **fields) == fields


def test_a_long_classified_text_is_masked_where_it_is_quoted():
    text = "on leave since the spring, " + " and ".join(f"treated for thing{number}" for number in range(20))
    assert re.fullmatch(r"Note: ⟦Field#\w+⟧\.", fields_of("incident", disabled=text, notes=f"Note: {text}.")["notes"])


def test_a_common_number_is_the_cost_only_where_it_is_called_money():
    notes = "error {} on build 1.500.2; cost {}, or ${}, or {}EUR"
    masked = fields_of("laptop", cost=500, notes=notes.format(*[500] * 4))
    assert masked["notes"] == notes.format(500, *["⟦withheld⟧"] * 3)


@pytest.mark.parametrize("value", ["yes", "N/A", "unknown", "none", "0", 12, "-", "active", "the", 2024, True])
@pytest.mark.parametrize(("table", "field"), [("incident", "disabled"), ("laptop", "serial"), ("laptop", "cost")])
def test_a_trivial_value_spoils_no_text(table, field, value):
    notes = f"It says {value} on the screen."
    assert fields_of(table, **{field: value}, notes=notes)["notes"] == notes


def test_a_secret_in_a_classified_field_is_not_stored():
    masked = mask(record("incident", disabled="since May, password: Tr1ckle!Down9"), using=acme())
    assert "Tr1ckle" not in sent(masked) + str(values(masked))


def test_short_fields_skip_the_name_scan_only_in_configuration():
    team = "Tomas Okwuosa's team"
    role = fields_of("role", name=team, description=team, unmapped=team)
    assert role["name"] == team
    scanned = [role["description"], role["unmapped"], fields_of("incident", title=team), fields_of("other", name=team)]
    assert "Okwuosa" not in str(scanned)
    assert fields_of("role", name="x@elsewhere.example")["name"].startswith("⟦Email#")


def test_the_tenants_vocabulary_stays_readable():
    assert mask("Ask Zorbek Flintar", using=acme(vocabulary=["Zorbek Flintar"])).body == "Ask Zorbek Flintar"
    assert "Zorbek" not in mask("Ask Zorbek Flintar", using=acme()).body


@pytest.mark.parametrize("as_text", [False, True])
def test_a_record_in_a_tool_result_reaches_the_provider_as_text(as_text):
    laptop = record("laptop", imei="490154203237518", model="X1")
    body = {"messages": [{"role": "tool", "tool_call_id": "c", "content": json.dumps(laptop) if as_text else [laptop]}]}
    masked = mask(body, "openai.chat", using=acme("off"))
    content = masked.body["messages"][0]["content"]
    seen = json.loads(content if as_text else content[0]["text"])
    assert seen == {"table": "laptop", "fields": {"imei": f"⟦{masked.claims[0].handle.id}⟧", "model": "X1"}}
    assert mask(masked.body, "openai.chat", using=acme("off"), known=values(masked)).body == masked.body


def test_a_malformed_record_is_refused():
    with pytest.raises(Refusal, match="`fields` as an object"):
        mask({"messages": [{"content": [{"type": "record", "table": "laptop", "fields": [1]}]}]}, "openai.chat")


def test_a_restored_value_gets_its_handle_again_when_it_returns():
    body_for = {
        "role": "user",
        "content": [record("laptop", serial="8HX2KL3"), record("incident", disabled="diabetes")],
    }
    replayed = {"role": "assistant", "content": "8HX2KL3 is for diabetes, yes."}
    masked = mask({"messages": [body_for, replayed]}, "openai.chat", using=acme())
    serial, diagnosis = (f"⟦{claim.handle.id}⟧" for claim in masked.claims)
    assert masked.body["messages"][1]["content"] == f"{serial} is for {diagnosis}, yes."
