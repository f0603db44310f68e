"""What one turn does to the next: values that come back changed, spellings, and answers to questions."""

import json
import re

import pytest

from coatcheck.detect.tenant.directory import Person
from coatcheck.errors import Refusal
from coatcheck.shield.restore.restorer import Restorer
from tests.support.core import mask, restore, sent, shield, values

PEOPLE = [Person("u-17", ("Maren Lindqvar", "Maren Quistorp"), ("mquistorp",))]
DATA_MAP = {"case": {"fields": {"diagnosis": "classified"}}}


def tenant():
    return shield(people=PEOPLE, data_map=DATA_MAP, hidden_terms=["Project Falcon"])


def record(table, **fields):
    return [{"type": "record", "table": table, "fields": fields}]


def chat(*turns):
    """The user speaks first."""
    messages = [{"role": ("user", "assistant")[at % 2], "content": turn} for at, turn in enumerate(turns)]
    return mask({"messages": messages}, "openai.chat", using=tenant())


def contents(masked):
    return [message["content"] for message in masked.body["messages"]]


@pytest.mark.parametrize(
    ("question", "reply"),
    [
        ("Herr Okwuosa hat angerufen.", "{}s Laptop ist kaputt."),
        ("Ilka Brandvold hat angerufen.", "{}s Laptop ist kaputt."),
        ("Maren Lindqvar hat angerufen.", "{}s Laptop ist kaputt."),
        ("Lindqvar hat angerufen.", "Das ist {}s Laptop."),
        ("Hallo Ilka, danke.", "Das ist {}s Konto."),
        ("user: mquistorp", "Nimm {}2."),
        (record("case", diagnosis="Depression"), "Es besteht {}sverdacht."),
        (record("case", diagnosis="MS"), "The diagnosis is {}."),
        (record("case", diagnosis="A+"), "The group is {}."),
        (record("case", diagnosis="糖尿病"), "2型{}HbA1c"),
        (record("asset", serial="9ZX2KL3"), "Quote SN{}."),
    ],
)
def test_a_value_that_the_model_built_into_a_word_gets_its_handle_again(question, reply):
    first = chat(question)
    [handle] = values(first)
    said = reply.format(f"⟦{handle}⟧")
    assert contents(chat(question, Restorer(values(first))(said))) == [*contents(first), said]


def test_a_name_that_only_looks_like_a_possessive_keeps_its_own_handle():
    first = chat(question := "Herr Wuokgar und Herr Wuokgars.")
    assert contents(chat(question, question)) == contents(first) * 2


@pytest.mark.parametrize("order", [1, -1])
def test_two_values_side_by_side_keep_their_handles(order):
    question = [*record("case", diagnosis="Hodgkin lymphoma, Stage Four"), {"type": "text", "text": "Ilka Brandvold"}]
    first = chat(question)
    said = " ".join(f"⟦{handle}⟧" for handle in list(values(first))[::order])
    assert contents(chat(question, Restorer(values(first))(said))) == [*contents(first), said]


def test_an_ordinary_word_is_not_sought_inside_others():
    assert contents(chat(record("asset", support_group="Network"), "Networking is fine."))[1] == "Networking is fine."


def test_a_short_value_is_not_sought_inside_words_nor_a_number_inside_numbers():
    question = [*record("case", diagnosis="Ann"), *record("asset", serial="4820771")]
    assert contents(chat(question, "Announce build 148207719."))[1] == "Announce build 148207719."


@pytest.mark.parametrize(
    "text", ["Das ist Lindqvars Laptop.", "Herr Wuokgar sagt, das sei Wuokgars Laptop.", "Project Falcons Budget"]
)
def test_a_possessive_gives_nobody_away(text):
    masked = mask(text, using=tenant())
    assert not re.search("Lindqvar|Wuokgar|Falcon", masked.body)
    assert restore(masked) == text


@pytest.mark.parametrize(
    "text",
    [
        "See /cv/Maren_Lindqvar_CV.pdf and https://wiki.example/u/maren-lindqvar, by Maren Lindqvar.",
        "Maren Lindqvar needs https://files.example/Maren%20Lindqvar/cv.pdf",
        "lindqvar+x@b.example is at https://x.example/?u=lindqvar%2Bx%40b.example",
    ],
)
def test_a_value_in_a_path_or_link_comes_back_as_written(text):
    masked = mask(text, using=tenant())
    assert "lindqvar" not in masked.body.lower()
    assert restore(masked) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<b>lena&#64;b.example.org</b>, so mail lena@b.example.org", "lena@b.example.org"),
        ("Maren Quistorp got married. She is now Maren Lindqvar.", "Maren Lindqvar"),
    ],
)
def test_of_two_spellings_a_tool_gets_the_usable_one(text, expected):
    assert list(values(mask(text, using=tenant())).values()) == [expected]


def test_the_table_holds_a_value_without_its_escapes():
    masked = mask(text := "https://x.example/?m=lena%40b.example.org")
    [claim] = masked.claims
    assert (shield().mint.value(claim.handle.id, claim.entry), claim.unusual) == ("lena@b.example.org", True)
    assert restore(masked) == text


