import json

import pytest

from coatcheck.imports.directory.columns import chosen_roles
from coatcheck.imports.directory.people import read_directory
from coatcheck.imports.formats.documents import format_of
from coatcheck.imports.results import Unreadable

MAIL = "ilka@acme.example"
ROW = f"7,Ilka Brandvold,{MAIL}\n"


def read(text, **options):
    return read_directory(text, format_of(text, ""), **options)


def forms(text, **options):
    return [(it.id, it.names, it.usernames, it.emails) for it in read(text, **options).change.people]


@pytest.mark.parametrize(
    "text",
    [
        f"sep=;\r\nID;Name;E-Mail\r\n7;Ilka Brandvold;{MAIL}\r\n",
        f"id\tFull Name\tmail\n7.0\tBrandvold, Dr. Ilka (IT)\t{MAIL}\n",
        f"Users,,,,\nExported by admin@acme.example,,,,\n,,,,\nid,name,email,,\n\n7,Ilka Brandvold,{MAIL},,\n,,,,\n",
        f' id , name , email\n "7" , "Ilka\nBrandvold" , {MAIL} \n',
        f"Personalnummer;Name;Vorname;E-Mail-Adresse\n7,0;Brandvold;Ilka;{MAIL}\n",
        f"Número de empleado;Nombre;Apellidos;Correo electrónico\n7;Ilka;Brandvold;{MAIL}\n",
        f"id,name,first name,email,alias\n7,Ilka Brandvold,Ilka,Ilka <{MAIL}>,n/a\n",
        f'#TYPE Selected.ADUser\n"ObjectGUID","Name","mail"\n"7","Ilka&nbsp;Brandvold","{MAIL}"\n',
        f"id,name,email\n{ROW}id,name,email\n{ROW}",
        f"Employee #,First Name,Last Name,Work Email\n7,Ilka,Brandvold,{MAIL}\n",
        f"Mitarbeiter;Vorname;Nachname;E-Mail\n7;Ilka;Brandvold;{MAIL}\n",
        f"name,id,email\nIlka Brandvold,7,{MAIL}\nTotal,1,\n",
        f"id,name,email\n{ROW}Gesamt:,1,\n",
        f"id,name,first name,last name,email\n7,1002,Ilka,Brandvold,{MAIL}\n",
        f'{{"id": 7, "name": "Ilka Brandvold"}}\n{{"id": 7.0, "email": "{MAIL}"}}\n',
        f'[[people]]\nid = 7\nnames = ["Ilka Brandvold"]\nemails = ["{MAIL}"]\n',
        f'[people.7]\nname = "Ilka Brandvold"\nemail = "{MAIL}"\n',
        json.dumps({"value": [{"id": "7", "displayName": "Ilka Brandvold", "mail": MAIL, "manager": {"name": "Jo"}}]}),
        json.dumps({"users": [{"id": "7", "name": {"fullName": "Ilka Brandvold"}, "emails": [{"address": MAIL}]}]}),
        json.dumps([{"id": "7", "profile": {"firstName": "Ilka", "lastName": "Brandvold", "login": MAIL}}]),
        json.dumps({"result": [{"sys_id": {"value": "7"}, "name": "Ilka Brandvold", "email": MAIL}]}),
    ],
)
def test_an_export_loads_like_a_clean_file(text):
    assert forms(text) == [("7", ("Ilka Brandvold",), (), (MAIL,))]


@pytest.mark.parametrize(
    ("cell", "names"),
    [
        ("Rose Baker | Acme", ["Rose Baker"]),
        ("Rose Baker | Morgan Stanley", ["Rose Baker"]),
        ("Rose Baker; Jan Berg", ["Rose Baker", "Jan Berg"]),
        ("Berg, Precious", ["Precious Berg"]),
        ("Initech|Rose Baker", ["Rose Baker"]),
        ("Baker, Rose - Johnson Controls", ["Rose Baker"]),
        ("Rose Baker / Sales", ["Rose Baker"]),
        ("Rose Baker @ Initech", ["Rose Baker"]),
        ("Rose Baker, Marketing", ["Rose Baker"]),
        ("Baker, Rose, Acme Corp", ["Rose Baker"]),
        ("Rose Baker (IT - Berlin)", ["Rose Baker"]),
        ("Rose Baker; Rose Quistorp", ["Rose Baker", "Rose Quistorp"]),
        ("Wang Xiaoming | 王小明", ["Wang Xiaoming", "王小明"]),
        ("García López, Luz", ["Luz García López"]),
        ("X'4ac3b672672042657267'", ["Jörg Berg"]),
        ("CN=Rose Baker,OU=Staff", []),
        ("2026-01-05", []),
        ("0b9e6f0a-52c1-4c0e-9d55-3f1c2b7a8e11", []),
    ],
)
def test_only_names_are_stored_as_names(cell, names):
    [(_, read_names, _, _)] = forms(f'id,name,email\n7,"{cell}",{MAIL}\n')
    assert list(read_names) == names


def test_a_login_in_place_of_a_name_stays_masked():
    assert forms("id,name\n7,jberg2\n") == [("7", (), ("jberg2",), ())]


