import pytest

from coatcheck.errors import CoatcheckError
from coatcheck.imports.data_maps import read_data_map
from coatcheck.imports.formats.documents import format_of
from coatcheck.imports.phrases import read_phrases
from coatcheck.imports.results import Unreadable
from coatcheck.imports.whole_change import read_change


def terms(text, suffix, **options):
    return read_phrases(text, format_of(text, suffix), "hidden_terms", **options).change.hidden_terms


def data_map(text):
    return read_data_map(text, format_of(text, "")).change.model_dump(mode="json", exclude_unset=True)["data_map"]


@pytest.mark.parametrize(
    ("text", "suffix"),
    [
        ("# Deals\r\n Falcon \r\n\r\nHale, Dorr\r\nFalcon", ".txt"),
        ('Falcon\n"Hale, Dorr"\n', ".csv"),
        ("Falcon;;\nHale, Dorr;;\n", ".csv"),
        ("Deals\n\nTerm\nFalcon\nHale, Dorr\n", ".csv"),
        ("Nr;Begriff\n1;Falcon\n2;Hale, Dorr\n", ""),
        ('["Falcon", "Hale, Dorr"]', ""),
        ("**Falcon**\n<b>Hale, Dorr</b>\n", ".txt"),
        ('[{"term": "Falcon"}, {"term": "Hale, Dorr"}]', ".json"),
        ('vocabulary = ["Service Desk"]\nhidden_terms = ["Falcon", "Hale, Dorr"]', ""),
    ],
)
def test_phrases_in_each_form(text, suffix):
    assert terms(text, suffix) == ["Falcon", "Hale, Dorr"]


def test_a_heading_further_down_is_a_phrase():
    assert terms("Falcon\nTerm\nOsprey\n", ".csv") == ["Falcon", "Term", "Osprey"]


@pytest.mark.parametrize(
    ("text", "suffix", "message"),
    [
        ("Falcon,deal\nOsprey,deal\n", ".csv", "row 1: has several cells"),
        ("Falcon\n" + "x" * 301, ".txt", "line 2: is longer"),
        ("```\nFalcon\n```", "", "Markdown"),
        ('{"vocabulary": ["Service Desk"]}', "", "holds no phrases"),
        ("Falcon\nProjekt M?we\n", ".txt", "line 2: has lost a letter"),
        ("term\n?bernahme\n", ".csv", "row 2: has lost a letter"),
        ('["Falcon", "????"]', "", "item 2: has lost a letter"),
        ("term\n#REF!\n", ".csv", "row 2: holds a spreadsheet's error"),
        ("", "", "holds no phrases"),
    ],
)
def test_unclear_phrases_are_refused(text, suffix, message):
    with pytest.raises(Unreadable, match=message):
        terms(text, suffix, replace=True)


@pytest.mark.parametrize(
    "pattern",
    [r"EMP-\d{6}", r"\bdeal\b", r"acme\.example", "INV[0-9]+", "deal.*", "(?i)deal", "^deal$", "deal (a|b)", "EMP-*",
     "falcon*", "*.acme.example", "EMP-####", "EMP-??????", "EMP-%"],
)  # fmt: skip
def test_a_pattern_is_no_hidden_term(pattern):
    with pytest.raises(Unreadable, match="line 2: looks like a pattern") as fault:
        terms(f"Falcon\n{pattern}\n", ".txt")
    assert pattern not in str(fault.value)


def test_terms_may_hold_punctuation():
    real = ["C++", "C#", "Project (X)", "Plan [B]", "E*TRADE", "M*A*S*H", "A*", "Yahoo!", ".NET", "Disney+", "$ACME"]
    real += [r"CORP\dsmith", r"\\files\board", "wiki.acme.example/view?page=7", "Series-X", "50%", "Who Knows?"]
    assert terms("\n".join(real), ".txt") == real


def test_a_last_question_mark_loads_with_a_warning():
    [warning] = read_data_map(
        "table,field,class\nhr,Approved?,short\nhr,Nationalit?,classified\n", "csv"
    ).remarks.warnings
    assert warning.startswith("In row 2, and perhaps later: a question mark")


def test_a_list_can_be_emptied_on_purpose():
    assert terms("[]\n", "", replace=True) == []


@pytest.mark.parametrize(
    "text",
    [
        "Tabelle;Art;Feld;Klasse\nlaptop;Asset;;\nｌaptop;;tag;Asset Tag\n",
        '[laptop]\nkind = "asset"\nfields = { tag = "asset_tag" }',
        '{"data_map": {"laptop": {"kind": "asset", "fields": {"tag": "asset_tag"}}}}',
        '[{"table": "laptop", "kind": "asset", "field": "tag", "class": "asset_tag"}]',
    ],
)
def test_a_data_map_in_each_form(text):
    assert data_map(text) == {"laptop": {"kind": "asset", "fields": {"tag": "asset_tag"}}}


def test_a_kind_that_is_not_given_stays_unset():
    assert data_map("table,field,class\nlaptop,tag,serial\n") == {"laptop": {"fields": {"tag": "serial"}}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("table,field,class\nhr,number,Pasport\n", "row 2: unknown field class; the choices are text, short"),
        ("table,kind\nhr,Pasport\n", "row 2: unknown table kind; the choices are work, configuration, asset"),
        ('[hr.fields]\nnumber = "Pasport"', "table hr, field number: unknown field class"),
        ("table,field,class\nhr,a_b,ip\nHR,AB,mac\n", "row 3: gives a field another class than row 2"),
        ("table,field,class\nhr,Pasportgr??e,classified\n", "row 2: a name has lost a letter"),
        ("table,field,class\n???,number,classified\n", "row 2: a name has lost a letter"),
        ('[hr.fields]\n"Pasport\ufffd" = "classified"', "table hr, field no. 1: a name has lost a letter"),
        ("table,field,class\nhr,number,\n", "row 2: no field class"),
    ],
)
def test_a_faulty_data_map_is_refused(text, message):
    with pytest.raises(Unreadable, match=message) as fault:
        data_map(text)
    assert "Pasport" not in str(fault.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"tier": "off"}', "tier: unknown name"),
        ('{"phone_regions": ["Germany"]}', "two-letter"),
        ('{"people": [{"id": 1, "names": ["Jan Berg"]}, {"id": 1, "names": ["Ana Ruiz"]}]}', "another person"),
    ],
)
def test_a_faulty_change_is_refused(text, message):
    with pytest.raises(CoatcheckError, match=message):
        read_change(text, "json")