@pytest.mark.parametrize(
    ("question", "answer", "is_withheld"),
    [
        ("What is your password?", "Tulip4471x", True),
        ("Wie lautet Ihr Passwort?", "xK9$mq2Lp\n", True),
        ("Send me the password, and I will try it on that account.", "xK9$mq2Lp", True),
        ("Which account needs a new password?", "jsmith42", False),
        ("Did you change your password?", "Yesterday", False),
        ("Which ticket is about your password?", "INC0012345", False),
        ("What is your PIN?", "4711", True),
        ("Please enter your API key:", "k9fJ2mQ7xR4t", True),
        ("Which system rejects the password?", "Office365", False),
        ("Which error do you get when you enter the password?", "0x8007052e", False),
        ("How to reset your password?", "Office365", False),
        ("What is the build?", "Tulip4471x", False),
    ],
)
def test_a_password_that_answers_a_question_is_withheld(question, answer, is_withheld):
    assert contents(chat("I cannot sign in.", question, answer))[2].strip() == ("⟦withheld⟧" if is_withheld else answer)


def test_only_the_secret_in_an_answer_is_withheld_and_stays_so():
    masked = chat("Help.", "What is your password?", "it's Tulip-4471-x.", "Thanks.", "Does Tulip-4471-x work for you?")
    assert contents(masked)[2::2] == ["it's ⟦withheld⟧.", "Does ⟦withheld⟧ work for you?"]


def test_names_and_settings_may_stand_between_question_and_answer():
    question = {"role": "assistant", "content": "What is your password?", "name": "bot", "phase": "final_answer"}
    answer = {"role": "user", "name": "bob", "content": "Tulip-4471-x"}
    assert "Tulip" not in sent(mask({"messages": [question, answer]}, "openai.chat"))


def test_a_password_in_the_part_after_its_label_is_withheld():
    assert "xK9" not in sent(chat([{"type": "text", "text": text} for text in ("Password:", "xK9mq2Lp")]))


def tool_result(text):
    return mask({"messages": [{"role": "tool", "tool_call_id": "c", "content": text}]}, "openai.chat", using=tenant())


def test_a_malformed_record_in_a_tool_result_is_refused_but_an_avro_schema_is_not():
    with pytest.raises(Refusal, match="a record needs"):
        tool_result(json.dumps({"type": "record", "table": "case", "fields": [{"diagnosis": "gout"}]}))
    schema = json.dumps({"type": "record", "name": "case", "fields": [{"name": "diagnosis", "type": "string"}]})
    assert contents(tool_result(schema)) == [schema]


def test_a_record_after_a_byte_order_mark_is_a_record():
    assert "gout" not in sent(tool_result("\ufeff" + json.dumps(record("case", diagnosis="gout"))))


@pytest.mark.parametrize(
    "table",
    [
        {"columns": ["user", "password"], "rows": [["bob", "tulip"]]},
        [["user", "password"], ["bob", "tulip"]],
        {"user": {"0": "bob"}, "password": {"0": "tulip"}},
    ],
)
def test_a_table_in_json_is_read_by_its_columns(table):
    assert contents(tool_result(text := json.dumps(table))) == [text.replace("tulip", "⟦withheld⟧")]


def test_a_heading_that_says_nothing_leaves_the_outer_label_in_force():
    assert not re.search("aster|tulip", sent(tool_result(json.dumps({"passwords": [["aster"], ["tulip"]]}))))


def test_a_name_and_an_address_in_csv_are_two_values():
    assert list(values(tool_result("Maren Lindqvar,maren@b.example")).values()) == ["Maren Lindqvar", "maren@b.example"]


@pytest.mark.parametrize("colour", ["\x1b[1;31m", "\\u001b[31m", "\\x1b[31m", "\\033[1m"])
@pytest.mark.parametrize("value", ["Maren Lindqvar", "mquistorp", "4111 1111 1111 1111", "lena@b.example"])
def test_colours_hide_nothing(colour, value):
    assert list(values(tool_result(f"found {colour}{value}\x1b[0m")).values()) == [value]


@pytest.mark.parametrize("text", [repr("Maren\xa0Lindqvar"), repr("José García López".encode())])
def test_pythons_escapes_hide_nothing(text):
    assert re.fullmatch("b?'⟦Person#[0-9a-f]{12}⟧'", contents(tool_result(text))[0])


def test_records_in_json_lines_are_records_and_unreadable_ones_are_refused():
    [row] = record("case", diagnosis="gout")
    lines = contents(tool_result(f'{json.dumps(row)}\r\n{{"count": 1}}\n'))[0]
    assert re.fullmatch(r'.*"diagnosis": "⟦Field#\w+⟧"}}\n\{"count": 1}\n', lines)
    for unreadable in (repr(row), json.dumps([row, row], indent=1)[:-9]):
        with pytest.raises(Refusal, match="whole JSON"):
            tool_result(unreadable)
