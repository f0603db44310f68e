import json

import pytest

from coatcheck.shield.handles import handles_in, with_only_real_handles
from coatcheck.shield.restore.restorer import Restorer
from tests.support.handles import DAMAGED, HASH, UNRESOLVED, VALUES


@pytest.mark.parametrize("form", DAMAGED)
def test_a_damaged_handle_with_its_whole_hash_is_restored(form):
    restore = Restorer(VALUES)
    assert restore(f"Ask {form} today") == "Ask Ilka Brandvold today"
    assert restore.unresolved == []


@pytest.mark.parametrize("form", UNRESOLVED)
def test_any_other_is_reported_and_never_guessed(form):
    restore = Restorer(VALUES)
    assert restore(f"Ask {form} today") == f"Ask {form} today"
    assert restore.unresolved == [form]


@pytest.mark.parametrize(
    "text", ["⟦withheld⟧", "⟦x + y⟧", "commit 0123456789ab", "[link](x) <b> {a}", "User_0123456789ab", f"ff{HASH}00"]
)
def test_other_text_is_left_alone(text):
    restore = Restorer(VALUES)
    assert (restore(text), restore.unresolved) == (text, [])


def test_brackets_around_a_whole_handle_stay():
    assert Restorer(VALUES)(f"[⟦Person#{HASH}⟧] f(Person#{HASH})") == "[Ilka Brandvold] f(Ilka Brandvold)"


def test_of_two_forms_with_one_hash_the_label_decides():
    restore = Restorer({f"Person#{HASH}": "Ilka", f"Email#{HASH}": "ilka@example.org"})
    assert restore(f"[correo#{HASH}] [Contact#{HASH}]") == f"ilka@example.org [Contact#{HASH}]"
    assert restore.unresolved == [f"[Contact#{HASH}]"]


def test_a_handle_that_the_table_lost_is_unresolved():
    restore = Restorer({f"Person#{HASH}": None})
    assert restore(f"⟦Person#{HASH}⟧") == restore.unresolved[0] == f"⟦Person#{HASH}⟧"


@pytest.mark.parametrize("ensure_ascii", [True, False])
def test_json_stays_valid(ensure_ascii):
    arguments = json.dumps({"who": f"CORP\\⟦Person#{HASH}⟧"}, ensure_ascii=ensure_ascii)
    restored = Restorer({f"Person#{HASH}": 'Ilka "Ike" Brandvold'})(arguments, in_json=True)
    assert json.loads(restored) == {"who": 'CORP\\Ilka "Ike" Brandvold'}


def test_a_restored_value_is_not_restored_again():
    values = {f"Field#{HASH}": "⟦Email#000000000001⟧", "Email#000000000001": "ilka@example.org"}
    assert Restorer(values)(f"⟦Field#{HASH}⟧") == "⟦Email#000000000001⟧"


def test_no_handle_is_lost_where_a_long_text_is_searched_in_windows():
    text = f"⟦Person#{HASH}⟧, or " * 20_000
    assert Restorer(VALUES)(text) == "Ilka Brandvold, or " * 20_000
    assert handles_in(text) == [f"Person#{HASH}"] * 20_000
    assert with_only_real_handles(text, ()) == text.replace("#", "＃")