@pytest.mark.parametrize(
    "name",
    [
        *(
            "王小明",
            "张伟01",
            "李",
            "김민준",
            "山田 太郎",
            "محمد بن عبد الله",
            "דוד בן־גוריון",
            "प्रिया शर्मा",
            "สมชาย ใจดี",
        ),
        *("Ольга Ким", "Nguyễn Thị Ánh", "Kaʻiulani Kealoha", "N!xau ǂToma", "Justus ||Hoebes", "Sukarno", "O"),
        *("Siobhán O'Neill", "JOÃO ÅSE", "Ravi s/o Kumar", "Ahmad a/l Musa", "Ann 8. Lee", "John Smith 3rd"),
        *("Anna Meyer - Schulz", "Gal·la Puig", "Jan Null", "Nan", "True", "Dede Fabe", "X'avier Total"),
    ],
)
def test_real_names_load_as_they_are_written(name):
    assert forms(f"id,name\n7,{name}\n") == [("7", (name,), (), ())]


def test_entra_guests_and_proxy_addresses():
    guest = "jan_b_x.example#EXT#@acme.onmicrosoft.com"
    text = (
        "userPrincipalName,displayName,objectId,proxyAddresses\n"
        f",Ilka Brandvold,1,smtp:old@acme.example;X500:/o=Acme/cn=Ilka B;SMTP:{MAIL};SPO:a@b\n{guest},Jan Berg,2,[]\n"
    )
    assert [person[3] for person in forms(text)] == [(MAIL, "old@acme.example"), ("jan_b@x.example", guest)]


def test_google_passwords_are_never_read_and_an_address_stands_in_for_a_missing_id():
    text = (
        "First Name [Required],Last Name [Required],Email Address [Required],Password [Required],Employee ID\n"
        f"Ilka,Brandvold,{MAIL},p@ss.word,7\nJan,Null,Jan@acme.example,p@ss.word,\n"
    )
    assert forms(text) == [
        ("7", ("Ilka Brandvold",), (), (MAIL,)),
        ("jan@acme.example", ("Jan Null",), (), ("Jan@acme.example",)),
    ]
    [warning] = read(text).remarks.warnings
    assert "serves as the id of 1 person" in warning
    assert forms(text, id_column="email address [required]")[0][0] == MAIL
    with pytest.raises(Unreadable, match="never read"):
        read(text, id_column="Password [Required]")


def test_an_unknown_column_of_people_is_reported_until_it_is_explained():
    text = f"id,login,Wer,Company contact\n7,ACME\\ib,Maria Schneider,{MAIL}\n"
    names, addresses, _ = read(text).remarks.warnings
    assert '"Wer" is not read, but seems to hold names' in names
    assert "seems to hold addresses" in addresses
    roles = chosen_roles(["wer=name", "Company contact=ignore"])
    assert forms(text, roles=roles) == [("7", ("Maria Schneider",), ("ib",), ())]
    assert read(text, roles=roles).remarks.warnings == []


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("id,name,proxyAddresses\n7,Jan Berg,System.String[]\n", "PowerShell"),
        ("id,name\n7,Jan Berg | Initech\n", "In row 2, and perhaps later: what stands beside a name"),
        ('id,name\n7,"Jan Berg, Marketing"\n', "what stands beside a name"),
        ("id,name,login\n7,1002,jberg\n", "In row 2, and perhaps later: a number or a code"),
        ('{"value": [{"id": "7", "name": "Jan Berg"}], "@odata.nextLink": "next"}', "one page"),
    ],
)
def test_what_an_export_lost_is_reported(text, warning):
    assert warning in read(text).remarks.warnings[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ROW, "no header"),
        ("Maria Brandvold,User\nJan Berg,Admin\n", "no header"),
        (f"{ROW}id,name,email\n{ROW}", "row 1: holds data"),
        (f"id,name,email\n{ROW}8,Brandvold\n", "row 3: has 2 cells, but the header has 3"),
        (f"id,name,email\n{ROW}8,Brandvold, Jan,\n", "row 3: has 4 cells"),
        (f"id,name,email\n{ROW}7,Jan Brandvold,{MAIL}\n", "row 3: has the id of row 2"),
        ("id,name\n1.2E+11,Ilka Brandvold\n", 'row 2, column "id": a spreadsheet has rounded'),
        ("id,name\n7,Jan Berg\n,Ilka Brandvold\n", "row 3: has no id"),
        ("id,name\n7,n/a\n", "row 2: a person needs a name"),
        ("id,name\n7,1002\n", "row 2: a person needs a name"),
        ("id,name\n7,J?rg Brandvold\n", 'row 2, column "name": has lost a letter'),
        ("id,name\n7,Jos? Brandvold\n", "row 2.*has lost a letter"),
        ("id,name,login\n7,???,xw\n", 'row 2, column "name": has lost a letter'),
        ("id,first name,last name\n7,J\ufffdrg,Brandvold\n", 'row 2, column "first name": has lost a letter'),
        ("id,name\n7,JÃ¶rg Brandvold\n", "row 2.*has lost a letter"),
        ("id,email\n7,j?rg@acme.example\n", "row 2.*has lost a letter"),
        ("id,Vollst?ndiger Name,login\n7,Ilka Brandvold,ib\n", "row 1: heading no. 2 has lost a letter"),
        ("id,name\n7,X'ff00'\n", "not text"),
        ("id,email\n7,Ilka Brandvold\n", "not an email address"),
        ('id,name,note\n7,Ilka Brandvold,"open\n8,Jan Berg,\n', "row 2: a quote"),
        ('[{"id": 7,\n"name": Brandvold}]', "line 2, column 9: not valid JSON"),
        ('[Brandvold]\nid = "7"\n[Brandvold]\n', "line 3, .*not valid TOML"),
        ('[{"id": 7, "name": "Jan Berg", "name": "Ilka Brandvold"}]', "same name twice"),
    ],
)
def test_a_fault_is_named_and_not_quoted(text, message):
    with pytest.raises(Unreadable, match=message) as fault:
        read(text)
    assert "Brandvold" not in str(fault.value)
